// Builds random graphs that are valid for inputs of any sizes, and in which all but the last steps are exact.
//
// No choice depends on a size or on data, so one seed gives the same function whether its inputs are symbolic, of
// fixed shapes, or constants, and a loop's body comes out the same each time that Builder asks for it.
#pragma once

#include "builder/builder.h"
#include "support/tensors.h"

namespace ranvier::test {

// A tensor of small whole numbers, with bounds that keep it, and whatever is made from it, small.
struct Item {
  ir::Value* value = nullptr;
  int64_t longest = 0;  // no axis is longer
  int64_t largest = 0;  // no element is larger in magnitude

  ir::Value* operator->() const { return value; }
  Item with(ir::Value* other) const { return {other, longest, largest}; }
};

inline Shape with_size(Shape shape, int64_t axis, Dim size) {
  shape[axis] = size;
  return shape;
}

class Generator {
 public:
  Generator(Builder& builder, uint64_t seed, std::vector<Item> items);

  // Adds about `count` operations, and gives some of the latest values.
  // With `may_fail`, the graph is not valid for all sizes after all.
  ir::Values generate(int count, bool may_fail);

 private:
  // Those of the items in the pool.
  static constexpr int64_t kLongest = 20;
  static constexpr int64_t kLargest = 64;
  static constexpr int kHighestRank = 4;

  // ---- generator.cc
  void grow(int count);
  Item tamed(Item item);
  Item cropped(Item item, int64_t longest);
  Item pick(int least_rank = 0);
  int64_t axis_of(const Item& item) { return random_.integer(0, item->rank() - 1); }
  Item constant(DType dtype, const Extents& shape);
  Item with_rank(Item item, int rank);
  Item fitted(Item item, DType dtype, const Shape& shape);
  Item partner(const Item& item);
  Dim small_size();
  ir::Value* total(const Item& item);

  // ---- operations.cc
  Item map();
  Item rearrange();
  Item slice();
  Item concat();
  Item pad();
  Item reduce();
  Item index();
  Item count();

  // ---- layers.cc
  Item product();
  Item convolve();
  Item heads();
  Item resample();
  // Its result is no whole number, so nothing is built on it.
  ir::Value* rounding_layer();

  // ---- regions.cc
  struct LoopPlan;
  Generator inner(uint64_t seed) const;
  ir::Value* condition();
  void branch();
  Item guarded();
  void loop();
  Turn turn_of(const LoopPlan& plan, Dim turn, const ir::Values& carried);

  Builder& b_;
  Random random_;
  std::vector<Item> pool_;
  Dims turns_;  // of the loops around this point
  int depth_ = 0;
  bool may_fail_ = false;
};

}  // namespace ranvier::test
