// Running single nodes, and the chains of them that constants are made of.
#include <unordered_map>

#include "base/error.h"
#include "reference/interpreter.h"
#include "reference/node_runner.h"

namespace ranvier::reference {
namespace {

class OwningInvocation final : public Invocation {
 public:
  OwningInvocation(const ir::Node& node, std::span<const Datum> inputs, const std::function<int64_t(Dim)>& size_of,
                   StringPool& strings)
      : outputs(node.outputs.size()), node_(node), inputs_(inputs), size_of_(size_of), strings_(strings) {}

  const Datum& input(size_t index) const override { return inputs_[index]; }
  int64_t size(Dim dim) const override { return dim.is_constant() ? dim.constant() : size_of_(dim); }
  const Tensor& output(size_t index) override {
    Extents shape;
    for (const Dim dim : node_.output(index)->shape()) shape.push_back(size(dim));
    return output(index, shape);
  }
  const Tensor& output(size_t index, const Extents& shape) override {
    outputs[index] = Tensor::allocate(node_.output(index)->dtype(), shape);
    return outputs[index].tensor();
  }
  void set_output(size_t index, Datum value) override {
    outputs[index] = value.is_list() ? std::move(value) : value.kept();
  }
  StringPool& strings() override { return strings_; }

  std::vector<Datum> outputs;

 private:
  const ir::Node& node_;
  std::span<const Datum> inputs_;
  const std::function<int64_t(Dim)>& size_of_;
  StringPool& strings_;
};

struct Computed {
  int uses = 0;  // those still to come
  std::vector<Datum> outputs;
};
using ComputedNodes = std::unordered_map<const ir::Node*, Computed>;

const ir::Node* maker_of(const ir::Value& value) {
  if (value.node == nullptr) fail("'{}' is not a constant", value.name);
  return value.node;
}

// The nodes that `root` needs, each after its inputs. It counts their uses too.
std::vector<const ir::Node*> in_order(const ir::Node& root, ComputedNodes& nodes) {
  std::vector<const ir::Node*> order;
  std::vector<std::pair<const ir::Node*, size_t>> path{{&root, 0}};
  while (!path.empty()) {
    auto& [node, next] = path.back();
    if (next == node->inputs.size()) {
      order.push_back(node);
      path.pop_back();
    } else if (const ir::Node* maker = maker_of(*node->inputs[next++]); nodes[maker].uses++ == 0) {
      path.emplace_back(maker, 0);
    }
  }
  return order;
}

const Datum& result_for(const ir::Value& value, ComputedNodes& nodes) {
  size_t index = 0;
  while (value.node->output(index) != &value) ++index;
  return nodes[value.node].outputs[index];
}

}  // namespace

std::vector<Datum> run_node(const ir::Node& node, std::span<const Datum> inputs,
                            const std::function<int64_t(Dim)>& size_of, StringPool& strings) {
  OwningInvocation invocation(node, inputs, size_of, strings);
  run_kernel(node, invocation);
  return std::move(invocation.outputs);
}

std::vector<Datum> evaluate(const ir::Node& node, std::span<const Datum> inputs, StringPool& strings) {
  return run_node(
      node, inputs, [](Dim dim) -> int64_t { fail("the size {} is not known yet", to_string(dim)); }, strings);
}

Tensor evaluate_constant(const ir::Value& value, StringPool& strings) {
  if (const auto* constant = ir::made_by<ir::Constant>(&value)) return constant->value;
  ComputedNodes nodes;
  for (const ir::Node* node : in_order(*maker_of(value), nodes)) {
    if (const auto* constant = node->op.get_if<ir::Constant>()) {
      nodes[node].outputs = {constant->value};
      continue;
    }
    std::vector<Datum> inputs;
    for (const ir::Value* input : node->inputs) inputs.push_back(result_for(*input, nodes));
    try {
      nodes[node].outputs = evaluate(*node, inputs, strings);
    } catch (const Error& error) {
      if (node->origin == nullptr) throw;
      fail("{}: {}", describe(node->origin.get()), error.what());
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!node->op.is<ir::Reshape>()) inputs[i].tensor().evict();
      Computed& source = nodes[node->inputs[i]->node];
      if (--source.uses == 0) source.outputs.clear();
    }
  }
  return result_for(value, nodes).tensor();
}

}  // namespace ranvier::reference
