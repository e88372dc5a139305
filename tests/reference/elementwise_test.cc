#include "reference/rows.h"
#include "reference/text_runs.h"

namespace ranvier::test {
namespace {

TEST(Map, BroadcastsEachOperand) {
  EXPECT_EQ(run_node("sub", {"int32[2, 1]{10, 20}", "int32[3]{1, 2, 3}"}), "int32[2, 3]{9, 8, 7, 19, 18, 17}");
  EXPECT_EQ(run_node("select", {"bool[2]{true, false}", "complex128[]{1, 2}", "complex128[2]{3, 4, 5, 6}"}),
            "complex128[2]{1, 2, 5, 6}");
  EXPECT_EQ(run_node("add", {"int32[0, 1]{}", "int32[2]{1, 2}"}), "int32[0, 2]{}");
}

TEST(Map, IntegerDivisionNeverTraps) {
  const Texts operands{"int32[5]{-7, 7, 5, -2147483648, -6}", "int32[5]{2, -2, 0, -1, 3}"};
  EXPECT_EQ(run_node("div", operands), "int32[5]{-3, -3, 0, -2147483648, -2}");
  EXPECT_EQ(run_node("mod", operands), "int32[5]{1, -1, 0, 0, 0}");
  EXPECT_EQ(run_node("rem", operands), "int32[5]{-1, 1, 0, 0, 0}");
  EXPECT_EQ(run_node("div", {"int64[]{-9223372036854775808}", "int64[]{-1}"}), "int64[]{-9223372036854775808}");
}

TEST(Map, IntegersWrapInTheirOwnWidth) {
  EXPECT_EQ(run_node("add", {"int8[]{127}", "int8[]{1}"}), "int8[]{-128}");
  EXPECT_EQ(run_node("mul", {"uint16[]{65535}", "uint16[]{65535}"}), "uint16[]{1}");
  EXPECT_EQ(run_node("add", {"int4[]{7}", "int4[]{1}"}), "int4[]{-8}");
  EXPECT_EQ(run_node("not", {"uint16[]{1}"}), "uint16[]{65534}");
  EXPECT_EQ(run_node("shift_left", {"uint8[3]{3, 3, 3}", "uint8[3]{7, 8, 200}"}), "uint8[3]{128, 0, 0}");
  EXPECT_EQ(run_node("shift_right", {"int64[3]{-8, -8, 8}", "int64[3]{1, 64, 99}"}), "int64[3]{-4, -1, 0}");
}

TEST(Map, IntegersNeverPassThroughFloats) {
  EXPECT_EQ(run_node("pow", {"int64[4]{3, -1, 2, 0}", "int64[4]{39, -3, -1, 0}"}),
            "int64[4]{4052555153018976267, -1, 0, 1}");
  EXPECT_EQ(run_node("less", {"uint64[2]{1, 18446744073709551614}", "uint64[]{18446744073709551615}"}),
            "bool[2]{true, true}");
}

TEST(Map, NanPassesThrough) {
  EXPECT_EQ(run_node("min", {"float32[3]{nan, 1, 1}", "float32[3]{1, nan, 0}"}), "float32[3]{nan, nan, 0}");
  EXPECT_EQ(run_node("max", {"float16[3]{nan, 1, 1}", "float16[3]{1, nan, 0}"}), "float16[3]{nan, nan, 1}");
  EXPECT_EQ(run_node("relu", {"float64[2]{nan, -1}"}), "float64[2]{nan, 0}");
  EXPECT_EQ(run_node("clip", {"float32[3]{nan, 0, 9}", "float32[]{3}", "float32[]{2}"}), "float32[3]{nan, 2, 2}");
  EXPECT_EQ(run_node("is_inf", {"bfloat16[3]{nan, -inf, 1}"}), "bool[3]{false, true, false}");
}

TEST(Map, FloatFunctions) {
  const Texts x{"float32[3]{-100, -1, 2}"};
  EXPECT_TRUE(gives_about("sigmoid", x, "float32[3]{0, 0.268941, 0.880797}"));
  EXPECT_TRUE(gives_about("silu", x, "float32[3]{0, -0.268941, 1.76159}"));
  EXPECT_TRUE(gives_about("gelu", x, "float32[3]{0, -0.158655, 1.9545}"));
  EXPECT_TRUE(gives_about("gelu_tanh", x, "float32[3]{0, -0.158808, 1.9546}"));
  EXPECT_TRUE(gives_about("hard_swish", x, "float32[3]{0, -0.333333, 1.66667}"));
  EXPECT_TRUE(gives_about("softplus", {"float32[2]{200, 0}"}, "float32[2]{200, 0.693147}"));
  EXPECT_EQ(run_node("round", {"float32[3]{0.5, 1.5, -2.5}"}), "float32[3]{0, 2, -2}");
  EXPECT_EQ(run_node("mod", {"float32[2]{-7, 7}", "float32[2]{4, -4}"}), "float32[2]{1, -1}");
  EXPECT_EQ(run_node("add", {"float16[]{2048}", "float16[]{1}"}), "float16[]{2048}");
}

TEST(Map, Casts) {
  EXPECT_EQ(run_node("cast to=float8_e5m2", {"float32[]{1e9}"}), "float8_e5m2[]{57344}");
  EXPECT_EQ(run_node("cast to=float8_e5m2 saturate=false", {"float32[]{1e9}"}), "float8_e5m2[]{inf}");
  EXPECT_EQ(run_node("cast to=float8_e8m0fnu rounding=down", {"float32[]{7}"}), "float8_e8m0fnu[]{4}");
  EXPECT_EQ(run_node("bitcast to=int32", {"float32[]{1}"}), "int32[]{1065353216}");
}

TEST(Map, Strings) {
  EXPECT_EQ(run_node("cast to=string", {"float32[3]{0.1, nan, -inf}"}), R"(string[3]{"0.1", "NaN", "-INF"})");
  EXPECT_EQ(run_node("cast to=float32", {R"(string[3]{"1E2", "+INF", "NaN"})"}), "float32[3]{100, inf, nan}");
  EXPECT_EQ(run_node("cast to=int64", {R"(string[2]{"9007199254740993", "-2.5"})"}), "int64[2]{9007199254740993, -2}");
  EXPECT_EQ(run_node("cast to=int8", {R"(string[]{"1x"})"}), "cannot read the string '1x' as int8");
  EXPECT_EQ(run_node("equal", {R"(string[2]{"a", "b"})", R"(string[]{"b"})"}), "bool[2]{false, true}");
}

TEST(RowFunction, NarrowTypesWorkInPlaceAcrossBlocks) {
  Random random(1);
  const Tensor a = random.tensor(DType::Int16, {1000}, -100, 100);
  const Tensor b = random.tensor(DType::Int16, {1000}, -100, 100);
  const Tensor result = a.clone();
  reference::row_function({ir::Fn::Mul}, DType::Int16)(result.data, result.data, b.data, nullptr, 1000);
  for (int i = 0; i < 1000; ++i) ASSERT_EQ(result.as<int16_t>()[i], a.as<int16_t>()[i] * b.as<int16_t>()[i]);
}

}  // namespace
}  // namespace ranvier::test
