#include "tools/plugin/writer.h"

#include <cmath>

#include "base/error.h"
#include "base/numeric.h"
#include "tools/plugin/functions.h"

namespace ranvier::tools::plugin {
namespace {

constexpr int64_t kLargestTable = 1024;

bool is_simple(std::string_view expression) { return expression.find_first_of(" *(-") == std::string_view::npos; }

std::string offset(const Shape& shape, const Index& index) {
  std::string text;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    if (!text.empty())
      text = fmt::format(fmt::runtime(is_simple(text) ? "{} * {}" : "({}) * {}"), text, factor(shape[axis]));
    if (index[axis] != "0") text += (text.empty() ? "" : " + ") + index[axis];
  }
  return text.empty() ? "0" : text;
}

std::string literal(const Tensor& tensor, int64_t index) {
  const std::string type = computed_type(tensor.dtype);
  if (!is_float(tensor.dtype)) {
    const int64_t value = element_as_integer(tensor, index);
    return value == INT64_MIN ? type + "(INT64_MIN)" : fmt::format("{}({})", type, value);
  }
  const double value = element_as_double(tensor, index);
  if (!std::isfinite(value)) return type + (std::isnan(value) ? "(NAN)" : value > 0 ? "(INFINITY)" : "(-INFINITY)");
  std::string digits = type == "float" ? fmt::format("{}", static_cast<float>(value)) : fmt::format("{}", value);
  if (digits.find_first_of(".e") == std::string::npos) digits += ".0";
  if (type == "float") digits += 'f';
  return std::signbit(value) ? "(" + digits + ")" : digits;
}

Index part(const Index& index, size_t first, size_t count) {
  return {index.begin() + first, index.begin() + first + count};
}

}  // namespace

std::string stored_type(DType dtype) {
  if (dtype == DType::Float16) return "Float16";
  if (dtype == DType::BFloat16) return "BFloat16";
  if (dtype == DType::Float32) return "float";
  if (dtype == DType::Float64) return "double";
  if (dtype == DType::Bool) return "bool";
  if (!is_integer(dtype) || bits_of(dtype) < 8) fail("it works on {}", name_of(dtype));
  return std::string(name_of(dtype)) + "_t";
}

std::string computed_type(DType dtype) {
  return dtype == DType::Float16 || dtype == DType::BFloat16 ? "float" : stored_type(dtype);
}

std::string factor(Dim dim) { return is_simple(to_string(dim)) ? to_string(dim) : "(" + to_string(dim) + ")"; }

std::string joined(const std::vector<std::string>& parts, std::string_view separator) {
  std::string text;
  for (const std::string& each : parts) text.append(&each == parts.data() ? "" : separator).append(each);
  return text;
}

Index replaced(Index index, int64_t axis, std::string position) {
  index[axis] = std::move(position);
  return index;
}

void Writer::line(const std::string& statement) { text_.append(2 * depth_, ' ').append(statement).append("\n"); }

std::string Writer::fresh(std::string_view hint) { return fmt::format("{}{}", hint, uses_[std::string(hint)]++); }

std::string Writer::variable(const std::string& type, std::string_view hint, const std::string& initial) {
  std::string name = fresh(hint);
  line(fmt::format("{} {} = {};", type, name, initial));
  return name;
}

std::string Writer::let(const std::string& type, std::string_view hint, const std::string& expression) {
  return variable("const " + type, hint, expression);
}

std::string Writer::let_index(const std::string& expression) {
  return is_simple(expression) ? expression : let("int64_t", "j", expression);
}

void Writer::block(const std::string& head, const std::function<void()>& inside) {
  const auto outside = known_;
  line(head + " {");
  ++depth_;
  inside();
  --depth_;
  line("}");
  known_ = outside;
}

void Writer::loops(const Shape& sizes, const std::function<void(const Index&)>& inside) {
  if (sizes.empty()) return inside({});
  const std::string counter = sizes[0] == 1 ? "0" : fresh("k");
  const auto rest = [&] {
    loops({sizes.begin() + 1, sizes.end()}, [&](Index index) {
      index.insert(index.begin(), counter);
      inside(index);
    });
  };
  if (sizes[0] == 1) return rest();
  block(fmt::format("for (int64_t {0} = 0; {0} < {1}; ++{0})", counter, to_string(sizes[0])), rest);
}

std::string Writer::place(const ir::Value* value, const Index& index) const {
  return fmt::format("{}[{}]", buffers_.at(value), offset(value->shape(), index));
}

std::string Writer::at(const ir::Value* value, const Index& index) {
  if (const auto found = known_.find({value, index}); found != known_.end()) return found->second;
  std::string name = buffers_.contains(value) ? let(computed_type(value->dtype()), "x", place(value, index))
                                              : compute(*value->node, index);
  return known_[{value, index}] = std::move(name);
}

std::string Writer::at(const ir::Value* value, const Index& index, const Shape& shape) {
  Index own;
  for (size_t axis = shape.size() - value->rank(); axis < shape.size(); ++axis) {
    const Dim size = value->dim(std::ssize(own));
    if (size == shape[axis] || (size.is_constant() && size != 1)) {
      own.push_back(index[axis]);
    } else {
      own.push_back(size == 1 ? "0" : let_index(fmt::format("{} == 1 ? 0 : {}", to_string(size), index[axis])));
    }
  }
  return at(value, own);
}

std::string Writer::position(const ir::Value* indices, const Index& index, Dim size) {
  return let_index(fmt::format("checked({}, {}, fault)", at(indices, index), to_string(size)));
}

std::string Writer::compute(const ir::Node& node, const Index& index) {
  const ir::Value* value = node.output();
  std::vector<std::string> parts;
  switch (node.op.kind()) {
    case ir::OpKind::Constant: {
      const Tensor& tensor = node.op.as<ir::Constant>().value;
      if (tensor.count() > kLargestTable) fail("it needs a table of {} constants", tensor.count());
      for (int64_t i = 0; i < tensor.count(); ++i) parts.push_back(literal(tensor, i));
      return table(value, parts, index);
    }
    case ir::OpKind::Sizes:
      for (const Dim size : node.op.as<ir::Sizes>().values) {
        parts.push_back(fmt::format("{}({})", computed_type(value->dtype()), to_string(size)));
      }
      return table(value, parts, index);
    case ir::OpKind::Iota: return std::isdigit(index[0][0]) != 0 ? "int64_t(" + index[0] + ")" : index[0];
    case ir::OpKind::Broadcast: return at(node.inputs[0], index, value->shape());
    case ir::OpKind::Transpose:
      parts.resize(index.size());
      for (size_t axis = 0; axis < index.size(); ++axis) parts[node.op.as<ir::Transpose>().perm[axis]] = index[axis];
      return at(node.inputs[0], parts);
    case ir::OpKind::Slice:
      for (size_t axis = 0; axis < index.size(); ++axis) {
        const auto& [starts, sizes, steps] = node.op.as<ir::Slice>();
        const std::string moved = steps[axis] == 1 ? index[axis] : index[axis] + " * " + factor(steps[axis]);
        parts.push_back(let_index(starts[axis] == 0 ? moved : to_string(starts[axis]) + " + " + moved));
      }
      return at(node.inputs[0], parts);
    case ir::OpKind::Map: return map(node, index);
    case ir::OpKind::Reshape: return reshape(node, index);
    case ir::OpKind::Concat: return concat(node, index);
    case ir::OpKind::Pad: return pad(node, index);
    case ir::OpKind::Gather:
    case ir::OpKind::GatherElements:
    case ir::OpKind::GatherNd: return gather(node, index);
    default: fail("it lowers to the core operation '{}'", name_of(node.op.kind()));
  }
}

std::string Writer::table(const ir::Value* value, const std::vector<std::string>& elements, const Index& index) {
  const std::string type = computed_type(value->dtype());
  if (elements.empty()) return type + "(0)";
  if (std::ranges::count(elements, elements[0]) == std::ssize(elements)) return elements[0];
  const std::string name = fresh("table");
  line(fmt::format("const {} {}[] = {{{}}};", type, name, joined(elements)));
  return let(type, "x", fmt::format("{}[{}]", name, offset(value->shape(), index)));
}

std::string Writer::map(const ir::Node& node, const Index& index) {
  std::vector<std::string> operands;
  operands.reserve(node.inputs.size());
  for (const ir::Value* input : node.inputs) operands.push_back(at(input, index, node.output()->shape()));
  const auto& op = node.op.as<ir::Map>();
  return let(computed_type(node.output()->dtype()), std::string(name_of(op.fn)) + "_",
             expression_of(op, node.inputs.back()->dtype(), operands));
}

std::string Writer::reshape(const ir::Node& node, const Index& index) {
  const Shape& from = node.inputs[0]->shape();
  const Shape& to = node.output()->shape();
  // Axes that the two shapes share, at either end, keep their index.
  Index source(from.size(), "0");
  size_t first = 0, last = from.size(), first_to = 0, last_to = to.size();
  while (first < last || first_to < last_to) {
    const bool both = first < last && first_to < last_to;
    if (both && from[first] == to[first_to]) {
      source[first++] = index[first_to++];
    } else if (both && from[last - 1] == to[last_to - 1]) {
      source[--last] = index[--last_to];
    } else if (first < last && from[first] == 1) {
      ++first;
    } else if (first_to < last_to && to[first_to] == 1) {
      ++first_to;
    } else {
      break;
    }
  }
  if (first < last) {
    const std::string flat =
        let_index(offset({to.begin() + first_to, to.begin() + last_to}, part(index, first_to, last_to - first_to)));
    Dim stride = 1;
    for (size_t axis = last; axis-- > first; stride = stride * from[axis]) {
      if (from[axis] == 1) continue;
      const std::string whole = stride == 1 ? flat : flat + " / " + factor(stride);
      source[axis] = let_index(axis == first ? whole : whole + " % " + factor(from[axis]));
    }
  }
  return at(node.inputs[0], source);
}

std::string Writer::concat(const ir::Node& node, const Index& index) {
  const int64_t axis = node.op.as<ir::Concat>().axis;
  std::string result = variable(computed_type(node.output()->dtype()), "joined", "0");
  Dim start = 0;
  for (const ir::Value* input : node.inputs) {
    const Dim end = start + input->dim(axis);
    block(fmt::format("if ({1} <= {0} && {0} < {2})", index[axis], to_string(start), to_string(end)), [&] {
      const std::string within = start == 0 ? index[axis] : let_index(index[axis] + " - " + factor(start));
      line(fmt::format("{} = {};", result, at(input, replaced(index, axis, within))));
    });
    start = end;
  }
  return result;
}

std::string Writer::pad(const ir::Node& node, const Index& index) {
  const auto& [mode, before, after] = node.op.as<ir::Pad>();
  Index source = index;
  std::vector<std::string> conditions;
  for (size_t axis = 0; axis < index.size(); ++axis) {
    if (before[axis] == 0 && after[axis] == 0) continue;
    const Dim cropped = max(-before[axis], 0);
    const std::string size = to_string(node.inputs[0]->shape()[axis] - cropped + min(after[axis], 0));
    std::string kept = let_index(index[axis] + " - " + factor(max(before[axis], 0)));
    if (mode == ir::PadMode::Constant) {
      conditions.push_back(fmt::format("0 <= {0} && {0} < {1}", kept, size));
    } else {
      conditions.push_back("0 < " + size);
      kept = mode == ir::PadMode::Edge
                 ? fmt::format("max(0, min({}, {} - 1))", kept, size)
                 : fmt::format("{}({}, {})", mode == ir::PadMode::Wrap ? "wrapped" : "reflected", kept, size);
    }
    source[axis] = let_index(cropped == 0 ? kept : kept + " + " + factor(cropped));
  }
  if (conditions.empty()) return at(node.inputs[0], index);
  std::string result = variable(computed_type(node.output()->dtype()), "padded", at(node.inputs[1], {}));
  block("if (" + joined(conditions, " && ") + ")",
        [&] { line(fmt::format("{} = {};", result, at(node.inputs[0], source))); });
  return result;
}

std::string Writer::gather(const ir::Node& node, const Index& index) {
  const ir::Value* x = node.inputs[0];
  const ir::Value* indices = node.inputs[1];
  size_t first = 0;    // the first axis of x that is looked up
  size_t covered = 1;  // how many axes of the result stand for those
  Index positions;
  if (const auto* op = node.op.get_if<ir::Gather>()) {
    first = op->axis;
    covered = indices->rank();
    positions = {position(indices, part(index, first, covered), x->dim(op->axis))};
  } else if (const auto* elements = node.op.get_if<ir::GatherElements>()) {
    first = elements->axis;
    positions = {position(indices, index, x->dim(elements->axis))};
  } else {
    first = node.op.as<ir::GatherNd>().batch_axes;
    covered = indices->rank() - 1 - first;
    for (int64_t k = 0; k < indices->dim(-1).constant(); ++k) {
      Index entry = part(index, 0, indices->rank() - 1);
      entry.push_back(std::to_string(k));
      positions.push_back(position(indices, entry, x->shape()[first + k]));
    }
  }
  Index source = part(index, 0, first);
  source.insert(source.end(), positions.begin(), positions.end());
  source.insert(source.end(), index.begin() + first + covered, index.end());
  if (positions.empty()) return at(x, source);
  std::string result = variable(computed_type(x->dtype()), "gathered", "0");
  block("if (" + joined(positions, " >= 0 && ") + " >= 0)",
        [&] { line(fmt::format("{} = {};", result, at(x, source))); });
  return result;
}

}  // namespace ranvier::tools::plugin
