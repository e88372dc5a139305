// Operators that read a shape, or give the same elements in another.
#include "ir/infer.h"
#include "onnx/ops/family.h"

namespace ranvier::onnx {
namespace {

Terms identity(const Node& n) { return {n.any(0)}; }
Terms size(const Node& n) { return {n.index(n.input(0).count())}; }

Terms shape(const Node& n) {
  const Term x = n.input(0);
  const auto bound = [&](const char* name, int64_t fallback) {
    const int64_t axis = n.integer(name, fallback);
    return std::clamp<int64_t>(axis < 0 ? axis + x.rank() : axis, 0, x.rank());
  };
  const int64_t start = bound("start", 0);
  return {n.indices(x.dims(start, std::max(start, bound("end", x.rank()))))};
}

// Whether `b` is 0 wherever `a` is.
bool implies_zero(Dim a, Dim b) {
  const Dim ratio = b == 0 ? 0 : floor_div(a, b);
  return floor_div(b, a) * a == b || (ratio * b == a && !ratio.range().contains(0));
}

// A 0 in the target stands for the size of the same axis of x.
Shape copy_zeros(Shape target, Term x) {
  // Where a computed size of 0 makes x empty, copying another size in its place could only fail, or with a second 0
  // give an empty tensor of a shape that nobody meant. Allowing for that would make every later size depend on it.
  const auto may_be_zero = [&](Dim size) { return size.range().contains(0) && !x.builder().holds(less(0, size)); };
  if (product(target) == x.count() && std::count(target.begin(), target.end(), 0) == 0) return target;
  for (int axis = 0; axis < std::ssize(target); ++axis) {
    Dim& size = target[axis];
    if (size == 0) {
      if (axis >= x.rank())
        fail<ShapeError>("the 0 at position {} has no axis of {} to copy", axis, to_string(x.shape()));
      size = x.dim(axis);
    } else if (axis < x.rank() && may_be_zero(size) && !implies_zero(size, x.dim(axis))) {
      size = select(equal(size, 0), x.dim(axis), size);
    }
  }
  return target;
}

Terms reshape(const Node& n) {
  const Term x = n.input(0);
  Shape target = n.sizes(1, {-1, Node::kWideRange.high});
  if (!n.flag("allowzero")) target = copy_zeros(std::move(target), x);

  Dim open_sizes = 0;
  Dim given = 1;
  for (const Dim size : target) {
    open_sizes = open_sizes + less(size, 0);
    given = given * select(less(size, 0), 1, size);
  }
  n.require(less_equal(open_sizes, 1), "only one size of the new shape may be -1");
  if (open_sizes == 1 && given == 0) fail<ShapeError>("a size of -1 cannot be inferred beside a size of 0");
  for (Dim& size : target) {
    if (size.range().low < 0) size = select(less(size, 0), floor_div(x.count(), given), size);
  }
  return {x.reshape(std::move(target))};
}

Terms flatten(const Node& n) {
  const Term x = n.input(0);
  const int64_t given = n.integer("axis", 1);
  const int64_t axis = given == x.rank() ? given : x.axis(given);
  return {x.reshape({product(x.dims(0, axis)), product(x.dims(axis, x.rank()))})};
}

Terms squeeze(const Node& n) {
  const Term x = n.input(0);
  Ints axes = n.has(1) ? n.constant_integers(1) : n.integers("axes", {});
  if (axes.empty()) {
    Dims tests;
    for (const Dim size : x.shape()) tests.push_back(equal(size, 1));
    const Ints is_one = n.decide(tests, "axes of size 1");
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (is_one[axis] != 0) axes.push_back(axis);
    }
  }
  for (int64_t& axis : axes) axis = x.axis(axis);
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (std::count(axes.begin(), axes.end(), axis) == 0) {
      shape.push_back(x.dim(axis));
    } else {
      n.require(equal(x.dim(axis), 1), "axis {} cannot be squeezed, since its size is {}", {axis, x.dim(axis)});
    }
  }
  return {x.reshape(std::move(shape))};
}

Terms unsqueeze(const Node& n) {
  const Term x = n.input(0);
  const Ints given = n.version() < 13 ? n.integers("axes") : n.constant_integers(1);
  Ints axes = checked_axes(given, x.rank() + std::ssize(given));
  std::sort(axes.begin(), axes.end());
  Shape shape = x.shape();
  for (const int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
  return {x.reshape(std::move(shape))};
}

Terms transpose(const Node& n) {
  const Term x = n.input(0);
  const Ints axes = axis_range(0, x.rank());
  return {x.transpose(n.integers("perm", {axes.rbegin(), axes.rend()}))};
}

Terms expand(const Node& n) {
  const Term x = n.input(0);
  std::vector<ir::Check> checks;
  Shape shape = ir::broadcast_shapes(x.shape(), n.sizes(1, kSizeRange), checks);
  for (ir::Check& check : checks) n.require(check.condition, std::move(check.message), std::move(check.values));
  return {x.broadcast(std::move(shape))};
}

Terms tile(const Node& n) {
  const Term x = n.input(0);
  const Dims repeats = n.sizes(1, kSizeRange);
  if (repeats.size() != x.rank())
    fail<ShapeError>("there are {} repeats for the shape {}", repeats.size(), to_string(x.shape()));
  Shape spread;
  Shape repeated;
  Shape result;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (repeats[axis] != 1 && x.dim(axis) != 1) {
      spread.emplace_back(1);
      repeated.push_back(repeats[axis]);
    }
    result.push_back(x.dim(axis) * repeats[axis]);
    spread.push_back(x.dim(axis));
    repeated.push_back(x.dim(axis) == 1 ? repeats[axis] : x.dim(axis));
  }
  return {x.reshape(spread).broadcast(repeated).reshape(result)};
}

int64_t block_size(const Node& n) {
  const int64_t block = n.integer("blocksize");
  if (block < 1 || block > kSizeRange.high) fail("the attribute 'blocksize' is {}, but it must be positive", block);
  return block;
}

Terms depth_to_space(const Node& n) {
  const Term x = n.input(0, 4, 4);
  const int64_t block = block_size(n);
  const Dim depth = floor_div(x.dim(1), block * block);
  const Term blocks =
      n.choice("mode", {"DCR", "CRD"}) == 0
          ? x.reshape({x.dim(0), block, block, depth, x.dim(2), x.dim(3)}).transpose({0, 3, 4, 1, 5, 2})
          : x.reshape({x.dim(0), depth, block, block, x.dim(2), x.dim(3)}).transpose({0, 1, 4, 2, 5, 3});
  return {blocks.reshape({x.dim(0), depth, x.dim(2) * block, x.dim(3) * block})};
}

Terms space_to_depth(const Node& n) {
  const Term x = n.input(0, 4, 4);
  const int64_t block = block_size(n);
  const Dim height = floor_div(x.dim(2), block);
  const Dim width = floor_div(x.dim(3), block);
  const Ints perm = n.choice("mode", {"DCR", "CRD"}) == 0 ? Ints{0, 3, 5, 1, 2, 4} : Ints{0, 1, 3, 5, 2, 4};
  const Term blocks = x.reshape({x.dim(0), x.dim(1), height, block, width, block}).transpose(perm);
  return {blocks.reshape({x.dim(0), x.dim(1) * (block * block), height, width})};
}

constexpr Operator kShapeOperators[] = {
    {"DepthToSpace", 1, depth_to_space},
    {"Expand", 8, expand},
    {"Flatten", 1, flatten},
    {"Identity", 1, identity},
    {"Reshape", 5, reshape},
    {"Shape", 1, shape},
    {"Size", 1, size},
    {"SpaceToDepth", 1, space_to_depth},
    {"Squeeze", 1, squeeze},
    {"Tile", 6, tile},
    {"Transpose", 1, transpose},
    {"Unsqueeze", 1, unsqueeze},
};

}  // namespace

std::span<const Operator> shape_operators() { return kShapeOperators; }

}  // namespace ranvier::onnx
