#include "base/numeric.h"

#include <cmath>
#include <limits>

#include "support/tensors.h"

namespace ranvier {
namespace {

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

constexpr DType kSmallFloats[] = {DType::Float16,        DType::BFloat16,   DType::Float8E4M3FN,
                                  DType::Float8E4M3FNUZ, DType::Float8E5M2, DType::Float8E5M2FNUZ,
                                  DType::Float6E2M3,     DType::Float6E3M2, DType::Float4E2M1};

template <class To, class From>
To cast(From value, DType to = dtype_of<To>(), DType from = dtype_of<From>()) {
  To result{};
  convert_row(to, &result, from, &value, 1);
  return result;
}

TEST(SmallFloats, HaveTheirPublishedCodes) {
  struct Case {
    DType dtype;
    uint16_t code;
    double value;
  };
  const Case cases[] = {{DType::Float16, 0x3c00, 1},
                        {DType::Float16, 0x7bff, 65504},
                        {DType::Float16, 0x0001, 0x1p-24},
                        {DType::Float16, 0xfc00, -kInf},
                        {DType::BFloat16, 0x4049, 3.140625},
                        {DType::BFloat16, 0x0001, 0x1p-133},
                        {DType::Float8E4M3FN, 0x7e, 448},
                        {DType::Float8E4M3FN, 0x81, -0x1p-9},
                        {DType::Float8E4M3FNUZ, 0x7f, 240},
                        {DType::Float8E4M3FNUZ, 1, 0x1p-10},
                        {DType::Float8E5M2, 0x7b, 57344},
                        {DType::Float8E5M2, 1, 0x1p-16},
                        {DType::Float8E5M2FNUZ, 0x7f, 57344},
                        {DType::Float8E5M2FNUZ, 1, 0x1p-17},
                        {DType::Float6E2M3, 31, 7.5},
                        {DType::Float6E2M3, 40, -1},
                        {DType::Float6E3M2, 31, 28},
                        {DType::Float6E3M2, 44, -1},
                        {DType::Float4E2M1, 7, 6},
                        {DType::Float4E2M1, 9, -0.5},
                        {DType::Float8E8M0, 0, 0x1p-127},
                        {DType::Float8E8M0, 254, 0x1p127}};
  for (const Case& each : cases) {
    EXPECT_EQ(decode_small_float(each.dtype, each.code), each.value) << name_of(each.dtype);
    EXPECT_EQ(encode_small_float(each.dtype, each.value), each.code) << name_of(each.dtype);
  }
}

TEST(SmallFloats, RoundToNearestWithHalvesToEven) {
  for (const DType dtype : kSmallFloats) {
    for (int code = 0; code + 1 < 1 << (bits_of(dtype) - 1); ++code) {
      const double low = decode_small_float(dtype, code);
      const double high = decode_small_float(dtype, code + 1);
      if (!std::isfinite(high)) break;
      const double middle = (low + high) / 2;
      ASSERT_EQ(encode_small_float(dtype, low), code) << name_of(dtype);
      ASSERT_EQ(encode_small_float(dtype, std::nextafter(middle, low)), code) << name_of(dtype);
      ASSERT_EQ(encode_small_float(dtype, middle), code + code % 2) << name_of(dtype);
      ASSERT_EQ(encode_small_float(dtype, std::nextafter(middle, high)), code + 1) << name_of(dtype);
    }
  }
}

TEST(SmallFloats, OverflowAsTheirTypeAndTheCastSay) {
  const Narrowing unbounded{false};
  EXPECT_EQ(encode_small_float(DType::Float16, 65519), 0x7bff);
  EXPECT_EQ(encode_small_float(DType::Float16, 65520), 0x7c00);
  EXPECT_EQ(encode_small_float(DType::BFloat16, -1e300), 0xff80);
  EXPECT_EQ(encode_small_float(DType::Float8E4M3FN, -kInf), 0xfe);
  EXPECT_EQ(encode_small_float(DType::Float8E4M3FN, 465, unbounded), 0x7f);
  EXPECT_EQ(encode_small_float(DType::Float8E5M2, 1e6, unbounded), 0x7c);
  EXPECT_EQ(encode_small_float(DType::Float8E5M2FNUZ, -1e6, unbounded), 0x80);
  EXPECT_EQ(encode_small_float(DType::Float4E2M1, -100, unbounded), 15);
}

TEST(SmallFloats, KeepNanAndDropMinusZeroWhereThereIsNone) {
  for (const DType dtype : {DType::Float16, DType::BFloat16, DType::Float8E4M3FN, DType::Float8E4M3FNUZ,
                            DType::Float8E5M2, DType::Float8E5M2FNUZ, DType::Float8E8M0}) {
    EXPECT_TRUE(std::isnan(decode_small_float(dtype, encode_small_float(dtype, kNan)))) << name_of(dtype);
  }
  EXPECT_EQ(encode_small_float(DType::Float8E4M3FN, -1e-9), 0x80);
  EXPECT_EQ(encode_small_float(DType::Float8E4M3FNUZ, -1e-9), 0);
}

TEST(SmallFloats, PowersOfTwoRoundAsAsked) {
  using Power = Narrowing::Power;
  EXPECT_EQ(encode_small_float(DType::Float8E8M0, 1.1, {true, Power::Up}), 128);
  EXPECT_EQ(encode_small_float(DType::Float8E8M0, 1.9, {true, Power::Down}), 127);
  EXPECT_EQ(encode_small_float(DType::Float8E8M0, 1.4, {true, Power::Nearest}), 127);
  EXPECT_EQ(encode_small_float(DType::Float8E8M0, 1.5, {true, Power::Nearest}), 128);
  EXPECT_EQ(encode_small_float(DType::Float8E8M0, 1e60), 254);
  EXPECT_EQ(encode_small_float(DType::Float8E8M0, 1e60, {false}), 255);
}

TEST(Conversion, FloatsSaturateAt64BitsAndThenWrap) {
  EXPECT_EQ(cast<int32_t>(-2.9F), -2);
  EXPECT_EQ(cast<uint8_t>(257.5F), 1);
  EXPECT_EQ(cast<int64_t>(kNan), 0);
  EXPECT_EQ(cast<int64_t>(kInf), INT64_MAX);
  EXPECT_EQ(cast<int64_t>(-1e30F), INT64_MIN);
  EXPECT_EQ(cast<uint64_t>(0x1.8p63), uint64_t{3} << 62);
  EXPECT_EQ(cast<uint64_t>(1e30), UINT64_MAX);
}

TEST(Conversion, IntegersKeepEveryBit) {
  EXPECT_EQ(cast<int64_t>(UINT64_MAX - 2), -3);
  EXPECT_EQ(cast<int32_t>((int64_t{1} << 60) + 5), 5);
  EXPECT_EQ(cast<double>(UINT64_MAX), 0x1p64);
}

TEST(Conversion, WhateverIsNotZeroIsTrue) {
  EXPECT_TRUE(cast<bool>(0.25));
  EXPECT_TRUE(cast<bool>(kNan));
  EXPECT_TRUE(cast<bool>(256));
  EXPECT_FALSE(cast<bool>(-0.0F));
  EXPECT_EQ(cast<float>(uint8_t{7}, DType::Float32, DType::Bool), 1);
}

TEST(Conversion, SubByteIntegersLieInTheLowBits) {
  EXPECT_EQ(cast<uint8_t>(-1, DType::Int4), 15);
  EXPECT_EQ(cast<uint8_t>(18, DType::UInt4), 2);
  EXPECT_EQ(cast<int32_t>(uint8_t{8}, DType::Int32, DType::Int4), -8);
  EXPECT_EQ(cast<int32_t>(uint8_t{0xfe}, DType::Int32, DType::Int2), -2);
  EXPECT_EQ(cast<int32_t>(uint8_t{0xfe}, DType::Int32, DType::UInt2), 2);
}

TEST(Conversion, LongRowsSurviveARoundTrip) {
  const Tensor whole = test::Random(1).tensor(DType::Int32, {1000}, -2048, 2048);
  EXPECT_TRUE(test::agree(converted(converted(whole, DType::Float16), DType::Int32), whole));
}

TEST(Conversion, RefusesWhatIsNoNumber) {
  EXPECT_EQ(test::error_of([] { converted(Tensor::zeros(DType::String, {1}), DType::Float32); }),
            "cannot convert string to float32");
}

TEST(Numeric, NarrowsFloat32ToSixteenBitsAsItDoesFloat64) {
  // Every sign, exponent and leading mantissa, with the last bits on a tie and on either side of one.
  std::vector<uint32_t> codes;
  for (uint32_t leading = 0; leading < 1U << 20; ++leading) {
    for (const uint32_t last : {0, 1, 0xfff}) codes.push_back(leading << 12 | last);
  }
  Tensor floats = Tensor::of<uint32_t>({std::ssize(codes)}, codes);
  floats.dtype = DType::Float32;
  for (const DType dtype : {DType::Float16, DType::BFloat16}) {
    const Tensor direct = converted(floats, dtype);
    const Tensor expected = converted(converted(floats, DType::Float64), dtype);
    EXPECT_TRUE(std::equal(direct.data, direct.data + direct.bytes(), expected.data)) << name_of(dtype);
  }
}

}  // namespace
}  // namespace ranvier
