#include "ir/infer.h"

#include <gmock/gmock.h>

#include "base/error.h"
#include "ir/text.h"
#include "support/tensors.h"

namespace ranvier::ir {
namespace {

using testing::HasSubstr;

// The types that `node` gives for parameters %a, %b... of these types, and then the message of each check.
// The symbols m, n and k are declared.
std::string inferred(const std::string& node, const std::vector<std::string>& inputs) {
  std::string parameters;
  for (size_t i = 0; i < inputs.size(); ++i)
    parameters += fmt::format("{}%{:c}: {}", i > 0 ? ", " : "", 'a' + i, inputs[i]);
  const Module module = parse(fmt::format("graph<m, n, k>({}) {{ {} return }}", parameters, node));
  try {
    const Inference inference = infer(*module.graph->nodes.back());
    std::string text;
    for (const Type& type : inference.types) text += (text.empty() ? "" : ", ") + to_string(type);
    for (const Check& check : inference.checks) {
      text += " unless " + describe_failure(check, [](Dim dim) { return ranvier::to_string(dim); });
    }
    return text;
  } catch (const ShapeError& error) {
    return std::string("shape error: ") + error.what();
  } catch (const Error& error) {
    return std::string("error: ") + error.what();
  }
}

TEST(Infer, MapBroadcasts) {
  EXPECT_EQ(inferred("add(%a, %b)", {"int8[n, 1]", "int8[3]"}), "int8[n, 3]");
  EXPECT_EQ(inferred("less(%a, %b)", {"int8[n]", "int8[3]"}),
            "bool[3] unless the shapes [n] and [3] cannot be broadcast together");
  EXPECT_THAT(inferred("mul(%a, %b)", {"int8[m]", "int8[n]"}), HasSubstr("int8[broadcast(m, n)] unless"));
  EXPECT_EQ(inferred("add(%a, %b)", {"int8[2]", "int8[3]"}),
            "shape error: the shapes [2] and [3] cannot be broadcast together");
}

TEST(Infer, MapChecksElementTypes) {
  EXPECT_EQ(inferred("add(%a, %b)", {"int8[]", "int32[]"}), "error: input 0 of add must be int32, but is int8");
  EXPECT_EQ(inferred("exp(%a)", {"int8[]"}), "error: exp takes floats, but got int8");
  EXPECT_EQ(inferred("add(%a)", {"int8[]"}), "error: add has 1 inputs, and needs 2");
  EXPECT_EQ(inferred("bitcast(%a) to=int16", {"int8[]"}), "error: cannot read the bits of int8 as int16");
  EXPECT_EQ(inferred("cast(%a) to=int8", {"complex64[]"}), "error: cannot cast complex64 to int8");
  EXPECT_EQ(inferred("neg(%a)", {"boxed<int8>"}), "error: neg takes a tensor of known rank, but got boxed<int8>");
  EXPECT_EQ(inferred("select(%a, %b, %b)", {"bool[2]", "string[]"}), "string[2]");
}

TEST(Infer, Movement) {
  EXPECT_EQ(inferred("reshape(%a) shape=[2*n, 3]", {"int8[n, 6]"}), "int8[2*n, 3]");
  EXPECT_EQ(inferred("reshape(%a) shape=[4]", {"int8[n]"}), "int8[4] unless cannot reshape [n] to [4]");
  EXPECT_THAT(inferred("reshape(%a) shape=[-2, -2]", {"int8[4]"}),
              HasSubstr("shape error: the shape [-2, -2] has a neg"));
  EXPECT_EQ(inferred("transpose(%a) perm=[1, 0]", {"int8[n, 6]"}), "int8[6, n]");
  EXPECT_THAT(inferred("transpose(%a) perm=[1, 1]", {"int8[n, 6]"}), HasSubstr("repeats an axis"));
  EXPECT_EQ(inferred("broadcast(%a) shape=[2, 3]", {"int8[n]"}), "int8[2, 3] unless cannot broadcast [n] to [2, 3]");
  EXPECT_EQ(inferred("concat(%a, %b) axis=0", {"int8[m, n]", "int8[2, 3]"}),
            "int8[m + 2, 3] unless cannot concatenate [m, n] and [2, 3] on axis 0");
  EXPECT_EQ(inferred("slice(%a) starts=[4] sizes=[3] steps=[-2]", {"int8[5]"}), "int8[3]");
  EXPECT_THAT(inferred("slice(%a) starts=[3] sizes=[3] steps=[-2]", {"int8[5]"}), HasSubstr("do not lie within"));
  EXPECT_THAT(inferred("pad(%a, %b) mode=edge before=[-2] after=[1]", {"int8[2]", "int8[]"}), HasSubstr("no elements"));
}

TEST(Infer, RefusesTensorsBeyondTheLimits) {
  EXPECT_EQ(inferred("pad(%a, %b) before=[9223372036854775807] after=[9223372036854775807]", {"int8[5]", "int8[]"}),
            "shape error: a padding of 9223372036854775807 is too large");
  EXPECT_THAT(inferred("gather(%a, %b)", {"int8[1,1,1,1,1,1,1,1,1]", "int64[1,1,1,1,1,1,1,1,1]"}),
              HasSubstr("17 axes"));
  EXPECT_THAT(inferred("broadcast(%a) shape=[4294967296, 4294967296]", {"int8[]"}), HasSubstr("too large"));
}

TEST(Infer, Indexing) {
  EXPECT_EQ(inferred("gather(%a, %b) axis=1", {"int8[2, 3, 4]", "int32[m, n]"}), "int8[2, m, n, 4]");
  EXPECT_THAT(inferred("gather(%a, %b) axis=1", {"int8[2]", "int32[]"}),
              HasSubstr("shape error: axis 1 is out of range"));
  EXPECT_THAT(inferred("gather_elements(%a, %b) axis=0", {"int8[2, 3]", "int64[9, 4]"}), HasSubstr("reach beyond"));
  EXPECT_EQ(inferred("gather_nd(%a, %b) batch_axes=1", {"int8[2, 3, 4]", "int64[2, n, 1]"}), "int8[2, n, 4]");
  EXPECT_THAT(inferred("gather_nd(%a, %b)", {"int8[2]", "int64[2]"}), HasSubstr("do not fit the data"));
  EXPECT_EQ(inferred("scatter_nd(%a, %b, %c)", {"int8[5, 4]", "int64[m, 1]", "int8[n, 4]"}),
            "int8[5, 4] unless the updates have shape [n, 4], but the indices call for [m, 4]");
}

TEST(Infer, Reductions) {
  EXPECT_EQ(inferred("reduce(%a) axes=[0, 2]", {"int8[m, n, k]"}), "int8[1, n, 1]");
  EXPECT_THAT(inferred("reduce(%a) axes=[1, 1]", {"int8[m, n]"}), HasSubstr("must ascend"));
  EXPECT_THAT(inferred("arg_reduce(%a) axis=0", {"int8[0]"}), HasSubstr("shape error: axis 0 of [0] is empty"));
  EXPECT_EQ(inferred("top_k(%a) k=3", {"int8[n]"}),
            "int8[3], int64[3] unless cannot take the top 3 elements from axis 0 of [n]");
  EXPECT_EQ(inferred("non_zero(%a)", {"bool[m, n]"}), "int64[?, 2]");
  EXPECT_THAT(inferred("normalize(%a, %b, %b)", {"float32[n, 4]", "float32[5]"}), HasSubstr("does not fit the last"));
}

TEST(Infer, Products) {
  EXPECT_EQ(inferred("mat_mul(%a, %b)", {"float32[5, 1, m, 3]", "float32[2, 3, n]"}), "float32[5, 2, m, n]");
  EXPECT_EQ(inferred("mat_mul(%a, %b)", {"float32[2, 3]", "float32[4, 5]"}),
            "shape error: cannot multiply matrices of shapes [2, 3] and [4, 5]");
  EXPECT_THAT(inferred("attention(%a, %b, %b, %c)", {"float32[1, 4]", "float32[3, 4]", "float32[2, 3]"}),
              HasSubstr("a mask of shape [2, 3] does not fit 1 queries and 3 keys"));
}

TEST(Infer, Windows) {
  const std::string window = " strides=[2] dilations=[2] before=[1] after=[0] groups=2";
  EXPECT_EQ(inferred("conv(%a, %b)" + window, {"float32[n, 9, 4]", "float32[6, 2, 3]"}), "float32[n, 3, 6]");
  EXPECT_THAT(inferred("conv(%a, %b)" + window, {"float32[1, n, 4]", "float32[6, 2, 3]"}),
              HasSubstr("unless a window of [5] does not fit an image of [n] padded by [1] before and [0] after"));
  EXPECT_THAT(inferred("conv(%a, %b)" + window, {"float32[1, 9, 3]", "float32[6, 2, 3]"}), HasSubstr("has 3 channels"));
  EXPECT_THAT(inferred("conv(%a, %b)" + window, {"float32[1, 9, 4]", "float32[5, 2, 3]"}), HasSubstr("into 2 groups"));
  EXPECT_EQ(inferred("conv_transpose(%a, %b)" + window, {"float32[n, 3, 6]", "float32[6, 2, 3]"}), "float32[n, 8, 4]");
  EXPECT_THAT(inferred("resize(%a, %b, %c) axes=[0] sizes=[2]", {"int8[0]", "float32[1]", "float32[2, 1]"}),
              HasSubstr("cannot resize an empty axis"));
}

TEST(Infer, LoopHidesTheSizesThatItsBodySets) {
  const std::string body = R"( limit=k body<turn, length>(%h: int8[length, n]) {
    %longer = concat(%h, %b) axis=0
    return %go, %longer, %longer, %b })";
  EXPECT_EQ(inferred("%go = constant bool[]{true} loop(%go, %b)" + body, {"bool[]", "int8[1, n]"}),
            "int8[?, n], int8[k, ?, n], int8[k, 1, n]");
  EXPECT_EQ(inferred("%go = constant bool[]{true} loop(%a, %b)" + body, {"bool[]", "int8[1, n]"}),
            "int8[?, n], int8[?, ?, n], int8[?, 1, n]");
  EXPECT_EQ(inferred("loop(%a, %b) body<turn>(%h: int8[m]) { return %a, %c }", {"bool[]", "int8[m]", "int8[n]"}),
            "shape error: carried value 0 is int8[n], but the loop takes int8[m]");
}

TEST(Infer, IfJoinsTheBranchesThatCanRun) {
  const std::vector<std::string> inputs{"bool[]", "int8[m, 2]", "int8[n, 2]", "int8[]"};
  EXPECT_EQ(inferred("if(%a) then { return %b, %b } else { return %c, %d }", inputs), "int8[?, 2], boxed<int8>");
  EXPECT_EQ(inferred("if(%a) then { fail \"no\" } else { return %c }", inputs), "int8[n, 2]");
  EXPECT_EQ(inferred("if(%a) then { %z = non_zero(%a) return %z } else { fail \"no\" }", inputs), "int64[?, 0]");
  EXPECT_EQ(inferred("if(%a) then { fail \"no\" } else { fail \"nor\" }", inputs), "shape error: no");
}

TEST(Infer, ListsKeepOnlyConstantSizes) {
  EXPECT_EQ(inferred("list_make dtype=int8", {}), "empty_list<int8>");
  EXPECT_EQ(inferred("list_make(%a)", {"int8[n, 2]"}), "list<int8[?, 2]>");
  EXPECT_EQ(inferred("list_insert(%a, %b)", {"list<int8[1, 2]>", "int8[3, 2]"}), "list<int8[?, 2]>");
  EXPECT_EQ(inferred("list_insert(%a, %b)", {"list<int8>", "bool[]"}),
            "error: a list of int8 cannot hold an item of bool");
  EXPECT_EQ(inferred("list_at(%a, %b)", {"list<int8[?, 2]>", "int64[]"}), "int8[?, 2]");
  EXPECT_EQ(inferred("list_at(%a, %b)", {"list<int8>", "int64[]"}), "boxed<int8>");
  EXPECT_EQ(inferred("list_concat(%a) axis=-1 new_axis=true", {"list<int8[3]>"}), "int8[3, ?]");
}

}  // namespace
}  // namespace ranvier::ir
