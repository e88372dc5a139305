#include "base/file.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include <fstream>

#include "ranvier/error.h"

namespace ranvier {
namespace {

class File : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove(path); }

  const std::filesystem::path path = testing::TempDir() + "ranvier_file_test_" + std::to_string(getpid());
};

TEST_F(File, ASnapshotOutlivesItsOriginalAndEviction) {
  for (const size_t size : {size_t{0}, size_t{100}, Spool::kMemoryLimit + 100}) {
    std::string text(size, 'a');
    for (size_t i = 0; i < size; i += 97) text[i] = static_cast<char>(i);
    std::ofstream(path, std::ios::binary) << text;
    const SharedBytes copy = snapshot(path);
    std::filesystem::resize_file(path, 0);
    copy.owner->evict(copy.bytes.data(), copy.bytes.size());

    EXPECT_TRUE(std::string_view(reinterpret_cast<const char*>(copy.bytes.data()), copy.bytes.size()) == text) << size;
    EXPECT_EQ(reinterpret_cast<uintptr_t>(copy.bytes.data()) % HostMemory::kAlignment, 0);
  }
}

TEST_F(File, OneThatShrinksWhileItIsOpenGivesAnError) {
  std::ofstream(path) << "twelve bytes";
  const InputFile file(path);
  std::filesystem::resize_file(path, 4);
  std::vector<std::byte> bytes(file.size());
  EXPECT_THROW(file.read(0, bytes), Error);
}

TEST_F(File, AFolderOrAMissingFileIsNamed) {
  EXPECT_THAT([&] { snapshot(path); }, testing::ThrowsMessage<Error>(testing::HasSubstr(path.string())));
  EXPECT_THAT([&] { snapshot(path.parent_path()); }, testing::ThrowsMessage<Error>(testing::HasSubstr("a folder")));
}

}  // namespace
}  // namespace ranvier
