#include "engine/queries.h"

#include <unordered_map>

#include "base/error.h"
#include "engine/values.h"
#include "onnx/import.h"
#include "onnx/read/header.h"
#include "passes/pipeline.h"
#include "passes/rewriter.h"
#include "runtime/compiled.h"

namespace ranvier::detail {
namespace {

void list_steps(const runtime::Program::Compiled& program, const plan::Routine& routine, std::vector<Step>& steps) {
  for (const plan::Step& step : routine.steps) {
    steps.push_back({runtime::name_of(step, program.steps.at(&step)), runtime::node_names_of(step)});
    for (const plan::Routine& inner : step.routines) list_steps(program, inner, steps);
  }
}

// The sizes in a graph, for given shapes of its parameters. It leaves the graph's own symbol table alone, which other
// threads are reading.
class SizeEstimate {
 public:
  SizeEstimate(const ir::Graph& graph, const std::map<std::string, Ints>& shapes) : graph_(graph) {
    for (const auto& parameter : graph.parameters) {
      const auto given = shapes.find(parameter->name);
      if (given == shapes.end() || !parameter->type.is_tensor()) continue;
      for (int axis = 0; axis < parameter->rank(); ++axis) known_.emplace(parameter->dim(axis), given->second[axis]);
    }
    for (const auto& node : graph.nodes) {
      if (const auto* check = node->op.get_if<ir::Check>()) fits_ = fits_ && size(check->condition) != 0;
      if (node->op.is<ir::NonZero>()) limit(*node, count(node->inputs[0]->shape()));
      if (node->op.is<ir::SuppressBoxes>()) {
        const Shape& scores = node->inputs[1]->shape();
        const std::optional<Dims> each = known_elements(node->inputs[2]);
        const Dim boxes = size(scores[2]);
        const Dim kept = each ? clamp(size(each->front()), 0, boxes) : boxes;
        limit(*node, size(scores[0]) * size(scores[1]) * kept);
      }
    }
  }

  // Whether the shapes pass every check that they alone decide.
  bool fits() const { return fits_; }

  std::vector<ShapeBounds> results() {
    std::vector<ShapeBounds> all;
    for (const ir::Value* result : graph_.results) {
      ShapeBounds& bounds = all.emplace_back();
      if (!result->type.is_tensor()) continue;
      bounds.emplace();
      for (const Dim dim : result->shape()) {
        const Range range = size(dim).range();
        bounds->push_back({std::max<int64_t>(range.low, 0), range.high});
      }
    }
    return all;
  }

 private:
  Dim size(Dim dim) {
    return substitute(dim, [&](Dim symbol) {
      if (!known_.contains(symbol)) known_.emplace(symbol, table_.symbol("size", symbol.range()));
      return known_.at(symbol);
    });
  }

  Dim count(const Shape& shape) {
    Dim elements = 1;
    for (const Dim dim : shape) elements = elements * size(dim);
    return elements;
  }

  void limit(const ir::Node& node, Dim most) {
    known_.emplace(node.output()->dim(0), table_.symbol("count", {0, std::min(most.range().high, kSizeRange.high)}));
  }

  const ir::Graph& graph_;
  SymbolTable table_;
  std::unordered_map<Dim, Dim, DimHash> known_;
  bool fits_ = true;
};

// Makes constants of some parameters, which the builder then folds.
class FixValues : public passes::Rewriter {
 public:
  using Contents = std::vector<std::pair<const ir::Value*, Tensor>>;

  FixValues(ir::Module& module, Contents contents) : Rewriter(module), contents_(std::move(contents)) {}

 private:
  void rewrite(const ir::Node& node) override {
    for (const auto& [parameter, tensor] : std::exchange(contents_, {})) replace(parameter, b_.constant(tensor));
    Rewriter::rewrite(node);
  }

  Contents contents_;
};

// With every shape fixed, the builder folds what expressions cannot follow, such as float arithmetic on a size.
ir::Module specialize(const Core& core, const std::map<std::string, Ints>& shapes,
                      const std::map<std::string, Tensor>& values) {
  onnx::ImportOptions options;
  options.fixed_shapes = shapes;
  ir::Module module = onnx::import_model(core.model(), options);
  FixValues::Contents contents;
  for (const auto& parameter : module.graph->parameters) {
    if (values.contains(parameter->name)) contents.emplace_back(parameter.get(), values.at(parameter->name));
  }
  if (!contents.empty()) FixValues(module, std::move(contents)).run();
  passes::optimize(module);
  return module;
}

bool is_exact(const ShapeBounds& bounds) {
  return bounds && std::ranges::all_of(*bounds, [](const SizeBounds& size) { return size.min == size.max; });
}

}  // namespace

std::map<std::string, std::string> metadata_of(const Core& core) {
  std::map<std::string, std::string> metadata = core.settings().metadata;
  metadata.merge(onnx::header_of(*core.model()).metadata);
  return metadata;
}

std::map<std::string, ShapeRange> shape_ranges_of(const Core& core) {
  std::map<std::string, ShapeRange> ranges;
  for (const auto& [name, hint] : core.settings().shapes) ranges[name] = {hint.min, hint.opt, hint.max};
  return ranges;
}

std::vector<Step> steps_of(const Core& core) {
  std::vector<Step> steps;
  list_steps(core.program().compiled(), core.program().compiled().plan.main, steps);
  return steps;
}

std::vector<ShapeBounds> output_shapes_of(const Core& core, const std::map<std::string, Ints>& shapes,
                                          Span<Input> values) {
  const Signature& signature = core.signature();
  const auto port_named = [&](std::string_view name) -> const PortInfo& {
    const PortInfo& port = signature.inputs()[signature.input_index(name)];
    if (port.is_sequence || port.is_map() || port.is_optional || port.has_default || port.dtype == DType::Undefined) {
      fail("input '{}' is not a plain tensor that every run needs, so it cannot decide an output's shape", name);
    }
    return port;
  };

  std::map<std::string, Ints> all = shapes;
  for (const auto& [name, shape] : shapes) port_named(name).check_shape(shape);
  runtime::Allowance run;
  std::map<std::string, Tensor> tensors;
  for (const auto& [name, value] : values) {
    Datum datum;
    bind_input(port_named(name), value, run, datum);
    tensors.emplace(name, datum.tensor().clone());
    all[std::string(name)] = {value.shape().begin(), value.shape().end()};
  }
  bool is_static = values.empty();
  for (const PortInfo& port : signature.inputs()) {
    if (port.is_sequence || port.is_map() || port.is_optional || port.has_default || port.dtype == DType::Undefined)
      continue;
    const Ints fixed = port.sizes(-1);
    if (port.shape && std::ranges::count(fixed, -1) == 0) {
      all.emplace(port.name, fixed);
    } else if (all.contains(port.name)) {
      is_static = false;
    } else {
      fail("the shape of input '{}' is missing; the model expects {}", port.name, describe(port));
    }
  }

  SizeEstimate quick(*core.program().module().graph, all);
  std::vector<ShapeBounds> bounds = quick.results();
  if (quick.fits() && (is_static || std::ranges::all_of(bounds, is_exact))) return bounds;
  const ir::Module module = specialize(core, all, tensors);
  return SizeEstimate(*module.graph, {}).results();
}

}  // namespace ranvier::detail
