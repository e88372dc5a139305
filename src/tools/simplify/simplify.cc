#include "tools/simplify/simplify.h"

#include <algorithm>

#include "base/numeric.h"
#include "tools/edit.h"
#include "tools/simplify/rules.h"
#include "tools/tensorrt/tensorrt.h"

namespace ranvier::tools {
namespace {

using Rules = std::vector<Rewriter::Rule>;

// Models settle in a few. It is a bound for rules that undo each other.
constexpr int kMostRounds = 50;
// Random inputs can make a loop that never ends.
constexpr double kCheckSeconds = 60;
constexpr Tolerance kTolerance{1e-4, 1e-5, true};
constexpr Tolerance kHalfTolerance{1e-2, 1e-2, true};

// Under the name of the nearest of onnxsim's passes, by which a user skips it.
constexpr std::pair<std::string_view, bool (*)(Rewriter&, Node&)> kFusions[] = {
    {"fuse_consecutive_transposes", merge_transposes},
    {"fuse_consecutive_slices", merge_slices},
    {"fuse_consecutive_concats", merge_concats},
    {"fuse_pad_into_conv", fold_pad_into_conv},
    {"fuse_bn_into_conv", fold_batch_norm},
    {"fuse_add_bias_into_conv", fold_scale_or_shift},
    {"fuse_matmul_add_bias_into_gemm", make_gemm},
};

class Simplifier {
 public:
  Simplifier(Document& document, const SimplifyOptions& options) : document_(document), options_(options) { learn(); }

  const Facts& facts() const { return *facts_; }

  void settle() {
    for (int round = 0; round < kMostRounds && simplify_once(); ++round) learn();
  }

  void adapt(const std::function<bool(Rewriter&)>& step, std::vector<Remark>& changes) {
    Rewriter rewriter(document_, facts(), &changes);
    if (!step(rewriter)) return;
    learn();
    settle();
  }

 private:
  void learn() {
    options_.settings.progress(fmt::format("simplifying {} nodes", count_nodes(document_.graph())));
    facts_.emplace(document_);
    facts_->of_valid_model();
  }

  bool simplify_once() {
    const int64_t before = count_nodes(document_.graph());
    remove_dead_nodes(document_.graph());
    bool changed = count_nodes(document_.graph()) < before;
    Rewriter rewriter(document_, facts());
    if (options_.optimize) {
      changed |= rewriter.run(
          Rules{inline_known_branch, drop_unused_branch_outputs, release_invariants, drop_unused_loop_outputs});
    }
    if (options_.fold_constants) changed |= fold_constants(document_, facts(), options_.largest_tensor);
    if (!options_.optimize) return changed;
    changed |= merge_equal_tensors(rewriter);
    Rules rules;
    if (options_.fold_constants) rules = {pick_sizes(), spell_reshape, drop_zero_state};
    for (const auto& [name, rule] : kFusions) {
      if (std::ranges::count(options_.skipped_passes, name) == 0) rules.emplace_back(rule);
    }
    return rewriter.run(rules) || changed;
  }

  Document& document_;
  const SimplifyOptions& options_;
  std::optional<Facts> facts_;
};

template <class T>
std::map<std::string, T> with_names(std::map<std::string, T> by_input, const Graph& graph) {
  auto unnamed = by_input.extract("");
  if (unnamed.empty()) return by_input;
  std::vector<Port> ports = graph.inputs;
  std::erase_if(ports, [](const Port& port) { return port.has_default; });
  if (ports.size() != 1) fail("the input must be named, since the model has several: {}", list_names(ports));
  unnamed.key() = ports[0].name;
  by_input.insert(std::move(unnamed));
  return by_input;
}

void prepare(Document& document, const SimplifyOptions& options, Simplification& result) {
  Graph& graph = document.graph();
  if (options.freeze_initializers.value_or(document.ir_version() < 4)) {
    std::erase_if(graph.inputs, [](const Port& port) { return port.has_default; });
  } else if (const auto count = std::ranges::count(graph.inputs, true, &Port::has_default);
             count > 0 && !options.freeze_initializers) {
    result.notes.push_back({fmt::format("{} initializers are also inputs, so they were not folded", count),
                            "if nothing feeds them, give --freeze-initializers"});
  }
  for (const auto& [name, sizes] : with_names(options.shapes, graph)) {
    std::vector<Port::Axis> axes;
    for (const int64_t size : sizes) axes.push_back({size < 0 ? std::nullopt : std::optional(size)});
    set_input_shape(document, name, axes);
  }
  drop_outputs(graph, options.unused_outputs);
}

bool holds_any(const Graph& graph, const std::function<bool(const Node&)>& test) {
  bool found = false;
  for_each_node(graph, [&](const Node& node, const ir::OriginPtr&) { found = found || test(node); });
  return found;
}

Datum retyped(const Datum& value, DType dtype) {
  return value.is_list() || dtype == DType::Undefined ? value : Datum(converted(value.tensor(), dtype));
}

void check_result(const Document& before, const Document& after, const SimplifyOptions& options,
                  Simplification& result) {
  const auto skip = [&](const std::string& why, const char* remedy = "") {
    result.notes.push_back({"the result was not checked: " + why, remedy});
  };
  if (holds_any(before.graph(), [](const Node& node) {
        return node.op_type.starts_with("Random") || is_any(node, {"Bernoulli", "Multinomial"});
      })) {
    return skip("the model draws random numbers");
  }
  const Sample sample{with_names(options.sample.values, before.graph()),
                      with_names(options.sample.shapes, before.graph())};
  bool is_half = false;
  for_each_graph(before.graph(), [&](const Graph& graph) {
    for (const auto& [name, value] : graph.initializers) is_half |= is_float(value.dtype) && bits_of(value.dtype) < 32;
  });
  const Side side = engine_side(options.settings, kCheckSeconds);
  const Run original = side(before);
  const Run simplified = side(after);
  for (; result.checks_passed < options.checks; ++result.checks_passed) {
    options.settings.progress("checking the result");
    Inputs inputs;
    Outputs expected;
    try {
      std::tie(inputs, expected) = run_on_sample(original, before.graph(), sample, result.checks_passed);
    } catch (const Error& error) {
      if (!sample.values.empty() || !sample.shapes.empty()) throw;
      if (result.checks_passed > 0) return;
      return skip(fmt::format("the original fails on random inputs ({})", error.what()),
                  "give --test-input-shape or --input-data-path");
    }
    for (auto& [name, value] : inputs) value = retyped(value, find_port(after.graph().inputs, name)->dtype);
    try {
      const Outputs found = simplified(inputs);
      for (size_t i = 0; i < found.size() && !result.mismatch; ++i) {
        const Port& port = after.graph().outputs[i];
        const Datum wanted =
            port.dtype == before.graph().outputs[i].dtype ? expected[i] : retyped(expected[i], port.dtype);
        const auto how = difference(found[i], wanted, is_half ? kHalfTolerance : kTolerance);
        if (how) result.mismatch = fmt::format("in the output '{}', {}", port.name, *how);
      }
    } catch (const Error& error) {
      result.mismatch = error.what();
    }
    if (result.mismatch) return;
  }
}

}  // namespace

std::pair<int64_t, int64_t> Simplification::nodes() const {
  std::pair<int64_t, int64_t> total;
  for (const auto& [name, counts] : operators) total = {total.first + counts.first, total.second + counts.second};
  return total;
}

void Simplification::refuse_mismatch() const {
  if (!mismatch) return;
  fail(
      "the simplified model does not agree with the original, so nothing was written: {}; if that is only rounding, "
      "check on real inputs, or ask for 0 checks",
      *mismatch);
}

int64_t parse_size(const std::string& text) {
  if (text.empty()) return 1024;
  char* end = nullptr;
  double bytes = std::strtod(text.c_str(), &end);
  for (const std::string_view unit : {"B", "KB", "MB", "GB", "TB"}) {
    if (end != text.c_str() && end == unit && bytes >= 0) return static_cast<int64_t>(std::min(bytes, 1e18));
    bytes *= 1024;
  }
  fail("'{}' is not a size, such as 1KB or 1.5GB", text);
}

Simplification simplify(Document& document, const SimplifyOptions& options) {
  const std::optional<tensorrt::Release> release = tensorrt::release_for(options.target);
  Simplification result;
  for_each_node(document.graph(),
                [&](const Node& node, const ir::OriginPtr&) { ++result.operators[node.op_type].first; });
  prepare(document, options, result);
  std::optional<Document> original;
  if (options.checks > 0) original.emplace(document.with_graph(clone(document.graph())));

  Simplifier simplifier(document, options);
  simplifier.settle();
  if (release) {
    for (const tensorrt::Step& step : tensorrt::steps(*release)) simplifier.adapt(step, result.changes);
    result.faults = tensorrt::find_faults(document, simplifier.facts(), *release);
  }
  restate_types(document, simplifier.facts());
  for_each_node(document.graph(),
                [&](const Node& node, const ir::OriginPtr&) { ++result.operators[node.op_type].second; });

  const std::set<std::string>& unknown = simplifier.facts().unknown_operators();
  for (const std::string& name : unknown) {
    result.notes.push_back({fmt::format("the operator {} is not known, and was kept as it is", name)});
  }
  if (original && Facts(*original).unknown_operators().empty()) {
    check_result(*original, document, options, result);
  } else if (original) {
    result.notes.push_back({"the result was not checked: unknown operators cannot be run"});
  }
  return result;
}

}  // namespace ranvier::tools
