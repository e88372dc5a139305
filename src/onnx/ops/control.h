#pragma once

#include "onnx/term.h"

namespace ranvier::onnx {

// Runs `body` exactly `count` times. It takes the carried values and gives the next ones, then the rows to stack;
// the loop gives the last carried values, then the stacks.
Terms repeat(Builder& builder, Dim count, const Terms& initial,
             const std::function<Terms(Dim turn, const Terms& carried)>& body);

}  // namespace ranvier::onnx
