#include "plan/view.h"

namespace ranvier::plan {
namespace {

// Axes that step through memory as one axis would.
struct Run {
  Dim size;
  Dim stride;
};

// Innermost first.
std::vector<Run> runs_of(const View& view) {
  std::vector<Run> runs;
  for (size_t axis = view.shape.size(); axis-- > 0;) {
    if (view.shape[axis] == 1) continue;
    if (!runs.empty() && view.strides[axis] == runs.back().stride * runs.back().size) {
      runs.back().size = runs.back().size * view.shape[axis];
    } else {
      runs.push_back({view.shape[axis], view.strides[axis]});
    }
  }
  return runs;
}

bool is_dense(const View& view) {
  Dim stride = 1;
  for (size_t axis = view.shape.size(); axis-- > 0;) {
    if (view.shape[axis] != 1 && view.strides[axis] != stride) return false;
    stride = stride * view.shape[axis];
  }
  return true;
}

}  // namespace

View dense_view(int buffer, DType dtype, const Shape& shape) {
  Dims strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis) strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  return {buffer, dtype, shape, std::move(strides), 0};
}

bool has_layout(const View& view, Layout layout) {
  switch (layout) {
    case Layout::Dense: return is_dense(view);
    case Layout::Rows: return view.shape.empty() || view.shape.back() == 1 || view.strides.back() == 1;
    default: return true;
  }
}

std::optional<View> reshaped(const View& view, const Shape& shape) {
  View result = dense_view(view.buffer, view.dtype, shape);
  result.offset = view.offset;
  if (is_dense(view)) return result;

  const std::vector<Run> runs = runs_of(view);
  auto run = runs.begin();
  Dim covered = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    if (run == runs.end()) return std::nullopt;
    result.strides[axis] = run->stride * covered;
    covered = covered * shape[axis];
    if (covered == run->size) {
      ++run;
      covered = 1;
    }
  }
  return run == runs.end() ? std::optional(result) : std::nullopt;
}

View transposed(const View& view, const Ints& perm) {
  View result = view;
  for (size_t axis = 0; axis < perm.size(); ++axis) {
    result.shape[axis] = view.shape[perm[axis]];
    result.strides[axis] = view.strides[perm[axis]];
  }
  return result;
}

View broadcasted(const View& view, const Shape& shape) {
  View result{view.buffer, view.dtype, shape, Dims(shape.size(), 0), view.offset};
  const size_t added = shape.size() - view.shape.size();
  for (size_t axis = 0; axis < view.shape.size(); ++axis) {
    const Dim size = view.shape[axis];
    result.strides[added + axis] = select(size == shape[added + axis] ? 0 : equal(size, 1), 0, view.strides[axis]);
  }
  return result;
}

View sliced(const View& view, const ir::Slice& slice) {
  View result = view;
  result.shape = slice.sizes;
  for (size_t axis = 0; axis < view.shape.size(); ++axis) {
    result.offset = result.offset + slice.starts[axis] * view.strides[axis];
    result.strides[axis] = view.strides[axis] * slice.steps[axis];
  }
  return result;
}

View sliced(View view, int64_t axis, Dim start, Dim size) {
  view.offset = view.offset + start * view.strides[axis];
  view.shape[axis] = size;
  return view;
}

bool coincide(const View& a, const View& b) {
  if (a.buffer != b.buffer || a.offset != b.offset) return false;
  for (size_t axis = 0; axis < a.shape.size(); ++axis) {
    if (a.shape[axis] != 1 && a.strides[axis] != b.strides[axis]) return false;
  }
  return true;
}

}  // namespace ranvier::plan
