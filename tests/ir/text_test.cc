#include "ir/text.h"

#include <gmock/gmock.h>

#include "ir/verify.h"
#include "support/tensors.h"

namespace ranvier::ir {
namespace {

using testing::HasSubstr;

constexpr std::string_view kEverything = R"(graph<n>(%x: float32[n, 4], %"go/on:0": bool[], %items: list<int8[?, 2]>) {
  %0 = constant float16[3]{0.5, -inf, nan}
  %1 = constant string[2]{"a \"b\"\x0a", ""}
  %2 = constant uint64[]{18446744073709551615}
  %3 = constant complex64[1]{1, -2}
  %4 = constant int64[1]{-9223372036854775808}
  %5 = cast(%0) to=float8_e8m0fnu saturate=false rounding=nearest : const float8_e8m0fnu[3]
  read_sizes<k in [-5, 9]>(%4) low=-5 high=9
  check condition=less(0, k) message="k is {}" values=[k]
  %6 = sizes shape=[3] values=[div(n, 2), min(n, k), -2*k + 1] : int64[3]
  %x#2, %7 = loop<rows, turns>(%"go/on:0", %x) limit=7 : float32[rows, 4], float32[turns, n, 4] from "cell" Loop body<turn in [0, 6], length>(%h: float32[length, 4]) {
    %8 = concat(%h, %x) axis=0 : float32[n + length, 4] from "grow" Concat in "call" "my.Function"
    return %"go/on:0", %8, %x
  }
  %9 = if(%"go/on:0") : float32[n, 4] then {
    %10 = normalize(%x) epsilon=1e-05 center=false : float32[n, 4]
    return %10
  } else {
    fail "it cannot be"
  }
  %11 = box(%items) : boxed<int8>
  %12 = unbox(%11) type=list<int8> : list<int8>
  return %x#2, %9
}
)";

std::string fault_in(const std::string& text) {
  return test::error_of([&] { verify(parse(text)); });
}

TEST(Text, PrintsWhatItRead) {
  const Module module = parse(kEverything);
  verify(module);
  EXPECT_EQ(print(module), kEverything);
  const Node& loop = *module.graph->results[0]->node;
  EXPECT_EQ(loop.output()->name, "x");
  EXPECT_EQ(describe(loop.regions[0]->nodes[0]->origin.get()),
            "node 'grow' (Concat) in node 'call' (my.Function) in node 'cell' (Loop)");
}

TEST(Text, InfersTheTypesThatAreLeftOut) {
  EXPECT_EQ(print(parse("graph(%x: bool[3]) { %y = non_zero<count>(%x)  // a comment\n return %y }")),
            "graph(%x: bool[3]) {\n  %y = non_zero<count>(%x) : int64[count, 1]\n  return %y\n}\n");
}

TEST(Text, LeavesOutLargeConstants) {
  Module module;
  Node& node =
      *module.graph->nodes.emplace_back(std::make_unique<Node>(Constant{Tensor::zeros(DType::Int8, {10, 10})}));
  node.add_output(Type::tensor(DType::Int8, {10, 10}));
  EXPECT_THAT(print(module), HasSubstr("%0 = constant int8[10, 10]{...}"));
  EXPECT_EQ(fault_in(print(module)), "line 2: the contents of this constant were left out");
}

TEST(Text, ErrorsNameTheLine) {
  EXPECT_EQ(fault_in("graph {\n %y = frobnicate\n return }"), "line 2: there is no operation 'frobnicate'");
  EXPECT_EQ(fault_in("graph {\n\n return %y }"), "line 3: %y is not set");
  EXPECT_EQ(fault_in("graph(%x: int8[n]) { return }"), "line 1: the symbol 'n' is not declared");
  EXPECT_EQ(fault_in("graph { %y = iota size=2 return }"), "line 1: iota has no attribute 'size'");
  EXPECT_EQ(fault_in("graph { return }\n}"), "line 2: expected the end, but found \"}\"");
  EXPECT_THAT(fault_in("graph { %y = iota count=" + std::string(100000, '(')), HasSubstr("nested too deeply"));
}

TEST(Text, EveryTruncationIsAnError) {
  for (size_t length = 0; length + 1 < kEverything.size(); ++length) {
    ASSERT_THAT(fault_in(std::string(kEverything.substr(0, length))), testing::StartsWith("line ")) << length;
  }
}

TEST(Verify, RefusesATypeThatDoesNotFollow) {
  EXPECT_EQ(fault_in("graph(%x: int8[2]) { %y = neg(%x) : int8[3] from \"a\" Neg return %y }"),
            "the IR is invalid: map from node 'a' (Neg): output 0 is int8[3], but its type rule gives int8[2]");
  EXPECT_THAT(fault_in("graph<n>(%x: bool[n]) { %y = non_zero(%x) : int64[n, 1] return }"),
              HasSubstr("gives int64[?, 1]"));
}

TEST(Verify, RefusesWhatEscapesARegion) {
  const std::string branch = "graph(%c: bool[]) { if(%c) then { %y = non_zero<k>(%c) return } else { return } ";
  EXPECT_EQ(fault_in(branch + "return }"), "no error");
  EXPECT_THAT(fault_in(branch + "return %y }"), HasSubstr("operand 0 is used where it is not set"));
  EXPECT_THAT(fault_in(branch + "%i = iota count=k return }"), HasSubstr("the symbol k is used where it is not set"));
}

TEST(Verify, RefusesASymbolThatNothingSetsOrTwoThingsDo) {
  EXPECT_THAT(fault_in("graph<n>(%x: int8[2*n]) { return }"), HasSubstr("the symbol n is the size of nothing"));
  EXPECT_THAT(fault_in("graph(%x: int64[2]) { read_sizes<k>(%x) return }"), HasSubstr("sets 1 symbols from int64[2]"));
  const Module module = parse("graph<n>(%x: bool[n]) { %y = non_zero(%x) return }");
  module.graph->nodes[0]->symbols.push_back(module.graph->symbols[0]);
  EXPECT_THAT(test::error_of([&] { verify(module); }), HasSubstr("the symbol n is set twice"));
}

}  // namespace
}  // namespace ranvier::ir
