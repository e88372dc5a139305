// Device memory is one range of addresses that are never used twice, with poisoned gaps between allocations.
#include <dlfcn.h>
#include <fmt/core.h>
#include <sys/mman.h>

#include <cstring>
#include <utility>

#include "cuda/double/driver.h"

namespace ranvier::cuda_double {
namespace {

constexpr size_t kRange = size_t{1} << 39;
constexpr size_t kPage = size_t{64} << 10;  // the largest that any host has
constexpr size_t kAlignment = 256;

struct Allocation {
  size_t bytes;
  int device;
  bool is_live = true;
};
using Allocations = std::map<uintptr_t, Allocation>;

struct Memory {
  char* const start =
      static_cast<char*>(mmap(nullptr, kRange, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  size_t used = kAlignment;
  int accesses = 0;
  Allocations on_device;
  Allocations pinned;
  std::vector<uintptr_t> fresh;  // not yet filled with rubbish
};

Memory& memory() {
  static auto& state = *new Memory;
  return state;
}

size_t round_up(size_t value, size_t multiple) { return (value + multiple - 1) / multiple * multiple; }
char* at(uintptr_t address) { return memory().start + (address - reinterpret_cast<uintptr_t>(memory().start)); }
int64_t capacity() { return setting("memory", int64_t{16} << 30); }

void poison(const void* data, size_t bytes) {
  static const auto mark =
      reinterpret_cast<void (*)(const void*, size_t)>(dlsym(RTLD_DEFAULT, "__asan_poison_memory_region"));
  if (mark) mark(data, bytes);
}

const Allocation* find(const Allocations& all, uintptr_t address, size_t bytes) {
  auto found = all.upper_bound(address);
  if (found == all.begin()) return nullptr;
  --found;
  return address - found->first + bytes <= found->second.bytes ? &found->second : nullptr;
}

bool is_pinned(const void* data, size_t bytes) {
  return find(memory().pinned, reinterpret_cast<uintptr_t>(data), bytes);
}

void require_pinned(const void* data, size_t bytes) {
  if (!is_pinned(data, bytes)) violation("pinned memory was freed while a copy was queued");
}

void protect(int protection) {
  if (mprotect(memory().start, round_up(memory().used, kPage), protection) != 0) violation("mprotect failed");
}

}  // namespace

DeviceAccess::DeviceAccess() {
  if (memory().accesses++ > 0) return;
  protect(PROT_READ | PROT_WRITE);
  for (const uintptr_t address : std::exchange(memory().fresh, {})) {
    const Allocation& allocation = memory().on_device.at(address);
    if (allocation.is_live && setting("runs kernels", 1) != 0) std::memset(at(address), 0xff, allocation.bytes);
  }
}

DeviceAccess::~DeviceAccess() {
  if (--memory().accesses == 0) protect(PROT_NONE);
}

bool is_freed(uintptr_t address) {
  const Allocation* allocation = find(memory().on_device, address, 1);
  return allocation && !allocation->is_live;
}

void require_device_memory(const void* data, size_t bytes, const char* what) {
  const std::lock_guard lock(big_lock());
  const Allocation* allocation = find(memory().on_device, reinterpret_cast<uintptr_t>(data), bytes);
  if (bytes > 0 && (allocation == nullptr || !allocation->is_live)) {
    violation(fmt::format("{}: the {} bytes at {} are not within live device memory", what, bytes, data));
  }
}

RANVIER_DRIVER_DOUBLE(cuMemAlloc, 3020, CUdeviceptr* address, size_t bytes) {
  const int device = current_device();
  if (bytes == 0) return CUDA_ERROR_INVALID_VALUE;
  Memory& state = memory();
  if (bytes > static_cast<size_t>(std::max<int64_t>(capacity() - counter("device bytes"), 0)) ||
      state.used + bytes > kRange / 2) {
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
  *address = reinterpret_cast<uintptr_t>(state.start + state.used);
  const size_t with_gap = round_up(bytes, kAlignment) + kAlignment;
  poison(state.start + state.used + bytes, with_gap - bytes);
  state.used += with_gap;
  state.on_device[*address] = {bytes, device};
  state.fresh.push_back(*address);
  counter("device bytes") += static_cast<int64_t>(bytes);
  ++counter("allocations");
  return CUDA_SUCCESS;
}

// A driver may wait for the work that is queued, and this one does not.
RANVIER_DRIVER_DOUBLE(cuMemFree, 3020, CUdeviceptr address) {
  require_context("cuMemFree");
  const auto found = memory().on_device.find(address);
  if (found == memory().on_device.end() || !found->second.is_live) violation("cuMemFree of what is not allocated");
  const size_t bytes = found->second.bytes;
  found->second.is_live = false;
  counter("device bytes") -= static_cast<int64_t>(bytes);
  poison(at(address), bytes);
  const uintptr_t first = round_up(address, kPage);
  const uintptr_t last = (address + bytes) / kPage * kPage;
  if (first < last) madvise(at(first), last - first, MADV_DONTNEED);
  return CUDA_SUCCESS;
}

RANVIER_DRIVER_DOUBLE(cuMemGetInfo, 3020, size_t* free, size_t* total) {
  require_context("cuMemGetInfo");
  *total = capacity();
  *free = std::max<int64_t>(capacity() - counter("device bytes"), 0);
  return CUDA_SUCCESS;
}

RANVIER_DRIVER_DOUBLE(cuMemHostAlloc, 2020, void** data, size_t bytes, unsigned /*flags*/) {
  const int device = current_device();
  *data = std::aligned_alloc(kAlignment, round_up(bytes, kAlignment));
  if (*data == nullptr) return CUDA_ERROR_OUT_OF_MEMORY;
  std::memset(*data, 0xff, bytes);
  memory().pinned[reinterpret_cast<uintptr_t>(*data)] = {bytes, device};
  counter("pinned bytes") += static_cast<int64_t>(bytes);
  ++counter("allocations");
  return CUDA_SUCCESS;
}

RANVIER_DRIVER_DOUBLE(cuMemFreeHost, 2000, void* data) {
  require_context("cuMemFreeHost");
  const auto freed = memory().pinned.extract(reinterpret_cast<uintptr_t>(data));
  if (!freed) violation("cuMemFreeHost of what is not pinned");
  counter("pinned bytes") -= static_cast<int64_t>(freed.mapped().bytes);
  std::free(data);
  return CUDA_SUCCESS;
}

RANVIER_DRIVER_DOUBLE(cuMemHostGetDevicePointer, 3020, CUdeviceptr* address, void* data, unsigned flags) {
  require_context("cuMemHostGetDevicePointer");
  *address = reinterpret_cast<uintptr_t>(data);
  return flags == 0 && is_pinned(data, 1) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

RANVIER_DRIVER_DOUBLE(cuPointerGetAttributes, 7000, unsigned count, CUpointer_attribute* asked, void** answers,
                      CUdeviceptr address) {
  const Allocation* on_device = is_freed(address) ? nullptr : find(memory().on_device, address, 1);
  const Allocation* known = on_device ? on_device : find(memory().pinned, address, 1);
  for (unsigned i = 0; i < count; ++i) {
    int& answer = *static_cast<int*>(answers[i]);
    switch (asked[i]) {
      case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        answer = on_device ? CU_MEMORYTYPE_DEVICE : known ? CU_MEMORYTYPE_HOST : 0;
        break;
      case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: answer = known ? known->device : CU_DEVICE_INVALID; break;
      case CU_POINTER_ATTRIBUTE_IS_MANAGED: answer = 0; break;
      default: return CUDA_ERROR_INVALID_VALUE;
    }
  }
  return CUDA_SUCCESS;
}

RANVIER_DRIVER_DOUBLE(cuMemcpyHtoDAsync, 3020, CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  if (stream_of(stream).capture) violation("a graph would copy from the host's memory, whatever that then holds");
  // A driver stages pageable memory before it returns, and reads pinned memory only when the copy runs.
  const bool pinned = is_pinned(from, bytes);
  const auto staged = std::make_shared<std::string>(static_cast<const char*>(from), pinned ? 0 : bytes);
  ++counter(pinned ? "pinned copies" : "pageable copies");
  enqueue(stream, "", [=] {
    require_device_memory(at(to), bytes, "cuMemcpyHtoDAsync");
    if (pinned) require_pinned(from, bytes);
    std::memcpy(at(to), pinned ? from : staged->data(), bytes);
  });
  return CUDA_SUCCESS;
}

RANVIER_DRIVER_DOUBLE(cuMemcpyDtoHAsync, 3020, void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  if (stream_of(stream).capture) violation("a graph would copy to the host's memory, whatever that then is");
  const bool pinned = is_pinned(to, bytes);
  ++counter(pinned ? "pinned copies" : "pageable copies");
  enqueue(stream, "", [=] {
    require_device_memory(at(from), bytes, "cuMemcpyDtoHAsync");
    if (pinned) require_pinned(to, bytes);
    std::memcpy(to, at(from), bytes);
  });
  return CUDA_SUCCESS;
}

RANVIER_DRIVER_DOUBLE(cuMemcpyDtoDAsync, 3020, CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  if (to < from + bytes && from < to + bytes) violation("cuMemcpyDtoDAsync between ranges that overlap");
  ++counter("device copies");
  enqueue(stream, "", [=] {
    require_device_memory(at(to), bytes, "cuMemcpyDtoDAsync, to");
    require_device_memory(at(from), bytes, "cuMemcpyDtoDAsync, from");
    std::memcpy(at(to), at(from), bytes);
  });
  return CUDA_SUCCESS;
}

RANVIER_DRIVER_DOUBLE(cuMemsetD8Async, 3020, CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream) {
  enqueue(stream, "", [=] {
    require_device_memory(at(to), bytes, "cuMemsetD8Async");
    std::memset(at(to), value, bytes);
  });
  return CUDA_SUCCESS;
}

}  // namespace ranvier::cuda_double
