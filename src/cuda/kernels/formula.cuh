// A group of scalar functions over one shape. The generated part loads, computes and stores through these.
#pragma once

#include "access.cuh"
#include "functions.cuh"

namespace ranvier::cuda::kernels {

// One value in both its forms, of which the compiler keeps what is used.
template <class T>
struct Register {
  T stored;
  Wide<T> wide;
};

template <class T>
DEVICE Register<T> loaded(T x) {
  return {x, widen(x)};
}

template <class T>
DEVICE Register<T> from_bits(u64 bits) {
  return loaded(bit_cast<T>(static_cast<Bits<sizeof(T)>>(bits)));
}

// The 16-bit floats stay wide from one function to the next, so that only what is stored can overflow.
template <class T, class W>
DEVICE Register<T> computed(W x) {
  if constexpr (kSame<T, float16> || kSame<T, bfloat16>) {
    return {narrow<T>(x), x};
  } else {
    return loaded(narrow<T>(x));
  }
}

template <class To, class From>
DEVICE Register<To> cast_of(Register<From> x, Narrowing narrowing = {}) {
  if constexpr (kSame<To, From>) {
    return loaded(x.stored);
  } else {
    return loaded(narrow<To>(widen(x.stored), narrowing));
  }
}

// The pack of each operand that this thread works on.
template <int kWidth, int kOperands, int kAxes>
class Packs {
 public:
  DEVICE explicit Packs(const FormulaArguments<kOperands, kAxes>& arguments)
      : arguments_(arguments), place_(locate_pack<kWidth>(arguments.runs, thread_index())) {}

  template <class T>
  DEVICE Pack<T, kWidth> load(int operand) const {
    const T* first = resolve<const T>(arguments_.operands[operand]) + place_.of[operand];
    if (arguments_.runs.steps[operand] != 0) {
      return load_pack<kWidth>(first, arguments_.runs.steps[operand], place_.count);
    }
    const T repeated = *first;
    return pack_of<T, kWidth>([&](int) { return repeated; });
  }

  template <class T>
  DEVICE void store(int operand, const Pack<T, kWidth>& pack) const {
    T* first = resolve<T>(arguments_.operands[operand]) + place_.of[operand];
    store_pack(first, arguments_.runs.steps[operand], place_.count, pack);
  }

 private:
  const FormulaArguments<kOperands, kAxes>& arguments_;
  PackPlace<kOperands> place_;
};

}  // namespace ranvier::cuda::kernels
