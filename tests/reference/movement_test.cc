#include <numeric>

#include "reference/strided.h"
#include "reference/text_runs.h"

namespace ranvier::test {
namespace {

const char* const kMatrix = "int8[2, 3]{1, 2, 3, 4, 5, 6}";

TEST(Movement, ByPosition) {
  EXPECT_EQ(run_node("transpose perm=[1, 0]", {kMatrix}), "int8[3, 2]{1, 4, 2, 5, 3, 6}");
  EXPECT_EQ(run_node("broadcast shape=[2, 2, 2]", {"int16[2, 1]{1, 2}"}), "int16[2, 2, 2]{1, 1, 2, 2, 1, 1, 2, 2}");
  EXPECT_EQ(run_node("slice starts=[1, 2] sizes=[2, 2] steps=[-1, -2]", {kMatrix}), "int8[2, 2]{6, 4, 3, 1}");
  EXPECT_EQ(run_node("slice starts=[9, 0] sizes=[0, 3] steps=[1, 1]", {kMatrix}), "int8[0, 3]{}");
  EXPECT_EQ(run_node("concat axis=1", {kMatrix, "int8[2, 0]{}", "int8[2, 1]{7, 8}"}),
            "int8[2, 4]{1, 2, 3, 7, 4, 5, 6, 8}");
  EXPECT_EQ(run_node("reshape shape=[1, 2]", {R"(string[2]{"a", "b"})"}), R"(string[1, 2]{"a", "b"})");
}

TEST(Movement, StridedCopiesPutEveryElementInItsPlace) {
  Random random(1);
  for (int round = 0; round < 60; ++round) {
    const Extents from_shape = random.shape(3, 1, round % 2 == 0 ? 4 : 40);
    const Tensor from = Tensor::allocate(DType::Int32, from_shape);
    std::iota(from.as<int32_t>(), from.as<int32_t>() + from.count(), 0);
    Ints perm{0, 1, 2};
    for (int64_t i = random.integer(0, 5); i > 0; --i) std::next_permutation(perm.begin(), perm.end());
    Extents shape;
    Extents strides;
    for (const int64_t axis : perm) {
      shape.push_back(from_shape[axis]);
      strides.push_back(dense_strides(from_shape)[axis]);
    }
    const Tensor to = Tensor::zeros(DType::Int32, shape);
    reference::copy_strided(to.data, dense_strides(shape), from.data, strides, shape, 4);
    const int32_t* element = to.as<int32_t>();
    Extents at{0, 0, 0};
    do {
      ASSERT_EQ(*element++, at[0] * strides[0] + at[1] * strides[1] + at[2] * strides[2]) << to_string(shape);
    } while (reference::advance(at, shape));
  }
}

TEST(Pad, ContinuesAnAxisInEachMode) {
  const Texts row{"int8[3]{1, 2, 3}", "int8[]{9}"};
  EXPECT_EQ(run_node("pad before=[2] after=[1]", row), "int8[6]{9, 9, 1, 2, 3, 9}");
  EXPECT_EQ(run_node("pad mode=edge before=[2] after=[1]", row), "int8[6]{1, 1, 1, 2, 3, 3}");
  EXPECT_EQ(run_node("pad mode=reflect before=[5] after=[1]", row), "int8[9]{2, 1, 2, 3, 2, 1, 2, 3, 2}");
  EXPECT_EQ(run_node("pad mode=wrap before=[4] after=[1]", row), "int8[8]{3, 1, 2, 3, 1, 2, 3, 1}");
}

TEST(Pad, CropsFirst) {
  const Texts row{"int8[3]{1, 2, 3}", "int8[]{9}"};
  EXPECT_EQ(run_node("pad mode=wrap before=[-1] after=[3]", row), "int8[5]{2, 3, 2, 3, 2}");
  EXPECT_EQ(run_node("pad before=[-5] after=[4]", row), "int8[2]{9, 9}");
  EXPECT_EQ(run_node("pad before=[1] after=[1]", {"float32[0]{}", "float32[]{1.5}"}), "float32[2]{1.5, 1.5}");
  EXPECT_EQ(run_node("pad mode=reflect before=[1, 1] after=[0, -1]", {kMatrix, "int8[]{0}"}),
            "int8[3, 3]{5, 4, 5, 2, 1, 2, 5, 4, 5}");
}

TEST(Indexing, Gathers) {
  EXPECT_EQ(run_node("gather axis=1", {kMatrix, "int32[1, 2]{-1, 0}"}), "int8[2, 1, 2]{3, 1, 6, 4}");
  EXPECT_EQ(run_node("gather_elements axis=0", {kMatrix, "int64[3, 2]{1, 0, 0, -1, 0, 0}"}),
            "int8[3, 2]{4, 2, 1, 5, 1, 2}");
  EXPECT_EQ(run_node("gather_nd", {kMatrix, "int64[2, 2]{1, -1, 0, 1}"}), "int8[2]{6, 2}");
  EXPECT_EQ(run_node("gather_nd", {kMatrix, "int64[1]{1}"}), "int8[3]{4, 5, 6}");
  EXPECT_EQ(run_node("gather_nd batch_axes=1", {kMatrix, "int64[2, 1]{2, 0}"}), "int8[2]{3, 4}");
}

TEST(Indexing, Scatters) {
  const Texts elements{kMatrix, "int64[1, 2]{2, -1}", "int8[1, 2]{10, 2}"};
  EXPECT_EQ(run_node("scatter_elements axis=1", elements), "int8[2, 3]{1, 2, 2, 4, 5, 6}");
  EXPECT_EQ(run_node("scatter_elements axis=1 combine=sum", elements), "int8[2, 3]{1, 2, 15, 4, 5, 6}");
  EXPECT_EQ(run_node("scatter_elements axis=1 combine=product", elements), "int8[2, 3]{1, 2, 60, 4, 5, 6}");
  const Texts rows{kMatrix, "int32[1, 1]{1}", "int8[1, 3]{9, 0, 9}"};
  EXPECT_EQ(run_node("scatter_nd", rows), "int8[2, 3]{1, 2, 3, 9, 0, 9}");
  EXPECT_EQ(run_node("scatter_nd combine=min", rows), "int8[2, 3]{1, 2, 3, 4, 0, 6}");
  EXPECT_EQ(run_node("scatter_nd combine=max", rows), "int8[2, 3]{1, 2, 3, 9, 5, 9}");
}

TEST(Indexing, AnIndexOutOfRangeIsAnError) {
  EXPECT_EQ(run_node("gather axis=1", {kMatrix, "int64[]{3}"}), "index 3 is out of range for an axis of size 3");
  EXPECT_EQ(run_node("gather", {"int8[0]{}", "int64[]{0}"}), "index 0 is out of range for an axis of size 0");
  EXPECT_EQ(run_node("gather_nd", {kMatrix, "int64[2]{0, -4}"}), "index -4 is out of range for an axis of size 3");
  EXPECT_THAT(run_node("scatter_elements", {kMatrix, "int64[1, 1]{-9223372036854775808}", "int8[1, 1]{0}"}),
              testing::HasSubstr("out of range for an axis of size 2"));
}

}  // namespace
}  // namespace ranvier::test
