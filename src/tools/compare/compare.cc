#include "tools/compare/compare.h"

#include <algorithm>

#include "tools/feed.h"
#include "tools/outputs.h"

namespace ranvier::tools {
namespace {

namespace fs = std::filesystem;

constexpr std::array<std::string_view, 4> kPrecisions = {"fp32", "tf32", "fp16", "bf16"};

Side (*make_onnx_runtime)() = nullptr;

bool is_named_side(std::string_view name) { return name == kInterpreterSide || name == kOnnxRuntimeSide; }

detail::Settings settings_against(const CompareOptions& options) {
  detail::Settings settings = options.settings;
  settings.device = options.against;
  settings.precision.reset();
  const size_t colon = options.against.rfind(':');
  const std::string last = options.against.substr(colon + 1);
  if (std::ranges::count(kPrecisions, last) == 0) return settings;
  settings.precision = last;
  settings.device = colon == std::string::npos ? options.settings.device : options.against.substr(0, colon);
  return settings;
}

std::string name_of_side(const detail::Settings& settings) {
  return settings.precision.value_or("fp32") == "fp32" ? settings.device : settings.device + ':' + *settings.precision;
}

Side side_for(const detail::Settings& settings, const CompareOptions& options) {
  if (settings.device == kInterpreterSide) return interpreter_side();
  if (settings.device == kOnnxRuntimeSide) {
    if (make_onnx_runtime == nullptr)
      fail("only the Python package can call ONNX Runtime; run 'python -m ranvier compare'");
    return make_onnx_runtime();
  }
  settings.check();
  return engine_side(settings, options.timeout);
}

// A folder as `ranvier run` writes it, or one of ONNX's test data sets.
class SavedData {
 public:
  explicit SavedData(fs::path folder) : folder_(std::move(folder)) {}

  void add_inputs(const Graph& graph, Inputs& inputs) {
    std::vector<Port> ports = graph.inputs;
    std::stable_partition(ports.begin(), ports.end(), [](const Port& port) { return !port.has_default; });
    for (size_t i = 0; i < ports.size(); ++i) {
      const fs::path file = folder_ / fmt::format("input_{}.pb", i);
      if (fs::exists(file)) inputs.emplace(ports[i].name, read_tensor_file(file, ports[i].dtype, strings_));
    }
  }

  Outputs outputs(const Graph& graph, const Outputs& like) {
    Names names;
    for (const Port& port : graph.outputs) names.push_back(port.name);
    const Names files = file_names(names);
    Outputs saved;
    for (size_t i = 0; i < files.size(); ++i) {
      const fs::path numbered = folder_ / fmt::format("output_{}.pb", i);
      const fs::path named = folder_ / files[i];
      if (like[i].is_list()) {
        std::vector<Datum> items;
        const auto next = [&] { return folder_ / fmt::format("{}.{}.npy", named.stem().string(), items.size()); };
        while (fs::exists(next())) items.emplace_back(read_tensor_file(next(), graph.outputs[i].dtype, strings_));
        saved.push_back(Datum::list(std::move(items)));
      } else if (fs::exists(named) || fs::exists(numbered)) {
        saved.emplace_back(read_tensor_file(fs::exists(named) ? named : numbered, like[i].tensor().dtype, strings_));
      } else {
        fail("'{}' holds neither {} nor {} for the output '{}'", folder_.string(), files[i],
             numbered.filename().string(), names[i]);
      }
    }
    return saved;
  }

 private:
  fs::path folder_;
  StringPool strings_;
};

// Saved outputs say nothing of the tensors before them.
std::optional<Culprit> blame_maker(const Graph& graph, const std::vector<Comparison::Output>& outputs) {
  for (const Node& node : graph.nodes) {
    for (const Comparison::Output& output : outputs) {
      if (!output.difference || std::ranges::count(node.outputs, output.name) == 0) continue;
      return Culprit{.node = origin_of(node, nullptr), .tensor = output.name, .detail = *output.difference};
    }
  }
  return std::nullopt;
}

Tolerance tolerance_for(const CompareOptions& options, const Graph& graph, const std::array<std::string, 2>& sides) {
  const auto is_narrow = [](const Port& port) { return is_float(port.dtype) && bits_of(port.dtype) < 32; };
  const bool is_coarse =
      std::ranges::any_of(graph.outputs, is_narrow) || std::ranges::any_of(sides, [](const std::string& name) {
        return name.ends_with("16") || name.ends_with(":tf32");
      });
  const Tolerance tolerance{options.rtol.value_or(is_coarse ? 2e-2 : 1e-3),
                            options.atol.value_or(is_coarse ? 2e-2 : 1e-4)};
  if (!(tolerance.relative >= 0 && tolerance.absolute >= 0)) fail("a tolerance must be a number from 0 up");
  return tolerance;
}

}  // namespace

void provide_onnx_runtime(Side (*make)()) { make_onnx_runtime = make; }

bool Comparison::passed() const {
  return std::ranges::none_of(
      outputs, [&](const Output& output) { return output.difference || (culprit && !output.is_finite); });
}

std::string Comparison::verdict() const {
  if (!culprit) return "";
  if (culprit->kind == Culprit::Kind::Diverges)
    return fmt::format("'{}' diverges: {}", culprit->tensor, culprit->detail);
  return fmt::format("'{}' turns into {} on {}", culprit->tensor,
                     culprit->kind == Culprit::Kind::Infinity ? "infinity" : "NaN", sides[culprit->side]);
}

Comparison compare(const Document& document, const CompareOptions& options) {
  const Graph& graph = document.graph();
  if (options.reduced) refuse_same_file(document.label(), *options.reduced);
  std::error_code ignored;
  const bool is_saved = !is_named_side(options.against) && fs::is_directory(options.against, ignored);
  if (!is_saved && options.against.find('/') != std::string::npos) fail("there is no folder '{}'", options.against);
  const detail::Settings other = settings_against(options);
  Comparison result{{name_of_side(options.settings), is_saved ? options.against : name_of_side(other)}};
  result.tolerance = tolerance_for(options, graph, {result.sides[0], is_saved ? "" : result.sides[1]});
  std::vector<Side> sides{side_for(options.settings, options)};
  if (!is_saved) sides.push_back(side_for(other, options));

  Sample sample = options.sample;
  SavedData saved(options.against);
  if (is_saved) saved.add_inputs(graph, sample.values);
  for (const Port& port : graph.inputs) {
    if (is_saved && !port.has_default && !port.is_optional && !sample.values.contains(port.name)) {
      fail("saved outputs need the inputs that they came from, and '{}' is not given", port.name);
    }
  }
  // As in a reduced model. Were they not fed, all of it would be folded, and no device would run it.
  if (std::ranges::all_of(graph.inputs, &Port::has_default)) {
    for (const auto& [name, value] : graph.initializers) {
      if (find_port(graph.inputs, name) != nullptr) sample.values.emplace(name, value);
    }
  }

  options.settings.progress("running on " + result.sides[0]);
  const auto [inputs, found] = run_on_sample(sides[0](document), graph, sample, 0);
  options.settings.progress("running on " + result.sides[1]);
  const Outputs expected = is_saved ? saved.outputs(graph, found) : sides[1](document)(inputs);
  bool differs = false;
  for (size_t i = 0; i < found.size(); ++i) {
    const bool is_finite = finiteness_of(Datum::list({found[i], expected.at(i)})) == Finiteness::Finite;
    result.outputs.push_back({graph.outputs[i].name, difference(found[i], expected[i], result.tolerance), is_finite});
    differs |= result.outputs.back().difference.has_value();
  }

  options.settings.progress("following each node");
  result.culprit = trace(document, std::span(sides).first(differs ? sides.size() : 1), inputs, result.tolerance);
  if (differs && !result.culprit) {
    result.culprit = is_saved ? blame_maker(graph, result.outputs) : bisect(document, sides, inputs, result.tolerance);
  }
  if (!result.culprit) return result;
  if (options.reduced) {
    options.settings.progress("reducing");
    if (const std::optional<Document> small = reduce(document, *result.culprit, sides, result.tolerance)) {
      small->save({*options.reduced});
      result.reduced_nodes = count_nodes(small->graph());
    }
  }
  result.culprit->levels.clear();
  return result;
}

}  // namespace ranvier::tools
