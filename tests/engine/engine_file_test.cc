#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "engine/helpers.h"
#include "engine/sections.h"

namespace ranvier {
namespace {

using Bytes = std::vector<std::byte>;

Bytes contents_of(const std::filesystem::path& path) {
  const SharedBytes file = snapshot(path);
  return {file.bytes.begin(), file.bytes.end()};
}

// The file with its sections changed, and its checksums right.
Bytes rewritten(const Bytes& original, const std::function<void(std::vector<detail::Section>&)>& change) {
  const SharedBytes file = snapshot(original);
  std::vector<detail::Section> sections = detail::read_sections(file);
  change(sections);
  Bytes result;
  detail::write_sections(sections, [&](auto bytes) { result.insert(result.end(), bytes.begin(), bytes.end()); });
  return result;
}

// Of the model "product", whose weights are w[i][j] = 64 i + j.
void expect_products(const Engine& engine) {
  Floats x(2 * 32);
  x[3] = 1;
  x[32 + 31] = 2;
  const Floats y = elements_of(engine.run({{"x", {x.data(), {2, 32}}}})["y"]);
  ASSERT_EQ(y.size(), 2 * 64);
  for (int j = 0; j < 64; ++j) {
    EXPECT_EQ(y[j], 64 * 3 + j);
    EXPECT_EQ(y[64 + j], 2 * (64 * 31 + j));
  }
}

class EngineFile : public testing::Test {
 protected:
  EngineFile() { std::filesystem::create_directories(folder_); }
  ~EngineFile() override { std::filesystem::remove_all(folder_); }

  Bytes saved(const std::string& model, const Options& options = {}) {
    build(model_path(model), options).save(path_);
    return contents_of(path_);
  }

  const std::filesystem::path folder_ = testing::TempDir() + "ranvier-engine-" + std::to_string(getpid());
  const std::filesystem::path path_ = folder_ / "saved.engine";
};

// Never write this file again: it stands for those that users hold.
TEST_F(EngineFile, OfVersion1StillLoads) {
  const Engine engine = load(FROZEN_ENGINES "/version1.engine");
  EXPECT_EQ(engine.inputs()[0].shape(), (std::vector<Dimension>{2, 32}));
  expect_products(engine);
}

TEST_F(EngineFile, IsTheSameAfterLoadingAndSaving) {
  const Bytes first = saved("product", Options().precision("fp16").shape("x", {1, 32}, {2, 32}, {8, 32}));
  const Engine engine = load(first);
  expect_products(engine);
  engine.save(path_);
  EXPECT_EQ(contents_of(path_), first);
  EXPECT_NE(saved("product"), first);
}

TEST_F(EngineFile, IsNotNeededOnceLoaded) {
  const Bytes original = saved("product");
  const Engine engine = load(path_);
  std::filesystem::resize_file(path_, 0);
  expect_products(engine);
  engine.save(path_);
  EXPECT_EQ(contents_of(path_), original);
}

TEST_F(EngineFile, IsRefusedWhereverItIsCutOrAltered) {
  const Bytes original = saved("affine");
  for (size_t position = 0; position < original.size(); ++position) {
    EXPECT_REFUSED(load(Span<std::byte>(original.data(), position)), "engine file");
    Bytes altered = original;
    altered[position] ^= std::byte{0x10};
    EXPECT_REFUSED(load(altered), "engine file");
  }
  Bytes longer = original;
  longer.emplace_back();
  EXPECT_REFUSED(load(longer), "goes on after its last section");
}

TEST_F(EngineFile, OfALaterReleaseLoadsUnlessItNeedsMore) {
  Bytes original = saved("product");
  const auto with_section = [&](bool required) {
    return rewritten(original, [&](auto& sections) {
      sections.insert(sections.begin(), {"future", required, std::span(original).first(5)});
    });
  };
  expect_products(load(with_section(false)));
  EXPECT_REFUSED(load(with_section(true)), "needs section 'future'");
  original[8] = std::byte{2};
  EXPECT_REFUSED(load(original), "format version 2");
}

TEST_F(EngineFile, IsCheckedBeyondItsChecksums) {
  const Bytes original = saved("product");
  EXPECT_REFUSED(load(rewritten(original, [](auto& sections) { sections.pop_back(); })), "no section 'weights'");
  for (size_t i = 0; i < 3; ++i) {
    const auto halve = [&](auto& sections) {
      sections[i].bytes = sections[i].bytes.first(sections[i].bytes.size() / 2);
    };
    EXPECT_THROW(load(rewritten(original, halve)), Error);
  }
}

TEST_F(EngineFile, IsToldFromAModel) {
  const Bytes engine = saved("affine");
  EXPECT_REFUSED(build(path_), "load it instead");
  EXPECT_REFUSED(build(engine), "load them instead");
  EXPECT_REFUSED(load(model_path("affine")), "build it instead");
}

TEST_F(EngineFile, StaysWholeWhenASaveFails) {
  const Bytes original = saved("affine");
  const Engine larger = build(model_path("product"));
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit tight{1000, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  std::string message;
  setrlimit(RLIMIT_FSIZE, &tight);
  try {
    larger.save(path_);
  } catch (const Error& error) {
    message = error.what();
  }
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);

  EXPECT_THAT(message, testing::HasSubstr("cannot write"));
  EXPECT_EQ(contents_of(path_), original);
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder_), {}), 1);
  EXPECT_REFUSED(larger.save(folder_), "it is a folder");
  EXPECT_REFUSED(larger.save(folder_ / "absent" / "a.engine"), "No such file");
}

}  // namespace
}  // namespace ranvier
