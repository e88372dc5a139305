#pragma once

#include <deque>
#include <list>

#include "tools/model/facts.h"

namespace ranvier::tools {

// Shows rules each node of a document in turn, those of a subgraph before the node that holds it. A rule may change its
// node, add nodes before it and replace its outputs. A name keeps its meaning throughout, so the facts stay true.
class Rewriter {
 public:
  // Says whether it has changed anything.
  using Rule = std::function<bool(Rewriter&, Node&)>;

  Rewriter(Document& document, const Facts& facts, std::vector<Remark>* changes = nullptr);

  // A node goes to each rule until one changes it. What nothing needs afterwards is removed.
  bool run(std::span<const Rule> rules, const std::function<void(const Graph&)>& on_entering = {});

  Document& document() const { return document_; }
  const Facts& facts() const { return facts_; }
  int64_t opset() const { return document_.opset(); }

  // ---- What there is
  // The node that makes `name`, if that has been passed and is this operator.
  const Node* maker(const std::string& name, std::string_view op_type) const;
  const Node* maker(const std::string& name) const { return entry(name).maker; }
  // Its maker, if that is in the present graph and nothing but one input reads it.
  const Node* sole_maker(const std::string& name) const;
  // An initializer that cannot be overridden.
  const Tensor* constant(const std::string& name) const { return entry(name).constant; }
  // It may count nodes that have just become dead.
  int uses(const std::string& name) const { return entry(name).uses; }
  bool is_output(const std::string& name) const { return entry(name).is_output; }
  bool is_local(const std::string& name) const { return entry(name).home == levels_.back().graph; }
  bool is_visible(const std::string& name) const;
  // What a chain of Identity nodes starts from.
  const std::string& source_of(const std::string& name) const;

  // ---- Changes. What is added goes before the present node, and its name comes back.
  std::string add(std::string op_type, Names inputs, std::vector<Attribute> attributes = {});
  void add(Node node);
  std::string add(Tensor constant);
  // Its nodes and initializers.
  void splice(Graph graph);
  // Whatever reads this output of the present node reads `other` instead.
  void replace(Node& node, size_t output, const std::string& other);
  // These tell the user what became of the present node, or of something else.
  void report(std::string change);
  void report(std::string subject, std::string change);

  // ---- Shorthand for `add`, in the form that the opset wants
  std::string number(DType dtype, double value);
  std::string index(int64_t value) { return add(Tensor::of<int64_t>({}, {value})); }
  std::string indices(const Ints& values) { return add(Tensor::of({std::ssize(values)}, values)); }
  std::string cast(const std::string& x, DType to);
  std::string squeeze(const std::string& x, int64_t axis) { return with_axis("Squeeze", x, axis); }
  std::string unsqueeze(const std::string& x, int64_t axis) { return with_axis("Unsqueeze", x, axis); }

 private:
  struct Entry {
    const Graph* home = nullptr;
    const Node* maker = nullptr;
    const Tensor* constant = nullptr;
    int uses = 0;
    bool is_output = false;
    std::string replacement;
  };

  struct Level {
    Graph* graph;
    ir::OriginPtr origin;  // of the node that holds it
    std::list<Node> done;
    std::vector<Node> after;  // what must follow the present node
    const Node* present = nullptr;
  };

  const Entry& entry(const std::string& name) const;
  void visit(Graph& graph, ir::OriginPtr origin);
  void visit(Node& node);
  void enrol(const std::string& name, const Tensor& value);
  void append(Node node);
  void count_uses(const Names& names, int change);
  std::string with_axis(std::string op_type, const std::string& x, int64_t axis);

  Document& document_;
  const Facts& facts_;
  std::vector<Remark>* changes_;
  std::span<const Rule> rules_;
  std::function<void(const Graph&)> on_entering_;
  std::unordered_map<std::string, Entry> entries_;
  std::deque<Tensor> constants_;
  std::deque<Level> levels_;
  std::string present_op_type_;  // before any rule changed it
  bool changed_ = false;
};

// A copy of `graph` in which all that it defines has a fresh name.
Graph fresh_copy(Document& document, const Graph& graph);

}  // namespace ranvier::tools
