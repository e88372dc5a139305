// Operations that pick elements by their values: TopK, NonZero and non-maximum suppression.
#include <bit>
#include <cmath>

#include "reference/kernels/kernel.h"

namespace ranvier::reference {
namespace {

// An unsigned integer of T's size that sorts as `value` does, with NaN last and the two zeros equal.
template <class T>
auto sort_key(T value) {
  using Key = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  constexpr Key kSign = Key{1} << (8 * sizeof(T) - 1);
  if constexpr (std::is_floating_point_v<T>) {
    const auto bits = std::bit_cast<Key>(value + T{0});
    return std::isnan(value) ? ~Key{0} : (bits & kSign) != 0 ? ~bits : bits | kSign;
  } else {
    return static_cast<Key>(value) ^ (std::is_signed_v<T> ? kSign : 0);
  }
}

// A key above a position, in one integer, so that ties go to the lower position.
__extension__ using WideEntry = unsigned __int128;

template <class Entry>
void sort_smallest(Entry* entries, int64_t count, int64_t k) {
  // A heap of the k best turns most entries away with one comparison, but only while k is small.
  if (k * 32 < count) return std::partial_sort(entries, entries + k, entries + count);
  std::nth_element(entries, entries + k, entries + count);
  std::sort(entries, entries + k);
}

template <class T, class Entry>
void top_k_of(const ir::TopK& op, const View& x, const View& values, const View& positions, Entry* entries) {
  constexpr int kPositionBits = 4 * sizeof(Entry);
  const AxisSplit split(x.shape, op.axis);
  const int64_t k = values.shape[op.axis];
  if (k == 0) return;
  split.for_each_line([&](int64_t outer, int64_t inner) {
    const T* line = x.as<T>() + outer * split.size * split.inner + inner;
    for (int64_t i = 0; i < split.size; ++i) {
      const auto key = sort_key(line[i * split.inner]);
      entries[i] = static_cast<Entry>(op.largest ? ~key : key) << kPositionBits | static_cast<Entry>(i);
    }
    sort_smallest(entries, split.size, k);
    for (int64_t i = 0; i < k; ++i) {
      const auto position = static_cast<int64_t>(entries[i] << kPositionBits >> kPositionBits);
      const int64_t at = (outer * k + i) * split.inner + inner;
      values.as<T>()[at] = line[position * split.inner];
      positions.as<int64_t>()[at] = position;
    }
  });
}

// The arithmetic is in float32 and in ONNX Runtime's order, so that boxes on the threshold fall the same way.
struct Box {
  Box(const float* numbers, bool centered) {
    for (int axis = 0; axis < 2; ++axis) {
      const float a = numbers[axis];
      const float b = numbers[axis + 2];
      low[axis] = centered ? a - b / 2 : std::min(a, b);
      high[axis] = centered ? a + b / 2 : std::max(a, b);
    }
    area = (high[0] - low[0]) * (high[1] - low[1]);
  }

  bool overlaps(const Box& other, float threshold) const {
    const float height = std::min(high[0], other.high[0]) - std::max(low[0], other.low[0]);
    const float width = std::min(high[1], other.high[1]) - std::max(low[1], other.low[1]);
    if (!(std::min(height, width) > 0)) return false;
    const float shared = height * width;
    const float combined = area + other.area - shared;
    return area > 0 && other.area > 0 && combined > 0 && shared / combined > threshold;
  }

  float low[2];
  float high[2];
  float area;
};

}  // namespace

size_t top_k_scratch_bytes(const ir::TopK& op, IntSpan shape) { return shape[op.axis] * sizeof(WideEntry); }

void top_k(const ir::TopK& op, const View& x, const View& values, const View& positions, std::byte* scratch) {
  with_direct_type(x.dtype, [&]<class T>(T) {
    if constexpr (sizeof(T) == 4) {
      if (x.shape[op.axis] <= UINT32_MAX)
        return top_k_of<T>(op, x, values, positions, reinterpret_cast<uint64_t*>(scratch));
    }
    top_k_of<T>(op, x, values, positions, reinterpret_cast<WideEntry*>(scratch));
  });
}

int64_t count_true(const View& x) {
  return std::count_if(x.as<uint8_t>(), x.as<uint8_t>() + count_of(x.shape), [](uint8_t value) { return value != 0; });
}

void find_true(const View& x, int64_t* positions) {
  if (x.shape.empty()) return;
  if (x.shape.size() == 1) {
    // Without a branch on the data: each position is written, and then kept or overwritten.
    const uint8_t* flags = x.as<uint8_t>();
    int64_t end = x.shape[0];
    while (end > 0 && flags[end - 1] == 0) --end;
    for (int64_t i = 0; i < end; ++i) {
      *positions = i;
      positions += flags[i] != 0 ? 1 : 0;
    }
    return;
  }
  const int64_t length = x.shape.back();
  const IntSpan outer = x.shape.first(x.shape.size() - 1);
  Extents position = Extents::filled(outer.size(), 0);
  const uint8_t* end = x.as<uint8_t>() + count_of(x.shape);
  for (const uint8_t* row = x.as<uint8_t>(); row != end; row += length, advance(position, outer)) {
    for (int64_t i = 0; i < length; ++i) {
      if (row[i] == 0) continue;
      for (const int64_t index : position) *positions++ = index;
      *positions++ = i;
    }
  }
}

size_t suppression_scratch_bytes(IntSpan scores_shape) {
  return count_of(scores_shape) * sizeof(int64_t) + scores_shape[2] * (sizeof(uint64_t) + sizeof(Box));
}

std::span<const int64_t> suppress_boxes(const ir::SuppressBoxes& op, const View& boxes, const View& scores,
                                        const Suppression& suppression, std::byte* scratch) {
  const float threshold = suppression.overlap_threshold;
  if (!(threshold >= 0 && threshold <= 1)) fail("the overlap threshold is {}, but must be from 0 to 1", threshold);
  const int64_t count = scores.shape[2];
  if (count > UINT32_MAX) fail("there are {} boxes, and the limit is {}", count, UINT32_MAX);
  const int64_t total = count_of(scores.shape);
  auto* const places = reinterpret_cast<int64_t*>(scratch);
  auto* const heap = reinterpret_cast<uint64_t*>(places + total);
  auto* const kept = reinterpret_cast<Box*>(heap + count);
  int64_t* next_place = places;
  const float* corners = boxes.as<float>();
  int64_t batch_end = count * scores.shape[1];
  for (int64_t start = 0; start < total && suppression.limit > 0; start += count) {
    if (start == batch_end) {
      corners += count * 4;
      batch_end += count * scores.shape[1];
    }
    uint64_t* heap_end = heap;
    for (int64_t i = 0; i < count; ++i) {
      const float score = scores.as<float>()[start + i];
      if (op.has_score_threshold && !(score > suppression.score_threshold)) continue;
      *heap_end++ = uint64_t{sort_key(score)} << 32 | ~static_cast<uint32_t>(i);
    }
    std::make_heap(heap, heap_end);
    for (Box* kept_end = kept; heap_end != heap && kept_end - kept < suppression.limit;) {
      std::pop_heap(heap, heap_end);
      const int64_t index = ~static_cast<uint32_t>(*--heap_end);
      const Box box(corners + index * 4, op.centered);
      if (std::any_of(kept, kept_end, [&](const Box& other) { return box.overlaps(other, threshold); })) continue;
      *kept_end++ = box;
      *next_place++ = start + index;
    }
  }
  return {places, next_place};
}

void write_kept_boxes(std::span<const int64_t> places, IntSpan scores_shape, int64_t* result) {
  // The rows of scores come in order, so counting through them does without divisions, which would cost more than all
  // else.
  int64_t batch = 0;
  int64_t label = 0;
  int64_t row_start = 0;
  for (const int64_t place : places) {
    for (; place >= row_start + scores_shape[2]; row_start += scores_shape[2]) {
      if (++label < scores_shape[1]) continue;
      label = 0;
      ++batch;
    }
    *result++ = batch;
    *result++ = label;
    *result++ = place - row_start;
  }
}

void run(const ir::TopK& op, const Call& call) {
  const Tensor x = converted(call.in(0), direct_type(call.in(0).dtype));
  const WideOutput values(call.out(0), x.dtype);
  const HostMemory scratch(top_k_scratch_bytes(op, x.shape));
  top_k(op, x, values, call.out(1), scratch.data());
  values.store();
}

void run(const ir::NonZero& /*op*/, const Call& call) {
  const Tensor& x = call.in(0);
  find_true(x, call.invocation.output(0, {count_true(x), x.rank()}).as<int64_t>());
}

void run(const ir::SuppressBoxes& op, const Call& call) {
  const Tensor& scores = call.in(1);
  const Suppression suppression{*call.in(2).as<int64_t>(), *call.in(3).as<float>(), *call.in(4).as<float>()};
  const HostMemory scratch(suppression_scratch_bytes(scores.shape));
  const std::span<const int64_t> places = suppress_boxes(op, call.in(0), scores, suppression, scratch.data());
  const Tensor& result = call.invocation.output(0, {static_cast<int64_t>(places.size()), 3});
  write_kept_boxes(places, scores.shape, result.as<int64_t>());
}

}  // namespace ranvier::reference
