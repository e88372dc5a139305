#include <cmath>

#include "base/numeric.h"
#include "cuda/steps/cases.h"

namespace ranvier::test {
namespace {

using ir::Fn;
using ir::Values;

// Each pair of these values, as two tensors.
Data all_pairs(const Tensor& values) {
  const int64_t count = values.count();
  const size_t size = size_of(values.dtype);
  const Tensor first = Tensor::allocate(values.dtype, {count * count});
  const Tensor second = Tensor::allocate(values.dtype, {count * count});
  for (int64_t i = 0; i < count * count; ++i) {
    std::copy_n(values.data + i / count * size, size, first.data + i * size);
    std::copy_n(values.data + i % count * size, size, second.data + i * size);
  }
  return {first, second};
}

Tensor awkward_floats(DType dtype) {
  return tensor_of(dtype, {17},
                   {0, -0.0, 0.5, -0.5, 1, -1, 1.5, 2.5, -2.5, 2, 0.3, -7.25, 30, -90, INFINITY, -INFINITY, NAN});
}

Tensor awkward_integers(DType dtype) {
  return converted(Tensor::of<int64_t>({16}, {0, 1, -1, 2, -2, 3, 7, -7, 31, 64, 127, -128, INT32_MAX, INT32_MIN,
                                              INT64_MAX, INT64_MIN}),
                   dtype);
}

// One formula, and so one kernel, that gives each of the functions.
BuildFunction each_of(std::vector<Fn> functions) {
  return [functions = std::move(functions)](Builder& b, const Values& x) {
    const Values operands{x[0], x[1], b.scalar(x[0]->dtype(), 1)};
    Values results;
    for (const Fn fn : functions) results.push_back(b.map(fn, {operands.begin(), operands.begin() + arity_of(fn)}));
    return results;
  };
}

const std::vector<Fn> kOfAnyNumber{Fn::Abs, Fn::Neg, Fn::Sign,  Fn::Floor, Fn::Ceil,      Fn::Round, Fn::Relu,
                                   Fn::Add, Fn::Sub, Fn::Mul,   Fn::Div,   Fn::Mod,       Fn::Rem,   Fn::Pow,
                                   Fn::Min, Fn::Max, Fn::Equal, Fn::Less,  Fn::LessEqual, Fn::Clip};

TEST(FormulaStep, EveryFunctionOfFloats) {
  const std::vector<Fn> of_floats{Fn::Sqrt, Fn::Exp,      Fn::Expm1,     Fn::Log,   Fn::Log1p,   Fn::Erf,      Fn::Sin,
                                  Fn::Cos,  Fn::Tan,      Fn::Asin,      Fn::Acos,  Fn::Atan,    Fn::Sinh,     Fn::Cosh,
                                  Fn::Tanh, Fn::Asinh,    Fn::Acosh,     Fn::Atanh, Fn::Sigmoid, Fn::Softplus, Fn::Silu,
                                  Fn::Gelu, Fn::GeluTanh, Fn::HardSwish, Fn::IsNan, Fn::IsInf};
  for (const DType dtype : {DType::Float32, DType::Float64}) {
    for (const auto& functions : {kOfAnyNumber, of_floats}) {
      EXPECT_TRUE(
          gpu_matches_reference(each_of(functions), all_pairs(awkward_floats(dtype)), expecting("formula", dtype)));
    }
  }
}

TEST(FormulaStep, EveryFunctionOfIntegers) {
  std::vector<Fn> functions = kOfAnyNumber;
  functions.insert(functions.end(), {Fn::Not, Fn::And, Fn::Or, Fn::Xor, Fn::ShiftLeft, Fn::ShiftRight});
  for (const DType dtype : {DType::Int16, DType::UInt32, DType::Int64}) {
    EXPECT_TRUE(gpu_matches_reference(each_of(functions), all_pairs(awkward_integers(dtype)), exactly("formula")));
  }
  const Tensor truths = tensor_of(DType::Bool, {3}, {0, 1, 1});
  truths.as<uint8_t>()[2] = 2;
  EXPECT_TRUE(gpu_matches_reference(
      each_of({Fn::Not, Fn::And, Fn::Or, Fn::Xor, Fn::Min, Fn::Max, Fn::Equal, Fn::Less, Fn::LessEqual}),
      all_pairs(truths), exactly("formula")));
}

std::vector<DType> numeric_types() {
  std::vector<DType> types{DType::Bool};
  for (int i = 0; i < kDTypeCount; ++i) {
    if (is_float(DType(i)) || is_integer(DType(i))) types.push_back(DType(i));
  }
  return types;
}

TEST(FormulaStep, CastsToEveryType) {
  Random random(1);
  std::vector<double> values{
      0, -0.0, INFINITY, -INFINITY, NAN, 65519, 65520, 448, 464, 0x1p63, 0x1p64, -0x1p63, 1 + 0x1p-11 + 0x1p-40};
  while (values.size() < 2000)
    values.push_back(std::ldexp(random.integer(-64, 64), static_cast<int>(random.integer(-32, 24))));
  const BuildFunction build = [](Builder& b, const Values& x) {
    Values results;
    for (const DType dtype : numeric_types()) results.push_back(b.cast(x[0], dtype));
    for (const DType dtype : {DType::Float8E4M3FN, DType::Float8E5M2, DType::Float8E8M0}) {
      results.push_back(b.add(ir::Map{Fn::Cast, dtype, false, ir::Rounding::Nearest}, {x[0]}));
    }
    return results;
  };
  EXPECT_TRUE(gpu_matches_reference(build, {tensor_of(DType::Float64, {2000}, values)}, exactly("formula")));
  const BuildFunction to_halves = [](Builder& b, const Values& x) {
    return Values{b.cast(x[0], DType::Float16), b.cast(x[0], DType::BFloat16), b.cast(x[1], DType::Float16),
                  b.cast(x[1], DType::BFloat16)};
  };
  EXPECT_TRUE(gpu_matches_reference(
      to_halves, {tensor_of(DType::Float32, {2000}, values), tensor_of(DType::Int64, {2000}, values)},
      exactly("formula")));
}

TEST(FormulaStep, CastsFromEveryCodeOfEveryType) {
  Data inputs;
  for (const DType dtype : numeric_types()) {
    const Tensor& codes = inputs.emplace_back(Tensor::allocate(dtype, {256})).tensor();
    for (int64_t i = 0; i < codes.bytes(); ++i)
      codes.as<uint8_t>()[i] = i / size_of(dtype) % (1 << std::min(bits_of(dtype), 8));
  }
  const BuildFunction build = [](Builder& b, Values x) {
    for (ir::Value*& value : x) value = b.cast(value, DType::Float64);
    return x;
  };
  EXPECT_TRUE(gpu_matches_reference(build, inputs, exactly("formula")));
}

TEST(FormulaStep, ReadsAnyViewsAndBroadcasts) {
  Random random(2);
  for (int round = 0; round < 60; ++round) {
    Extents shape = random.shape(random.integer(1, 7), 1, 3);
    shape.back() = random.pick({2, 3, 8, 13, 64});
    Extents narrower = IntSpan(shape).subspan(random.integer(0, shape.size() - 1));
    for (int64_t& size : narrower) size = random.chance(0.3) ? 1 : size;
    const Gapped a(random, DType::Float16, shape);
    const Gapped c(random, DType::Float16, narrower);
    const BuildFunction build = [&](Builder& b, const Values& x) {
      ir::Value* first = a.of(b, x[0]);
      ir::Value* second = c.of(b, x[1]);
      return Values{b.map(Fn::Select, {b.map(Fn::Less, {first, second}), b.map(Fn::Neg, {first}), second})};
    };
    ASSERT_TRUE(gpu_matches_reference(build, {a.stored(), c.stored()}, exactly("formula")));
  }
}

TEST(FormulaStep, KeepsHalvesWideWithinAKernel) {
  const Data x{tensor_of(DType::Float16, {2}, {300, -1000})};
  GpuProgram program(build_module(
      [](Builder& b, const Values& v) {
        return Values{b.map(Fn::Sqrt, {b.map(Fn::Mul, {v[0], v[0]})})};
      },
      types_of(x)));
  EXPECT_TRUE(agree(program.run(x)[0], tensor_of(DType::Float16, {2}, {300, 1000})));
}

}  // namespace
}  // namespace ranvier::test
