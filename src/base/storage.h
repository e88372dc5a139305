#pragma once

#include <cstddef>

namespace ranvier {

// Whatever keeps a tensor's bytes alive.
class Storage {
 public:
  Storage() = default;
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  virtual ~Storage() = default;

  // Says that these bytes will not be read again soon. They stay readable, but a mapped file gives up their pages.
  virtual void evict(const std::byte* /*data*/, size_t /*size*/) const {}
};

// Uninitialised host memory, aligned for any vector. Large blocks ask for huge pages.
class HostMemory final : public Storage {
 public:
  static constexpr size_t kAlignment = 64;

  explicit HostMemory(size_t size);
  ~HostMemory() override;

  std::byte* data() const { return data_; }
  size_t size() const { return size_; }

 private:
  std::byte* data_ = nullptr;
  size_t size_;
};

}  // namespace ranvier
