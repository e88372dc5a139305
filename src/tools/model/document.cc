#include "tools/model/document.h"

#include "engine/engine_file.h"
#include "engine/sections.h"
#include "onnx/read/link.h"

namespace ranvier::tools {
namespace {

// Old files list a subgraph's initializers among its inputs. Where the node feeds those too, the initializers are idle.
void separate_initializers(const Node& node, Graph& body) {
  if (!is_any(node, {"If", "Loop", "Scan"})) return;
  if (is(node, "If") || body.inputs.size() > node.inputs.size()) {
    std::erase_if(body.inputs, [](const Port& port) { return port.has_default; });
    return;
  }
  std::erase_if(body.initializers, [&](const auto& each) { return find_port(body.inputs, each.name) != nullptr; });
  for (Port& port : body.inputs) port.has_default = false;
}

// Renames within `graph`, but not where a subgraph defines the name anew.
void rename_within(Graph& graph, const std::unordered_map<std::string, std::string>& renamed) {
  const auto change = [&](std::string& name) {
    if (const auto found = renamed.find(name); found != renamed.end()) name = found->second;
  };
  for (Port& port : graph.inputs) change(port.name);
  for (Port& port : graph.outputs) change(port.name);
  for (auto& initializer : graph.initializers) change(initializer.name);
  for (Node& node : graph.nodes) {
    for (std::string& name : node.inputs) change(name);
    for (std::string& name : node.outputs) change(name);
    for (const Attribute& each : node.attributes) {
      if (!each.graph) continue;
      auto visible = renamed;
      for_each_definition(*each.graph, [&](const std::string& name) { visible.erase(name); });
      rename_within(*each.graph, visible);
    }
  }
}

}  // namespace

std::shared_ptr<const onnx::Model> ModelSource::read() const {
  detail::Settings ignored;
  if (bytes) {
    return detail::starts_as_engine(*bytes) ? detail::read_engine("the engine", snapshot(*bytes), ignored)
                                            : onnx::Model::parse(*bytes);
  }
  return detail::is_engine_file(path) ? detail::read_engine(path.string(), snapshot(path), ignored)
                                      : onnx::Model::read(path);
}

Document::Document(std::shared_ptr<const onnx::Model> original) {
  hold(original->parts(), clone(original->parts().source.graph));
  for_each_mention(graph(), [&](const std::string& name) { names_.insert(name); });
  std::unordered_set<std::string> defined;
  make_names_unique(graph(), defined);
  index_original(std::move(original));
}

Document Document::with_graph(Graph graph) const {
  Document other = *this;
  other.hold(*parts_, std::move(graph));
  return other;
}

void Document::hold(const onnx::Model::Parts& like, Graph graph) {
  auto parts = std::make_unique<onnx::Model::Parts>();
  parts->label = like.label;
  parts->weights = like.weights;
  parts->source.operator_sets = like.source.operator_sets;
  parts->source.functions = like.source.functions;
  parts->source.graph = std::move(graph);
  parts_ = parts.get();
  model_ = std::make_shared<const onnx::Model>(std::move(parts));
}

void Document::make_names_unique(Graph& graph, std::unordered_set<std::string>& defined) {
  std::unordered_map<std::string, std::string> renamed;
  for_each_definition(graph, [&](const std::string& name) {
    if (!defined.insert(name).second) original_names_[renamed[name] = fresh(name)] = name;
  });
  if (!renamed.empty()) rename_within(graph, renamed);
  for (const Node& node : graph.nodes) {
    for (const Attribute& each : node.attributes) {
      if (!each.graph) continue;
      separate_initializers(node, *each.graph);
      make_names_unique(*each.graph, defined);
    }
  }
}

int64_t Document::opset() const {
  const auto found = source().operator_sets.find("");
  return found == source().operator_sets.end() ? 0 : found->second;
}

std::string Document::fresh(const std::string& hint) {
  std::string name = hint;
  while (!names_.insert(name).second) name = fmt::format("{}_{}", hint, ++suffixes_[hint]);
  return name;
}

void Document::rename(const std::string& from, const std::string& to) {
  const std::string old_name = from;
  for_each_mention(graph(), [&](std::string& name) {
    if (name == old_name) name = to;
  });
  names_.insert(to);
  first_names_[to] = std::string(first_name(old_name));
}

const std::string& Document::first_name(const std::string& name) const {
  const auto found = first_names_.find(name);
  return found == first_names_.end() ? name : found->second;
}

const std::string& Document::original_name(const std::string& name) const {
  const auto found = original_names_.find(name);
  return found == original_names_.end() ? name : found->second;
}

std::shared_ptr<const onnx::Model> Document::model() const {
  onnx::Faults faults;
  onnx::link(parts_->source, faults);
  faults.report(label());
  return model_;
}

void refuse_same_file(const std::filesystem::path& input, const std::filesystem::path& output) {
  std::error_code ignored;
  if (std::filesystem::equivalent(input, output, ignored)) {
    fail("writing '{}' would overwrite the model that is read; choose another file", output.string());
  }
}

}  // namespace ranvier::tools
