#include "engine/signature.h"

#include <unordered_map>

#include "base/error.h"
#include "ir/graph.h"
#include "onnx/import.h"

namespace ranvier::detail {
namespace {

PortInfo declared(const onnx::Port& port) {
  PortInfo info{port.name,        port.dtype,       std::nullopt,  port.is_sequence,
                port.is_optional, port.has_default, port.key_dtype};
  if (port.shape) {
    info.shape.emplace();
    for (const onnx::Port::Axis& axis : *port.shape) {
      info.shape->push_back(axis.size ? Dimension(*axis.size) : Dimension(axis.name));
    }
  }
  return info;
}

std::string describe_shape(const std::vector<Dimension>& shape) {
  std::string text;
  for (const Dimension& dimension : shape) {
    const auto* name = std::get_if<std::string>(&dimension);
    if (!text.empty()) text += ", ";
    text += name == nullptr ? std::to_string(std::get<int64_t>(dimension)) : name->empty() ? "?" : *name;
  }
  return "[" + text + "]";
}

std::string list_names(const std::vector<PortInfo>& ports) {
  std::string text;
  for (const PortInfo& port : ports) {
    if (!port.has_default) text += fmt::format("{}'{}'", text.empty() ? "" : ", ", port.name);
  }
  return text.empty() ? "none" : text;
}

// Writes sizes in the names that the model's author chose. The compiler gives every input axis its own symbol; here
// axes that were declared with one name share it again.
class Namer {
 public:
  void declare(Dim symbol, const std::string& name) {
    auto [entry, is_new] = by_name_.try_emplace(name);
    if (is_new) entry->second = table_.symbol(name, symbol.range());
    shown_.emplace(symbol, entry->second);
    names_.emplace(entry->second, name);
  }

  // An expression too long to read goes by the first `fallback` offered for it.
  Dimension dimension(Dim dim, const std::string& fallback) {
    if (dim.is_constant()) return dim.constant();
    if (dim.is_unknown()) return to_string(dim);
    const Dim shown = substitute(dim, [&](Dim symbol) {
      if (!shown_.contains(symbol)) shown_.emplace(symbol, table_.symbol(to_string(symbol), symbol.range()));
      return shown_.at(symbol);
    });
    // Shared names are only a hint, so they never make a size fixed.
    if (shown.is_constant()) return to_string(dim);
    if (!names_.contains(shown)) {
      const std::string text = to_string(shown);
      names_.emplace(shown, text.size() <= kLongestExpression ? text : fallback);
    }
    return names_.at(shown);
  }

 private:
  static constexpr size_t kLongestExpression = 60;

  SymbolTable table_;
  std::map<std::string, Dim> by_name_;
  std::unordered_map<Dim, Dim, DimHash> shown_;
  std::unordered_map<Dim, std::string, DimHash> names_;
};

}  // namespace

Ints PortInfo::sizes(int64_t varying) const {
  Ints result;
  if (!shape) return result;
  for (const Dimension& dimension : *shape) {
    const auto* size = std::get_if<int64_t>(&dimension);
    result.push_back(size ? *size : varying);
  }
  return result;
}

void PortInfo::check_shape(IntSpan given) const {
  if (shape && shape->size() != given.size()) {
    fail("input '{}' has rank {} (shape {}), but the model expects rank {} (shape {})", name, given.size(),
         to_string(given), shape->size(), describe_shape(*shape));
  }
  for (size_t axis = 0; axis < given.size(); ++axis) {
    const int64_t* fixed = shape ? std::get_if<int64_t>(&(*shape)[axis]) : nullptr;
    if (fixed && *fixed != given[axis]) {
      fail("input '{}' has size {} on axis {} (shape {}), but the model expects {} (shape {})", name, given[axis], axis,
           to_string(given), *fixed, describe_shape(*shape));
    }
    if (!fixed && !kSizeRange.contains(given[axis])) {
      fail("input '{}' has size {} on axis {}, but a size that varies must be from 0 to {}", name, given[axis], axis,
           kSizeRange.high);
    }
  }
}

std::string describe(const PortInfo& port) {
  const std::string item =
      port.is_map() ? fmt::format("map from {} to {}", name_of(port.key_dtype), name_of(port.dtype))
                    : fmt::format("{}{}", name_of(port.dtype), port.shape ? describe_shape(*port.shape) : "[...]");
  return fmt::format("{}{}{}", port.is_optional ? "optional " : "", port.is_sequence ? "sequence of " : "", item);
}

Signature::Signature(const onnx::Model& model, const std::map<std::string, ShapeHint>& hints) {
  for (const onnx::Port& port : onnx::inputs_of(model)) {
    input_indices_.emplace(port.name, inputs_.size());
    inputs_.push_back(declared(port));
  }
  for (const onnx::Port& port : onnx::outputs_of(model)) outputs_.push_back(declared(port));
  for (const auto& [name, hint] : hints) {
    try {
      apply(name, hint);
    } catch (const Error& error) {
      fail("{}: the shapes given do not fit: {}", model.label(), error.what());
    }
  }
}

void Signature::apply(const std::string& name, const ShapeHint& hint) {
  PortInfo& port = inputs_[input_index(name)];
  if (port.is_sequence || port.is_optional || port.is_map())
    fail("input '{}' is {}, not a plain tensor", name, describe(port));
  for (const Ints* shape : {&hint.min, &hint.opt, &hint.max}) port.check_shape(Extents(*shape));
  bool ordered = hint.min.size() == hint.opt.size() && hint.opt.size() == hint.max.size();
  for (size_t axis = 0; ordered && axis < hint.opt.size(); ++axis) {
    ordered = hint.min[axis] <= hint.opt[axis] && hint.opt[axis] <= hint.max[axis];
  }
  if (!ordered) {
    fail("input '{}' needs min <= opt <= max on every axis, but has {}, {} and {}", name, to_string(hint.min),
         to_string(hint.opt), to_string(hint.max));
  }
  if (hint.fixed) port.shape.emplace(hint.opt.begin(), hint.opt.end());
}

void Signature::refine(const ir::Graph& graph) {
  Namer namer;
  auto parameter = graph.parameters.begin();
  for (PortInfo& port : inputs_) {
    if (port.has_default) continue;
    const ir::Type& type = (*parameter++)->type;
    // What the compiler does not rely on is not demanded of the caller.
    if (port.is_sequence && !type.ranked) port.shape.reset();
    for (size_t axis = 0; port.shape && axis < port.shape->size(); ++axis) {
      auto* name = std::get_if<std::string>(&(*port.shape)[axis]);
      if (name == nullptr) continue;
      const bool has_symbol = type.is_tensor() && type.shape[axis].is_symbol() && !type.shape[axis].is_unknown();
      if (name->empty()) *name = has_symbol ? to_string(type.shape[axis]) : "?";
      if (has_symbol) namer.declare(type.shape[axis], *name);
    }
  }
  for (size_t i = 0; i < outputs_.size(); ++i) {
    PortInfo& port = outputs_[i];
    const ir::Type& type = graph.results[i]->type;
    if (type.dtype != DType::Undefined) port.dtype = type.dtype;
    if (type.is_tensor()) port.is_sequence = false;
    if (type.is_list()) port.is_sequence = true;
    if (type.kind != ir::Type::Kind::Boxed) port.key_dtype = DType::Undefined;
    port.shape.reset();
    if (!type.ranked) continue;
    port.shape.emplace();
    for (size_t axis = 0; axis < type.shape.size(); ++axis) {
      port.shape->push_back(namer.dimension(type.shape[axis], fmt::format("{}_{}", port.name, axis)));
    }
  }
}

size_t Signature::input_index(std::string_view name) const {
  const auto found = input_indices_.find(name);
  if (found == input_indices_.end()) fail("the model has no input '{}'; its inputs are {}", name, list_names(inputs_));
  return found->second;
}

size_t Signature::output_index(std::string_view name) const {
  for (size_t i = 0; i < outputs_.size(); ++i) {
    if (outputs_[i].name == name) return i;
  }
  fail("the model has no output '{}'; its outputs are {}", name, list_names(outputs_));
}

}  // namespace ranvier::detail
