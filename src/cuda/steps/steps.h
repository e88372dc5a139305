// The steps, as the device sees them.
#pragma once

#include <memory>
#include <optional>

#include "cuda/step.h"

namespace ranvier::cuda {

// Rewrites an optimised module for this device and precision. Its parameters and results keep their element types.
void specialize(ir::Module& module, const Workshop& workshop);

// Nothing, for a node that is left to its reference kernel on the host. It is not asked about lists and boxes.
std::optional<plan::Support> support_of(const ir::Node& node, const Workshop& workshop);

// Null for a node without support, and for a formula with a function that only the host has, such as one of strings.
// A copy always has a step: strings lie on the card as handles of size_of(DType::String) bytes.
std::unique_ptr<Step> compile_step(const plan::Task& task, const runtime::ConstantSource& constants,
                                   const Workshop& workshop);

// Whether the task's step is any good where Workshop::sizes_vary. A layer with weights is better left to its library.
bool may_vary(const plan::Task& task);

// Null where the body is not a small recurrent one. The loop's condition is the constant 1, and its body has only
// Compute, Check, WriteSizes and Assign steps, sets no symbol, and has no shape or stride that depends on the turn.
std::unique_ptr<PersistentLoop> compile_persistent_loop(const plan::Plan& plan, const plan::Step& loop,
                                                        const runtime::ConstantSource& constants,
                                                        const Workshop& workshop);

}  // namespace ranvier::cuda
