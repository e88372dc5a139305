// Arithmetic on sizes that are known only at run time.
#include <algorithm>

#include "tools/simplify/rules.h"

namespace ranvier::tools {
namespace {

bool only_reshapes(const Node& node) { return is_any(node, {"Reshape", "Flatten", "Squeeze", "Unsqueeze"}); }

// The constant operand with which Reshape turns `from` into `to`. A -1 fails beside a size of 0, so it stands only
// beside constants, or on the axis `inferred`, where the model has one already.
std::optional<Ints> spelling(const Shape& from, const Shape& to, int64_t inferred) {
  Ints sizes;
  for (size_t axis = 0; axis < to.size(); ++axis) {
    if (to[axis].is_constant() && to[axis] != 0) {
      sizes.push_back(to[axis].constant());
    } else {
      sizes.push_back(axis < from.size() && from[axis] == to[axis] ? 0 : -1);
    }
  }
  const int64_t unknown = std::ranges::count(sizes, -1);
  const bool is_safe = std::ranges::count(sizes, 0) == 0 || (inferred >= 0 && sizes[inferred] == -1);
  return unknown == 0 || (unknown == 1 && is_safe) ? std::optional(sizes) : std::nullopt;
}

int64_t inferred_axis(const Rewriter& r, const Node& node) {
  const ir::Value* operand = is(node, "Reshape") ? r.facts().tensor(input(node, 1)) : nullptr;
  const Dims sizes = operand ? known_elements(operand).value_or(Dims()) : Dims();
  const auto found = std::ranges::find(sizes, Dim(-1));
  return found == sizes.end() ? -1 : found - sizes.begin();
}

class SizePicker {
 public:
  bool operator()(Rewriter& r, Node& node) {
    const ir::Value* value = node.outputs.size() == 1 ? r.facts().tensor(node.outputs[0]) : nullptr;
    const ir::Sizes* sizes = value ? ir::made_by<ir::Sizes>(value) : nullptr;
    if (sizes == nullptr || sizes->dtype != DType::Int64 || value->rank() > 1) return false;
    if (is(node, "Shape")) {
      sources_.emplace_back(node.outputs[0], sizes->values);
      return false;
    }
    if (!is_any(node, {"Cast", "Concat", "Gather", "Slice", "Squeeze", "Unsqueeze", "Reshape"})) return false;

    // The sizes that vary, from the first to the last; constants may stand before and after them.
    const Dims& all = sizes->values;
    const auto varies = [](Dim dim) { return !dim.is_constant(); };
    const auto first = std::ranges::find_if(all, varies);
    const auto last = std::find_if(all.rbegin(), all.rend(), varies).base();
    if (first >= last) return false;
    const auto [source, positions] = find_source(r, {first, last});
    if (source == nullptr) return false;
    if (first == all.begin() && last == all.end()) {
      if (is_any(node, {"Gather", "Slice"}) && r.maker(input(node, 0), "Shape")) return false;
      become(node, "Gather", {*source, value->rank() == 0 ? r.index(positions[0]) : r.indices(positions)});
      return true;
    }
    const auto is_computed = [&](const std::string& name) { return r.constant(name) == nullptr; };
    if (!is(node, "Cast") && (!is(node, "Concat") || std::ranges::count_if(node.inputs, is_computed) < 2)) return false;
    Names parts{r.add("Gather", {*source, r.indices(positions)})};
    if (first != all.begin()) parts.insert(parts.begin(), r.indices(*constants_of({all.begin(), first})));
    if (last != all.end()) parts.push_back(r.indices(*constants_of({last, all.end()})));
    become(node, "Concat", parts, {integer_attribute("axis", 0)});
    return true;
  }

 private:
  // The earliest Shape that holds all of these, and where.
  std::pair<const std::string*, Ints> find_source(const Rewriter& r, const Dims& wanted) const {
    for (const auto& [name, dims] : sources_) {
      Ints positions;
      for (const Dim dim : wanted) positions.push_back(std::ranges::find(dims, dim) - dims.begin());
      if (std::ranges::count(positions, std::ssize(dims)) == 0 && r.is_visible(name)) return {&name, positions};
    }
    return {};
  }

  std::vector<std::pair<std::string, Dims>> sources_;
};

}  // namespace

bool spell_reshape(Rewriter& r, Node& node) {
  const ir::Value* result = only_reshapes(node) && r.opset() >= 5 ? r.facts().tensor(node.outputs[0]) : nullptr;
  if (result == nullptr) return false;
  Names sources{input(node, 0)};
  for (const Node* earlier; (earlier = r.sole_maker(sources.back())) && only_reshapes(*earlier);) {
    sources.push_back(input(*earlier, 0));
  }
  const bool is_computed = is(node, "Reshape") && r.constant(input(node, 1)) == nullptr;
  for (size_t i = sources.size(); i-- > (is_computed ? 0 : 1);) {
    const ir::Value* source = r.facts().tensor(sources[i]);
    const auto sizes = source ? spelling(source->shape(), result->shape(), inferred_axis(r, node)) : std::nullopt;
    if (!sizes) continue;
    become(node, "Reshape", {sources[i], r.indices(*sizes)});
    return true;
  }
  return false;
}

Rewriter::Rule pick_sizes() { return SizePicker(); }

}  // namespace ranvier::tools
