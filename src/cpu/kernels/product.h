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

    // Sets what depends on a panel's columns.
    void aim(Sweep& sweep, const Panels& panels, int64_t panel) const {
      const int64_t column = first_column + panel * panels.width;
      sweep.c = c + column;
      sweep.columns = panels.columns_of(panel);
      sweep.bias = sweep.resumes ? nullptr : finish->bias_at(column);
      sweep.addend = sweep.finish && addend ? addend + column : nullptr;
    }
  };

  void multiply(const Operands& operands, Interval row_range, Interval panel_range) const;
  void multiply(const Operands& operands) const { multiply(operands, {0, rows.count()}, {0, panels.count}); }
};

// Covers a block of rows with tiles whose heights differ by one at most.
class RowTiling {
 public:
  RowTiling(const Tiles& tiles, int vectors, int64_t rows);

  // Meanwhile it fetches the weights at `ahead`.
  void sweep(Sweep& sweep, const float* ahead) const {
    sweep.ahead = reinterpret_cast<const char*>(ahead);
    sweep.ahead_step = ahead_step_;
    if (taller_ > 0) kernels_[height_ + 1](sweep, 0, taller_);
    kernels_[height_](sweep, taller_ * (height_ + 1), count_ - taller_);
  }

 private:
  const Tiles::Kernel* kernels_;
  int32_t count_;
  int32_t height_;
  int32_t taller_;
  int32_t ahead_step_;
};

// A product of one tile's height, which reads each weight once and so gains nothing from blocks. Prepared ahead of
// time, it costs a few instructions besides the arithmetic. It points into itself: prepare a copy again.
class FewRows {
 public:
  static bool suits(const Product& product, Interval rows) {
    return rows.size() <= product.panels.tiles->most_rows[product.panels.vectors];
  }

  void prepare(const Product& product, Interval rows);

  void multiply(const Panels& panels, const Product::Operands& operands, Interval range) {
    sweep_.a = operands.a;
    sweep_.finish = operands.finish;
    for (int64_t i = 0; i < range.size(); ++i) {
      const int64_t panel = operands.backward ? range.end - 1 - i : range.begin + i;
      operands.aim(sweep_, panels, panel);
      sweep_.b = operands.b + panels.offset_of(panel);
      panels.tiles->kernels[panels.vectors_of(panel)][rows_](sweep_, 0, 1);
    }
  }

 private:
  Sweep sweep_;
  int64_t rows_;
  int64_t offsets_[3][Tiles::kMostRows];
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
