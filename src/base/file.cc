#include "base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <system_error>
#include <utility>

#include "base/error.h"
#include "base/extents.h"

namespace ranvier {
namespace {

std::string last_error() { return std::generic_category().message(errno); }

}  // namespace

// O_NONBLOCK keeps a named pipe from hanging the call, and means nothing to a regular file.
InputFile::InputFile(const std::filesystem::path& path)
    : name_(path.string()), descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (descriptor_ < 0) fail("cannot open {}: {}", name_, last_error());
  struct stat status {};
  if (fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) {
    close(descriptor_);
    fail("cannot read {}: it is {}", name_, S_ISDIR(status.st_mode) ? "a folder, not a file" : "not a regular file");
  }
  size_ = status.st_size;
}

InputFile::~InputFile() { close(descriptor_); }

void InputFile::read(uint64_t offset, std::span<std::byte> into) const {
  while (!into.empty()) {
    const ssize_t count = pread(descriptor_, into.data(), into.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail("cannot read {}: {}", name_, last_error());
    if (count == 0) fail("cannot read {}: it became shorter while it was being read", name_);
    into = into.subspan(count);
    offset += count;
  }
}

MappedFile::MappedFile(int descriptor, size_t size) : size_(size) {
  if (size == 0) return;
  void* mapped = mmap(nullptr, size, PROT_READ, MAP_SHARED, descriptor, 0);
  if (mapped == MAP_FAILED) fail("cannot map {} bytes: {}", size, last_error());
  data_ = static_cast<std::byte*>(mapped);
}

MappedFile::~MappedFile() {
  if (data_ != nullptr) munmap(data_, size_);
}

void MappedFile::evict(const std::byte* data, size_t size) const {
  // A page fault also maps the pages around it, so those go too; whoever still needs them just faults again.
  constexpr int64_t kFaultAround = 64 << 10;
  const int64_t offset = data - data_;
  const int64_t begin = std::max<int64_t>(offset / kFaultAround - 1, 0) * kFaultAround;
  const int64_t end = std::min<int64_t>(offset + size + kFaultAround, size_);
  if (begin < end) madvise(data_ + begin, end - begin, MADV_DONTNEED);
}

TemporaryFile::TemporaryFile() {
  const char* chosen = std::getenv("TMPDIR");
  folder_ = chosen != nullptr && *chosen != 0 ? chosen : "/tmp";
  std::string name = folder_ + "/ranvier-XXXXXX";
  descriptor_ = mkostemp(name.data(), O_CLOEXEC);
  if (descriptor_ < 0) {
    fail("cannot make a temporary file in {}: {}; set TMPDIR to a folder that can be written", folder_, last_error());
  }
  unlink(name.c_str());
}

TemporaryFile::~TemporaryFile() { close(descriptor_); }

void TemporaryFile::append(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) {
      fail("cannot write a temporary file in {}: {}; set TMPDIR to a folder with more room", folder_, last_error());
    }
    bytes = bytes.subspan(count);
    size_ += count;
  }
}

std::shared_ptr<const MappedFile> TemporaryFile::map() const {
  return std::make_shared<const MappedFile>(descriptor_, size_);
}

void Spool::append(std::span<const std::byte> bytes) {
  if (!file_ && size_ + bytes.size() > kMemoryLimit) file_.emplace().append(std::exchange(memory_, {}));
  if (file_) {
    file_->append(bytes);
  } else {
    memory_.insert(memory_.end(), bytes.begin(), bytes.end());
  }
  size_ += bytes.size();
}

void Spool::append(const InputFile& file, uint64_t offset, uint64_t size) {
  constexpr uint64_t kChunk = 256 << 10;  // stays in the L2 cache between its read and its write
  const HostMemory buffer(std::min(size, kChunk));
  for (uint64_t done = 0; done < size; done += kChunk) {
    const std::span chunk(buffer.data(), std::min(size - done, kChunk));
    file.read(offset + done, chunk);
    append(chunk);
  }
}

void Spool::align(size_t alignment) { append(std::vector<std::byte>(round_up(size_, alignment) - size_)); }

SharedBytes Spool::finish() const {
  if (file_) {
    const auto mapped = file_->map();
    return {mapped->bytes(), mapped};
  }
  const auto memory = std::make_shared<HostMemory>(memory_.size());
  std::copy(memory_.begin(), memory_.end(), memory->data());
  return {{memory->data(), memory->size()}, memory};
}

SharedBytes snapshot(const std::filesystem::path& path) {
  const InputFile file(path);
  Spool spool;
  spool.append(file, 0, file.size());
  return spool.finish();
}

SharedBytes snapshot(std::span<const std::byte> bytes) {
  Spool spool;
  spool.append(bytes);
  return spool.finish();
}

}  // namespace ranvier
