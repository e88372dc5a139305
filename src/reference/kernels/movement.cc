// Operations that move elements by position.
#include "reference/kernels/kernel.h"

namespace ranvier::reference {
namespace {

void copy_from(const std::byte* from, IntSpan strides, const Tensor& result) {
  copy_strided(result.data, dense_strides(result.shape), from, strides, result.shape, size_of(result.dtype));
}

// Where `index` falls when `size` elements, at least one, are continued in both directions.
int64_t continued(ir::PadMode mode, int64_t index, int64_t size) {
  if (mode == ir::PadMode::Edge || size == 1) return std::clamp<int64_t>(index, 0, size - 1);
  const int64_t period = mode == ir::PadMode::Wrap ? size : 2 * (size - 1);
  const int64_t phase = (index % period + period) % period;
  return phase < size ? phase : period - phase;
}

class Padder {
 public:
  Padder(ir::PadMode mode, IntSpan before, const View& x, const std::byte* fill, const View& result)
      : mode_(mode), before_(before), from_(x.shape), to_(result.shape), fill_(fill), size_(size_of(x.dtype)) {
    axes_ = before.size();
    while (axes_ > 0 && before[axes_ - 1] == 0 && from_[axes_ - 1] == to_[axes_ - 1]) --axes_;
  }

  // Pads the block of `from_count` elements that has the axes from `axis` on, into `to_count` elements.
  void pad(size_t axis, const std::byte* from, int64_t from_count, std::byte* to, int64_t to_count) const {
    if (axis == axes_) return copy_bytes(to, from, to_count * size_);
    const int64_t from_step = from_count / from_[axis];
    const int64_t to_step = to_count / to_[axis];
    // The result holds elements of x itself from `begin` up to `end`.
    const int64_t before = before_[axis];
    const int64_t begin = std::clamp<int64_t>(before, 0, to_[axis]);
    const int64_t end = std::clamp<int64_t>(before + from_[axis], begin, to_[axis]);
    const auto source = [&](int64_t i) { return from + (i - before) * from_step * size_; };
    const auto target = [&](int64_t i) { return to + i * to_step * size_; };
    if (axis + 1 < axes_) {
      for (int64_t i = begin; i < end; ++i) pad(axis + 1, source(i), from_step, target(i), to_step);
    } else if (begin < end) {
      copy_bytes(target(begin), source(begin), (end - begin) * to_step * size_);
    }
    const auto extend = [&](int64_t first, int64_t last) {
      if (mode_ == ir::PadMode::Constant) return fill_elements(target(first), fill_, size_, (last - first) * to_step);
      for (int64_t i = first; i < last; ++i) {
        copy_bytes(target(i), target(begin + continued(mode_, i - begin, end - begin)), to_step * size_);
      }
    };
    extend(0, begin);
    extend(end, to_[axis]);
  }

 private:
  ir::PadMode mode_;
  IntSpan before_;
  IntSpan from_;
  IntSpan to_;
  const std::byte* fill_;
  int64_t size_;
  size_t axes_;  // those after these are not padded
};

}  // namespace

void pad(ir::PadMode mode, IntSpan before, const View& x, const std::byte* fill, const View& result) {
  const int64_t from_count = count_of(x.shape);
  const int64_t to_count = count_of(result.shape);
  if (from_count == 0 || to_count == 0) return fill_elements(result.data, fill, size_of(x.dtype), to_count);
  Padder(mode, before, x, fill, result).pad(0, x.data, from_count, result.data, to_count);
}

void run(const ir::Pad& op, const Call& call) {
  pad(op.mode, call.sizes(op.before), call.in(0), call.in(1).data, call.out());
}

void run(const ir::Reshape& op, const Call& call) {
  Tensor reshaped = call.in(0);
  reshaped.shape = call.sizes(op.shape);
  if (reshaped.count() != call.in(0).count()) {
    fail("cannot reshape {} to {}", to_string(call.in(0).shape), to_string(reshaped.shape));
  }
  call.invocation.set_output(0, std::move(reshaped));
}

void run(const ir::Transpose& op, const Call& call) {
  const Tensor& x = call.in(0);
  const Extents dense = dense_strides(x.shape);
  Extents strides;
  for (const int64_t axis : op.perm) strides.push_back(dense[axis]);
  copy_from(x.data, strides, call.out());
}

void run(const ir::Broadcast& op, const Call& call) {
  copy_from(call.in(0).data, broadcast_strides(call.in(0).shape, op.shape.size()), call.out());
}

void run(const ir::Slice& op, const Call& call) {
  const Tensor& x = call.in(0);
  const Tensor& result = call.out();
  if (result.count() == 0) return;
  Extents strides = dense_strides(x.shape);
  int64_t offset = 0;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t extent = x.shape[axis];
    const int64_t size = result.shape[axis];
    const int64_t start = call.invocation.size(op.starts[axis]);
    const int64_t step = size == 1 ? 0 : call.invocation.size(op.steps[axis]);
    int64_t reach = 0;
    if (start < 0 || start >= extent || __builtin_mul_overflow(size - 1, step, &reach) || reach < -start ||
        reach >= extent - start) {
      fail("{} elements from position {}, {} apart, do not lie within a size of {}", size, start, step, extent);
    }
    offset += start * strides[axis];
    strides[axis] *= step;
  }
  copy_from(x.data + offset * size_of(x.dtype), strides, result);
}

void run(const ir::Concat& op, const Call& call) {
  const Tensor& result = call.out();
  if (result.count() == 0) return;
  const Extents strides = dense_strides(result.shape);
  const size_t size = size_of(result.dtype);
  std::byte* to = result.data;
  for (size_t i = 0; i < call.input_count(); ++i) {
    const Tensor& part = call.in(i);
    copy_strided(to, strides, part.data, dense_strides(part.shape), part.shape, size);
    to += part.shape[op.axis] * strides[op.axis] * size;
  }
}

}  // namespace ranvier::reference
