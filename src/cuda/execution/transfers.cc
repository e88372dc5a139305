#include "cuda/execution/transfers.h"

#include <cstring>

#include "cuda/execution/queue.h"

namespace ranvier::cuda {
namespace {

// These three match the arrays in the sources.
constexpr size_t kCopiesAtOnce = 8;
constexpr size_t kWordsAtOnce = 32;
static_assert(kMaxRank == 16);

constexpr uint32_t kThreads = 256;
constexpr int64_t kMostBlocks = 1024;

const std::string kCopySource = R"(
struct alignas(16) Chunk { long long low, high; };
struct Copy { char* to; const char* from; long long bytes; };
struct Parameters { Copy copies[8]; };
extern "C" __global__ void copy_blocks(Parameters p) {
  const Copy copy = p.copies[blockIdx.y];
  const long long first = (long long)blockIdx.x * blockDim.x + threadIdx.x;
  const long long chunks = copy.bytes / 16;
  for (long long i = first; i < chunks; i += (long long)gridDim.x * blockDim.x) {
    ((Chunk*)copy.to)[i] = ((const Chunk*)copy.from)[i];
  }
  if (16 * chunks + first < copy.bytes) copy.to[16 * chunks + first] = copy.from[16 * chunks + first];
}
)";

const std::string kWriteSource = R"(
struct Parameters { char* to; long long bytes; unsigned long long words[32]; };
extern "C" __global__ void write_bytes(Parameters p) {
  const unsigned i = threadIdx.x;
  if (i < p.bytes) p.to[i] = (char)(p.words[i / 8] >> (i % 8 * 8));
}
)";

const std::string kStridedSource = R"(
struct Place { char* base; const long long* moved; };
struct Parameters { Place to, from; long long count, size, rank, shape[16], strides[16]; };
extern "C" __global__ void copy_strided(Parameters p) {
  char* to = p.to.base + (p.to.moved ? *p.to.moved : 0);
  const char* from = p.from.base + (p.from.moved ? *p.from.moved : 0);
  const long long step = (long long)gridDim.x * blockDim.x;
  for (long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x; i < p.count; i += step) {
    long long at = 0;
    long long rest = i;
    for (int axis = (int)p.rank - 1; axis >= 0; --axis) {
      at += rest % p.shape[axis] * p.strides[axis];
      rest /= p.shape[axis];
    }
    if (p.size == 4) {
      ((int*)to)[at] = ((const int*)from)[at];
    } else if (p.size == 2) {
      ((short*)to)[at] = ((const short*)from)[at];
    } else {
      for (long long byte = at * p.size; byte < (at + 1) * p.size; ++byte) to[byte] = from[byte];
    }
  }
}
)";

const std::string kSpreadSource = R"(
struct Parameters { long long* words; const long long *places, *rows, *turn; long long width, first_turn; };
extern "C" __global__ void spread_row(Parameters p) {
  const long long* row = p.rows + (*p.turn - p.first_turn) * p.width;
  const long long step = (long long)gridDim.x * blockDim.x;
  for (long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x; i < p.width; i += step) {
    p.words[p.places[i]] = row[i];
  }
}
)";

uint32_t blocks_for(int64_t items) { return std::clamp<int64_t>(divide_up(items, kThreads), 1, kMostBlocks); }

}  // namespace

Transfers::Transfers(const Workshop& workshop)
    : copy_(workshop.function(kCopySource, "copy_blocks")),
      write_(workshop.function(kWriteSource, "write_bytes")),
      copy_strided_(workshop.function(kStridedSource, "copy_strided")),
      spread_row_(workshop.function(kSpreadSource, "spread_row")) {}

void Transfers::copy(Queue& queue, std::span<const Copy> copies) const {
  for (size_t done = 0; done < copies.size(); done += kCopiesAtOnce) {
    const auto count = static_cast<uint32_t>(std::min(kCopiesAtOnce, copies.size() - done));
    Arguments arguments;
    int64_t longest = 0;
    for (size_t i = 0; i < kCopiesAtOnce; ++i) {
      const Copy copy = i < count ? copies[done + i] : Copy{};
      arguments.pointer(copy.to).pointer(copy.from).integer(copy.bytes);
      longest = std::max(longest, copy.bytes);
    }
    queue.launch(copy_, {{blocks_for(longest / 16), count, 1}, {kThreads, 1, 1}}, arguments);
  }
}

void Transfers::write(Queue& queue, std::byte* to, std::span<const std::byte> bytes) const {
  std::array<int64_t, kWordsAtOnce> words{};
  for (size_t done = 0; done < bytes.size(); done += sizeof(words)) {
    const auto count = static_cast<uint32_t>(std::min(sizeof(words), bytes.size() - done));
    std::memcpy(words.data(), bytes.data() + done, count);
    queue.launch(write_, {.threads = {count, 1, 1}}, Arguments().pointer(to + done).integer(count).integers(words));
  }
}

void Transfers::copy_strided(Queue& queue, const Address& to, const Address& from,
                             const runtime::Operand& layout) const {
  std::array<int64_t, kMaxRank> shape{};
  std::array<int64_t, kMaxRank> strides{};
  int rank = 0;
  int64_t count = element_count(layout.shape) > 0 ? 1 : 0;
  for (int axis = 0; axis < layout.rank(); ++axis) {
    if (layout.strides[axis] == 0) continue;
    count *= shape[rank] = layout.shape[axis];
    strides[rank++] = layout.strides[axis];
  }
  Arguments arguments;
  arguments.address(to).address(from).integer(count).integer(size_of(layout.dtype)).integer(rank);
  queue.launch(copy_strided_, {{blocks_for(count), 1, 1}, {kThreads, 1, 1}},
               arguments.integers(shape).integers(strides));
}

void Transfers::spread_row(Queue& queue, const Rows& rows, const int64_t* turn) const {
  Arguments arguments;
  arguments.pointer(rows.words).pointer(rows.places).pointer(rows.rows).pointer(turn);
  queue.launch(spread_row_, {{blocks_for(rows.width), 1, 1}, {kThreads, 1, 1}},
               arguments.integer(rows.width).integer(rows.first_turn));
}

void Transfers::do_nothing(Queue& queue) const {
  const Copy nothing{};
  copy(queue, {&nothing, 1});
}

}  // namespace ranvier::cuda
