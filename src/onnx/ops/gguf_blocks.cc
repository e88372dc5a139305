#include "onnx/ops/gguf_blocks.h"

#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "base/small_floats.h"

namespace ranvier::onnx {
namespace {

using Bytes = const uint8_t*;

template <class T>
T load(Bytes at) {
  T value;
  std::memcpy(&value, at, sizeof(T));
  return value;
}

float half(Bytes at) { return decode_small_float(DType::Float16, load<uint16_t>(at)); }
int bits_at(uint32_t word, int first, int count) { return static_cast<int>(word >> first) & ((1 << count) - 1); }

// Code `i` of those that take `bits` each. A run of `run` bytes holds `run` codes in its lowest bits, the next `run`
// in the bits above, and so on; with a run of 1 they simply follow each other.
int code(Bytes at, int bits, int run, int i) {
  const int in_run = run * 8 / bits;
  return bits_at(at[i / in_run * run + i % run], i % in_run / run * bits, bits);
}

// ---- A scale times a small integer

constexpr int kNonLinear[] = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};

float float4(int code) { return decode_small_float(DType::Float4E2M1, code); }
int five_bits(Bytes at, int i) { return code(at + 4, 4, 16, i) | code(at, 1, 1, i) << 4; }

float q1_0(Bytes b, int i) { return code(b + 2, 1, 1, i) != 0 ? half(b) : -half(b); }
float q2_0(Bytes b, int i) { return half(b) * (code(b + 2, 2, 1, i) - 1); }
float q4_0(Bytes b, int i) { return half(b) * (code(b + 2, 4, 16, i) - 8); }
float q4_1(Bytes b, int i) { return half(b) * code(b + 4, 4, 16, i) + half(b + 2); }
float q5_0(Bytes b, int i) { return half(b) * (five_bits(b + 2, i) - 16); }
float q5_1(Bytes b, int i) { return half(b) * five_bits(b + 4, i) + half(b + 2); }
float q8_0(Bytes b, int i) { return half(b) * load<int8_t>(b + 2 + i); }
float q8_1(Bytes b, int i) { return half(b) * load<int8_t>(b + 4 + i); }
float q8_k(Bytes b, int i) { return load<float>(b) * load<int8_t>(b + 4 + i); }
float iq4_nl(Bytes b, int i) { return half(b) * kNonLinear[code(b + 2, 4, 16, i)]; }
float tq2_0(Bytes b, int i) { return half(b + 64) * (code(b, 2, 32, i) - 1); }
float mxfp4(Bytes b, int i) { return std::ldexp(float4(code(b + 1, 4, 16, i)), b[0] - 127); }

float nvfp4(Bytes b, int i) {
  const int scale = b[i / 16];
  const int exponent = bits_at(scale, 3, 4);
  const int significand = scale == 127 ? 0 : bits_at(scale, 0, 3) + (exponent == 0 ? 0 : 8);
  return std::ldexp(float4(code(b + 4, 4, 8, i)) * significand, (exponent == 0 ? 1 : exponent) - 10);
}

// A byte is a fraction of 256 whose digits in base 3 are the codes.
float tq1_0(Bytes b, int i) {
  constexpr int kPowers[] = {1, 3, 9, 27, 81};
  const int start = i < 160 ? 0 : i < 240 ? 32 : 48;
  const int run = i < 160 ? 32 : i < 240 ? 16 : 4;
  const int place = i - start * 5;
  const int digit = (b[start + place % run] * kPowers[place / run] & 255) * 3 >> 8;
  return half(b + 52) * (digit - 1);
}

// ---- Groups that have small scales of their own

float q2_k(Bytes b, int i) {
  const int scales = b[i / 16];
  return half(b + 80) * (scales & 15) * code(b + 16, 2, 32, i) - half(b + 82) * (scales >> 4);
}

float q3_k(Bytes b, int i) {
  const int scale = code(b + 96, 4, 8, i / 16) | code(b + 104, 2, 4, i / 16) << 4;
  return half(b + 108) * (scale - 32) * ((code(b + 32, 2, 32, i) | code(b, 1, 32, i) << 2) - 4);
}

// The groups of Q4_K and Q5_K have a scale and a minimum of six bits each, in twelve bytes.
float with_minimum(Bytes b, int group, int value) {
  const auto six_bits = [&](int which) {
    const int byte = b[4 + 4 * which + group % 4];
    return group < 4 ? byte & 63 : bits_at(b[8 + group], 4 * which, 4) | byte >> 6 << 4;
  };
  return half(b) * six_bits(0) * value - half(b + 2) * six_bits(1);
}

float q4_k(Bytes b, int i) { return with_minimum(b, i / 32, code(b + 16, 4, 32, i)); }
float q5_k(Bytes b, int i) { return with_minimum(b, i / 32, code(b + 48, 4, 32, i) | code(b + 16, 1, 32, i) << 4); }

float q6_k(Bytes b, int i) {
  return half(b + 208) * load<int8_t>(b + 192 + i / 16) * ((code(b, 4, 64, i) | code(b + 128, 2, 32, i) << 4) - 32);
}

float iq4_xs(Bytes b, int i) {
  const int scale = code(b + 4, 4, 1, i / 32) | code(b + 2, 2, 1, i / 32) << 4;
  return half(b) * (scale - 32) * kNonLinear[code(b + 8, 4, 16, i)];
}

// ---- Rows of a codebook

struct Codebook {
  int width;
  std::array<int, 8> levels;
  int bits;
  std::string_view hex;  // of bytes that hold each entry's index among the levels, lowest bits first

  // Element `i` of a block, which is in this row.
  int at(int row, int i) const {
    const int bit = (row * width + i % width) * bits;
    const char digit = hex[(bit / 4) ^ 1];
    return levels[bits_at(digit <= '9' ? digit - '0' : digit - 'a' + 10, bit % 4, bits)];
  }
};

#include "onnx/standard/codebooks.inc"

int sign_in(int signs, int i) { return 1 - 2 * bits_at(signs, i % 8, 1); }
// The eighth sign makes the number of minuses even.
int sign_in_seven(int signs, int i) { return sign_in(signs | std::popcount(static_cast<unsigned>(signs)) << 7, i); }
float odd(int scale) { return static_cast<float>(2 * scale + 1); }

// One word holds a scale, and the signs of 32 elements.
float scaled_and_signed(float scale, uint32_t word, int level, int i) {
  return scale * odd(bits_at(word, 28, 4)) * level * sign_in_seven(bits_at(word, i / 8 % 4 * 7, 7), i);
}

float iq2_xxs(Bytes b, int i) {
  const Bytes group = b + 2 + i / 32 * 8;
  return scaled_and_signed(half(b) / 8, load<uint32_t>(group + 4), kIq2Xxs.at(group[i / 8 % 4], i), i);
}

float iq3_xxs(Bytes b, int i) {
  return scaled_and_signed(half(b) / 4, load<uint32_t>(b + 66 + i / 32 * 4), kIq3Xxs.at(b[2 + i / 4], i), i);
}

float iq2_xs(Bytes b, int i) {
  const int word = load<uint16_t>(b + 2 + i / 8 * 2);
  return half(b) / 8 * odd(code(b + 66, 4, 1, i / 16)) * kIq2Xs.at(word & 511, i) * sign_in_seven(word >> 9, i);
}

float iq2_s(Bytes b, int i) {
  const int row = b[2 + i / 8] | code(b + 66, 2, 1, i / 8) << 8;
  return half(b) / 8 * odd(code(b + 74, 4, 1, i / 16)) * kIq2S.at(row, i) * sign_in(b[34 + i / 8], i);
}

float iq3_s(Bytes b, int i) {
  const int row = b[2 + i / 4] | code(b + 66, 1, 1, i / 4) << 8;
  return half(b) * odd(code(b + 106, 4, 1, i / 32)) * kIq3S.at(row, i) * sign_in(b[74 + i / 8], i);
}

float shifted_ternary(int row, bool down, int i) { return kIq1S.at(row, i) + (down ? -0.125F : 0.125F); }

float iq1_s(Bytes b, int i) {
  const int word = load<uint16_t>(b + 34 + i / 32 * 2);
  const int row = b[2 + i / 8] | bits_at(word, i / 8 % 4 * 3, 3) << 8;
  return half(b) * odd(bits_at(word, 12, 3)) * shifted_ternary(row, word >> 15 != 0, i);
}

// The block's scale lies in the top four bits of four words.
float iq1_m(Bytes b, int i) {
  const int whole = b[49] >> 4 | b[51] >> 4 << 4 | b[53] >> 4 << 8 | b[55] >> 4 << 12;
  const int scale = bits_at(load<uint16_t>(b + 48 + i / 64 * 2), i / 16 % 4 * 3, 3);
  const int high = code(b + 32, 4, 1, i / 8);
  return decode_small_float(DType::Float16, whole) * odd(scale) *
         shifted_ternary(b[i / 8] | (high & 7) << 8, high >= 8, i);
}

template <float (*kElement)(Bytes, int), int kElements>
constexpr BlockFormat format(std::string_view name, int64_t bytes) {
  return {name, kElements, bytes, [](Bytes block, float* elements) {
            for (int i = 0; i < kElements; ++i) elements[i] = kElement(block, i);
          }};
}

constexpr BlockFormat kFormats[] = {
    format<q1_0, 128>("gguf:q1_0", 18),       format<q2_0, 64>("gguf:q2_0", 18),
    format<q4_0, 32>("gguf:q4_0", 18),        format<q4_1, 32>("gguf:q4_1", 20),
    format<q5_0, 32>("gguf:q5_0", 22),        format<q5_1, 32>("gguf:q5_1", 24),
    format<q8_0, 32>("gguf:q8_0", 34),        format<q8_1, 32>("gguf:q8_1", 36),
    format<q2_k, 256>("gguf:q2_k", 84),       format<q3_k, 256>("gguf:q3_k", 110),
    format<q4_k, 256>("gguf:q4_k", 144),      format<q5_k, 256>("gguf:q5_k", 176),
    format<q6_k, 256>("gguf:q6_k", 210),      format<q8_k, 256>("gguf:q8_k", 292),
    format<iq1_s, 256>("gguf:iq1_s", 50),     format<iq1_m, 256>("gguf:iq1_m", 56),
    format<iq2_xxs, 256>("gguf:iq2_xxs", 66), format<iq2_xs, 256>("gguf:iq2_xs", 74),
    format<iq2_s, 256>("gguf:iq2_s", 82),     format<iq3_xxs, 256>("gguf:iq3_xxs", 98),
    format<iq3_s, 256>("gguf:iq3_s", 110),    format<iq4_nl, 32>("gguf:iq4_nl", 18),
    format<iq4_xs, 256>("gguf:iq4_xs", 136),  format<tq1_0, 256>("gguf:tq1_0", 54),
    format<tq2_0, 256>("gguf:tq2_0", 66),     format<mxfp4, 32>("gguf:mxfp4", 17),
    format<nvfp4, 64>("gguf:nvfp4", 36),
};

}  // namespace

std::span<const BlockFormat> block_formats() { return kFormats; }

}  // namespace ranvier::onnx
