// The epilogue of a product or convolution. Its parts are arguments, so that one kernel serves all of a model's layers.
#pragma once

#include "access.cuh"
#include "functions.cuh"

namespace ranvier::cuda::kernels {

template <class W>
static __device__ __noinline__ W activate_smoothly(Activation activation, W x) {
  switch (activation) {
    case Activation::Sigmoid: return sigmoid_of(x);
    case Activation::Tanh: return tanh_of(x);
    case Activation::Gelu: return gelu_of(x);
    default: return gelu_tanh_of(x);
  }
}

template <class T, int kWidth>
DEVICE void activate(const Finish& finish, Wide<T> (&x)[kWidth]) {
  using W = Wide<T>;
  const auto each = [&](auto function) {
#pragma unroll
    for (int i = 0; i < kWidth; ++i) x[i] = function(x[i]);
  };
  if constexpr (kIsReal<W>) {
    const auto low = static_cast<W>(finish.low);
    const auto high = static_cast<W>(finish.high);
    switch (finish.activation) {
      case Activation::None: return;
      case Activation::Relu: return each([](W value) { return relu_of(value); });
      case Activation::Clip: return each([&](W value) { return clip_of(value, low, high); });
      case Activation::HardSwish: return each([](W value) { return hard_swish_of(value); });
      case Activation::Silu: return each([](W value) { return value / (1 + exp_for<T>(-value)); });
      default: return each([&](W value) { return activate_smoothly(finish.activation, value); });
    }
  }
}

// Finishes and stores the sums for the pack of columns from `column` on, which may reach beyond the row.
template <class T, int kWidth>
DEVICE void store_finished(const Finish& finish, i64 row, i64 column, Wide<T> (&sums)[kWidth]) {
  const int count = count_within<kWidth>(column, finish.columns);
  const auto add = [&](const T* terms) {
    const Pack<T, kWidth> pack = load_pack<kWidth>(terms + column, 1, count);
#pragma unroll
    for (int i = 0; i < kWidth; ++i) sums[i] = add_of(sums[i], widen(pack.at[i]));
  };
  if (finish.bias != nullptr) add(static_cast<const T*>(finish.bias));
  if (!is_null(finish.addend)) add(resolve<const T>(finish.addend) + locate(finish.addend_rows, row).of[0]);
  activate<T>(finish, sums);
  store_pack(resolve<T>(finish.result) + row * finish.columns + column, 1, count,
             pack_of<T, kWidth>([&](int i) { return narrow<T>(sums[i]); }));
}

template <class T>
DEVICE void finish_in_place(const FinishArguments& a) {
  constexpr int kWidth = kWidthOf<T>;
  i64 row = thread_index();
  if (row >= a.packs) return;
  const i64 column = peel(row, a.packs_per_row) * kWidth;
  const T* first = resolve<const T>(a.finish.result) + row * a.finish.columns + column;
  const Pack<T, kWidth> pack = load_pack<kWidth>(first, 1, count_within<kWidth>(column, a.finish.columns));
  Wide<T> sums[kWidth];
#pragma unroll
  for (int i = 0; i < kWidth; ++i) sums[i] = widen(pack.at[i]);
  store_finished<T>(a.finish, row, column, sums);
}

}  // namespace ranvier::cuda::kernels
