#include "onnx/node.h"

#include "onnx/faults.h"
#include "onnx/scope.h"

namespace ranvier::onnx {
namespace {

using Kind = source::Attribute::Kind;

std::string_view describe(Kind kind) {
  constexpr std::string_view kNames[] = {"of another type",    "a float",          "an integer", "a string",
                                         "a tensor",           "a graph",          "a type",     "a list of floats",
                                         "a list of integers", "a list of strings"};
  return kNames[static_cast<size_t>(kind)];
}

const source::Attribute& expect(const source::Attribute* attribute, std::string_view name, Kind kind) {
  if (attribute == nullptr) fail("the attribute '{}' is required", name);
  if (attribute->kind != kind) {
    fail("the attribute '{}' must be {}, but it is {}", name, describe(kind), describe(attribute->kind));
  }
  return *attribute;
}

}  // namespace

Node::Node(const Scope& scope, const source::Node& node, int64_t version)
    : scope_(scope), builder_(scope.builder()), node_(node), version_(version) {
  for (const std::string& name : node.inputs) inputs_.push_back(scope.find(name));
}

Node Node::with_inputs(const Terms& inputs) const {
  Node other = *this;
  other.version_ = 21;
  other.inputs_ = values_of(inputs);
  return other;
}

std::string Node::input_name(size_t index) const {
  const bool is_own = index < node_.inputs.size() && scope_.find(node_.inputs[index]) == inputs_[index];
  return is_own ? node_.inputs[index] : inputs_[index]->name;
}

const std::string& Node::op_type() const { return node_.op_type; }

bool Node::has(size_t index) const {
  inputs_asked_ = std::max(inputs_asked_, index + 1);
  return index < inputs_.size() && inputs_[index] != nullptr;
}

void Node::refuse_surplus_inputs() const {
  for (size_t i = inputs_asked_; i < inputs_.size(); ++i) {
    if (inputs_[i] != nullptr) fail("input {}, '{}', is not one that this operator takes", i, node_.inputs[i]);
  }
}

Term Node::any(size_t index) const {
  if (!has(index)) fail("input {} is required", index);
  return term(inputs_[index]);
}

bool Node::holds_list(Term boxed) const {
  if (boxed.type().kind != ir::Type::Kind::Boxed) return boxed.type().is_list();
  if (ir::made_by<ir::Box>(boxed.value())) return holds_list(term(boxed.value()->node->inputs[0]));
  if (scope_.is_boxed_list(boxed.value())) return true;
  throw Undecided{};
}

Term Node::input(size_t index, int least_rank, int most_rank) const {
  const Term x = any(index);
  if (holds_list(x))
    fail("its input '{}' must be a tensor, but it is a sequence, a map or an empty optional", input_name(index));
  if (!x.type().is_tensor()) throw Undecided{};
  if (x.rank() < least_rank || x.rank() > most_rank) {
    const std::string expected = least_rank == most_rank ? std::to_string(least_rank)
                                 : x.rank() < least_rank ? fmt::format("at least {}", least_rank)
                                                         : fmt::format("at most {}", most_rank);
    fail<ShapeError>("its input '{}' must have rank {}, but its shape is {}", input_name(index), expected,
                     to_string(x.shape()));
  }
  return x;
}

Terms Node::inputs() const {
  Terms all{input(0)};
  for (size_t i = 1; i < input_count(); ++i) all.push_back(input(i));
  return all;
}

Term Node::scalar(size_t index) const {
  const Term x = input(index);
  require(equal(x.count(), 1), fmt::format("input {} must be one value, but it has {{}}", index), {x.count()});
  return x.reshape({});
}

Term Node::vector(size_t index) const {
  const Term x = input(index);
  return x.reshape({decide({x.count()}, fmt::format("length {}", index))[0]});
}

Dims Node::sizes(size_t index, Range range) const {
  Dims values = builder_.read_sizes(vector(index).value(), range);
  for (const Dim value : values) {
    if (value.is_constant() && !range.contains(value.constant())) {
      fail<ShapeError>("its input '{}' holds {}, but its values must be from {} to {}", input_name(index),
                       value.constant(), range.low, range.high);
    }
    if (range.low >= -1) {
      require(less_equal(range.low, value), fmt::format("input {} holds {{}}, which is too small", index), {value});
    }
  }
  return values;
}

Dim Node::size(size_t index, Range range) const {
  const Dims values = sizes(index, range);
  if (values.size() != 1) fail<ShapeError>("input {} must be one value, but it has {}", index, values.size());
  return values[0];
}

Dim Node::read_size(Term value) const {
  const Dim size = builder_.read_sizes(value.value(), kSizeRange).at(0);
  require(both(less_equal(0, size), less_equal(size, kSizeRange.high)), "it computes a size of {}", {size});
  return size;
}

Ints Node::contents(Term value, const std::string& key) const {
  if (const Ints* answer = scope_.answer_to({&node_, key})) return *answer;
  value = value.cast(DType::Int64);
  if (value.count() == 0) return {};
  const std::optional<Tensor> tensor = builder_.contents(value.value());
  if (!tensor) throw Undecided{{&node_, key}, value.value()};
  return {tensor->as<int64_t>(), tensor->as<int64_t>() + tensor->count()};
}

Ints Node::constant_integers(size_t index) const { return contents(input(index), fmt::format("input {}", index)); }
int64_t Node::constant_integer(size_t index) const {
  return contents(scalar(index), fmt::format("input {}", index)).at(0);
}

Ints Node::decide(const Dims& values, const std::string& key) const {
  if (std::optional<Ints> known = constants_of(values)) return std::move(*known);
  return contents(indices(values), key);
}

size_t Node::output_count() const { return node_.outputs.size(); }
bool Node::wants(size_t output) const { return output < output_count() && !node_.outputs[output].empty(); }

const source::Attribute* Node::find(std::string_view name) const {
  for (const source::Attribute& attribute : node_.attributes) {
    if (attribute.name == name) return scope_.resolve(attribute);
  }
  return nullptr;
}

int64_t Node::integer(std::string_view name, std::optional<int64_t> fallback) const {
  return fallback && !find(name) ? *fallback : expect(find(name), name, Kind::Int).ints[0];
}

double Node::real(std::string_view name, std::optional<float> fallback) const {
  return fallback && !find(name) ? *fallback : expect(find(name), name, Kind::Float).floats[0];
}

std::string Node::text(std::string_view name, std::optional<std::string_view> fallback) const {
  return fallback && !find(name) ? std::string(*fallback) : expect(find(name), name, Kind::String).strings[0];
}

size_t Node::choice(std::string_view name, std::initializer_list<std::string_view> options) const {
  const std::string given = text(name, *options.begin());
  const auto* found = std::find(options.begin(), options.end(), given);
  if (found != options.end()) return found - options.begin();
  std::string listed;
  for (const std::string_view option : options) listed += fmt::format("{}'{}'", listed.empty() ? "" : ", ", option);
  fail("the attribute '{}' is '{}', but it must be one of {}", name, given, listed);
}

DType Node::dtype(std::string_view name, DType fallback) const {
  const int64_t number = fallback == DType::Undefined ? integer(name) : integer(name, 0);
  if (number == 0 && fallback != DType::Undefined) return fallback;
  if (number <= 0 || number >= kDTypeCount) fail("the attribute '{}' is {}, which is no element type", name, number);
  return static_cast<DType>(number);
}

Ints Node::integers(std::string_view name) const { return expect(find(name), name, Kind::Ints).ints; }
Ints Node::integers(std::string_view name, Ints fallback) const {
  return find(name) ? integers(name) : std::move(fallback);
}

void Node::accept_only(std::initializer_list<std::string_view> attributes) const {
  for (const source::Attribute& attribute : node_.attributes) {
    const source::Attribute* given = scope_.resolve(attribute);
    if (given == nullptr || given->ints == Ints{0} || given->floats == std::vector<float>{0}) continue;
    if (std::count(attributes.begin(), attributes.end(), attribute.name) == 0)
      fail("its attribute '{}' is not supported", attribute.name);
  }
}

std::vector<float> Node::reals(std::string_view name) const {
  return find(name) ? expect(find(name), name, Kind::Floats).floats : std::vector<float>();
}

std::vector<std::string> Node::texts(std::string_view name) const {
  return find(name) ? expect(find(name), name, Kind::Strings).strings : std::vector<std::string>();
}

Term Node::tensor(std::string_view name) const {
  const Tensor& tensor = *expect(find(name), name, Kind::Tensor).tensor;
  if (tensor.dtype == DType::Undefined) pass_over();
  return constant(tensor);
}

const source::Graph& Node::graph(std::string_view name) const { return *expect(find(name), name, Kind::Graph).graph; }

std::vector<Port> Node::parameters_of(std::string_view graph) const { return this->graph(graph).inputs; }
const std::vector<Port>& Node::results_of(std::string_view graph) const { return this->graph(graph).outputs; }

Terms Node::run(std::string_view graph, const Terms& arguments) const {
  return terms_of(builder_, scope_.run_subgraph(this->graph(graph), values_of(arguments)));
}

Term Node::constant(const Tensor& tensor) const { return term(constant_in(builder_, tensor)); }

Term Node::strings(const std::vector<std::string>& texts) const {
  const Tensor tensor = Tensor::allocate(DType::String, {std::ssize(texts)});
  for (size_t i = 0; i < texts.size(); ++i) tensor.as<StringElement>()[i] = &texts[i];
  return constant(tensor);
}

void Node::require(Dim condition, std::string message, Dims values) const {
  builder_.require(condition, std::move(message), std::move(values));
}

Term Node::shaped(Term x, const Shape& shape, std::string_view role) const {
  const auto slots = [](size_t count) {
    std::string text;
    for (size_t i = 0; i < count; ++i) text += i == 0 ? "{}" : ", {}";
    return text;
  };
  const std::string message =
      fmt::format("{} must have the shape [{}], but it has [{}]", role, slots(shape.size()), slots(x.rank()));
  require(x.rank() == shape.size(), message, shape + x.shape());
  for (int axis = 0; axis < x.rank(); ++axis) require(equal(x.dim(axis), shape[axis]), message, shape + x.shape());
  return x.reshape(shape);
}

}  // namespace ranvier::onnx
