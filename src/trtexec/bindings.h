// The tensors that go into a run.
#pragma once

#include <deque>

#include "tools/array.h"
#include "trtexec/shapes.h"

namespace ranvier::trtexec {

// A file that holds the bytes of such a tensor, and nothing else.
Tensor read_raw(const std::string& path, DType dtype, const Ints& shape);

// A tensor of numbers, as float64.
Tensor as_doubles(const Value& value);

class Bindings {
 public:
  // From the files that --loadInputs in `pair` names. Any other input is made up, the same on every run.
  Bindings(const std::vector<Port>& ports, const std::map<std::string, Sizes>& sizes, const Flags& pair);
  Bindings(const Bindings&) = delete;

  const std::vector<Input>& inputs() const { return inputs_; }

 private:
  std::deque<tools::Array> arrays_;
  std::deque<Value> items_;  // of sequences, each of which has one
  std::vector<Input> inputs_;
};

}  // namespace ranvier::trtexec
