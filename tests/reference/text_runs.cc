#include "reference/text_runs.h"

#include "base/error.h"
#include "ir/text.h"
#include "ir/verify.h"
#include "reference/interpreter.h"

namespace ranvier::test {
namespace {

// A module owns the strings of its constants, so it is kept.
Tensor read(const std::string& text, std::vector<ir::Module>& owners) {
  return owners.emplace_back(ir::parse("graph { %0 = constant " + text + " return }"))
      .graph->nodes[0]
      ->op.as<ir::Constant>()
      .value;
}

std::string write(const Datum& value) {
  if (value.is_list()) {
    std::string items;
    for (const Datum& item : value.items()) items += (items.empty() ? "" : " ") + write(item);
    return "(" + items + ")";
  }
  ir::Module module;
  module.graph->nodes.push_back(std::make_unique<ir::Node>(ir::Constant{value.tensor()}));
  const std::string text = ir::print(module);
  const size_t start = text.find("constant ") + 9;
  return text.substr(start, text.find('\n', start) - start);
}

std::string graph_of(const std::string& node, const Texts& inputs) {
  std::string parameters;
  std::string operands;
  for (size_t i = 0; i < inputs.size(); ++i) {
    parameters += fmt::format("{}%{}: {}", i > 0 ? ", " : "", i, inputs[i].substr(0, inputs[i].find('{')));
    operands += fmt::format("{}%{}", i > 0 ? ", " : "", i);
  }
  const size_t name_end = std::min(node.find(' '), node.size());
  return fmt::format("graph({0}) {{ {1} = {2}({3}){4} return {1} }}", parameters,
                     node.starts_with("top_k") ? "%y, %z" : "%y", node.substr(0, name_end), operands,
                     node.substr(name_end));
}

std::vector<Datum> run(const std::string& graph, const Texts& inputs, std::vector<ir::Module>& owners) {
  std::vector<Datum> data;
  for (const std::string& input : inputs) data.emplace_back(read(input, owners));
  ir::verify(owners.emplace_back(ir::parse(graph)));
  return reference::interpret(owners.back(), data);
}

}  // namespace

std::string run_graph(const std::string& graph, const Texts& inputs) {
  try {
    std::vector<ir::Module> owners;
    const std::string list = write(Datum::list(run(graph, inputs, owners)));
    return list.substr(1, list.size() - 2);
  } catch (const Error& error) {
    return error.what();
  }
}

std::string run_node(const std::string& node, const Texts& inputs) { return run_graph(graph_of(node, inputs), inputs); }

testing::AssertionResult gives_about(const std::string& node, const Texts& inputs, const std::string& expected) {
  std::vector<ir::Module> owners;
  const Datum actual = run(graph_of(node, inputs), inputs, owners)[0];
  // Expected values are written to six digits.
  return agree(actual, read(expected, owners), {1e-7, 6e-6}) << ": " << write(actual);
}

}  // namespace ranvier::test
