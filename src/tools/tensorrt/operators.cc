// Operators that a release lacks, in terms of those that it has.
#include <algorithm>
#include <cfloat>

#include "tools/tensorrt/tensorrt.h"

namespace ranvier::tools::tensorrt {
namespace {

constexpr int64_t kCheapBranchNodes = 16;
constexpr double kLargestHalf = 65504;

// Only an infinity lies beyond the largest finite number, and NaN compares false.
bool spell_is_inf(Rewriter& r, Node& node, DType dtype) {
  const bool positive = integer(node, "detect_positive", 1) != 0;
  const bool negative = integer(node, "detect_negative", 1) != 0;
  const double largest = dtype == DType::Float16 ? kLargestHalf : FLT_MAX;
  const std::string x = node.inputs[0];
  if (positive) {
    become(node, "Greater", {negative ? r.add("Abs", {x}) : x, r.number(dtype, largest)});
  } else {
    become(node, "Less", {x, negative ? r.number(dtype, -largest) : x});
  }
  return true;
}

bool spell_layer_normalization(Rewriter& r, Node& node, const ir::Value& operand) {
  const auto is_wanted = [&](const std::string& name) { return !name.empty() && r.uses(name) > 0; };
  if (r.opset() > 17 || std::any_of(node.outputs.begin() + 1, node.outputs.end(), is_wanted)) return false;
  Ints axes;
  const int64_t first = integer(node, "axis", -1);
  for (int64_t axis = first < 0 ? first + operand.rank() : first; axis < operand.rank(); ++axis) axes.push_back(axis);
  const auto mean = [&](const std::string& x) { return r.add("ReduceMean", {x}, {integers_attribute("axes", axes)}); };
  // The statistics are in float32, as the operator's are.
  const std::string x = r.cast(node.inputs[0], DType::Float32);
  const std::string centered = r.add("Sub", {x, mean(x)});
  const std::string variance = mean(r.add("Pow", {centered, r.number(DType::Float32, 2)}));
  const std::string spread =
      r.add("Sqrt", {r.add("Add", {variance, r.number(DType::Float32, real(node, "epsilon", 1e-5F))})});
  std::string normal = r.add("Div", {centered, spread});
  if (operand.dtype() != DType::Float32) normal = r.cast(normal, operand.dtype());
  node.outputs.resize(1);
  if (input(node, 2).empty()) {
    become(node, "Mul", {normal, node.inputs[1]});
  } else {
    become(node, "Add", {r.add("Mul", {normal, node.inputs[1]}), node.inputs[2]});
  }
  return true;
}

bool spell(Rewriter& r, Node& node, const ir::Value& x) {
  if (is(node, "IsInf")) return spell_is_inf(r, node, x.dtype());
  if (is(node, "LayerNormalization")) return spell_layer_normalization(r, node, x);
  if (is(node, "IsNaN") && r.opset() >= 11) {
    become(node, "Not", {r.add("Equal", {node.inputs[0], node.inputs[0]})});
    return true;
  }
  if (!is(node, "Reciprocal") || r.opset() < 7) return false;
  become(node, "Div", {r.number(x.dtype(), 1), node.inputs[0]});
  return true;
}

// Both branches are going to run, so neither may be able to fail: it has no check, no index, and no integer division.
bool is_cheap_and_safe(const ir::Graph& branch) {
  return branch.failure.empty() && std::ranges::all_of(branch.nodes, [](const auto& node) {
           using ir::Fn;
           using Kind = ir::OpKind;
           if (const ir::Map* map = node->op.template get_if<ir::Map>()) {
             return is_float(node->output()->dtype()) ||
                    (map->fn != Fn::Div && map->fn != Fn::Mod && map->fn != Fn::Rem && map->fn != Fn::Pow);
           }
           constexpr std::array kSafe = {Kind::Sizes, Kind::Reshape, Kind::Transpose, Kind::Broadcast,
                                         Kind::Slice, Kind::Concat,  Kind::Reduce,    Kind::Softmax};
           return std::ranges::count(kSafe, node->op.kind()) > 0;
         });
}

}  // namespace

bool respell_operator(Rewriter& r, Node& node, const Release& release) {
  const ir::Value* x =
      node.domain.empty() && !release.supports(node.op_type) ? r.facts().tensor(input(node, 0)) : nullptr;
  if (x == nullptr || (x->dtype() != DType::Float32 && x->dtype() != DType::Float16)) return false;
  // Release 6 has no comparisons.
  if ((!release.supports("Greater") && is_any(node, {"IsInf", "IsNaN"})) || !spell(r, node, *x)) return false;
  r.report("it was spelled with supported operators");
  return true;
}

bool select_instead_of_branching(Rewriter& r, Node& node) {
  const ir::Value* result = is(node, "If") && r.opset() >= 9 ? r.facts().tensor(node.outputs[0]) : nullptr;
  const ir::Value* test = result ? r.facts().tensor(node.inputs[0]) : nullptr;
  if (test == nullptr || ir::made_by<ir::If>(result) == nullptr) return false;
  const std::array branches = {subgraph(node, "then_branch"), subgraph(node, "else_branch")};
  for (size_t i = 0; i < branches.size(); ++i) {
    if (count_nodes(*branches[i]) > kCheapBranchNodes || !is_cheap_and_safe(*result->node->regions[i])) return false;
  }
  std::vector<DType> dtypes;
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    const ir::Value* a = r.facts().tensor(branches[0]->outputs[i].name);
    const ir::Value* b = r.facts().tensor(branches[1]->outputs[i].name);
    if (a == nullptr || b == nullptr || a->type != b->type) return false;
    dtypes.push_back(a->dtype());
  }
  const std::array results = {branches[0]->outputs, branches[1]->outputs};
  for (Graph* branch : branches) r.splice(std::exchange(*branch, {}));
  const std::string holds = test->rank() == 0 ? node.inputs[0] : r.add("Reshape", {node.inputs[0], r.indices({})});
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    const std::string& a = results[0][i].name;
    const std::string& b = results[1][i].name;
    // Not every engine selects among bools.
    r.replace(node, i,
              dtypes[i] != DType::Bool
                  ? r.add("Where", {holds, a, b})
                  : r.add("Or", {r.add("And", {holds, a}), r.add("And", {r.add("Not", {holds}), b})}));
  }
  r.report("both its branches now run, and Where selects the result");
  return true;
}

}  // namespace ranvier::tools::tensorrt
