// What the families of com.microsoft share.
#pragma once

#include "onnx/node.h"

namespace ranvier::onnx {

// Adds the input at `index`, unless it is left out.
inline Term plus_input(const Node& n, Term x, size_t index) { return n.has(index) ? x + n.input(index) : x; }

// Whole numbers, with the float32 value of a unit and the number that stands for 0, which may be left out.
struct Quantized {
  Term codes;
  Term scale;
  Term zero;
};

Term dequantized(const Quantized& x);

// The exact product of the codes, scaled to float32. Those of `b` may have a scale and a zero point for each column.
Term quantized_product(const Node& n, const Quantized& a, const Quantized& b);

}  // namespace ranvier::onnx
