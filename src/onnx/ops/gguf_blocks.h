// The quantised block formats of GGUF files, as DequantizePacked defines them.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace ranvier::onnx {

struct BlockFormat {
  std::string_view name;
  int64_t elements;
  int64_t bytes;
  void (*decode)(const uint8_t* block, float* elements);
};

std::span<const BlockFormat> block_formats();

}  // namespace ranvier::onnx
