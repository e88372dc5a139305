#include "tools/view/view.h"

#include <algorithm>

#include "base/atomic_file.h"
#include "base/numeric.h"
#include "tools/benchmark.h"
#include "tools/feed.h"
#include "tools/model/facts.h"
#include "tools/view/drawing.h"

namespace ranvier::tools {

extern const char kPageTemplate[];  // made by scripts/embed_page.py

namespace {

constexpr std::string_view kDataMark = "@DRAWING@";
constexpr size_t kMostItemsShown = 16;
constexpr size_t kLongestText = 300;

template <class Items>
std::string listed(const Items& items) {
  std::string text;
  for (size_t i = 0; i < std::min(items.size(), kMostItemsShown); ++i)
    text += fmt::format("{}{}", i > 0 ? ", " : "", items[i]);
  return items.size() > kMostItemsShown ? fmt::format("{}, and {} more", text, items.size() - kMostItemsShown) : text;
}

std::string type_of(const Tensor& tensor) { return std::string(name_of(tensor.dtype)) + to_string(tensor.shape); }

std::string elements_of(const Tensor& tensor) {
  const bool is_whole = is_integer(tensor.dtype) || tensor.dtype == DType::Bool;
  if (tensor.count() > kMostItemsShown || !(is_whole || is_float(tensor.dtype))) return "";
  Names items;
  for (int64_t i = 0; i < tensor.count(); ++i) {
    items.push_back(is_whole ? std::to_string(element_as_integer(tensor, i))
                             : fmt::format("{:.6g}", element_as_double(tensor, i)));
  }
  return listed(items);
}

std::string shown(const Attribute& attribute) {
  const std::string value = attribute.tensor
                                ? type_of(*attribute.tensor) + ' ' + elements_of(*attribute.tensor)
                                : listed(attribute.ints) + listed(attribute.floats) + listed(attribute.strings);
  return attribute.name + " = " + value.substr(0, kLongestText);
}

class Draughtsman {
 public:
  Draughtsman(const Document& document, Drawing& drawing) : document_(document), facts_(document), drawing_(drawing) {}

  Drawing::Graph draw(const Graph& graph, std::string role) {
    Drawing::Graph drawn{std::move(role)};
    for (const auto& [name, value] : graph.initializers) add_tensor(name, &value);
    for (const Port& port : graph.inputs) {
      if (!port.has_default) add_tensor(drawn.inputs.emplace_back(port.name));
    }
    for (const Port& port : graph.outputs) drawn.outputs.push_back(port.name);
    for (const Node& node : graph.nodes) {
      const Attribute* stored = is(node, "Constant") && node.outputs.size() == 1 ? attribute(node, "value") : nullptr;
      if (stored != nullptr && stored->tensor && find_port(graph.outputs, node.outputs[0]) == nullptr) {
        add_tensor(node.outputs[0], stored->tensor.get());
        continue;
      }
      Drawing::Node& box = drawn.nodes.emplace_back(Drawing::Node{node.name, node.op_type, node.inputs, node.outputs});
      for (const std::string& name : node.outputs) add_tensor(name);
      for (const Attribute& each : node.attributes) {
        if (each.graph) {
          box.graphs.push_back(draw(*each.graph, each.name));
        } else {
          box.attributes.push_back(shown(each));
        }
      }
    }
    return drawn;
  }

 private:
  void add_tensor(const std::string& name, const Tensor* stored = nullptr) {
    Drawing::Tensor& tensor = drawing_.tensors.emplace_back(Drawing::Tensor{name, document_.original_name(name)});
    if (stored != nullptr) {
      tensor.type = type_of(*stored);
      tensor.value = elements_of(*stored);
    } else if (const ir::Value* value = facts_.tensor(name)) {
      tensor.type = std::string(name_of(value->dtype())) + to_string(value->shape());
    } else if (const ir::Value* other = facts_.value(name); other != nullptr && other->dtype() != DType::Undefined) {
      tensor.type = fmt::format("{}{}[...]", other->type.is_list() ? "sequence of " : "", name_of(other->dtype()));
    }
  }

  const Document& document_;
  const Facts facts_;
  Drawing& drawing_;
};

// Steps and faults know a node only by its name.
std::unordered_set<std::string> make_node_names_unique(Graph& main) {
  std::unordered_set<std::string> names;
  for_each_graph(main, [&](Graph& graph) {
    for (Node& node : graph.nodes) {
      const std::string name = node.name;
      while (!names.insert(node.name).second) node.name = fmt::format("{} #{}", name, names.size() + node.name.size());
    }
  });
  return names;
}

std::vector<runtime::StepProfile> profile(const std::shared_ptr<const detail::Core>& core, const Graph& graph,
                                          const ViewOptions& options) {
  detail::Session session(core);
  session.set_timeout(options.timeout);
  Benchmark timed;
  const Run run = [&](const Inputs& inputs) {
    Feed feed;
    for (const auto& [name, value] : inputs) feed.set(name, value);
    timed = benchmark(session, feed.inputs(), {.warmup_seconds = 0, .seconds = 0.2, .runs = 1, .profile = true});
    return Outputs();
  };
  run_on_sample(run, graph, options.sample, 0);
  for (runtime::StepProfile& step : timed.steps) step.seconds /= static_cast<double>(timed.profiled_runs);
  return timed.steps;
}

void draw(Document& document, const ViewOptions& options, Drawing& drawing) {
  fix_shapes(document, options.settings);
  const std::unordered_set<std::string> names = make_node_names_unique(document.graph());
  drawing.graph = Draughtsman(document, drawing).draw(document.graph(), "");
  const auto core = build_checked(document, options.settings, drawing.findings);
  if (core == nullptr) return;
  drawing.is_built = true;

  // The nodes of a function are shown as its call.
  std::unordered_map<std::string, std::string> callers;
  for (const PlannedStep& planned : steps_in(core->program())) {
    Drawing::Step step{planned.kernel};
    for (const ir::Origin* origin : planned.origins) {
      const ir::Origin* drawn = origin;
      while (drawn->parent && !names.contains(drawn->name)) drawn = drawn->parent.get();
      step.nodes.push_back(callers[origin->name] = drawn->name);
    }
    if (planned.computes && !options.profile) drawing.steps.push_back(std::move(step));
  }
  drawing.is_profiled = options.profile;
  if (!options.profile) return;
  for (const runtime::StepProfile& timed : profile(core, document.graph(), options)) {
    Drawing::Step& step = drawing.steps.emplace_back(Drawing::Step{timed.kernel, timed.nodes, timed.seconds});
    for (std::string& name : step.nodes) name = callers.emplace(name, name).first->second;
  }
}

}  // namespace

std::string view(const ModelSource& source, const ViewOptions& options) {
  options.settings.check();
  Drawing drawing{{source.bytes ? source.label() : source.path.filename().string()}};
  try {
    Document document(source.read());
    draw(document, options, drawing);
  } catch (const onnx::ModelError& error) {
    drawing.findings.faults = error.faults();
  }
  const std::string_view blank = kPageTemplate;
  const size_t mark = blank.find(kDataMark);
  std::string page(blank.substr(0, mark));
  // With no '<' in it, no name can end the element that holds it.
  for (const char letter : to_json(drawing)) letter == '<' ? page += "\\u003c" : page += letter;
  return page += blank.substr(mark + kDataMark.size());
}

void save_page(const ModelSource& source, std::string_view page, const std::filesystem::path& path) {
  refuse_same_file(source.path, path);
  AtomicFile file(path);
  file.write(std::as_bytes(std::span(page)));
  file.commit();
}

}  // namespace ranvier::tools
