#include "reference/strided.h"

#include <algorithm>

namespace ranvier::reference {
namespace {

template <class T>
void copy_line(std::byte* to, int64_t to_step, const std::byte* from, int64_t from_step, int64_t count) {
  for (int64_t i = 0; i < count; ++i) store_element(to, i * to_step, load_element<T>(from, i * from_step));
}

using LineCopy = decltype(&copy_line<uint8_t>);

// The side of the squares in which a transposition goes, so that both tensors' lines stay in the cache.
constexpr int64_t kTile = 16;

}  // namespace

Extents broadcast_strides(IntSpan shape, size_t rank) {
  Extents strides = Extents::filled(rank, 0);
  int64_t stride = 1;
  for (size_t back = 1; back <= shape.size(); ++back) {
    const int64_t size = shape[shape.size() - back];
    if (size != 1) strides[rank - back] = stride;
    stride *= size;
  }
  return strides;
}

bool advance(Extents& position, IntSpan shape) {
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (++position[axis] < shape[axis]) return true;
    position[axis] = 0;
  }
  return false;
}

void copy_strided(std::byte* to, IntSpan to_strides, const std::byte* from, IntSpan from_strides, IntSpan shape,
                  size_t element_size) {
  const auto size = static_cast<int64_t>(element_size);
  const LineCopy copy = with_element_size(element_size, []<class T>(T) -> LineCopy { return copy_line<T>; });

  // An outer axis on which the source is dense makes this a transposition.
  Extents rest = shape;
  size_t across = 0;
  while (across < shape.size() && (from_strides[across] != 1 || shape[across] < kTile)) ++across;
  const bool transposes = across + 1 < shape.size() && shape.back() > 1;
  if (transposes) rest[across] = 1;

  const Rows<2> rows(rest, to_strides, from_strides);
  const int64_t length = rows.length();
  const int64_t to_step = rows.step(0);
  const int64_t from_step = rows.step(1);
  rows.for_each([&](const Rows<2>::Offsets& at) {
    std::byte* to_row = to + at[0] * size;
    const std::byte* from_row = from + at[1] * size;
    if (!transposes) {
      const bool dense = to_step == 1 && from_step == 1;
      return dense ? copy_bytes(to_row, from_row, length * size) : copy(to_row, to_step, from_row, from_step, length);
    }
    for (int64_t first = 0; first < shape[across]; first += 4 * kTile) {
      const int64_t end = std::min(first + 4 * kTile, shape[across]);
      for (int64_t start = 0; start < length; start += kTile) {
        for (int64_t i = first; i < end; ++i) {
          copy(to_row + (i * to_strides[across] + start * to_step) * size, to_step,
               from_row + (i + start * from_step) * size, from_step, std::min(kTile, length - start));
        }
      }
    }
  });
}

void fill_elements(std::byte* to, const std::byte* element, size_t element_size, int64_t count) {
  if (count <= 0) return;
  if (std::all_of(element + 1, element + element_size, [&](std::byte byte) { return byte == *element; })) {
    std::memset(to, static_cast<int>(*element), count * element_size);
  } else {
    with_element_size(element_size, [&]<class T>(T) { copy_line<T>(to, 1, element, 0, count); });
  }
}

}  // namespace ranvier::reference
