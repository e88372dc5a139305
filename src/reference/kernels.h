// The plain kernel of each core operation: the constant folder, the oracle of every fast kernel, and the fallback.
#pragma once

#include "ir/graph.h"

namespace ranvier::reference {

// What a kernel sees of the one who calls it.
class Invocation {
 public:
  virtual ~Invocation() = default;

  // Tensors are dense, and may be borrowed.
  virtual const Datum& input(size_t index) const = 0;
  // The value of a Dim among the node's attributes.
  virtual int64_t size(Dim dim) const = 0;
  // Uninitialised room for a tensor output whose sizes were all known before the node ran.
  virtual const Tensor& output(size_t index) = 0;
  // The same, for an output with a size that the node decides.
  virtual const Tensor& output(size_t index, const Extents& shape) = 0;
  // Gives an output of any kind. A tensor may be borrowed only where the output's type is a tensor, as that is copied.
  virtual void set_output(size_t index, Datum value) = 0;
  virtual StringPool& strings() = 0;
};

// Runs any node but ReadSizes, Check, Loop, If and Deferred, which belong to whoever runs the graph.
void run_kernel(const ir::Node& node, Invocation& invocation);

// Whether the kernel may touch the heap, other than through its outputs.
bool allocates(const ir::Node& node);

}  // namespace ranvier::reference
