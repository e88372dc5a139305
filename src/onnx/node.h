#pragma once

#include <initializer_list>
#include <string_view>

#include "base/error.h"
#include "onnx/import.h"
#include "onnx/term.h"

namespace ranvier::onnx {
namespace source {
struct Attribute;
struct Graph;
struct Node;
}  // namespace source

class Scope;

// One ONNX node as its lowering sees it. Asking for a rank, or for contents, that only a run can tell ends the
// lowering; it is tried again, as part of a deferred region, once they are known.
class Node {
 public:
  Node(const Scope& scope, const source::Node& node, int64_t version);

  // This node's attributes and outputs with other inputs, for the lowering of a standard operator in opset 21.
  Node with_inputs(const Terms& inputs) const;

  Builder& builder() const { return builder_; }
  const std::string& op_type() const;
  // Of the operator set in force.
  int64_t version() const { return version_; }

  // ---- Inputs and outputs
  size_t input_count() const { return inputs_.size(); }
  bool has(size_t index) const;
  // A tensor of known rank, which must have from `least_rank` to `most_rank` axes.
  Term input(size_t index, int least_rank = 0, int most_rank = kMaxRank) const;
  Term optional(size_t index) const { return has(index) ? input(index) : Term(); }
  // All inputs, of which there is at least one.
  Terms inputs() const;
  // A tensor, a list or a box.
  Term any(size_t index) const;
  // Whether a boxed value is a list, and not a tensor of unknown rank.
  bool holds_list(Term boxed) const;
  // An input of one element, as a scalar.
  Term scalar(size_t index) const;
  // An input as a vector of constant length.
  Term vector(size_t index) const;
  Dims sizes(size_t index, Range range = kWideRange) const;
  Dim size(size_t index, Range range = kWideRange) const;
  // The one element of a computed tensor, which must not be negative.
  Dim read_size(Term value) const;
  Ints constant_integers(size_t index) const;
  int64_t constant_integer(size_t index) const;
  // Whole numbers that decide the structure of the lowering. `key` tells the questions of one node apart.
  Ints decide(const Dims& values, const std::string& key) const;

  // Throws where an input lies beyond the last one that the lowering has asked about.
  void refuse_surplus_inputs() const;

  size_t output_count() const;
  bool wants(size_t output) const;

  // ---- Attributes. Those that take no default are required.
  bool has_attribute(std::string_view name) const { return find(name) != nullptr; }
  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {}) const;
  bool flag(std::string_view name, bool fallback = false) const { return integer(name, fallback) != 0; }
  double real(std::string_view name, std::optional<float> fallback = {}) const;
  std::string text(std::string_view name, std::optional<std::string_view> fallback = {}) const;
  // The position of a text among `options`, of which the first is the default.
  size_t choice(std::string_view name, std::initializer_list<std::string_view> options) const;
  DType dtype(std::string_view name, DType fallback = DType::Undefined) const;
  Ints integers(std::string_view name) const;
  Ints integers(std::string_view name, Ints fallback) const;
  // For a domain whose operators gain attributes without a new version: throws where any other is set, and not to 0.
  void accept_only(std::initializer_list<std::string_view> attributes) const;
  // These two are empty where the attribute is left out.
  std::vector<float> reals(std::string_view name) const;
  std::vector<std::string> texts(std::string_view name) const;
  Term tensor(std::string_view name) const;

  // ---- Subgraphs, by the name of their attribute
  std::vector<Port> parameters_of(std::string_view graph) const;
  const std::vector<Port>& results_of(std::string_view graph) const;
  Terms run(std::string_view graph, const Terms& arguments) const;

  // ---- New values
  Term term(ir::Value* value) const { return {builder_, value}; }
  Term constant(const Tensor& tensor) const;
  Term strings(const std::vector<std::string>& texts) const;
  Term number(DType dtype, double value) const { return term(builder_.scalar(dtype, value)); }
  Term zeros(DType dtype, Shape shape) const { return term(builder_.zeros(dtype, std::move(shape))); }
  // int64: a scalar, a vector, and 0, 1, 2...
  Term index(Dim value) const { return term(builder_.size(value)); }
  Term indices(const Dims& values) const { return term(builder_.sizes(values)); }
  Term iota(Dim count) const { return term(builder_.add(ir::Iota{count}, {})); }
  void require(Dim condition, std::string message, Dims values = {}) const;
  // Requires `x` to have this shape, and gives it with these very sizes.
  Term shaped(Term x, const Shape& shape, std::string_view role) const;

  // Holds any size or pad, and is narrow enough that sums cannot overflow.
  static constexpr Range kWideRange{-(int64_t{1} << 40), int64_t{1} << 40};

 private:
  std::string input_name(size_t index) const;
  const source::Attribute* find(std::string_view name) const;
  const source::Graph& graph(std::string_view name) const;
  Ints contents(Term value, const std::string& key) const;

  const Scope& scope_;
  Builder& builder_;
  const source::Node& node_;
  int64_t version_;
  ir::Values inputs_;
  mutable size_t inputs_asked_ = 0;
};

}  // namespace ranvier::onnx
