#include "cpu/steps/packed_weights.h"

#include <map>
#include <mutex>

namespace ranvier::cpu {
namespace {

// Weights of middling size are cut from larger blocks, which have huge pages: those take fewer faults to fill, and
// spread evenly over a physically indexed cache. The unused end of a block is never touched, and so costs nothing.
std::shared_ptr<float> allocate(size_t bytes) {
  constexpr size_t kBlock = size_t{32} << 20;
  constexpr size_t kLeastShared = size_t{64} << 10;
  if (bytes < kLeastShared || bytes > kBlock / 8) {
    const auto memory = std::make_shared<HostMemory>(bytes);
    return {memory, reinterpret_cast<float*>(memory->data())};
  }
  thread_local std::weak_ptr<HostMemory> open_block;
  thread_local size_t used = 0;
  std::shared_ptr<HostMemory> block = open_block.lock();
  if (!block || used + bytes > kBlock) {
    open_block = block = std::make_shared<HostMemory>(kBlock);
    used = 0;
  }
  auto* data = reinterpret_cast<float*>(block->data() + used);
  used += round_up(bytes, HostMemory::kAlignment);
  // An owner of its own, so that the registry sees when these weights are gone.
  return {data, [block](float* /*data*/) mutable { block.reset(); }};
}

// What has been packed and is still in use. An address names a tensor only while its storage lives.
class Registry {
 public:
  PackedWeights find(const Tensor& source, const Ints& layout) {
    const std::lock_guard lock(mutex_);
    const auto found = entries_.find({source.data, layout});
    if (found == entries_.end() || !source.owner || found->second.storage.lock() != source.owner) return nullptr;
    return found->second.packed.lock();
  }

  void add(const Tensor& source, const Ints& layout, const PackedWeights& packed) {
    const std::lock_guard lock(mutex_);
    if (entries_.size() >= next_purge_) {
      std::erase_if(entries_, [](const auto& entry) { return entry.second.packed.expired(); });
      next_purge_ = 2 * entries_.size() + 1;
    }
    entries_[{source.data, layout}] = {source.owner, packed};
  }

 private:
  struct Entry {
    std::weak_ptr<const Storage> storage;
    std::weak_ptr<const float> packed;
  };

  std::mutex mutex_;
  std::map<std::pair<const std::byte*, Ints>, Entry> entries_;
  size_t next_purge_ = 0;
};

}  // namespace

PackedWeights pack_weights(const Tensor& source, const Ints& layout, int64_t floats,
                           const std::function<void(float*)>& pack) {
  static Registry registry;
  if (PackedWeights known = registry.find(source, layout)) return known;
  const std::shared_ptr<float> packed = allocate(floats * sizeof(float));
  pack(packed.get());
  source.evict();
  registry.add(source, layout, packed);
  return packed;
}

}  // namespace ranvier::cpu
