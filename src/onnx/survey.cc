#include "onnx/survey.h"

#include "onnx/table.h"

namespace ranvier::onnx {
namespace {

constexpr int kMaxDepth = 100;
constexpr double kMaxNodes = 4e6;

// Of a graph, with its subgraphs and expanded functions.
struct Extent {
  double nodes = 0;
  int depth = 0;
};

class Surveyor {
 public:
  Surveyor(const source::Model& model, Faults& faults) : model_(model), faults_(faults) {}

  Extent visit(const source::Graph& graph, const source::OperatorSets& sets, const ir::OriginPtr& parent, int depth) {
    Extent extent{static_cast<double>(graph.nodes.size()), 1};
    const auto include = [&](Extent inner) {
      extent.nodes += inner.nodes;
      extent.depth = std::max(extent.depth, inner.depth + 1);
    };
    if (depth > kMaxDepth) return extent;
    for (const source::Node& node : graph.nodes) {
      try {
        if (const source::Function* function = function_for(model_, node, sets)) {
          include(visit(*function, origin_of(node, parent), depth + 1));
        } else {
          check_operator(node, sets);
        }
      } catch (const Error& error) {
        faults_.add(origin_of(node, parent), error);
      }
      for (const source::Attribute& attribute : node.attributes) {
        if (attribute.graph) include(visit(*attribute.graph, sets, origin_of(node, parent), depth + 1));
      }
    }
    return extent;
  }

  bool recurses() const { return recurses_; }

 private:
  Extent visit(const source::Function& function, const ir::OriginPtr& call, int depth) {
    const auto [place, is_new] = functions_.try_emplace(&function);
    if (is_new) {
      Extent extent = visit(function.body, function.operator_sets, call, depth);
      for (const source::Attribute& attribute : function.defaults) {
        if (attribute.graph) extent.nodes += visit(*attribute.graph, function.operator_sets, call, depth + 1).nodes;
      }
      place->second = extent;
    }
    if (!place->second) {
      recurses_ = true;
      fail_with_remedy(fmt::format("the function {} calls itself", call->op_type), "write the repetition as a Loop");
    }
    return *place->second;
  }

  const source::Model& model_;
  Faults& faults_;
  bool recurses_ = false;
  std::map<const source::Function*, std::optional<Extent>> functions_;  // empty while it is being visited
};

}  // namespace

bool survey(const source::Model& model, Faults& faults) {
  // Said once, and not of each node.
  if (const auto standard = model.operator_sets.find(""); standard != model.operator_sets.end()) {
    try {
      refuse_future_version("", standard->second);
    } catch (const Error& error) {
      faults.add(std::string(), error);
      return false;
    }
  }
  Surveyor surveyor(model, faults);
  const Extent extent = surveyor.visit(model.graph, model.operator_sets, nullptr, 1);
  if (extent.depth > kMaxDepth)
    faults.add({fmt::format("its functions and subgraphs nest more than {} deep", kMaxDepth)});
  if (extent.nodes > kMaxNodes) faults.add({fmt::format("its functions expand to more than {:.0f} nodes", kMaxNodes)});
  return extent.depth <= kMaxDepth && extent.nodes <= kMaxNodes && !surveyor.recurses();
}

}  // namespace ranvier::onnx
