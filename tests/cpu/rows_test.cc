#include "cpu/kernels/rows.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cmath>
#include <cstring>

#include "cpu/kernel_cases.h"
#include "cpu/kernels/transpose.h"

namespace ranvier::test {
namespace {

using ir::Fn;
using reference::RowFunction;

constexpr DType kTypes[] = {DType::Float32, DType::Bool, DType::UInt8, DType::Int32, DType::Int64};

// Room that ends where a forbidden page begins.
class Fenced {
 public:
  Fenced() { mprotect(start_ + page_, page_, PROT_NONE); }
  Fenced(const Fenced&) = delete;
  Fenced& operator=(const Fenced&) = delete;
  ~Fenced() { munmap(start_, 2 * page_); }

  Tensor holding(const Tensor& tensor) const {
    std::byte* data = start_ + page_ - tensor.bytes();
    std::memcpy(data, tensor.data, tensor.bytes());
    return {tensor.dtype, tensor.shape, data};
  }

 private:
  size_t page_ = getpagesize();
  std::byte* start_ =
      static_cast<std::byte*>(mmap(nullptr, 2 * page_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
};

Tensor random_operand(Random& random, DType dtype, int64_t count) {
  if (dtype != DType::Float32) {
    const double size = dtype == DType::UInt8 ? 255 : random.pick({3.0, 2e9});
    return random.tensor(dtype, {count}, dtype == DType::UInt8 ? 0 : -size, size);
  }
  Tensor tensor = random.tensor(dtype, {count}, -6, 6);
  const double odd = random.pick({0.0, 0.3});
  for (float& x : std::span(tensor.as<float>(), count)) {
    if (random.chance(odd)) x *= static_cast<float>(std::pow(10, random.chance(0.5) ? 1.3 : random.real(-44, 37)));
    if (random.chance(odd)) x = random.pick({0.0f, -0.0f, 1.0f, -1.0f, 2.5f, -0.5f, 88.7f, INFINITY, -INFINITY, NAN});
  }
  return tensor;
}

DType result_of(const ir::Map& map, DType operand) {
  if (map.fn == Fn::Cast) return map.to;
  const bool is_test = map.fn == Fn::IsNan || map.fn == Fn::IsInf || (map.fn >= Fn::Equal && map.fn <= Fn::LessEqual);
  return is_test ? DType::Bool : operand;
}

Tolerance tolerance_of(Fn fn) {
  // Their far negative tails are exponentials of rounded squares or cubes, and as small as they are inexact.
  if (fn == Fn::Gelu || fn == Fn::GeluTanh) return {1e-8, 1e-6};
  // Near -3 the reference subtracts two numbers near 1/2, each rounded by 3e-8, and triples the difference.
  if (fn == Fn::HardSwish) return {2e-7, 5e-7};
  // Four units in the last place. What would be subnormal, or a small multiple of that, may be 0.
  return {fn == Fn::Sigmoid || fn == Fn::Silu || fn == Fn::Softplus ? 2e-36 : 3e-45, 5e-7};
}

void check_row(Random& random, const ir::Map& map, DType operand, RowFunction::Pointer fast) {
  const Fenced rooms[4];
  const RowFunction plain = reference::row_function(map, operand);
  for (int64_t count = 1; count < 200; count += count < 36 ? 1 : 13) {
    Tensor operands[3];
    for (int i = 0; i < ir::arity_of(map.fn); ++i) {
      operands[i] =
          rooms[i].holding(random_operand(random, map.fn == Fn::Select && i == 0 ? DType::Bool : operand, count));
    }
    const Tensor expected = Tensor::zeros(result_of(map, operand), {count});
    const bool in_place = count % 2 == 0 && expected.dtype == operands[0].dtype;
    const Tensor actual = in_place ? operands[0] : rooms[3].holding(expected);
    plain(expected.data, operands[0].data, operands[1].data, operands[2].data, count);
    fast(plain, actual.data, operands[0].data, operands[1].data, operands[2].data, count);
    ASSERT_TRUE(agree(actual, expected, tolerance_of(map.fn))) << ir::name_of(map.fn) << " of " << name_of(operand);
  }
}

TEST(FastRows, MatchTheReferenceAndStayWithinTheirOperands) {
  on_each_target([](Random& random) {
    int checked = 0;
    for (const DType operand : kTypes) {
      std::vector<ir::Map> maps;
      for (const DType to : kTypes) maps.push_back({Fn::Cast, to});
      for (int fn = static_cast<int>(Fn::Abs); fn <= static_cast<int>(Fn::Clip); ++fn)
        maps.push_back({static_cast<Fn>(fn)});
      for (const ir::Map& map : maps) {
        const RowFunction::Pointer fast = cpu::fast_row(map, operand);
        if (fast == nullptr) continue;
        check_row(random, map, operand, fast);
        ++checked;
      }
    }
    EXPECT_GE(checked, 80);
  });
}

TEST(Transpose32, MovesEachElementAndNoOther) {
  on_each_target([](Random& random) {
    for (int i = 0; i < 400; ++i) {
      const int64_t rows = i % 4 == 0 ? 3 : random.integer(1, 70);
      const int64_t columns = i % 4 == 1 ? 3 : random.integer(1, 70);
      const int64_t gap = random.pick({0, 0, 5});
      const Tensor from = random.floats({rows, columns + gap});
      const Tensor actual = random.floats({columns, rows + gap});
      const Tensor expected = actual.clone();
      for (int64_t r = 0; r < rows; ++r) {
        for (int64_t c = 0; c < columns; ++c)
          expected.as<float>()[c * (rows + gap) + r] = from.as<float>()[r * (columns + gap) + c];
      }
      cpu::transpose_32(from.data, columns + gap, actual.data, rows + gap, rows, columns);
      ASSERT_TRUE(agree(actual, expected)) << rows << " x " << columns;
    }
  });
}

}  // namespace
}  // namespace ranvier::test
