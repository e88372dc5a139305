#include "reference/text_runs.h"

namespace ranvier::test {
namespace {

TEST(Reduce, AnyAxes) {
  const Texts cube{"int32[2, 2, 2]{1, 2, 3, 4, 5, 6, 7, 8}"};
  EXPECT_EQ(run_node("reduce axes=[0, 2]", cube), "int32[1, 2, 1]{14, 22}");
  EXPECT_EQ(run_node("reduce reduction=product axes=[1]", cube), "int32[2, 1, 2]{3, 8, 35, 48}");
  EXPECT_EQ(run_node("reduce reduction=mean axes=[0]", {"int32[2]{-3, -4}"}), "int32[1]{-3}");
  EXPECT_EQ(run_node("reduce axes=[0]", {"int8[2]{100, 100}"}), "int8[1]{-56}");
  EXPECT_EQ(run_node("reduce reduction=max axes=[1]", {"float32[2, 2]{1, nan, -2, -1}"}), "float32[2, 1]{nan, -1}");
  EXPECT_EQ(run_node("reduce reduction=min axes=[0]", {"bool[2, 2]{true, true, false, true}"}),
            "bool[1, 2]{false, true}");
}

TEST(Reduce, NothingGivesTheIdentity) {
  EXPECT_EQ(run_node("reduce axes=[1]", {"float32[2, 0]{}"}), "float32[2, 1]{0, 0}");
  EXPECT_EQ(run_node("reduce reduction=product axes=[0]", {"int64[0]{}"}), "int64[1]{1}");
  EXPECT_EQ(run_node("reduce reduction=mean axes=[0]", {"int64[0]{}"}), "int64[1]{0}");
  EXPECT_EQ(run_node("reduce reduction=max axes=[0]", {"float16[0]{}"}), "float16[1]{-inf}");
  EXPECT_EQ(run_node("reduce reduction=min axes=[0]", {"int8[0]{}"}), "int8[1]{127}");
  EXPECT_EQ(run_node("reduce reduction=max axes=[0]", {"bool[0]{}"}), "bool[1]{false}");
}

TEST(ArgReduce, TiesAndNan) {
  const Texts x{"float32[2, 3]{5, 1, 5, 0, nan, 9}"};
  EXPECT_EQ(run_node("arg_reduce axis=1", x), "int64[2, 1]{0, 1}");
  EXPECT_EQ(run_node("arg_reduce axis=1 last=true", x), "int64[2, 1]{2, 1}");
  EXPECT_EQ(run_node("arg_reduce axis=0 largest=false", x), "int64[1, 3]{1, 1, 0}");
}

TEST(Cumulate, InEachDirection) {
  const Texts x{"int16[3, 1]{1, 2, 3}"};
  EXPECT_EQ(run_node("cumulate", x), "int16[3, 1]{1, 3, 6}");
  EXPECT_EQ(run_node("cumulate exclusive=true reverse=true", x), "int16[3, 1]{5, 3, 0}");
  EXPECT_EQ(run_node("cumulate reduction=product exclusive=true", x), "int16[3, 1]{1, 1, 2}");
}

TEST(TopK, TiesGoToTheLowerPositionAndNanIsLargest) {
  const Texts x{"float32[6]{0, 2, nan, -0, 2, -inf}"};
  EXPECT_EQ(run_node("top_k k=4", x), "float32[4]{nan, 2, 2, 0} int64[4]{2, 1, 4, 0}");
  EXPECT_EQ(run_node("top_k k=3 largest=false", x), "float32[3]{-inf, 0, -0} int64[3]{5, 0, 3}");
  EXPECT_EQ(run_node("top_k k=1", {"int8[2, 2]{-1, 4, 3, -5}"}), "int8[1, 2]{3, 4} int64[1, 2]{1, 0}");
  EXPECT_EQ(run_node("top_k k=0", x), "float32[0]{} int64[0]{}");
}

TEST(Softmax, IsStableAlongAnyAxis) {
  const Texts x{"float32[2, 2]{1000, -inf, 1001, 0}"};
  EXPECT_TRUE(gives_about("softmax axis=0", x, "float32[2, 2]{0.268941, 0, 0.731059, 1}"));
  EXPECT_TRUE(gives_about("softmax axis=1 log=true", x, "float32[2, 2]{0, -inf, 0, -1001}"));
}

TEST(Normalize, WithAndWithoutTheMean) {
  EXPECT_EQ(run_node("normalize epsilon=3", {"float32[2]{1, 3}", "float32[2]{2, 4}", "float32[2]{10, 20}"}),
            "float32[2]{9, 22}");
  EXPECT_TRUE(gives_about("normalize center=false", {"float32[2]{1, 7}"}, "float32[2]{0.2, 1.4}"));
}

TEST(NonZero, GivesARowForEachPosition) {
  EXPECT_EQ(run_node("non_zero", {"bool[2, 2]{false, true, true, false}"}), "int64[2, 2]{0, 1, 1, 0}");
  EXPECT_EQ(run_node("non_zero", {"bool[5]{false, true, false, true, false}"}), "int64[2, 1]{1, 3}");
  EXPECT_EQ(run_node("non_zero", {"bool[2, 0]{}"}), "int64[0, 2]{}");
  EXPECT_EQ(run_node("non_zero", {"bool[]{true}"}), "int64[1, 0]{}");
}

TEST(SuppressBoxes, EachBatchHasItsOwnBoxes) {
  EXPECT_EQ(run_node("suppress_boxes has_score_threshold=true",
                     {"float32[2, 2, 4]{0, 0, 1, 1, 0, 0, 1, 1, 0, 0, 1, 1, 2, 2, 3, 3}",
                      "float32[2, 2, 2]{1, 2, 0, 0, 0, 0, 1, 2}", "int64[]{9}", "float32[]{0.5}", "float32[]{0.5}"}),
            "int64[3, 3]{0, 0, 1, 1, 1, 1, 1, 1, 0}");
}

TEST(SuppressBoxes, KeepsTheBestOfThoseThatOverlap) {
  // The first two overlap by exactly a half. The second has its corners the other way round.
  const auto kept = [](const std::string& attributes, const std::string& limit, const std::string& overlap) {
    return run_node(
        "suppress_boxes" + attributes,
        {"float32[1, 3, 4]{0, 0, 1, 3, 1, 4, 0, 1, 5, 5, 6, 6}", "float32[1, 2, 3]{0.5, 0.9, 0.5, 0.7, 0.7, 0.1}",
         "int64[]{" + limit + "}", "float32[]{" + overlap + "}", "float32[]{0.5}"});
  };
  EXPECT_EQ(kept("", "9", "0.4"), "int64[4, 3]{0, 0, 1, 0, 0, 2, 0, 1, 0, 0, 1, 2}");
  EXPECT_EQ(kept("", "2", "0.5"), "int64[4, 3]{0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 1, 1}");
  EXPECT_EQ(kept(" has_score_threshold=true", "9", "0.4"), "int64[2, 3]{0, 0, 1, 0, 1, 0}");
  EXPECT_EQ(kept(" centered=true", "2", "0"), "int64[4, 3]{0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 1, 1}");
  EXPECT_EQ(kept("", "-1", "0.4"), "int64[0, 3]{}");
  EXPECT_EQ(kept("", "1", "2"), "the overlap threshold is 2, but must be from 0 to 1");
}

}  // namespace
}  // namespace ranvier::test
