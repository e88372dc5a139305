#include "cpu/kernels/product.h"

#include <unistd.h>

namespace ranvier::cpu {
namespace {

constexpr int64_t kFloat = sizeof(float);
constexpr int64_t kLine = 64;
// The tables of a block's row offsets are on the stack.
constexpr int64_t kMostBlockRows = 264;
// A shallower tile is over before a fetch from the last-level cache, of some 300 cycles, has arrived.
constexpr int64_t kLeastFetchingDepth = 32;
constexpr int64_t kWholeRow[] = {0};

// A part of the depth: some whole segments, or a piece of one.
struct Stretch {
  int64_t segment = 0;
  int64_t count = 0;
  int64_t start = 0;
  int64_t length = 0;
};

// Cuts the depth into stretches of nearly equal size.
class Stretches {
 public:
  Stretches(int64_t segments, int64_t length, int64_t most) : segments_(segments), length_(length) {
    if (length > most) {
      piece_ = round_up(divide_up(length, divide_up(length, most)), kLine / kFloat);
    } else {
      group_ = segments * length <= most ? segments : divide_up(segments, divide_up(segments, most / length));
    }
  }

  Stretch first() const { return at(0, 0); }
  // Its count is 0 after the last.
  Stretch after(const Stretch& last) const {
    return last.start + last.length < length_ ? at(last.segment, last.start + last.length)
                                              : at(last.segment + last.count, 0);
  }
  int64_t depth_before(const Stretch& stretch) const { return stretch.segment * length_ + stretch.start; }

 private:
  Stretch at(int64_t segment, int64_t start) const {
    return {segment, std::min(group_, segments_ - segment), start, std::min(piece_, length_ - start)};
  }

  int64_t segments_;
  int64_t length_;
  int64_t group_ = 1;
  int64_t piece_ = length_;
};

// A stretch of a block of A stays in the second-level cache while the panels pass over it. Each stretch of a panel is
// fetched from memory during the one before.
void multiply_blocks(const Product& product, const Product::Operands& operands, Interval rows, Interval range) {
  const Panels& panels = product.panels;
  const Tiles& tiles = *panels.tiles;
  const std::span<const int64_t> segments = product.segments.empty() ? kWholeRow : product.segments;
  // An eighth of the cache for the stretch of B at hand, as much for the next, half for A, and the rest for C.
  const int64_t most_depth = cache_bytes() / 8 / (tiles.most_vectors * tiles.lanes * kFloat);
  const Stretches stretches(std::ssize(segments), panels.depth / std::ssize(segments), most_depth);
  const int64_t block_depth = std::max<int64_t>(1, stretches.first().count * stretches.first().length);
  const int64_t most_rows = std::min(kMostBlockRows, cache_bytes() / 2 / (block_depth * kFloat));
  const int64_t blocks = divide_up(rows.size(), most_rows);

  int64_t offsets[3][kMostBlockRows];
  Sweep sweep;
  sweep.a_rows = offsets[0];
  sweep.c_rows = offsets[1];
  sweep.addend_rows = offsets[2];
  // A narrow C is one stream, which the processor foresees by itself.
  sweep.fetches_rows = panels.depth >= kLeastFetchingDepth && (panels.count > 1 || operands.addend);
  const auto weights_at = [&](int64_t panel, const Stretch& stretch) {
    return operands.b + panels.offset_of(panel) + stretches.depth_before(stretch) * panels.width_of(panel);
  };
  for (int64_t block = 0; block < blocks; ++block) {
    const Interval block_rows = rows.part(block, blocks);
    product.rows.list(block_rows.begin, block_rows.size(), offsets);
    const RowTiling tiling(tiles, panels.vectors, block_rows.size());
    const RowTiling last_tiling(tiles, panels.last_vectors, block_rows.size());
    for (Stretch stretch = stretches.first(), next; stretch.count > 0; stretch = next) {
      next = stretches.after(stretch);
      sweep.a = operands.a + stretch.start;
      sweep.segments = &segments[stretch.segment];
      sweep.segment_count = stretch.count;
      sweep.length = stretch.length;
      sweep.resumes = stretch.segment > 0 || stretch.start > 0;
      sweep.finish = next.count == 0 ? operands.finish : nullptr;
      for (int64_t panel = range.begin; panel < range.end; ++panel) {
        operands.aim(sweep, panels, panel);
        sweep.b = weights_at(panel, stretch);
        // After the last comes this range again, or else the next task's.
        const int64_t restart = block + 1 < blocks || range.end == panels.count ? range.begin : range.end;
        const float* ahead = panel + 1 < range.end ? weights_at(panel + 1, stretch)
                             : next.count > 0      ? weights_at(range.begin, next)
                                                   : weights_at(restart, {});
        (panel + 1 < panels.count ? tiling : last_tiling).sweep(sweep, ahead);
      }
    }
  }
}

}  // namespace

int64_t cache_bytes() {
  // Where the system does not say, or counts a cache that several cores share, these bound the guess.
  static const int64_t bytes = std::clamp<int64_t>(sysconf(_SC_LEVEL2_CACHE_SIZE), 256 << 10, 2 << 20);
  return bytes;
}

RowTiling::RowTiling(const Tiles& tiles, int vectors, int64_t all_rows) : kernels_(tiles.kernels[vectors]) {
  const auto rows = static_cast<int32_t>(all_rows);
  count_ = (rows + tiles.most_rows[vectors] - 1) / tiles.most_rows[vectors];
  height_ = rows / count_;
  taller_ = rows % count_;
  // Between them, the tiles fetch as much as each one reads. A line brings the other of its pair along.
  const int32_t bytes_per_fetch = Sweep::kStepsPerFetch * vectors * tiles.lanes * kFloat;
  ahead_step_ = std::min<int32_t>(2 * kLine, (bytes_per_fetch + count_ - 1) / count_);
}

void Product::multiply(const Operands& operands, Interval row_range, Interval panel_range) const {
  if (!FewRows::suits(*this, row_range)) {
    multiply_blocks(*this, operands, row_range, panel_range);
  } else if (row_range.size() > 0) {
    FewRows few;
    few.prepare(*this, row_range);
    few.multiply(panels, operands, panel_range);
  }
}

void FewRows::prepare(const Product& product, Interval rows) {
  rows_ = rows.size();
  product.rows.list(rows.begin, rows_, offsets_);
  const bool whole = product.segments.empty();
  sweep_.a_rows = offsets_[0];
  sweep_.c_rows = offsets_[1];
  sweep_.addend_rows = offsets_[2];
  sweep_.segments = whole ? kWholeRow : product.segments.data();
  sweep_.segment_count = whole ? 1 : std::ssize(product.segments);
  sweep_.length = whole ? product.panels.depth : product.panels.depth / sweep_.segment_count;
  sweep_.resumes = false;
  // A long loop's addend, made for all turns at once, is no longer in the cache.
  sweep_.fetches_rows = product.panels.depth >= 4 * kLeastFetchingDepth;
  sweep_.ahead = reinterpret_cast<const char*>(offsets_);
  sweep_.ahead_step = 0;
}

int64_t product_cycles(int64_t rows, const Panels& panels) {
  // Two vectors a cycle. Reading the weights costs about as much as two more rows, and a store as eight more steps.
  return (rows + 2) * (panels.depth + 8) * (panels.padded_columns() / panels.tiles->lanes) / 2;
}

ProductSplit::ProductSplit(const ThreadPool& pool, int64_t products, int64_t rows, const Panels& panels)
    : whole_{{0, products}, {0, rows}, {0, panels.count}} {
  const int64_t tasks = pool.tasks_for(products * product_cycles(rows, panels));
  if (tasks == 1) return;
  const int64_t threads = std::min<int64_t>(tasks, pool.size());
  // Whole products share nothing. With four for each thread, one more on some thread costs little.
  if (products % threads == 0 || products >= 4 * threads) {
    product_parts_ = std::min(products, tasks);
    return;
  }
  product_parts_ = products;

  // Where every core can keep all of B, they share the rows. Each row then stays with the core that has it in the steps
  // before and after. A tile of fewer rows than this waits for its weights.
  constexpr int64_t kLeastOwnRows = 4;
  const int64_t resident_floats = cache_bytes() / 2 / kFloat;
  const bool by_rows = panels.size() <= resident_floats && rows >= kLeastOwnRows * threads;

  // The grid whose largest share takes least time. A float from beyond the core's own caches takes half a cycle.
  int64_t least = INT64_MAX;
  for (int64_t across = 1; across <= (by_rows ? 1 : std::min(threads, panels.count)); ++across) {
    const int64_t down = std::min(rows, threads / across);
    const int64_t height = divide_up(rows, down);
    const int64_t width = divide_up(panels.count, across) * panels.width;
    const int64_t cost = height * width / panels.tiles->lanes + height + width;
    if (cost < least) {
      least = cost;
      row_parts_ = down;
      panel_parts_ = across;
    }
  }

  // Spare tasks cut the shares further only where what they have in common stays in the cache.
  const int64_t spare = std::max<int64_t>(1, tasks / this->tasks());
  const int64_t height = divide_up(rows, row_parts_);
  const int64_t share_panels = divide_up(panels.count, panel_parts_);
  if (height <= share_panels * panels.width) {
    if (row_parts_ == 1 && height * panels.depth <= resident_floats) {
      panel_parts_ *= std::clamp<int64_t>(panels.count / panel_parts_, 1, spare);
    }
  } else if (panel_parts_ == 1 && panels.size() <= resident_floats) {
    row_parts_ *= std::clamp<int64_t>(height / (8 * Tiles::kMostRows), 1, spare);
  }
}

ProductSplit::Share ProductSplit::share(int64_t task) const {
  if (tasks() == 1) return whole_;
  const auto panel_part = static_cast<uint32_t>(task) % static_cast<uint32_t>(panel_parts_);
  const auto rest = static_cast<uint32_t>(task) / static_cast<uint32_t>(panel_parts_);
  return {whole_.products.part(rest / static_cast<uint32_t>(row_parts_), product_parts_),
          whole_.rows.part(rest % static_cast<uint32_t>(row_parts_), row_parts_),
          whole_.panels.part(panel_part, panel_parts_)};
}

}  // namespace ranvier::cpu
