// Gathers and scatters.
#include "reference/kernels/kernel.h"
#include "reference/rows.h"

namespace ranvier::reference {
namespace {

// Calls `visit` with the place of each index, and the place in x that it addresses.
template <class Visit>
void for_each_element(IntSpan x_shape, const View& indices, int64_t axis, Visit visit) {
  Extents strides = dense_strides(x_shape);
  const int64_t stride = std::exchange(strides[axis], 0);
  const int64_t size = x_shape[axis];
  int64_t at = 0;
  Rows<1>(indices.shape, strides).for_each_element([&](const Rows<1>::Offsets& base) {
    visit(at, base[0] + position_of(indices, at, size) * stride);
    ++at;
  });
}

// Calls `visit` with the place of each slice among those that the indices address, its place in x and its length, all
// in elements.
template <class Visit>
void for_each_slice(IntSpan x_shape, const View& indices, int64_t batch_axes, Visit visit) {
  const int64_t depth = indices.shape.back();
  const IntSpan addressed = x_shape.subspan(batch_axes, depth);
  const int64_t length = count_of(x_shape.subspan(batch_axes + depth));
  const int64_t batches = count_of(x_shape.first(batch_axes));
  const int64_t per_batch = count_of(indices.shape.subspan(batch_axes, indices.shape.size() - 1 - batch_axes));
  if (length == 0 || per_batch == 0) return;
  for (int64_t batch = 0, slice = 0; batch < batches; ++batch) {
    for (int64_t i = 0; i < per_batch; ++i, ++slice) {
      int64_t place = batch;
      for (int64_t d = 0; d < depth; ++d) {
        place = place * addressed[d] + position_of(indices, slice * depth + d, addressed[d]);
      }
      visit(slice * length, place * length, length);
    }
  }
}

// Starts the result as a copy of x, and merges updates into it.
class Merger {
 public:
  Merger(ir::Combine combine, const View& x, const View& updates, const View& result)
      : updates_(updates.data), result_(result.data), size_(size_of(x.dtype)) {
    if (result.data != x.data) copy_bytes(result.data, x.data, count_of(x.shape) * size_);
    if (combine == ir::Combine::Replace) return;
    const bool is_bool = x.dtype == DType::Bool;
    ir::Fn fn = combine == ir::Combine::Min || combine == ir::Combine::Product ? ir::Fn::Min : ir::Fn::Max;
    if (combine == ir::Combine::Sum && !is_bool) fn = ir::Fn::Add;
    if (combine == ir::Combine::Product && !is_bool) fn = ir::Fn::Mul;
    combine_ = row_function({fn}, x.dtype);
  }

  void operator()(int64_t update, int64_t place, int64_t length = 1) const {
    std::byte* to = result_ + place * size_;
    const std::byte* from = updates_ + update * size_;
    combine_.pointer != nullptr ? combine_(to, to, from, nullptr, length) : copy_bytes(to, from, length * size_);
  }

 private:
  const std::byte* updates_;
  std::byte* result_;
  size_t size_;
  RowFunction combine_;
};

}  // namespace

void refuse_index(int64_t index, int64_t size) { fail("index {} is out of range for an axis of size {}", index, size); }

void gather_elements(const ir::GatherElements& op, const View& x, const View& indices, const View& result) {
  with_element_size(size_of(x.dtype), [&]<class T>(T) {
    for_each_element(x.shape, indices, op.axis, [from = x.data, to = result.data](int64_t at, int64_t place) {
      store_element(to, at, load_element<T>(from, place));
    });
  });
}

void gather_nd(const ir::GatherNd& op, const View& x, const View& indices, const View& result) {
  const size_t size = size_of(x.dtype);
  for_each_slice(x.shape, indices, op.batch_axes, [&](int64_t at, int64_t place, int64_t length) {
    copy_bytes(result.data + at * size, x.data + place * size, length * size);
  });
}

void scatter(const ir::ScatterElements& op, const View& x, const View& indices, const View& updates,
             const View& result) {
  for_each_element(x.shape, indices, op.axis, Merger(op.combine, x, updates, result));
}

void scatter(const ir::ScatterNd& op, const View& x, const View& indices, const View& updates, const View& result) {
  for_each_slice(x.shape, indices, 0, Merger(op.combine, x, updates, result));
}

void run(const ir::Gather& op, const Call& call) {
  const Tensor& x = call.in(0);
  const Tensor& indices = call.in(1);
  const Tensor& result = call.out();
  if (result.count() == 0) return;
  const AxisSplit split(x.shape, op.axis);
  const int64_t count = indices.count();
  const size_t bytes = split.inner * size_of(x.dtype);
  for (int64_t outer = 0; outer < split.outer; ++outer) {
    for (int64_t i = 0; i < count; ++i) {
      const int64_t row = outer * split.size + position_of(indices, i, split.size);
      copy_bytes(result.data + (outer * count + i) * bytes, x.data + row * bytes, bytes);
    }
  }
}

void run(const ir::GatherElements& op, const Call& call) { gather_elements(op, call.in(0), call.in(1), call.out()); }
void run(const ir::GatherNd& op, const Call& call) { gather_nd(op, call.in(0), call.in(1), call.out()); }

void run(const ir::ScatterElements& op, const Call& call) {
  scatter(op, call.in(0), call.in(1), call.in(2), call.out());
}
void run(const ir::ScatterNd& op, const Call& call) { scatter(op, call.in(0), call.in(1), call.in(2), call.out()); }

}  // namespace ranvier::reference
