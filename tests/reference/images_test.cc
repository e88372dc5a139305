// Products, windows and resampling.
#include "reference/text_runs.h"

namespace ranvier::test {
namespace {

TEST(MatMul, BroadcastsLeadingAxes) {
  EXPECT_EQ(run_node("mat_mul", {"float32[2, 1, 2]{1, 2, 3, 4}", "float32[2, 2]{1, 10, -1, 100}"}),
            "float32[2, 1, 2]{-1, 210, -1, 430}");
  EXPECT_EQ(run_node("mat_mul", {"int64[1, 1]{9007199254740993}", "int64[1, 1]{-1}"}),
            "int64[1, 1]{-9007199254740993}");
  EXPECT_EQ(run_node("mat_mul", {"float32[1, 0]{}", "float32[0, 2]{}"}), "float32[1, 2]{0, 0}");
}

TEST(Attention, ScalesAndMasks) {
  Texts inputs{"float32[2, 1]{2, 2}", "float32[2, 1]{0, 1}", "float32[2, 1]{10, 20}"};
  EXPECT_TRUE(gives_about("attention scale=0.5", inputs, "float32[2, 1]{17.3106, 17.3106}"));
  inputs.emplace_back("float32[2, 2]{0, -inf, -inf, -inf}");
  EXPECT_TRUE(gives_about("attention", inputs, "float32[2, 1]{10, nan}"));
  EXPECT_TRUE(gives_about("attention zero_nan_rows=true", inputs, "float32[2, 1]{10, 0}"));
}

TEST(Conv, StridesDilatesAndGroups) {
  EXPECT_EQ(run_node("conv strides=[2] dilations=[2] before=[1] after=[1]",
                     {"float32[1, 5, 1]{1, 2, 3, 4, 5}", "float32[1, 1, 2]{1, 10}"}),
            "float32[1, 3, 1]{20, 42, 4}");
  EXPECT_EQ(run_node("conv strides=[1, 1] dilations=[1, 1] before=[0, 0] after=[0, 0] groups=2",
                     {"int32[1, 2, 2, 2]{1, 5, 2, 6, 3, 7, 4, 8}", "int32[2, 1, 2, 1]{1, 10, -1, 0}"}),
            "int32[1, 1, 2, 2]{31, -5, 42, -6}");
}

TEST(ConvTranspose, SpreadsEachPixel) {
  const Texts inputs{"float32[1, 2, 1]{1, 2}", "float32[1, 1, 3]{1, 10, 100}"};
  EXPECT_EQ(run_node("conv_transpose strides=[2] dilations=[1] before=[0] after=[0]", inputs),
            "float32[1, 5, 1]{1, 10, 102, 20, 200}");
  EXPECT_EQ(run_node("conv_transpose strides=[2] dilations=[1] before=[2] after=[-1]", inputs),
            "float32[1, 4, 1]{102, 20, 200, 0}");
}

TEST(Pool, CutsWindowsToTheImage) {
  const auto pool = [](const std::string& pooling) {
    return run_node("pool kernel=[3] strides=[2] dilations=[1] before=[1] after=[0] sizes=[3] pooling=" + pooling,
                    {"float32[1, 4, 1]{-3, -3, 6, 9}"});
  };
  EXPECT_EQ(pool("max"), "float32[1, 3, 1]{-3, 9, 9}");
  EXPECT_EQ(pool("arg_max"), "int64[1, 3, 1]{0, 3, 3}");
  EXPECT_EQ(pool("sum"), "float32[1, 3, 1]{-6, 12, 9}");
  EXPECT_EQ(pool("mean"), "float32[1, 3, 1]{-3, 4, 9}");
  EXPECT_EQ(pool("mean_padded"), "float32[1, 3, 1]{-2, 4, 9}");
}

Texts resized_row(const std::string& scale = "0", const std::string& region = "0, 1") {
  return {"float32[4]{1, 2, 4, 8}", "float32[1]{" + scale + "}", "float32[2, 1]{" + region + "}"};
}

TEST(Resize, NearestBreaksTiesByItsRule) {
  EXPECT_EQ(run_node("resize axes=[0] sizes=[2]", resized_row()), "float32[2]{1, 4}");
  EXPECT_EQ(run_node("resize axes=[0] sizes=[2] nearest=round_prefer_ceil", resized_row()), "float32[2]{2, 8}");
  EXPECT_EQ(run_node("resize axes=[0] sizes=[6] coordinates=asymmetric nearest=floor", resized_row()),
            "float32[6]{1, 1, 2, 4, 4, 8}");
  EXPECT_EQ(run_node("resize axes=[0] sizes=[3] coordinates=align_corners nearest=ceil", resized_row()),
            "float32[3]{1, 4, 8}");
}

TEST(Resize, AHalfThatFloat32MissesIsStillATie) {
  EXPECT_EQ(run_node("resize axes=[0] sizes=[2] coordinates=asymmetric nearest=round_prefer_ceil",
                     {"int8[13]{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}", "float32[1]{0}", "float32[2, 1]{0, 1}"}),
            "int8[2]{0, 7}");
}

TEST(Resize, Interpolates) {
  const std::string linear = "resize axes=[0] interpolation=linear ";
  EXPECT_EQ(run_node(linear + "sizes=[8]", resized_row()), "float32[8]{1, 1.25, 1.75, 2.5, 3.5, 5, 7, 8}");
  EXPECT_TRUE(gives_about(linear + "sizes=[2]", resized_row("0.6"), "float32[2]{1.33333, 4}"));
  EXPECT_EQ(run_node(linear + "sizes=[2] antialias=true", resized_row()), "float32[2]{1.75, 5.75}");
  EXPECT_EQ(
      run_node(linear + "sizes=[3] coordinates=tf_crop_and_resize outside_value=-1", resized_row("0", "0.5, 1.5")),
      "float32[3]{3, 8, -1}");
  EXPECT_EQ(run_node("resize axes=[0] sizes=[2] interpolation=cubic", resized_row()), "float32[2]{1.3125, 6.1875}");
  EXPECT_TRUE(gives_about("resize axes=[0] sizes=[2] interpolation=cubic exclude_outside=true", resized_row(),
                          "float32[2]{1.28571, 6.34286}"));
}

TEST(Resize, SurvivesAnyScaleAndRegion) {
  const std::string node = "resize axes=[0] sizes=[1] interpolation=linear antialias=true";
  EXPECT_EQ(run_node(node, resized_row("-1")), "cannot resize by a scale of -1");
  EXPECT_EQ(run_node(node, resized_row("1e-30")), "float32[1]{8}");
  EXPECT_EQ(run_node(node + " coordinates=tf_crop_and_resize", resized_row("0", "nan, inf")), "float32[1]{0}");
}

TEST(GridSample, TreatsTheBorderAsAsked) {
  const Texts inputs{"float32[1, 2, 2, 1]{1, 2, 3, 4}", "float32[1, 3, 2]{0, -1, 1, 1, 2, -1}"};
  EXPECT_EQ(run_node("grid_sample align_corners=true", inputs), "float32[1, 3, 1]{1.5, 4, 1}");
  EXPECT_EQ(run_node("grid_sample", inputs), "float32[1, 3, 1]{0.75, 1, 0}");
  EXPECT_EQ(run_node("grid_sample border=clamp", inputs), "float32[1, 3, 1]{1.5, 4, 2}");
  EXPECT_EQ(run_node("grid_sample border=reflect", inputs), "float32[1, 3, 1]{1.5, 4, 1.5}");
  EXPECT_EQ(run_node("grid_sample interpolation=nearest align_corners=true", inputs), "float32[1, 3, 1]{1, 4, 0}");
  EXPECT_EQ(run_node("grid_sample interpolation=cubic", {inputs[0], "float32[1, 2, 2]{nan, 0, inf, -1e30}"}),
            "float32[1, 2, 1]{0, 0}");
}

}  // namespace
}  // namespace ranvier::test
