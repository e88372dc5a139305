#include "reference/interpreter.h"

#include "ir/opaque.h"
#include "ir/text.h"
#include "reference/text_runs.h"

namespace ranvier::test {
namespace {

TEST(Interpreter, LoopsCarryGrowAndStack) {
  const std::string graph = R"(graph(%limit: int64[], %below: int64[]) {
    read_sizes<n>(%limit) high=9
    %go = constant bool[]{true}
    %none = constant int64[0]{}
    %all, %turns = loop(%go, %none) limit=n body<turn, length>(%seen: int64[length]) {
      %row = sizes shape=[1] values=[turn]
      %more = concat(%seen, %row) axis=0
      %again = less(%row, %below)
      return %again, %more, %row
    }
    return %all, %turns
  })";
  EXPECT_EQ(run_graph(graph, {"int64[]{3}", "int64[]{9}"}), "int64[3]{0, 1, 2} int64[3, 1]{0, 1, 2}");
  EXPECT_EQ(run_graph(graph, {"int64[]{9}", "int64[]{1}"}), "int64[2]{0, 1} int64[2, 1]{0, 1}");
  EXPECT_EQ(run_graph(graph, {"int64[]{0}", "int64[]{9}"}), "int64[0]{} int64[0, 1]{}");
  EXPECT_EQ(run_graph(graph, {"int64[]{10}", "int64[]{9}"}), "a size is 10, but must be from 0 to 9");
}

TEST(Interpreter, StackedRowsMustAgree) {
  const std::string graph = R"(graph<n>(%x: int8[n]) {
    %go = constant bool[]{true}
    %rows = loop(%go) limit=n from "outer" Loop body<turn> { %row = iota count=turn + 1 return %go, %row }
    return %rows
  })";
  EXPECT_EQ(run_graph(graph, {"int8[0]{}"}), "int64[0, 0]{}");
  EXPECT_EQ(run_graph(graph, {"int8[1]{0}"}), "int64[1, 1]{0}");
  EXPECT_EQ(run_graph(graph, {"int8[2]{0, 0}"}),
            "node 'outer' (Loop): cannot stack int64[2] from turn 1 on int64[1] from the first");
}

TEST(Interpreter, ErrorsNameTheirNodeOnce) {
  const std::string graph = R"(graph<n>(%c: bool[], %x: int8[n]) {
    %y = if(%c) from "choice" If then {
      check condition=less(1, n) message="{} is too few" values=[n] from "guard" Reshape
      return %x
    } else { fail "this branch cannot run" }
    return %y
  })";
  EXPECT_EQ(run_graph(graph, {"bool[]{true}", "int8[2]{1, 2}"}), "int8[2]{1, 2}");
  EXPECT_EQ(run_graph(graph, {"bool[]{true}", "int8[1]{1}"}),
            "node 'guard' (Reshape) in node 'choice' (If): 1 is too few");
  EXPECT_EQ(run_graph(graph, {"bool[]{false}", "int8[1]{1}"}), "this branch cannot run");
  EXPECT_EQ(run_graph(graph, {"bool[]{true}", "int16[1]{1}"}), "expected int8[n], but got int16[1]");
}

TEST(Interpreter, Lists) {
  const std::string graph = R"(graph<n>(%a: int8[1], %b: int8[n], %at: int64[]) {
    %one = list_make(%a)
    %two = list_insert(%one, %b)
    %three = list_insert(%two, %b, %at)
    %rest = list_erase(%three, %at)
    %item = list_at(%three, %at)
    %length = list_length(%one)
    %all = list_concat(%three) axis=0
    return %rest, %item, %length, %all
  })";
  EXPECT_EQ(run_graph(graph, {"int8[1]{1}", "int8[2]{2, 3}", "int64[]{0}"}),
            "(int8[1]{1} int8[2]{2, 3}) int8[2]{2, 3} int64[]{1} int8[5]{2, 3, 1, 2, 3}");
  EXPECT_EQ(run_graph(graph, {"int8[1]{1}", "int8[0]{}", "int64[]{3}"}),
            "position 3 is out of range for a list of 2 items");
}

TEST(Interpreter, StackingAListChecksItsItems) {
  const std::string graph = R"(graph<m, n>(%a: int8[m], %b: int8[n]) {
    %both = list_make(%a, %b)
    %pairs = list_concat(%both) axis=1 new_axis=true
    return %pairs
  })";
  EXPECT_EQ(run_graph(graph, {"int8[2]{1, 2}", "int8[2]{3, 4}"}), "int8[2, 2]{1, 3, 2, 4}");
  EXPECT_EQ(run_graph(graph, {"int8[2]{1, 2}", "int8[1]{3}"}), "cannot concatenate int8[2] and int8[1] on axis 1");
}

TEST(Interpreter, UnboxingChecksTheValue) {
  const auto unboxed = [](const std::string& type) {
    return run_graph("graph(%x: int8[1, 2]) { %b = box(%x) %y = unbox(%b) type=" + type + " return %y }",
                     {"int8[1, 2]{1, 2}"});
  };
  EXPECT_EQ(unboxed("int8[?, 2]"), "int8[1, 2]{1, 2}");
  EXPECT_EQ(unboxed("int8[2]"), "int8[2]{1, 2}");
  EXPECT_EQ(unboxed("int8[3]"), "expected int8[3], but got int8[1, 2]");
  EXPECT_EQ(unboxed("int8[?]"), "expected int8[size], but got int8[1, 2]");
  EXPECT_EQ(unboxed("int16[2]"), "expected int16[2], but got int8[2]");
  EXPECT_EQ(unboxed("list<int8>"), "expected list<int8>, but got int8[1, 2]");
}

// Casts a tensor of any shape to strings.
class Spelling final : public ir::DeferredRegion {
 public:
  std::string name() const override { return "spelling"; }
  std::vector<DType> result_dtypes() const override { return {DType::String}; }
  bool depends_on_contents(size_t /*input*/) const override { return false; }
  ir::Module lower(std::span<const Datum> inputs) const override {
    return ir::parse("graph(%x: int32" + to_string(inputs[0].tensor().shape) +
                     ") { %y = cast(%x) to=string return %y }");
  }
};

TEST(Interpreter, StringsOutliveTheDeferredRegionThatMadeThem) {
  const ir::Module module = ir::parse("graph(%x: boxed<int32>) { %y = box(%x) : boxed<string> return %y }");
  module.graph->nodes[0]->op = ir::Deferred{std::make_shared<Spelling>()};
  const Datum input = Tensor::of<int32_t>({1, 1}, {42});
  EXPECT_EQ(*reference::interpret(module, {&input, 1})[0].tensor().as<StringElement>(), module.strings->intern("42"));
}

TEST(EvaluateConstant, TakesEachNodeOnceAtAnyDepth) {
  // Each node uses the one before it twice.
  std::string graph = "graph { %0 = constant int32[1]{7}";
  constexpr int kDepth = 20000;
  for (int i = 0; i < kDepth; ++i) {
    const std::string last = "%" + std::to_string(i);
    graph.append(" %")
        .append(std::to_string(i + 1))
        .append(" = max(")
        .append(last)
        .append(", ")
        .append(last)
        .append(")");
  }
  const ir::Module module = ir::parse(graph + " return %" + std::to_string(kDepth) + " }");
  EXPECT_TRUE(
      agree(reference::evaluate_constant(*module.graph->results[0], *module.strings), Tensor::of<int32_t>({1}, {7})));
}

TEST(EvaluateConstant, SharesWhatItReshapesAndEvictsWhatItCopies) {
  struct Mapping final : Storage {
    void evict(const std::byte* /*data*/, size_t size) const override { evicted += size; }
    std::byte bytes[6] = {};
    mutable size_t evicted = 0;
  };
  const auto mapping = std::make_shared<Mapping>();
  const ir::Module module = ir::parse(R"(graph {
    %w = constant int8[6]{0, 0, 0, 0, 0, 0}
    %matrix = reshape(%w) shape=[2, 3]
    %turned = transpose(%matrix) perm=[1, 0]
    return %matrix, %turned
  })");
  module.graph->nodes[0]->op = ir::Constant{{DType::Int8, {6}, mapping->bytes, mapping}};
  EXPECT_EQ(reference::evaluate_constant(*module.graph->results[0], *module.strings).data, mapping->bytes);
  EXPECT_EQ(mapping->evicted, 0);
  EXPECT_EQ(reference::evaluate_constant(*module.graph->results[1], *module.strings).shape, (Extents{3, 2}));
  EXPECT_EQ(mapping->evicted, 6);
}

}  // namespace
}  // namespace ranvier::test
