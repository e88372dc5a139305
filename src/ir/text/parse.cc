#include "base/error.h"
#include "ir/infer.h"
#include "ir/text.h"
#include "ir/text/attribute_reader.h"

namespace ranvier::ir {
namespace {

class Parser {
 public:
  Parser(text::Scanner& scanner, Module& module) : in_(scanner), reader_(scanner, module), module_(module) {}

  // `enclosing` is the origin of the node that has this region.
  void read_graph(std::string_view keyword, Graph& graph, const OriginPtr& enclosing, int depth) {
    if (depth > text::kMaxNesting) fail("regions are nested too deeply");
    if (!in_.take(keyword)) in_.refuse(fmt::format("'{}'", keyword));
    graph.symbols = reader_.symbols();
    if (in_.take('(')) {
      in_.list(')', [&] {
        const Label label = read_label();
        in_.expect(':');
        define(label, graph.add_parameter(reader_.type()));
      });
    }
    in_.expect('{');
    for (;;) {
      if (in_.take("return")) {
        in_.list('}', [&] { graph.results.push_back(read_use()); });
        return;
      }
      if (in_.take("fail")) {
        graph.failure = in_.string();
        return in_.expect('}');
      }
      graph.nodes.push_back(read_node(enclosing, depth));
    }
  }

 private:
  struct Label {
    std::string name;     // of the value; empty for a numbered one
    std::string written;  // which tells it from others of that name
  };

  Label read_label() {
    in_.expect('%');
    const bool is_numbered = in_.sees_digit();
    const std::string name = word_or_string();
    Label label{is_numbered ? "" : name, is_numbered || text::is_identifier(name) ? name : text::in_quotes(name)};
    if (in_.take('#')) label.written += "#" + std::to_string(in_.number<int64_t>());
    return label;
  }

  std::string word_or_string() { return in_.sees('"') ? in_.string() : std::string(in_.word()); }

  void define(const Label& label, Value* value) {
    value->name = label.name;
    if (!values_.emplace(label.written, value).second) fail("%{} is set twice", label.written);
  }

  Value* read_use() {
    const Label label = read_label();
    const auto found = values_.find(label.written);
    if (found == values_.end()) fail("%{} is not set", label.written);
    return found->second;
  }

  OriginPtr read_origin(const OriginPtr& enclosing) {
    std::vector<Origin> chain;
    for (bool more = in_.take("from"); more; more = in_.take("in")) {
      if (chain.size() > text::kMaxNesting) fail("an origin is nested too deeply");
      chain.push_back({in_.string(), word_or_string()});
    }
    OriginPtr origin = enclosing;
    for (auto link = chain.rbegin(); link != chain.rend(); ++link) {
      link->parent = origin;
      origin = std::make_shared<const Origin>(std::move(*link));
    }
    return origin;
  }

  std::unique_ptr<Node> read_node(const OriginPtr& enclosing, int depth) {
    std::vector<Label> labels;
    if (in_.sees('%')) in_.list('=', [&] { labels.push_back(read_label()); });
    auto node = std::make_unique<Node>(text::op_named(in_.word()));
    node->symbols = reader_.symbols();
    if (in_.take('(')) in_.list(')', [&] { node->inputs.push_back(read_use()); });
    node->op = reader_.attributes(node->op);
    for (bool more = in_.take(':'); more; more = in_.take(',')) {
      const bool is_constant = in_.take("const");
      node->add_output(reader_.type())->is_constant = is_constant;
    }
    node->origin = read_origin(enclosing);
    const auto read_region = [&](std::string_view keyword) {
      read_graph(keyword, *node->regions.emplace_back(std::make_unique<Graph>()), node->origin, depth + 1);
    };
    if (node->op.is<Loop>()) read_region("body");
    if (node->op.is<If>()) {
      read_region("then");
      read_region("else");
    }

    if (node->outputs.empty() && !labels.empty()) infer_outputs(*node);
    if (labels.size() != node->outputs.size())
      fail("there are {} names for {} outputs", labels.size(), node->outputs.size());
    for (size_t i = 0; i < labels.size(); ++i) define(labels[i], node->output(i));
    return node;
  }

  // The sizes that the node decides take its symbols in order, and then new ones.
  void infer_outputs(Node& node) {
    size_t used = 0;
    for (Type& type : infer(node).types) {
      for (Dim& size : type.shape) {
        if (!type.is_tensor() || !size.is_unknown()) continue;
        if (used == node.symbols.size()) node.symbols.push_back(module_.symbols->symbol("size"));
        size = node.symbols[used++];
      }
      node.add_output(std::move(type))->is_constant = node.op.is<Constant>();
    }
  }

  text::Scanner& in_;
  text::AttributeReader reader_;
  Module& module_;
  std::unordered_map<std::string, Value*> values_;
};

}  // namespace

Module parse(std::string_view text) {
  Module module;
  text::Scanner scanner(text);
  try {
    Parser(scanner, module).read_graph("graph", *module.graph, nullptr, 0);
    if (!scanner.at_end()) scanner.refuse("the end");
  } catch (const Error& error) {
    fail("line {}: {}", scanner.line(), error.what());
  }
  return module;
}

}  // namespace ranvier::ir
