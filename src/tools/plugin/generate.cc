#include "tools/plugin/generate.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>

#include "base/atomic_file.h"
#include "tools/model/facts.h"
#include "tools/plugin/mapping.h"
#include "tools/plugin/source.h"
#include "tools/plugin/writer.h"

namespace ranvier::tools::plugin {
namespace {

// Constants up to this size, such as axes and pads, are written into the source. Larger ones stay inputs.
constexpr int64_t kLargestBuiltIn = 16;

// A node as a model of its own.
struct Lowered {
  ir::Module module;
  Names inputs;  // those of the node's that the plugin takes
  Names outputs;
};

// Whether an axis, named as "in0_1", keeps the size that the model fixes.
using IsFixed = std::function<bool(const std::string& axis)>;

Lowered lower_alone(const Document& document, const Facts& facts, Node node, const IsFixed& is_fixed) {
  if (!node.captures.empty() || std::ranges::any_of(node.attributes, [](const auto& each) { return !!each.graph; })) {
    fail("it holds a subgraph; choose the nodes inside it");
  }
  Lowered lowered;
  Graph graph;
  for (std::string& name : node.inputs) {
    if (name.empty()) continue;
    const ir::Value* value = facts.tensor(name);
    if (value == nullptr) fail("its input '{}' is not a tensor of a rank that is known ahead", name);
    const Dim count = product(value->shape());
    const auto contents =
        count.is_constant() && count.constant() <= kLargestBuiltIn ? facts.contents(value) : std::nullopt;
    if (contents) {
      graph.initializers.push_back({name = fmt::format("constant{}", graph.initializers.size()), *contents});
      continue;
    }
    lowered.inputs.push_back(name);
    name = fmt::format("in{}", graph.inputs.size());
    std::vector<Port::Axis> axes;
    for (const Dim size : value->shape()) {
      const std::string axis = fmt::format("{}_{}", name, axes.size());
      axes.push_back({size.is_constant() && is_fixed(axis) ? std::optional(size.constant()) : std::nullopt, axis});
    }
    graph.inputs.push_back({name, value->dtype(), axes});
  }
  for (std::string& name : node.outputs) {
    if (name.empty()) continue;
    lowered.outputs.push_back(name);
    graph.outputs.push_back({name = fmt::format("out{}", graph.outputs.size())});
  }
  // Its name would go into the messages of checks, and so keep like nodes from sharing their code.
  node.name = node.op_type;
  graph.nodes.push_back(std::move(node));
  lowered.module = onnx::import_model(document.with_graph(std::move(graph)).model());
  return lowered;
}

std::string identifier(std::string name) {
  std::ranges::replace_if(
      name, [](unsigned char c) { return c >= 128 || std::isalnum(c) == 0; }, '_');
  return name.substr(0, 60);
}

class Generator {
 public:
  Generator(Document& document, const Choice& choice)
      : document_(document),
        facts_(document),
        mapping_(choice.mapping.empty() ? Mapping() : parse_mapping(choice.mapping)) {
    facts_.of_valid_model();
    for (const auto& [node, name] : mapping_) names_.insert(name);
    std::set<std::string> met;
    for_each_graph(document.graph(), [&](Graph& graph) {
      for (Node& node : graph.nodes) {
        met.insert({"node of type '" + node.op_type + "'", "node '" + node.name + "'"});
        if (std::ranges::count(choice.op_types, node.op_type) + std::ranges::count(choice.nodes, node.name) > 0 ||
            mapping_.contains(node.name)) {
          chosen_.push_back(&node);
        }
      }
    });
    std::vector<std::string> absent;
    const auto seek = [&](const std::string& what) {
      if (!met.contains(what)) absent.push_back(what);
    };
    for (const std::string& op_type : choice.op_types) seek("node of type '" + op_type + "'");
    for (const std::string& name : choice.nodes) seek("node '" + name + "'");
    for (const auto& entry : mapping_) seek("node '" + entry.first + "'");
    if (!absent.empty()) fail("{}: it has no {}", document.label(), joined(absent, ", and no "));
    if (chosen_.empty()) fail("no node is chosen; give -t OPTYPE, -n NODE or -p MAPPING");
  }

  // Gives the folder's name, and its files.
  std::pair<std::string, Files> run(Generated& report) {
    std::vector<Node*> replaced;
    for (Node* node : chosen_) {
      const std::string label = fmt::format("node '{}' ({})", node->name, node->op_type);
      try {
        replace(*node);
        replaced.push_back(node);
        report.replaced.push_back(label + " is now " + node->op_type);
      } catch (const Error& error) {
        report.refused.push_back(fmt::format("cannot generate code for {}: {}", label, error.what()));
      }
    }
    if (replaced.empty()) fail("{}", joined(report.refused, "\n"));

    // The hash keeps apart the operators of different models, which may well have one name and meet in one process.
    std::string everything;
    for (const auto& [path, text] : write_library(operators_, "")) everything += text;
    const std::string hash = fmt::format("{:08x}", static_cast<uint32_t>(std::hash<std::string>()(everything)));
    for (Node* node : replaced) node->domain = "ranvier.plugin_" + hash;
    return {operators_[0].name + "_" + hash, write_library(operators_, replaced[0]->domain)};
  }

 private:
  using Mapping = std::map<std::string, std::string>;

  // Gives the code too. Every size may vary but those that the lowering needs to know, which are found one by one.
  std::pair<Lowered, std::string> lower(const Node& node) const {
    const auto attempt = [&](const IsFixed& is_fixed) {
      Lowered lowered = lower_alone(document_, facts_, node, is_fixed);
      std::string header = write_operator(*lowered.module.graph, "", node.op_type).header;
      return std::pair(std::move(lowered), std::move(header));
    };
    std::set<std::string> fixed;
    auto best = attempt([&](const std::string& axis) { return fixed.insert(axis).second; });
    for (const std::string& axis : std::set(fixed)) {
      try {
        best = attempt([&](const std::string& other) { return other != axis && fixed.contains(other); });
        fixed.erase(axis);
      } catch (const Error&) {
        // It stays fixed.
      }
    }
    return best;
  }

  void replace(Node& node) {
    auto [lowered, code] = lower(node);
    const auto mapped = mapping_.find(node.name);
    std::string name = mapped != mapping_.end() ? mapped->second : shared_[code];
    if (name.empty()) {
      name = "Plugin_" + identifier(node.op_type);
      for (int number = 2; !names_.insert(name).second; ++number) {
        name = fmt::format("Plugin_{}_{}", identifier(node.op_type), number);
      }
      shared_[code] = name;
    }
    if (const auto [written, is_new] = code_of_.emplace(name, code); is_new) {
      operators_.push_back(write_operator(*lowered.module.graph, name, node.op_type));
    } else if (written->second != code) {
      fail("another node has its name too, and needs other code");
    }
    become(node, name, std::move(lowered.inputs));
    node.outputs = std::move(lowered.outputs);
  }

  Document& document_;
  Facts facts_;
  Mapping mapping_;
  std::vector<Node*> chosen_;
  std::set<std::string> names_;
  std::map<std::string, std::string> shared_;   // the operator that serves all unnamed nodes with this code
  std::map<std::string, std::string> code_of_;  // by operator
  std::vector<OperatorSource> operators_;
};

// Gives false, and leaves it, where the file is there with other contents.
bool write_unless_edited(const std::filesystem::path& path, const std::string& text) {
  if (std::ifstream old(path, std::ios::binary); old)
    return std::string(std::istreambuf_iterator<char>(old), {}) == text;
  std::error_code error;
  std::filesystem::create_directories(path.parent_path(), error);
  if (error) fail("cannot make the folder {}: {}", path.parent_path().string(), error.message());
  AtomicFile file(path);
  file.write(std::as_bytes(std::span(text)));
  file.commit();
  return true;
}

void compile(const std::filesystem::path& folder) {
  std::string shell = "sh";
  std::string script = folder / "build.sh";
  char* arguments[] = {shell.data(), script.data(), nullptr};
  pid_t child = 0;
  int status = 0;
  if (posix_spawn(&child, "/bin/sh", nullptr, nullptr, arguments, environ) != 0 || waitpid(child, &status, 0) < 0 ||
      status != 0) {
    fail("the source in {} did not compile; it needs a C++17 compiler, as c++ or named by CXX", folder.string());
  }
}

}  // namespace

Generated generate(Document& document, const Choice& choice, const std::filesystem::path& parent) {
  Generated report;
  const auto [name, files] = Generator(document, choice).run(report);
  for (const auto& [path, text] : files) {
    if (!write_unless_edited(parent / name / path, text)) report.kept.push_back(parent / name / path);
  }
  compile(parent / name);
  report.library = parent / name / ("lib" + name + ".so");
  return report;
}

}  // namespace ranvier::tools::plugin
