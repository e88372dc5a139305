#include <cmath>

#include "ir/graph.h"
#include "ir/text.h"
#include "support/tensors.h"

namespace ranvier::ir {
namespace {

TEST(Op, EqualAttributesAreEqualAndHashAlike) {
  const Conv conv{{{1, 2}, {1, 1}, {0, 1}, {0, 1}}, 2};
  Conv other = conv;
  EXPECT_EQ(Op(conv), Op(other));
  EXPECT_EQ(Op(conv).hash(), Op(other).hash());
  other.window.after[1] = 0;
  EXPECT_NE(Op(conv), Op(other));
  EXPECT_NE(Op(Gather{1}), Op(Concat{1}));
}

TEST(Op, DoublesCompareByTheirBits) {
  EXPECT_EQ(Op(Attention{NAN}), Op(Attention{NAN}));
  EXPECT_NE(Op(Attention{0.0}), Op(Attention{-0.0}));
}

TEST(Op, OnlySmallConstantsCompareByContents) {
  const auto zeros = [](int64_t count) { return Constant{Tensor::zeros(DType::Float32, {count})}; };
  EXPECT_EQ(Op(zeros(256)), Op(zeros(256)));
  EXPECT_EQ(Op(zeros(256)).hash(), Op(zeros(256)).hash());
  EXPECT_NE(Op(zeros(1)), Op(Constant{Tensor::zeros(DType::Int32, {1})}));
  const Constant large = zeros(257);
  EXPECT_NE(Op(large), Op(zeros(257)));
  EXPECT_EQ(Op(large), Op(large));
}

TEST(Op, ReplacesItsDimsButNotThePlaceholder) {
  SymbolTable symbols;
  const Dim n = symbols.symbol("n");
  const Op unbox = Unbox{Type::tensor(DType::Int8, {n, Dim::unknown(), 2})};
  EXPECT_EQ(unbox.dims(), (Dims{n, 2}));
  EXPECT_EQ(unbox.with_dims([](Dim dim) { return dim * 2; }).as<Unbox>().type.shape, (Dims{n * 2, Dim::unknown(), 4}));
  EXPECT_EQ(Op(Slice{{1}, {n}, {-1}}).dims(), (Dims{1, n, -1}));
}

TEST(Check, BracesInANodesNameStayText) {
  const Check check{0, "node '{}': got {} and {}", {3, 4}};
  EXPECT_EQ(describe_failure(check, [](Dim dim) { return to_string(dim); }), "node '{}': got 3 and 4");
}

TEST(Type, JoinKeepsWhatBothShare) {
  SymbolTable symbols;
  const Dim n = symbols.symbol("n");
  const Type matrix = Type::tensor(DType::Float32, {n, 3});
  const Type list = Type::list(DType::Float32, Shape{2, 3});
  EXPECT_EQ(to_string(join(matrix, Type::tensor(DType::Float32, {n, 4}))), "float32[n, ?]");
  EXPECT_EQ(to_string(join(matrix, Type::tensor(DType::Float32, {n}))), "boxed<float32>");
  EXPECT_EQ(to_string(join(matrix, list)), "boxed<float32>");
  EXPECT_EQ(to_string(join(list, Type::list(DType::Float32, Shape{5, 3}))), "list<float32[?, 3]>");
  EXPECT_EQ(to_string(join(list, Type::list(DType::Float32, Shape{5}))), "list<float32>");
  EXPECT_EQ(join(Type::empty_list(DType::Int8), list), list);
  EXPECT_EQ(test::error_of([&] { join(matrix, Type::boxed(DType::Int8)); }),
            "a value is float32 on one path and int8 on another");
}

TEST(Graph, KnowsWhatARegionUsesAndSets) {
  const Module module = parse(R"(graph(%go: bool[], %x: bool[4], %y: bool[4]) {
    %true = constant bool[]{true}
    %a = loop(%true, %x) limit=3 body<turn>(%h: bool[4]) {
      %found = non_zero<count>(%h)
      %next = and(%h, %y)
      return %true, %next
    }
    %b = loop(%true, %x) limit=3 body<step>(%g: bool[4]) { return %go, %g }
    return %a, %b
  })");
  const Node& first = *module.graph->results[0]->node;
  std::string names;
  for (const Value* value : uses_of(first)) names += value->name + " ";
  EXPECT_EQ(names, "true x y ");
  EXPECT_EQ(to_string(symbols_set_in(*module.graph)), "[turn, count, step]");
  EXPECT_TRUE(is_counted(first));
  EXPECT_FALSE(is_counted(*module.graph->results[1]->node));
}

}  // namespace
}  // namespace ranvier::ir
