// Constants, sizes and element-wise functions.
#include <charconv>
#include <cmath>
#include <numeric>

#include "reference/kernels/kernel.h"
#include "reference/rows.h"

namespace ranvier::reference {
namespace {

std::string element_as_text(const Tensor& x, int64_t index) {
  if (x.dtype == DType::UInt64) return std::to_string(x.as<uint64_t>()[index]);
  if (!is_float(x.dtype)) return std::to_string(element_as_integer(x, index));
  const double value = element_as_double(x, index);
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "INF" : "-INF";
  return x.dtype == DType::Float64 ? fmt::format("{}", value) : fmt::format("{}", static_cast<float>(value));
}

template <class T>
bool parse_as(std::string_view text, DType to, std::byte* result) {
  T value{};
  const char* end = text.data() + text.size();
  const std::from_chars_result parsed = std::from_chars(text.data(), end, value);
  if (parsed.ec != std::errc() || parsed.ptr != end) return false;
  convert_row(to, result, dtype_of<T>(), &value, 1);
  return true;
}

void parse_element(std::string_view text, DType to, std::byte* result) {
  const std::string_view number = text.starts_with('+') ? text.substr(1) : text;
  if (!is_float(to) && (parse_as<int64_t>(number, to, result) || parse_as<uint64_t>(number, to, result))) return;
  if (!parse_as<double>(number, to, result)) fail("cannot read the string '{}' as {}", text, name_of(to));
}

void cast_strings(const Tensor& x, const Tensor& result, StringPool& strings) {
  for (int64_t i = 0, count = x.count(); i < count; ++i) {
    if (result.dtype == DType::String) {
      result.as<StringElement>()[i] = strings.intern(element_as_text(x, i));
    } else {
      parse_element(text_of(x.as<StringElement>()[i]), result.dtype, result.data + i * size_of(result.dtype));
    }
  }
}

}  // namespace

void run(const ir::Constant& op, const Call& call) { call.invocation.set_output(0, op.value); }

void run(const ir::Sizes& op, const Call& call) {
  const Tensor& result = call.out();
  for (size_t i = 0; i < op.values.size(); ++i) set_integer_element(result, i, call.invocation.size(op.values[i]));
}

void run(const ir::Iota& /*op*/, const Call& call) {
  const Tensor& result = call.out();
  std::iota(result.as<int64_t>(), result.as<int64_t>() + result.shape[0], int64_t{0});
}

void run(const ir::Map& op, const Call& call) {
  const Tensor& result = call.out();
  const size_t arity = call.input_count();
  const DType operand = call.in(arity - 1).dtype;
  if (op.fn == ir::Fn::Cast && (operand == DType::String) != (op.to == DType::String)) {
    return cast_strings(call.in(0), result, call.invocation.strings());
  }
  const RowFunction function = row_function(op, operand);
  const auto strides = [&](size_t i) {
    return broadcast_strides(call.in(std::min(i, arity - 1)).shape, result.rank());
  };
  const Rows<3> rows(result.shape, strides(0), strides(1), strides(2));

  // An operand that is broadcast along the rows is repeated in a block.
  constexpr int64_t kBlock = 256;
  alignas(16) std::byte blocks[3][kBlock * 16];
  std::byte* to = result.data;
  rows.for_each([&](const Rows<3>::Offsets& at) {
    for (int64_t done = 0; done < rows.length(); done += kBlock) {
      const int64_t length = std::min(kBlock, rows.length() - done);
      const std::byte* operands[3] = {};
      for (size_t i = 0; i < arity; ++i) {
        const Tensor& input = call.in(i);
        const size_t size = size_of(input.dtype);
        operands[i] = input.data + (at[i] + done * rows.step(i)) * size;
        if (rows.step(i) != 0) continue;
        if (done == 0) fill_elements(blocks[i], operands[i], size, length);
        operands[i] = blocks[i];
      }
      function(to, operands[0], operands[1], operands[2], length);
      to += length * size_of(result.dtype);
    }
  });
}

}  // namespace ranvier::reference
