#pragma once

#include <vector>

#include "ir/graph.h"

namespace ranvier::plan {

// How a kernel needs an operand to lie in memory. The planner copies one that does not.
enum class Layout : uint8_t {
  Dense,    // row-major, with no gaps
  Rows,     // any strides, but 1 on the last axis
  Strided,  // any strides, 0 and negative ones included
  Packed,   // a constant that the kernel reads once, when it is compiled; it gets no operand at run time
};

// What a device's kernel for one node can do.
struct Support {
  std::vector<Layout> inputs;  // those left out are Dense
  Layout output = Layout::Dense;
  // For MatMul and Conv: the activations that the kernel applies as it stores. With any, it takes a whole Epilogue.
  std::vector<ir::Fn> activations;
};

// What the planner asks of a device.
class Target {
 public:
  virtual ~Target() = default;
  virtual Support support(const ir::Node& node) const = 0;
  // Whether the kernel of `node` takes `before`, a product or convolution, as its Prologue.
  virtual bool takes_prologue(const ir::Node& /*node*/, const ir::Node& /*before*/) const { return false; }
  // Whether results whose size follows from the input shapes get Output blocks.
  virtual bool places_results() const { return false; }
};

}  // namespace ranvier::plan
