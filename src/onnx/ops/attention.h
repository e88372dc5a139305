#pragma once

#include "onnx/node.h"

namespace ranvier::onnx {

// [batch, steps, heads * size] to [batch, heads, steps, size], and back.
Term split_heads(const Node& n, Term x, int64_t heads);
Term merge_heads(Term x);

// Gives each head of x to as many neighbours as it takes to have `heads`.
Term repeat_heads(const Node& n, Term x, Dim heads);

// The attribute 'scale', or where that is left out or 0, one over the root of the size of a head.
double scale_for(const Node& n, Dim head_size);

// All are [batch, heads, steps, size], where k and v may have fewer heads. `bias` is added to the scores, or left out.
Term attend(const Node& n, Term q, Term k, Term v, Term bias, double scale);

// Turns pairs of the first 2 * cos.dim(-1) elements of the last axis of x.
Term rotate(const Node& n, Term x, Term cos, Term sin, bool interleaved);

}  // namespace ranvier::onnx
