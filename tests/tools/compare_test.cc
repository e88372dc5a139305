#include "tools/compare/trace.h"

#include <gtest/gtest.h>

#include "tools/simplify/simplify.h"

namespace ranvier::tools {
namespace {

constexpr Tolerance kTolerance{1e-3, 1e-4};

Document read_case(const std::string& name) { return Document(ModelSource{CASES "/" + name + "/model.onnx"}.read()); }

// A device that goes wrong only where it can fuse: where a Conv's result feeds a Relu and is no output.
Run with_faulty_fusion(const Document& document) {
  auto changed = std::make_shared<Document>(document.with_graph(clone(document.graph())));
  std::set<std::string> fusible;
  for (Node& node : changed->graph().nodes) {
    if (is(node, "Conv") && !find_port(changed->graph().outputs, node.outputs[0])) fusible.insert(node.outputs[0]);
    if (is(node, "Relu") && fusible.contains(node.inputs[0])) node.op_type = "Abs";
  }
  return [changed, run = interpreter_side()(*changed)](const Inputs& inputs) { return run(inputs); };
}

TEST(Compare, FindsAFaultThatOnlyAFusionHas) {
  const Document document = read_case("exporters/torch_view_classifier");
  const std::vector<Side> sides{with_faulty_fusion, interpreter_side()};
  const Inputs inputs = run_on_sample(sides[1](document), document.graph(), {}, 0).first;
  EXPECT_FALSE(trace(document, sides, inputs, kTolerance));

  const std::optional<Culprit> culprit = bisect(document, sides, inputs, kTolerance);
  ASSERT_TRUE(culprit);
  EXPECT_EQ(culprit->node->op_type, "Relu");
  const std::optional<Document> small = reduce(document, *culprit, sides, kTolerance);
  ASSERT_TRUE(small);
  EXPECT_EQ(count_nodes(small->graph()), 2);
}

// The Python tests cover far more, but not under the sanitizers.
TEST(Simplify, WritesWhatCanBeReadAgain) {
  for (const char* name : {"exporters/keras_gru_sequences_loop", "exporters/tf2_detector_resize_to_range",
                           "field/loop_nested_captures_and_sibling_names", "field/external_data_everywhere"}) {
    Document document = read_case(name);
    const Simplification result = simplify(document, {.target = "tensorrt"});
    EXPECT_EQ(result.checks_passed, 1) << name;
    const std::string bytes = document.serialized();
    const Document again(ModelSource{.bytes = std::as_bytes(std::span(bytes))}.read());
    EXPECT_EQ(count_nodes(again.graph()), result.nodes().second) << name;
  }
}

}  // namespace
}  // namespace ranvier::tools
