#include "base/atomic_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <system_error>

#include "base/error.h"

namespace ranvier {

AtomicFile::AtomicFile(std::filesystem::path path) : path_(std::move(path)) {
  struct stat old {};
  const bool replaces = stat(path_.c_str(), &old) == 0;
  if (replaces && !S_ISREG(old.st_mode)) {
    fail("cannot write '{}': it is {}", path_.string(), S_ISDIR(old.st_mode) ? "a folder" : "not a regular file");
  }
  // In the same folder, since only a rename within one file system is atomic.
  partial_ = path_.parent_path() / fmt::format(".ranvier-{:08x}.partial", std::random_device()());
  descriptor_ = open(partial_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor_ < 0) refuse();
  if (replaces) fchmod(descriptor_, old.st_mode & 0777);
}

AtomicFile::~AtomicFile() {
  close(descriptor_);
  if (!partial_.empty()) unlink(partial_.c_str());
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes = bytes.subspan(written);
    } else if (errno != EINTR) {
      refuse();
    }
  }
}

void AtomicFile::commit() {
  if (fsync(descriptor_) != 0 || rename(partial_.c_str(), path_.c_str()) != 0) refuse();
  partial_.clear();
}

void AtomicFile::refuse() const {
  const std::string cause = std::generic_category().message(errno);
  fail("cannot write '{}': {}", path_.string(), cause);
}

}  // namespace ranvier
