// What stands behind the two opaque operations, Deferred and Call.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "ir/graph.h"
#include "ir/infer.h"

namespace ranvier::ir {

// A part of a model that cannot be lowered until ranks, or the values of some operands, are known.
class DeferredRegion {
 public:
  virtual ~DeferredRegion() = default;

  virtual std::string name() const = 0;
  // The element type of each result; Undefined where it is not known.
  virtual std::vector<DType> result_dtypes() const = 0;
  // Whether the lowering depends on the contents of this input, and not only on its kind, element type and rank.
  virtual bool depends_on_contents(size_t input) const = 0;
  // A module with one parameter for each input, good for all inputs that agree with these in what the lowering depends
  // on. For a list that is its items' element type and ranks. Safe to call from several threads.
  virtual Module lower(std::span<const Datum> inputs) const = 0;
};

// An operation that the core knows nothing about. It runs on the host, and may be called from several threads.
class Callback {
 public:
  virtual ~Callback() = default;

  virtual std::string name() const = 0;
  virtual bool is_pure() const { return true; }
  virtual Inference infer(std::span<const Type> inputs) const = 0;
  // Inputs are borrowed, and results own their bytes. New strings go into `strings`.
  virtual std::vector<Datum> run(std::span<const Datum> inputs, StringPool& strings) const = 0;
};

}  // namespace ranvier::ir
