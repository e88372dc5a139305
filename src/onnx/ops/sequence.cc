// Sequences, which are lists, and optionals, which are boxed unless they are known not to be empty.
#include "onnx/containers.h"
#include "onnx/ops/callback.h"
#include "onnx/ops/control.h"
#include "onnx/ops/family.h"

namespace ranvier::onnx {
namespace {

Term position(const Node& n, size_t index) { return n.scalar(index).cast(DType::Int64); }
Dim length_of(const Node& n, Term list) { return n.read_size(make(ir::ListLength{}, {list})); }
Term empty_list(const Node& n, DType dtype) { return n.term(n.builder().add(ir::ListMake{dtype}, {})); }

Terms sequence_empty(const Node& n) { return {empty_list(n, n.dtype("dtype", DType::Float32))}; }
Terms sequence_at(const Node& n) { return {make(ir::ListAt{}, {n.any(0), position(n, 1)})}; }
Terms sequence_length(const Node& n) { return {make(ir::ListLength{}, {n.any(0)})}; }
Terms sequence_erase(const Node& n) {
  return {make(ir::ListErase{}, {n.any(0), n.has(1) ? position(n, 1) : n.index(-1)})};
}

Terms sequence_construct(const Node& n) {
  Terms items{n.any(0)};
  for (size_t i = 1; i < n.input_count(); ++i) items.push_back(n.any(i));
  return {make(ir::ListMake{items[0].dtype()}, items)};
}

Terms sequence_insert(const Node& n) {
  Terms inputs{n.any(0), n.any(1)};
  if (n.has(2)) inputs.push_back(position(n, 2));
  return {make(ir::ListInsert{}, inputs)};
}

Terms concat_from_sequence(const Node& n) {
  return {make(ir::ListConcat{n.integer("axis"), n.flag("new_axis")}, {n.any(0)})};
}

Terms split_to_sequence(const Node& n) {
  const Term x = n.input(0);
  const int64_t axis = x.axis(n.integer("axis", 0));
  const Dim size = x.dim(axis);
  const auto collect = [&](Dim count, const std::function<Term(Dim)>& item) {
    if (!count.is_constant() || count.constant() > 64 || count == 0) {
      return repeat(n.builder(), count, {empty_list(n, x.dtype())}, [&](Dim turn, const Terms& list) {
        return Terms{make(ir::ListInsert{}, {list[0], item(turn)})};
      });
    }
    Terms items;
    for (int64_t i = 0; i < count.constant(); ++i) items.push_back(item(i));
    return Terms{make(ir::ListMake{x.dtype()}, items)};
  };
  if (!n.has(1))
    return collect(size, [&](Dim i) { return n.flag("keepdims", true) ? x.slice(axis, i, 1) : x.at(axis, i); });
  if (n.input(1, 0, 1).rank() == 0) {
    const Dim chunk = n.size(1, {1, Node::kWideRange.high});
    return collect(ceil_div(size, chunk),
                   [&](Dim i) { return x.slice(axis, i * chunk, clamp(size - i * chunk, 0, chunk)); });
  }
  const Term lengths = n.input(1).cast(DType::Int64);
  const Term starts = make(ir::Cumulate{Reduction::Sum, 0, true}, {lengths});

  const Dim total = n.read_size(lengths.reduce(Reduction::Sum, {0}));
  n.require(equal(total, size), "the parts add up to {}, but the axis has size {}", {total, size});
  return collect(lengths.dim(0), [&](Dim i) {
    const Dim start = n.read_size(starts.at(0, i));
    const Dim length = n.read_size(lengths.at(0, i));
    n.require(less_equal(start + length, size), "an axis of size {} has no part of size {}", {size, length});
    return x.slice(axis, start, length);
  });
}

Terms sequence_map(const Node& n) {
  const Dim length = length_of(n, n.any(0));
  std::vector<bool> is_list{true};
  for (size_t i = 1; i < n.input_count(); ++i) {
    is_list.push_back(n.holds_list(n.any(i)));
    const Dim other = is_list[i] ? length_of(n, n.any(i)) : length;
    n.require(equal(other, length), "its sequences have different lengths, {} and {}", {length, other});
  }
  const Terms empty(n.results_of("body").size(), empty_list(n, DType::Undefined));
  return repeat(n.builder(), length, empty, [&](Dim turn, const Terms& lists) {
    Terms arguments;
    for (size_t i = 0; i < is_list.size(); ++i)
      arguments.push_back(is_list[i] ? make(ir::ListAt{}, {n.any(i), n.index(turn)}) : n.any(i));
    Terms results = n.run("body", arguments);
    for (size_t i = 0; i < results.size(); ++i) results[i] = make(ir::ListInsert{}, {lists[i], results[i]});
    return results;
  });
}

Terms optional(const Node& n) {
  return {n.has(0) ? n.any(0) : make(ir::ListMake{}, {empty_list(n, DType::Undefined)})};
}

Term has_element(const Node& n, Term x) {
  if (x.type().kind != ir::Type::Kind::Boxed) return n.number(DType::Bool, 1);
  const auto look = [](std::span<const Datum> inputs) -> std::vector<Datum> {
    return {Tensor::of<bool>({}, {!is_empty_optional(inputs[0])})};
  };
  return call_on_values(n, {x}, {ir::Type::tensor(DType::Bool, {})}, look)[0];
}

Terms optional_has_element(const Node& n) { return {n.has(0) ? has_element(n, n.any(0)) : n.number(DType::Bool, 0)}; }

Terms optional_get_element(const Node& n) {
  n.require(equal(n.read_size(has_element(n, n.any(0)).cast(DType::Int64)), 1), "its optional is empty");
  return {n.any(0)};
}

constexpr Operator kSequenceOperators[] = {
    {"ConcatFromSequence", 11, concat_from_sequence},
    {"Optional", 15, optional},
    {"OptionalGetElement", 15, optional_get_element},
    {"OptionalHasElement", 15, optional_has_element},
    {"SequenceAt", 11, sequence_at},
    {"SequenceConstruct", 11, sequence_construct},
    {"SequenceEmpty", 11, sequence_empty},
    {"SequenceErase", 11, sequence_erase},
    {"SequenceInsert", 11, sequence_insert},
    {"SequenceLength", 11, sequence_length},
    {"SequenceMap", 17, sequence_map},
    {"SplitToSequence", 11, split_to_sequence},
};

}  // namespace

std::span<const Operator> sequence_operators() { return kSequenceOperators; }

}  // namespace ranvier::onnx
