// What convolutions and pools share. ONNX images are [batch, channels, spatial...], and the core's are channels-last.
#pragma once

#include "onnx/node.h"

namespace ranvier::onnx {

inline Term channels_last(Term x) { return x.move_axis(1, -1); }
inline Term channels_first(Term x) { return x.move_axis(-1, 1); }
inline Shape spatial_sizes(Term x) { return x.dims(2, x.rank()); }

enum class AutoPad : uint8_t { NotSet, SameUpper, SameLower, Valid };
AutoPad auto_pad_of(const Node& n);

// An attribute with `count` values, none below `least`, which is also their default.
Ints per_axis(const Node& n, std::string_view name, size_t count, int64_t least);

// The strides, dilations and explicit pads.
ir::Window window_of(const Node& n, size_t axes);
// The same, with the pads that `auto_pad` asks for.
ir::Window window_over(const Node& n, const Shape& image, const Shape& kernel);

inline Dim span_of(Dim kernel, int64_t dilation) { return (kernel - 1) * dilation + 1; }

// The convolution that the attributes of `n` describe.
Term convolve(const Node& n, Term x, Term weights);

}  // namespace ranvier::onnx
