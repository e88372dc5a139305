// Turns what is enqueued into a CUDA graph.
#pragma once

#include "cuda/execution/queue.h"

namespace ranvier::cuda {

class Graph {
 public:
  Graph() = default;
  explicit Graph(CUgraphExec executable);

  explicit operator bool() const { return executable_ != nullptr; }
  // Spares the first launch some work.
  void upload(Queue& queue) const;
  void launch(Queue& queue) const;

 private:
  struct Destroy {
    void operator()(CUgraphExec executable) const { driver().cuGraphExecDestroy(executable); }
  };

  std::unique_ptr<CUgraphExec_st, Destroy> executable_;
};

// What `work` enqueues is recorded, and not run. It may allocate, and may take a detour to run something at once.
Graph record(Queue& queue, const std::function<void()>& work);

// ---- While recording

// A kernel sets it by `cudaGraphSetConditional`, before the one node that takes it.
using Condition = CUgraphConditionalHandle;
Condition make_condition(Queue& queue);

// Adds a node that runs what `body` enqueues: once if the condition holds, or for as long as it does.
void record_conditional(Queue& queue, CUgraphConditionalNodeType type, Condition condition,
                        const std::function<void()>& body);

}  // namespace ranvier::cuda
