// Reductions along axes, softmax and normalisation.
#include <cmath>
#include <limits>

#include "reference/kernels/kernel.h"
#include "reference/row_loops.h"

namespace ranvier::reference {
namespace {

using ir::Reduction;

// Calls `visit` with the identity of a reduction over T and with its step, a function of (state, element).
template <class T, class Visit>
void with_reduction(Reduction reduction, Visit visit) {
  using Limits = std::numeric_limits<T>;
  using Total = std::conditional_t<std::is_floating_point_v<T>, double, uint64_t>;
  switch (reduction) {
    case Reduction::Sum:
    case Reduction::Mean: return visit(Total{0}, [](Total sum, T x) { return sum + static_cast<Total>(x); });
    case Reduction::Product: return visit(Total{1}, [](Total total, T x) { return total * static_cast<Total>(x); });
    case Reduction::Min:
      return visit(Limits::has_infinity ? Limits::infinity() : Limits::max(), [](T a, T b) { return smaller(a, b); });
    case Reduction::Max:
      return visit(Limits::has_infinity ? -Limits::infinity() : Limits::min(), [](T a, T b) { return larger(a, b); });
  }
}

template <class T, class Total>
T mean_of(Total sum, int64_t count) {
  if constexpr (std::is_floating_point_v<T>) {
    return static_cast<T>(static_cast<double>(sum) / static_cast<double>(count));
  } else {
    using Whole = std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>;
    return count == 0 ? 0 : static_cast<T>(static_cast<Whole>(sum) / static_cast<Whole>(count));
  }
}

// As in NumPy, NaN is the extreme in either direction.
template <class T>
bool beats(T a, T b, bool largest) {
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(a)) return !std::isnan(b);
  }
  return largest ? a > b : a < b;
}

void store(const WideOutput& result, Reduction reduction) {
  reduction == Reduction::Min || reduction == Reduction::Max ? result.store_saturated() : result.store();
}

}  // namespace

bool is_computed_directly(DType dtype) {
  return dtype == DType::Float32 || dtype == DType::Float64 || dtype == DType::Int32 || dtype == DType::Int64 ||
         dtype == DType::UInt64;
}

void reduce(const ir::Reduce& op, const View& x, const View& result) {
  Rows<1> kept;
  Rows<1> reduced;
  int64_t count = 1;
  for (size_t axis = 0, next = 0; axis < x.shape.size(); ++axis) {
    const bool is_reduced = next < op.axes.size() && op.axes[next] == axis;
    (is_reduced ? reduced : kept).add_axis(x.shape[axis], {count_of(x.shape.subspan(axis + 1))});
    if (is_reduced) count *= x.shape[op.axes[next++]];
  }
  with_direct_type(x.dtype, [&]<class T>(T) {
    with_reduction<T>(op.reduction, [&](auto identity, auto step) {
      T* to = result.as<T>();
      kept.for_each_element([&](const Rows<1>::Offsets& base) {
        auto state = identity;
        reduced.for_each_element([&](const Rows<1>::Offsets& at) { state = step(state, x.as<T>()[base[0] + at[0]]); });
        *to++ = op.reduction == Reduction::Mean ? mean_of<T>(state, count) : static_cast<T>(state);
      });
    });
  });
}

void arg_reduce(const ir::ArgReduce& op, const View& x, const View& result) {
  const AxisSplit split(x.shape, op.axis);
  with_direct_type(x.dtype, [&]<class T>(T) {
    split.for_each_line([&](int64_t outer, int64_t inner) {
      const T* line = x.as<T>() + outer * split.size * split.inner + inner;
      // The search starts from the end that wins ties.
      const int64_t direction = op.last ? -1 : 1;
      int64_t best = op.last ? split.size - 1 : 0;
      T extreme = line[best * split.inner];
      for (int64_t i = best + direction, left = split.size - 1; left > 0; i += direction, --left) {
        if (beats(line[i * split.inner], extreme, op.largest)) {
          best = i;
          extreme = line[i * split.inner];
        }
      }
      result.as<int64_t>()[outer * split.inner + inner] = best;
    });
  });
}

void cumulate(const ir::Cumulate& op, const View& x, const View& result) {
  const AxisSplit split(x.shape, op.axis);
  if (split.size == 0) return;
  const int64_t stride = op.reverse ? -split.inner : split.inner;
  with_direct_type(x.dtype, [&]<class T>(T) {
    with_reduction<T>(op.reduction, [&](auto identity, auto step) {
      split.for_each_line([&](int64_t outer, int64_t inner) {
        int64_t at = (outer * split.size + (op.reverse ? split.size - 1 : 0)) * split.inner + inner;
        auto state = identity;
        for (int64_t i = 0; i < split.size; ++i, at += stride) {
          const auto before = std::exchange(state, step(state, x.as<T>()[at]));
          result.as<T>()[at] = static_cast<T>(op.exclusive ? before : state);
        }
      });
    });
  });
}

void softmax_in_place(double* values, int64_t count, int64_t step, bool log) {
  double peak = -std::numeric_limits<double>::infinity();
  for (int64_t i = 0; i < count; ++i) peak = larger(peak, values[i * step]);
  // The peak's own weight of 1 is added last, since it would round away the small weights that decide the logarithm.
  double rest = 0;
  double peaks = 0;
  for (int64_t i = 0; i < count; ++i) {
    const double shifted = values[i * step] - peak;
    (shifted == 0 ? peaks : rest) += std::exp(shifted);
  }
  for (int64_t i = 0; i < count; ++i) {
    const double shifted = values[i * step] - peak;
    values[i * step] = log ? shifted - std::log1p(peaks - 1 + rest) : std::exp(shifted) / (peaks + rest);
  }
}

void run(const ir::Reduce& op, const Call& call) {
  const Tensor x = converted(call.in(0), direct_type(call.in(0).dtype));
  const WideOutput result(call.out(), x.dtype);
  reduce(op, x, result);
  store(result, op.reduction);
}

void run(const ir::ArgReduce& op, const Call& call) {
  arg_reduce(op, converted(call.in(0), direct_type(call.in(0).dtype)), call.out());
}

void run(const ir::Cumulate& op, const Call& call) {
  const Tensor x = converted(call.in(0), direct_type(call.in(0).dtype));
  const WideOutput result(call.out(), x.dtype);
  cumulate(op, x, result);
  store(result, op.reduction);
}

void run(const ir::Softmax& op, const Call& call) {
  const Tensor& x = call.in(0);
  const WideOutput result(call.out(), DType::Float64);
  if (x.count() == 0) return;
  convert_row(DType::Float64, result.data, x.dtype, x.data, x.count());
  const AxisSplit split(x.shape, op.axis);
  split.for_each_line([&](int64_t outer, int64_t inner) {
    softmax_in_place(result.as<double>() + outer * split.size * split.inner + inner, split.size, split.inner, op.log);
  });
  result.store();
}

void run(const ir::Normalize& op, const Call& call) {
  const Tensor& x = call.in(0);
  const WideOutput result(call.out(), DType::Float64);
  convert_row(DType::Float64, result.data, x.dtype, x.data, x.count());
  const bool is_affine = call.input_count() == 3;
  const Tensor gain = is_affine ? converted(call.in(1), DType::Float64) : Tensor();
  const Tensor bias = is_affine ? converted(call.in(2), DType::Float64) : Tensor();
  const int64_t width = x.shape.back();
  for (int64_t start = 0, count = x.count(); start < count; start += width) {
    const std::span row(result.as<double>() + start, width);
    double sum = 0;
    for (const double value : row) sum += value;
    const double mean = op.center ? sum / static_cast<double>(width) : 0;
    double squares = 0;
    for (const double value : row) squares += (value - mean) * (value - mean);
    const double deviation = std::sqrt(squares / static_cast<double>(width) + op.epsilon);
    for (int64_t i = 0; i < width; ++i) {
      row[i] = (row[i] - mean) / deviation;
      if (is_affine) row[i] = row[i] * gain.as<double>()[i] + bias.as<double>()[i];
    }
  }
  result.store();
}

}  // namespace ranvier::reference
