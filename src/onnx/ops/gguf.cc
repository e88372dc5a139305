#include "onnx/ops/callback.h"
#include "onnx/ops/family.h"
#include "onnx/ops/gguf_blocks.h"

namespace ranvier::onnx {
namespace {

const BlockFormat& format_of(const Node& n) {
  const std::string name = n.text("format");
  for (const BlockFormat& format : block_formats()) {
    if (format.name == name) return format;
  }
  fail("its format '{}' is not one that the standard defines, such as 'gguf:q4_0'", name);
}

Tensor decode(const BlockFormat& format, const Tensor& packed) {
  const int64_t blocks = packed.count() / format.bytes;
  Tensor elements = Tensor::allocate(DType::Float32, {blocks * format.elements});
  for (int64_t i = 0; i < blocks; ++i) {
    format.decode(packed.as<uint8_t>() + i * format.bytes, elements.as<float>() + i * format.elements);
  }
  return elements;
}

Terms dequantize_packed(const Node& n) {
  const BlockFormat& format = format_of(n);
  const Ints shape = n.integers("shape");
  const int64_t blocks = element_count(shape) / format.elements;
  if (shape.empty() || shape.back() % format.elements != 0) {
    fail("its shape is {}, but must end in a multiple of the format's block, {}", to_string(shape), format.elements);
  }
  const Term x = n.shaped(n.input(0), {element_count(Ints{blocks, format.bytes})}, "the packed input");
  if (x.dtype() != DType::UInt8) fail("its input must hold uint8, but it holds {}", name_of(x.dtype()));
  const DType dtype = n.dtype("output_dtype", DType::Float32);
  if (!is_float(dtype) || bits_of(dtype) < 16) fail("it cannot give {}", name_of(dtype));

  // Weights grow too much here for the builder to fold them by itself.
  const std::optional<Tensor> known = n.builder().contents(x.value());
  const auto run = [&format](const std::vector<Tensor>& inputs, StringPool&) {
    return std::vector{decode(format, inputs[0])};
  };
  const Term y = known ? n.constant(decode(format, *known)) : call(n, {x}, {DType::Float32}, run)[0];
  return {y.reshape(to_dims(shape)).cast(dtype)};
}

constexpr Operator kGgufOperators[] = {
    {"DequantizePacked", 29, dequantize_packed},
};

}  // namespace

std::span<const Operator> gguf_operators() { return kGgufOperators; }

}  // namespace ranvier::onnx
