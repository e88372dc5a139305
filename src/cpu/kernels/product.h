// C = finish(A B + addend), cut into blocks for the caches and into shares for the threads.
#pragma once

#include <span>

#include "cpu/kernels/index_space.h"
#include "cpu/kernels/interval.h"
#include "cpu/kernels/panels.h"
#include "cpu/thread_pool.h"

namespace ranvier::cpu {

// The bytes of second-level cache that one core has.
int64_t cache_bytes();

// A product's shape, apart from the addresses.
struct Product {
  // Where each row starts in A, in C and in the addend. Along a row, all three are dense.
  IndexSpace<3> rows;
  Panels panels;
  // Where the parts of a row of A start, if it is not one run; each has panels.depth / segments.size() floats.
  std::span<const int64_t> segments;

  struct Operands {
    const float* a = nullptr;
    const float* b = nullptr;  // packed
    float* c = nullptr;
    const float* addend = nullptr;
    const Finish* finish = nullptr;
    int64_t first_column = 0;  // of B's first column, in C, in the addend and in the bias
    // Takes the panels last to first. Done on every other run, it finds what the run before left in the caches.
    bool backward = false;
  };

  void multiply(const Operands& operands, Interval row_range, Interval panel_range) const;
  void multiply(const Operands& operands) const { multiply(operands, {0, rows.count()}, {0, panels.count}); }
};

// About how long one core takes over a product.
int64_t product_cycles(int64_t rows, const Panels& panels);

// A grid of tasks over the rows and panels of each of some products of one shape.
class ProductSplit {
 public:
  ProductSplit() = default;
  ProductSplit(const ThreadPool& pool, int64_t products, int64_t rows, const Panels& panels);

  struct Share {
    Interval products;
    Interval rows;
    Interval panels;
  };

  int64_t tasks() const { return product_parts_ * row_parts_ * panel_parts_; }
  Share share(int64_t task) const;

 private:
  Share whole_;
  int64_t product_parts_ = 1;
  int64_t row_parts_ = 1;
  int64_t panel_parts_ = 1;
};

}  // namespace ranvier::cpu
