// Nodes that only move data, merged with their neighbours.
#include <algorithm>

#include "base/numeric.h"
#include "tools/simplify/rules.h"

namespace ranvier::tools {
namespace {

// Empty where it is left to a default and the rank is not known.
Ints permutation_of(const Rewriter& r, const Node& transpose) {
  Ints perm = integers(transpose, "perm");
  const ir::Value* x = r.facts().tensor(input(transpose, 0));
  if (!perm.empty() || x == nullptr) return perm;
  for (int axis = x->rank(); axis-- > 0;) perm.push_back(axis);
  return perm;
}

// An operand that old opsets have as an attribute. Empty where it is left out, and nothing where it is computed.
std::optional<Ints> operand(const Rewriter& r, const Node& node, size_t index, std::string_view name) {
  if (input(node, index).empty()) return integers(node, name);
  const Tensor* tensor = r.constant(node.inputs[index]);
  if (tensor == nullptr) return std::nullopt;
  Ints values;
  for (int64_t i = 0; i < tensor->count(); ++i) values.push_back(element_as_integer(*tensor, i));
  return values;
}

// Appends the starts, ends, axes and steps of a Slice to `all`, if they are constants.
bool append_bounds(const Rewriter& r, const Node& slice, int64_t rank, std::array<Ints, 4>& all) {
  constexpr std::array kNames = {"starts", "ends", "axes", "steps"};
  const size_t before = all[0].size();
  for (size_t i = 0; i < all.size(); ++i) {
    const std::optional<Ints> values = operand(r, slice, i + 1, kNames[i]);
    if (!values) return false;
    all[i].insert(all[i].end(), values->begin(), values->end());
  }
  while (all[2].size() < all[0].size()) all[2].push_back(static_cast<int64_t>(all[2].size() - before));
  all[3].resize(all[0].size(), 1);
  for (int64_t& axis : all[2]) axis += axis < 0 ? rank : 0;
  return true;
}

}  // namespace

bool merge_transposes(Rewriter& r, Node& node) {
  if (is(node, "Gemm")) {
    for (const size_t i : {0, 1}) {
      const Node* inner = r.maker(input(node, i), "Transpose");
      if (inner == nullptr || permutation_of(r, *inner) != Ints{1, 0}) continue;
      const char* flag = i == 0 ? "transA" : "transB";
      set(node, integer_attribute(flag, integer(node, flag, 0) == 0));
      node.inputs[i] = inner->inputs[0];
      return true;
    }
  }
  const Node* inner = is(node, "Transpose") ? r.maker(input(node, 0), "Transpose") : nullptr;
  if (inner == nullptr) return false;
  const Ints first = permutation_of(r, *inner);
  Ints perm = permutation_of(r, node);
  const auto is_axis = [&](int64_t axis) { return axis >= 0 && axis < std::ssize(first); };
  if (perm.empty() || perm.size() != first.size() || !std::ranges::all_of(perm, is_axis)) return false;
  for (int64_t& axis : perm) axis = first[axis];
  if (std::ranges::is_sorted(perm)) {
    become(node, "Identity", {inner->inputs[0]});
  } else {
    become(node, "Transpose", {inner->inputs[0]}, {integers_attribute("perm", perm)});
  }
  return true;
}

bool merge_slices(Rewriter& r, Node& node) {
  const Node* inner = is(node, "Slice") ? r.sole_maker(input(node, 0)) : nullptr;
  const ir::Value* x = inner && is(*inner, "Slice") ? r.facts().tensor(input(node, 0)) : nullptr;
  std::array<Ints, 4> all;
  if (x == nullptr || !append_bounds(r, *inner, x->rank(), all) || !append_bounds(r, node, x->rank(), all))
    return false;
  const auto& [starts, ends, axes, steps] = all;
  if (std::set(axes.begin(), axes.end()).size() < axes.size()) return false;
  if (r.opset() < 10) {
    become(node, "Slice", {inner->inputs[0]},
           {integers_attribute("starts", starts), integers_attribute("ends", ends), integers_attribute("axes", axes)});
  } else {
    become(node, "Slice", {inner->inputs[0], r.indices(starts), r.indices(ends), r.indices(axes), r.indices(steps)});
  }
  return true;
}

bool merge_concats(Rewriter& r, Node& node) {
  if (!is(node, "Concat")) return false;
  Names parts;
  for (const std::string& name : node.inputs) {
    const Node* inner = r.sole_maker(name);
    if (inner != nullptr && is(*inner, "Concat") && integer(*inner, "axis", 0) == integer(node, "axis", 0)) {
      parts.insert(parts.end(), inner->inputs.begin(), inner->inputs.end());
    } else {
      parts.push_back(name);
    }
  }
  return std::exchange(node.inputs, parts) != parts;
}

bool fold_pad_into_conv(Rewriter& r, Node& node) {
  const Node* pad = is(node, "Conv") ? r.maker(input(node, 0), "Pad") : nullptr;
  const ir::Value* padded = pad ? r.facts().tensor(input(node, 0)) : nullptr;
  const ir::Pad* known = padded ? ir::made_by<ir::Pad>(padded) : nullptr;
  const std::string automatic = text(node, "auto_pad", "NOTSET");
  if (known == nullptr || known->mode != ir::PadMode::Constant || uniform_value(padded->node->inputs[1]) != 0 ||
      padded->node->inputs[0] != r.facts().tensor(input(*pad, 0)) || (automatic != "NOTSET" && automatic != "VALID")) {
    return false;
  }
  Ints pads;
  for (const Dims* side : {&known->before, &known->after}) {
    const std::optional<Ints> counts = constants_of(*side);
    if (!counts || counts->size() < 3 || (*counts)[0] != 0 || (*counts)[1] != 0 || std::ranges::min(*counts) < 0)
      return false;
    pads.insert(pads.end(), counts->begin() + 2, counts->end());
  }
  const Ints own = automatic == "VALID" ? Ints() : integers(node, "pads");
  for (size_t i = 0; i < std::min(own.size(), pads.size()); ++i) pads[i] += own[i];
  unset(node, "auto_pad");
  set(node, integers_attribute("pads", pads));
  node.inputs[0] = pad->inputs[0];
  return true;
}

}  // namespace ranvier::tools
