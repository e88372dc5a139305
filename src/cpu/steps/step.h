#pragma once

#include <memory>
#include <optional>

#include "runtime/device.h"

namespace ranvier::cpu {

class ThreadPool;

// What a kernel is compiled from. The pool outlives it.
struct StepSource {
  const ir::Node& node;
  const plan::Epilogue& epilogue;
  const runtime::ConstantSource& constants;
  ThreadPool& pool;
  plan::Prologue prologue = {};
};

// The fast kernel of one core operation.
struct StepKind {
  // Nothing, for a node that is left to the reference kernel. `compile` sees only the others.
  std::optional<plan::Support> (*support)(const ir::Node& node);
  std::unique_ptr<runtime::Kernel> (*compile)(const StepSource& source);
  // As in plan::Target; null is never.
  bool (*takes_prologue)(const ir::Node& node, const ir::Node& before) = nullptr;
};

// Null where the operation has no fast kernel.
const StepKind* step_for(ir::OpKind kind);

}  // namespace ranvier::cpu
