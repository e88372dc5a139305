// Makes nodes, and infers, simplifies, folds and merges them as it goes:
//
//   Module module;
//   Builder b(module);
//   Value* x = b.parameter(Type::tensor(DType::Float32, {Dim::unknown(), 8}), "x");
//   b.finish({b.map(Fn::Relu, {b.reshape(x, {x->dim(0) * 2, 4})})});
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "ir/graph.h"

namespace ranvier {

// What one turn of a loop gives.
struct Turn {
  ir::Value* condition = nullptr;  // whether to go on; null is always
  ir::Values carried;
  ir::Values stacked;
};

class Builder {
 public:
  using Value = ir::Value;
  using Values = ir::Values;

  // Adds to the module's graph.
  explicit Builder(ir::Module& module);
  ~Builder();

  // Each Dim::unknown() in a tensor type becomes a new symbol.
  Value* parameter(ir::Type type, std::string name);
  // Sets the graph's results and removes what they do not need.
  void finish(Values results);

  // New nodes, and the messages of their checks, carry this origin.
  void set_origin(ir::OriginPtr origin);
  const ir::OriginPtr& origin() const;
  ir::Module& module() const;

  // Any operation without regions. The value that comes back may have been made otherwise, or earlier.
  Value* add(const ir::Op& op, const Values& inputs);
  Values add_multiple(const ir::Op& op, const Values& inputs);

  // Throws ShapeError where `condition` is never true; else it is checked at run time unless proven.
  // Each "{}" in `message` stands for the next of `values`.
  void require(Dim condition, std::string message, Dims values = {});
  // Whether `condition` is proven, or this very one has been required of every run that gets here.
  bool holds(Dim condition) const;

  // ---- Constants and sizes
  Value* constant(Tensor tensor);
  Value* scalar(DType dtype, double value);
  Value* integer(DType dtype, int64_t value);
  // int64 [values.size()], and an int64 scalar.
  Value* sizes(const Dims& values);
  Value* size(Dim value);
  // The elements of a tensor of whole numbers, whose shape must be constant. Those that only data can tell become new
  // symbols, and the run fails where one lies outside `range`. The default is wide enough for any size or pad, and
  // narrow enough that sums cannot overflow.
  Dims read_sizes(Value* value, Range range = {-(int64_t{1} << 40), int64_t{1} << 40});
  // The contents of `value`, where they are known now.
  std::optional<Tensor> contents(const Value* value);

  // ---- Shorthand for `add`
  Value* map(ir::Fn fn, const Values& operands);
  Value* cast(Value* x, DType to);
  Value* reshape(Value* x, Shape shape);
  Value* transpose(Value* x, Ints perm);
  Value* move_axis(Value* x, int64_t from, int64_t to);
  Value* broadcast(Value* x, Shape shape);
  Value* slice(Value* x, int64_t axis, Dim start, Dim size, Dim step = 1);
  Value* concat(const Values& parts, int64_t axis);
  Value* squeeze(Value* x, int64_t axis);  // requires a size of 1
  Value* unsqueeze(Value* x, int64_t axis);
  Value* reduce(ir::Reduction reduction, Value* x, Ints axes);
  Value* matmul(Value* a, Value* b);
  Value* zeros(DType dtype, Shape shape);

  // ---- Control flow. Conditions are bool and have one element; they may be boxed.

  // `body` is called again, with wider types, for as long as a carried value comes back changed; what it made before
  // is discarded. A null `condition` is true, and a negative `limit` is 0. Gives the carried values, then the stacked.
  Values loop(Dim limit, Value* condition, const Values& initial,
              const std::function<Turn(Dim turn, const Values& carried)>& body);

  // With a known condition only one branch is built, in place. Otherwise a branch that throws ShapeError fails when
  // it is entered, unless both do. Results that differ in rank come back boxed.
  Values branch(Value* condition, const std::function<Values()>& if_true, const std::function<Values()>& if_false);

  // Inside a loop's body, runs `make` as if just before that loop.
  void before_loop(const std::function<void()>& make);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// The elements of a small tensor of whole numbers or bools, where each is known as an expression.
std::optional<Dims> known_elements(const ir::Value* value);

// The one number that every element of a small constant, or of its broadcast, holds.
std::optional<double> uniform_value(const ir::Value* value);

}  // namespace ranvier
