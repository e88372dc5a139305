#include <unordered_map>

#include "base/error.h"
#include "base/numeric.h"
#include "ir/fields.h"
#include "ir/opaque.h"
#include "ir/text.h"
#include "ir/text/tokens.h"

namespace ranvier::ir {
namespace {

using text::in_quotes;

constexpr int64_t kMaxPrintedElements = 64;

std::string element_text(const Tensor& tensor, int64_t index) {
  switch (tensor.dtype) {
    case DType::String: return in_quotes(text_of(tensor.as<StringElement>()[index]));
    case DType::Bool: return element_as_integer(tensor, index) != 0 ? "true" : "false";
    case DType::UInt64: return std::to_string(static_cast<uint64_t>(element_as_integer(tensor, index)));
    case DType::Float64: return fmt::format("{}", element_as_double(tensor, index));
    default: break;
  }
  if (!is_float(tensor.dtype)) return std::to_string(element_as_integer(tensor, index));
  return fmt::format("{}", static_cast<float>(element_as_double(tensor, index)));
}

std::string tensor_text(const Tensor& tensor) {
  std::string result = fmt::format("{}{}{{", name_of(tensor.dtype), ranvier::to_string(tensor.shape));
  if (tensor.count() > kMaxPrintedElements) return result + "...}";
  const Tensor elements = text::as_written(tensor);
  for (int64_t i = 0; i < elements.count(); ++i) result += (i > 0 ? ", " : "") + element_text(elements, i);
  return result + "}";
}

std::string field_text(const Field& field, const Op& op) {
  switch (field.kind) {
    case Field::Kind::Choice: return std::string(field.choice_name(field.of<uint8_t>(op)));
    case Field::Kind::Integer: return std::to_string(field.of<int64_t>(op));
    case Field::Kind::Real: return fmt::format("{}", field.of<double>(op));
    case Field::Kind::Text: return in_quotes(field.of<std::string>(op));
    case Field::Kind::Dim: return ranvier::to_string(field.of<Dim>(op));
    case Field::Kind::Ints: return ranvier::to_string(IntSpan(field.of<Ints>(op)));
    case Field::Kind::Dims: return ranvier::to_string(field.of<Dims>(op));
    case Field::Kind::Tensor: return tensor_text(field.of<Tensor>(op));
    case Field::Kind::Type: return to_string(field.of<Type>(op));
    case Field::Kind::Opaque: break;
  }
  return in_quotes(op.is<Call>() ? op.as<Call>().callback->name() : op.as<Deferred>().region->name());
}

std::string word_or_string(std::string_view name) {
  return text::is_identifier(name) ? std::string(name) : in_quotes(name);
}

class Printer {
 public:
  // `enclosing` is the origin of the node that has this region.
  void print_graph(std::string_view keyword, const Graph& graph, const Origin* enclosing, const std::string& indent) {
    out_ += keyword;
    print_symbols(graph.symbols);
    if (!graph.parameters.empty()) {
      print_list("(", graph.parameters,
                 [&](const auto& value) { return name(*value) + ": " + to_string(value->type); });
      out_ += ')';
    }
    out_ += " {\n";
    const std::string inner = indent + "  ";
    for (const auto& node : graph.nodes) print_node(*node, enclosing, inner);
    out_ += inner + (graph.failure.empty() ? "return" : "fail " + in_quotes(graph.failure));
    print_list(" ", graph.results, [&](const Value* value) { return name(*value); });
    out_ += "\n" + indent + "}";
  }

  std::string finish() { return std::move(out_) + "\n"; }

 private:
  void print_node(const Node& node, const Origin* enclosing, const std::string& indent) {
    out_ += indent;
    print_list("", node.outputs, [&](const auto& value) { return name(*value); });
    if (!node.outputs.empty()) out_ += " = ";
    const auto* map = node.op.get_if<Map>();
    out_ += map != nullptr ? name_of(map->fn) : name_of(node.op.kind());
    print_symbols(node.symbols);
    print_list("(", node.inputs, [&](const Value* value) { return name(*value); });
    if (!node.inputs.empty()) out_ += ')';

    if (const auto* constant = node.op.get_if<Constant>()) {
      out_ += " " + tensor_text(constant->value);
    } else {
      for (const Field& field : fields_of(node.op.kind()).subspan(map != nullptr ? 1 : 0)) {
        const bool is_default = same_field(field, node.op, default_op(node.op.kind()));
        // An axis of 0 is no less worth seeing than any other.
        if (!is_default || field.name == "axis") out_ += fmt::format(" {}={}", field.name, field_text(field, node.op));
      }
      print_list(" : ", node.outputs,
                 [](const auto& value) { return (value->is_constant ? "const " : "") + to_string(value->type); });
      print_origin(node.origin.get(), enclosing);
    }
    for (size_t i = 0; i < node.regions.size(); ++i) {
      const char* keyword = node.op.is<Loop>() ? " body" : i == 0 ? " then" : " else";
      print_graph(keyword, *node.regions[i], node.origin.get(), indent);
    }
    out_ += '\n';
  }

  void print_origin(const Origin* origin, const Origin* enclosing) {
    for (const char* joint = "from"; origin != nullptr && origin != enclosing;
         origin = origin->parent.get(), joint = "in") {
      out_ += fmt::format(" {} {} {}", joint, in_quotes(origin->name), word_or_string(origin->op_type));
    }
  }

  void print_symbols(const Dims& symbols) {
    print_list("<", symbols, [](Dim symbol) {
      const Range range = symbol.range();
      const bool is_usual = range.low == kSizeRange.low && range.high == kSizeRange.high;
      return ranvier::to_string(symbol) + (is_usual ? "" : fmt::format(" in [{}, {}]", range.low, range.high));
    });
    if (!symbols.empty()) out_ += '>';
  }

  // Prints nothing where there are no items.
  template <class Items, class Text>
  void print_list(const char* opening, const Items& items, Text text_of) {
    for (const auto& item : items) {
      out_ += std::exchange(opening, ", ");
      out_ += text_of(item);
    }
  }

  // "%3" for a value without a name, and "%x#2" for the second that is named x.
  const std::string& name(const Value& value) {
    std::string& result = names_[&value];
    if (!result.empty()) return result;
    const int earlier = uses_of_name_[value.name]++;
    result = "%" + (value.name.empty() ? std::to_string(earlier) : word_or_string(value.name));
    if (!value.name.empty() && earlier > 0) result += "#" + std::to_string(earlier + 1);
    return result;
  }

  std::string out_;
  std::unordered_map<const Value*, std::string> names_;
  std::unordered_map<std::string, int> uses_of_name_;
};

}  // namespace

std::string print(const Module& module) {
  Printer printer;
  printer.print_graph("graph", *module.graph, nullptr, "");
  return printer.finish();
}

}  // namespace ranvier::ir
