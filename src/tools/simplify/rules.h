// The rewrites of `simplify`. None changes what a model computes, or its opset.
#pragma once

#include "tools/model/rewriter.h"

namespace ranvier::tools {

// Turns what follows from constants into initializers, as far as that makes the file no larger. No tensor of more than
// `most_bytes` is made.
bool fold_constants(Document& document, const Facts& facts, int64_t most_bytes);

// Makes readers of a tensor read an equal one that was made earlier. This also removes nodes that change nothing.
bool merge_equal_tensors(Rewriter& rewriter);

// ---- control.cc
bool inline_known_branch(Rewriter& r, Node& node);
bool drop_unused_branch_outputs(Rewriter& r, Node& node);
// A value that a loop carries unchanged is read from outside instead.
bool release_invariants(Rewriter& r, Node& node);
bool drop_unused_loop_outputs(Rewriter& r, Node& node);

// ---- shapes.cc
// A chain of reshapes, or one whose shape is computed, becomes one Reshape with a constant shape.
bool spell_reshape(Rewriter& r, Node& node);
// Sizes that pass through casts, slices and the like are picked straight from a Shape. It holds state for one run.
Rewriter::Rule pick_sizes();

// ---- layout.cc
bool merge_transposes(Rewriter& r, Node& node);
bool merge_slices(Rewriter& r, Node& node);
bool merge_concats(Rewriter& r, Node& node);
bool fold_pad_into_conv(Rewriter& r, Node& node);

// ---- weights.cc
// Batch normalisation goes into the convolution or product before it.
bool fold_batch_norm(Rewriter& r, Node& node);
// So does a Mul or Add of one constant for each channel.
bool fold_scale_or_shift(Rewriter& r, Node& node);
bool make_gemm(Rewriter& r, Node& node);
// A recurrent layer starts from zeros unless it is told otherwise.
bool drop_zero_state(Rewriter& r, Node& node);

}  // namespace ranvier::tools
