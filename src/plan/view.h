#pragma once

#include <optional>

#include "ir/graph.h"
#include "plan/target.h"

namespace ranvier::plan {

// Where a tensor lies in a buffer. Reshapes, transposes, slices and broadcasts only make new views.
struct View {
  int buffer = -1;
  DType dtype = DType::Undefined;
  Shape shape;
  Dims strides;  // in elements, as is the offset
  Dim offset;

  bool operator==(const View& other) const = default;
};

View dense_view(int buffer, DType dtype, const Shape& shape);

// Whether it is proven, for all sizes.
bool has_layout(const View& view, Layout layout);

// Nothing where the elements would have to move.
std::optional<View> reshaped(const View& view, const Shape& shape);
View transposed(const View& view, const Ints& perm);
View broadcasted(const View& view, const Shape& shape);
View sliced(const View& view, const ir::Slice& slice);
View sliced(View view, int64_t axis, Dim start, Dim size);

// Whether two views of one shape name the same elements.
bool coincide(const View& a, const View& b);

}  // namespace ranvier::plan
