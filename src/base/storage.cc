#include "base/storage.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <new>

#include "base/error.h"
#include "base/extents.h"

namespace ranvier {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;

// Starts on a huge-page boundary but ends where it ends, so that the last part costs only the small pages it uses.
std::byte* map_huge(size_t size) {
  const size_t length = round_up(size, getpagesize());
  void* mapped = mmap(nullptr, length + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  const size_t lead = -reinterpret_cast<uintptr_t>(mapped) % kHugePage;
  std::byte* data = static_cast<std::byte*>(mapped) + lead;
  if (lead > 0) munmap(mapped, lead);
  munmap(data + length, kHugePage - lead);
  madvise(data, length, MADV_HUGEPAGE);
  return data;
}

}  // namespace

HostMemory::HostMemory(size_t size) : size_(size) {
  data_ = size >= kHugePage ? map_huge(size)
                            : static_cast<std::byte*>(operator new(size, std::align_val_t(kAlignment), std::nothrow));
  if (data_ == nullptr) fail("out of memory: cannot allocate {} bytes", size);
}

HostMemory::~HostMemory() {
  if (size_ >= kHugePage) {
    munmap(data_, size_);
  } else {
    operator delete(data_, std::align_val_t(kAlignment));
  }
}

}  // namespace ranvier
