// The passes, in the order in which they run. Each is a file of the same name.
#pragma once

#include "ir/graph.h"

namespace ranvier::passes {

// A value that a loop carries unchanged becomes an invariant, and a counter becomes an expression of the turn.
void simplify_carried_values(ir::Module& module);

// A loop that runs while a counter is below a bound gets its true number of turns.
void count_turns(ir::Module& module);

// Work that is the same on every turn, and checks whose worst turn is known, move before their loop.
void hoist_invariants(ir::Module& module);

// Work on the turn's row of a tensor, a product above all, is done for all turns at once before the loop.
void batch_turns(ir::Module& module);

// Spelled-out SiLU, GELU, hard swish and softmax become one operation each.
void recognize_activations(ir::Module& module);

// A product, a softmax and a second product, with any scales and an added mask, become Attention.
void recognize_attention(ir::Module& module);

// Transposes move towards the results, so that those around each convolution meet and cancel.
void sink_transposes(ir::Module& module);

// Spelled-out layer and RMS normalisation become Normalize.
void recognize_normalization(ir::Module& module);

// A layer that flattens its input to a matrix and restores the shape afterwards loses both reshapes, so that what
// follows can be its epilogue.
void unflatten_products(ir::Module& module);

// Constant scales and shifts go into the weights, gains and biases before them, and zero padding into a convolution.
void fold_into_weights(ir::Module& module);

// Layers that multiply one input by different weights, as attention's queries, keys and values do, become one.
void merge_products(ir::Module& module);

// A loop output of which only the last row is read is not stacked.
void keep_last_turn(ir::Module& module);

}  // namespace ranvier::passes
