#include "onnx/import.h"

#include <gmock/gmock.h>

#include "ir/verify.h"
#include "onnx/faults.h"

namespace ranvier::onnx {
namespace {

const std::filesystem::path kCases = RANVIER_SOURCE_DIR "/tests/cases";

ir::Module import_case(const std::filesystem::path& folder) {
  return import_model(Model::read(kCases / folder / "model.onnx"));
}

template <class T>
int count_of(const ir::Module& module) {
  int count = 0;
  ir::for_each_node(*module.graph, [&](const ir::Node& node) { count += node.op.is<T>(); });
  return count;
}

TEST(Import, GivesAValidModuleAndDefersOnlyUnknownRanks) {
  std::vector<std::string> deferring;
  for (const char* group : {"exporters", "field"}) {
    for (const auto& folder : std::filesystem::directory_iterator(kCases / group)) {
      const ir::Module module = import_case(folder.path());
      EXPECT_NO_THROW(ir::verify(module)) << folder.path();
      if (count_of<ir::Deferred>(module) > 0) deferring.push_back(folder.path().filename());
    }
  }
  EXPECT_THAT(deferring, testing::ElementsAre("if_branches_differ_in_rank"));
}

TEST(Import, KeepsTheSizesOfViewsSymbolic) {
  for (const char* name : {"exporters/torch_view_classifier", "exporters/torch_retinanet_fpn"}) {
    const ir::Module module = import_case(name);
    EXPECT_EQ(count_of<ir::ReadSizes>(module), 0) << name;
    for (const ir::Value* result : module.graph->results) {
      EXPECT_THAT(to_string(result->shape()), testing::Not(testing::HasSubstr("select"))) << name;
    }
  }
}

TEST(Import, GivesAFaultInParts) {
  try {
    import_case("invalid/custom_domain_operator");
    FAIL() << "it was imported";
  } catch (const ModelError& error) {
    ASSERT_EQ(error.faults().size(), 1);
    const Fault& fault = error.faults()[0];
    ASSERT_NE(fault.node, nullptr);
    EXPECT_THAT(fault.cause, testing::StartsWith("Ranvier does not know the operator " + fault.node->op_type));
    EXPECT_THAT(fault.remedy, testing::StartsWith("export it"));
    EXPECT_THAT(error.what(), testing::EndsWith(to_string(fault)));
  }
}

TEST(Model, RefusesToRestoreAGraphWhoseWeightsAreCutShort) {
  const auto model = Model::read(kCases / "field/external_data_everywhere/model.onnx");
  const std::string graph = model->graph();
  const auto restore = [&](size_t weights) {
    return Model::restore("copy", std::as_bytes(std::span(graph)), model->weights().first(weights), nullptr);
  };
  EXPECT_EQ(restore(model->weights().size())->graph(), graph);
  EXPECT_THROW(restore(model->weights().size() / 2), Error);
}

}  // namespace
}  // namespace ranvier::onnx
