// People export again while an engine is alive, and touching a mapping of a file that has shrunk raises SIGBUS.
// So a user's file is only ever read, and what is mapped is a copy that has no name.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/storage.h"

namespace ranvier {

// Read-only bytes, aligned to 64, and what keeps them alive.
struct SharedBytes {
  std::span<const std::byte> bytes;
  std::shared_ptr<const Storage> owner;
};

// A regular file of the user's, open for reading.
class InputFile {
 public:
  explicit InputFile(const std::filesystem::path& path);
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  uint64_t size() const { return size_; }  // when it was opened
  // Fills `into`, or throws.
  void read(uint64_t offset, std::span<std::byte> into) const;

 private:
  std::string name_;
  int descriptor_;
  uint64_t size_ = 0;
};

// A read-only mapping of the first `size` bytes of an open file, which must never shrink. It outlives the descriptor.
class MappedFile final : public Storage {
 public:
  MappedFile(int descriptor, size_t size);
  ~MappedFile() override;

  std::span<const std::byte> bytes() const { return {data_, size_}; }
  void evict(const std::byte* data, size_t size) const override;

 private:
  std::byte* data_ = nullptr;
  size_t size_;
};

// A file in the temporary folder that has no name, and so disappears with its last user.
class TemporaryFile {
 public:
  TemporaryFile();
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile();

  void append(std::span<const std::byte> bytes);
  // What has been appended so far.
  std::shared_ptr<const MappedFile> map() const;

 private:
  std::string folder_;
  int descriptor_ = -1;
  size_t size_ = 0;
};

// Collects bytes: in memory while they are few, and in a temporary file after that.
class Spool {
 public:
  static constexpr size_t kMemoryLimit = size_t{8} << 20;

  uint64_t size() const { return size_; }
  void append(std::span<const std::byte> bytes);
  void append(const InputFile& file, uint64_t offset, uint64_t size);
  // Appends zeros up to the next multiple of `alignment`.
  void align(size_t alignment);
  SharedBytes finish() const;

 private:
  std::vector<std::byte> memory_;
  std::optional<TemporaryFile> file_;
  uint64_t size_ = 0;
};

// A private copy, which nothing that happens to the original can change.
SharedBytes snapshot(const std::filesystem::path& path);
SharedBytes snapshot(std::span<const std::byte> bytes);

}  // namespace ranvier
