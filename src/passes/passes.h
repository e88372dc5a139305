// The passes, in the order in which they run. Each is a file of the same name.
#pragma once

#include "ir/graph.h"

namespace ranvier::passes {

struct Pass {
  std::string_view name;
  // A quick look at one node. Unless it holds for some node the pass is skipped, which saves rebuilding the graph.
  bool (*may_apply)(const ir::Node& node);
  void (*run)(ir::Module& module);
};

template <class Op>
bool is_a(const ir::Node& node) {
  return node.op.is<Op>();
}

// A value that a loop carries unchanged becomes an invariant, and a counter becomes an expression of the turn.
extern const Pass kSimplifyCarriedValues;

// A loop that runs while a counter is below a bound gets its true number of turns.
extern const Pass kCountTurns;

// Work that is the same on every turn, and checks whose worst turn is known, move before their loop.
extern const Pass kHoistInvariants;

// Work on the turn's row of a tensor, a product above all, is done for all turns at once before the loop.
extern const Pass kBatchTurns;

// Spelled-out SiLU, GELU, hard swish and softmax become one operation each.
extern const Pass kRecognizeActivations;

// A product, a softmax and a second product, with any scales and an added mask, become Attention.
extern const Pass kRecognizeAttention;

// Transposes move towards the results, so that those around each convolution meet and cancel.
extern const Pass kSinkTransposes;

// Spelled-out layer and RMS normalisation become Normalize.
extern const Pass kRecognizeNormalization;

// A layer that flattens its input to a matrix and restores the shape afterwards loses both reshapes, so that what
// follows can be its epilogue.
extern const Pass kUnflattenProducts;

// Constant scales and shifts go into the weights, gains and biases before them, and zero padding into a convolution.
extern const Pass kFoldIntoWeights;

// A gate on each channel of a large image, as squeeze-and-excite makes, scales the weights of the pointwise convolution
// that reads it instead.
extern const Pass kGateWeights;

// Layers that multiply one input by different weights, as attention's queries, keys and values do, become one.
extern const Pass kMergeProducts;

// A product of quantised integers runs on the float32 kernels, in parts so shallow that every sum is exact.
extern const Pass kFloatIntegerProducts;

// A loop output of which only the last row is read is not stacked.
extern const Pass kKeepLastTurn;

}  // namespace ranvier::passes
