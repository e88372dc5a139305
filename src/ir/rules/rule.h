// What the type rules share. Each family's file defines `apply` for its operations.
#pragma once

#include <initializer_list>
#include <string_view>

#include "base/error.h"
#include "ir/infer.h"

namespace ranvier::ir::rules {

// A size or a shape in a message.
struct Shown {
  Shown(Dim value) : size(value) {}
  Shown(int64_t value) : size(value) {}
  Shown(const Shape& value) : shape(&value) {}

  Dim size;
  const Shape* shape = nullptr;
};
using ShownList = std::initializer_list<Shown>;

// Throws ShapeError where `condition` never holds, and adds a check unless it is proven.
// Each "{}" in `message` stands for the next of `shown`.
void require(std::vector<Check>& checks, Dim condition, std::string_view message, ShownList shown);

// Sets of element types. Real is Float or Integer.
enum class Takes : uint8_t { Float, Integer, Real, IntegerOrBool, RealOrBool, Any };

// One application of a type rule to a node.
class Rule {
 public:
  explicit Rule(const Node& subject) : node(subject) {}

  void input_count(size_t count) const { input_count(count, count); }
  void input_count(size_t least, size_t most) const;

  // These check an input and give it.
  const Value& tensor(size_t index, Takes takes = Takes::Any, int least_rank = 0) const;
  const Value& tensor(size_t index, DType dtype, int least_rank = 0) const;
  const Value& tensor_of_rank(size_t index, DType dtype, int rank) const;
  const Value& indices(size_t index, int least_rank = 0) const;
  void scalar(size_t index, DType dtype) const { scalar(*node.inputs[index], dtype); }
  void scalar(const Value& value, DType dtype) const;

  void axis(int64_t axis, int rank) const;
  void ascending_axes(const Ints& axes, int rank) const;
  // Checks that an attribute has one entry for each of `axes` axes.
  void length(std::string_view attribute, size_t length, size_t axes) const;
  // The same for the two sides of a padding, which must also be small enough to add up.
  void padding(const Dims& before, const Dims& after, size_t axes) const;

  void require(Dim condition, std::string_view message, ShownList shown = {}) {
    rules::require(result.checks, condition, message, shown);
  }
  void require_sizes(const Shape& shape);  // that none is negative
  // Requires `condition`, except of a result that has no elements.
  void require_unless_empty(const Shape& result_shape, Dim condition, std::string_view message, ShownList shown);
  // Requires that two sizes are equal, and gives the better known.
  Dim same(Dim a, Dim b, std::string_view message, ShownList shown);
  Shape broadcast(const Shape& a, const Shape& b) { return broadcast_shapes(a, b, result.checks); }

  void give(Type type) { result.types.push_back(std::move(type)); }
  void give(DType dtype, Shape shape) { give(Type::tensor(dtype, std::move(shape))); }

  // The operation's name, or for Map its function's.
  std::string_view name() const;

  const Node& node;
  Inference result;
};

// The sizes of axes `begin` up to `end`.
inline Shape part(const Shape& shape, int64_t begin, int64_t end) {
  return {shape.begin() + begin, shape.begin() + end};
}
Shape joined(Shape a, const Shape& b);

#define RANVIER_RULE(Name) void apply(const Name& op, Rule& rule);
RANVIER_OPS(RANVIER_RULE)
#undef RANVIER_RULE

}  // namespace ranvier::ir::rules
