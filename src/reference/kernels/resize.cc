#include <cmath>

#include "reference/kernels/kernel.h"
#include "reference/resample.h"

namespace ranvier::reference {
namespace {

// Resizes one axis, and marks the positions on it that lie outside the input. Those are left as zeros.
Tensor resize_axis(const ir::Resize& op, size_t index, const Tensor& x, const Call& call, std::vector<bool>& outside) {
  const AxisSplit split(x.shape, op.axes[index]);
  const int64_t size = call.invocation.size(op.sizes[index]);
  const AxisSampler sampler(op, index, split.size, size, call.in(1).as<float>(), call.in(2).as<float>());
  Extents shape = x.shape;
  shape[op.axes[index]] = size;
  Tensor result = Tensor::zeros(x.dtype, shape);
  const size_t bytes = split.inner * size_of(x.dtype);
  std::vector<double> weights(AxisSampler::max_taps(op, split.size));
  for (int64_t position = 0; position < size; ++position) {
    const AxisSampler::Taps taps = sampler.taps(position, weights.data());
    outside.push_back(taps.count == 0);
    for (int64_t outer = 0; outer < split.outer; ++outer) {
      std::byte* to = result.data + (outer * size + position) * bytes;
      for (int64_t tap = 0; tap < taps.count; ++tap) {
        const std::byte* from = x.data + (outer * split.size + taps.first + tap) * bytes;
        if (op.interpolation == ir::Interpolation::Nearest) {
          copy_bytes(to, from, bytes);
        } else if (weights[tap] != 0) {
          for (int64_t i = 0; i < split.inner; ++i) {
            reinterpret_cast<double*>(to)[i] += weights[tap] * reinterpret_cast<const double*>(from)[i];
          }
        }
      }
    }
  }
  return result;
}

void fill_outside(const Tensor& result, int64_t axis, const std::vector<bool>& outside, double value) {
  if (!is_float(result.dtype) && !is_integer(result.dtype) && result.dtype != DType::Bool) return;
  const AxisSplit split(result.shape, axis);
  for (int64_t row = 0; row < split.outer * split.size; ++row) {
    for (int64_t i = 0; outside[row % split.size] && i < split.inner; ++i)
      set_element(result, row * split.inner + i, value);
  }
}

}  // namespace

void run(const ir::Resize& op, const Call& call) {
  const Tensor& result = call.out();
  const int64_t count = result.count();
  if (count == 0) return;
  const bool moves = op.interpolation == ir::Interpolation::Nearest;
  Tensor image = moves ? call.in(0) : converted(call.in(0), DType::Float64);
  std::vector<std::vector<bool>> outside(op.axes.size());
  for (size_t i = 0; i < op.axes.size(); ++i) image = resize_axis(op, i, image, call, outside[i]);

  if (image.dtype == result.dtype) {
    copy_bytes(result.data, image.data, result.bytes());
  } else if (is_float(result.dtype)) {
    convert_row(result.dtype, result.data, image.dtype, image.data, count);
  } else {
    const WideOutput whole(result, DType::Int64);
    for (int64_t i = 0; i < count; ++i) set_element(whole, i, std::nearbyint(image.as<double>()[i]));
    whole.store_saturated();
  }
  for (size_t i = 0; i < op.axes.size(); ++i) fill_outside(result, op.axes[i], outside[i], op.outside_value);
}

}  // namespace ranvier::reference
