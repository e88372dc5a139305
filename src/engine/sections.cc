#include "engine/sections.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "base/error.h"
#include "base/extents.h"

namespace ranvier::detail {
namespace {

static_assert(std::endian::native == std::endian::little, "the records below are written as they lie in memory");

using Tag = std::array<char, 8>;

constexpr Tag kMagic = {'\x89', 'R', 'A', 'N', 'V', 'I', 'E', 'R'};
constexpr uint32_t kVersion = 1;
constexpr uint64_t kRequired = 1;
constexpr size_t kAlignment = 64;
constexpr size_t kChunk = size_t{4} << 20;

struct Header {
  Tag magic;
  uint32_t version;
  uint32_t section_count;
};

struct Entry {
  Tag tag;
  uint64_t flags;
  uint64_t size;
  uint64_t checksum;
};

// Only one chunk of a mapped section is resident at a time.
void for_each_chunk(const Section& section, const ByteSink& visit) {
  for (size_t offset = 0; offset < section.bytes.size(); offset += kChunk) {
    const auto chunk = section.bytes.subspan(offset, std::min(kChunk, section.bytes.size() - offset));
    visit(chunk);
    if (section.storage) section.storage->evict(chunk.data(), chunk.size());
  }
}

uint64_t checksum(const Section& section) {
  XXH64_state_t state;
  XXH64_reset(&state, 0);
  for_each_chunk(section, [&](std::span<const std::byte> chunk) { XXH64_update(&state, chunk.data(), chunk.size()); });
  return XXH64_digest(&state);
}

template <class T>
void append(std::vector<std::byte>& bytes, const T& record) {
  bytes.resize(bytes.size() + sizeof(T));
  std::memcpy(bytes.data() + bytes.size() - sizeof(T), &record, sizeof(T));
}

std::span<const std::byte> slice(std::span<const std::byte> file, uint64_t offset, uint64_t size) {
  if (offset > file.size() || size > file.size() - offset) {
    fail("the engine file is truncated: it ends after {} bytes; save or copy it again", file.size());
  }
  return file.subspan(offset, size);
}

template <class T>
T record_at(std::span<const std::byte> file, uint64_t offset) {
  T record;
  std::memcpy(&record, slice(file, offset, sizeof(T)).data(), sizeof(T));
  return record;
}

// Ultralytics writes a length and that much JSON before the plan.
bool is_tensorrt_plan(std::span<const std::byte> file) {
  const std::string_view text(reinterpret_cast<const char*>(file.data()), file.size());
  const auto starts_at = [&](size_t offset) {
    return offset < text.size() && (text.substr(offset, 4) == "ftrt" || text.substr(offset, 4) == "ptrt");
  };
  return starts_at(0) || (text.size() > 4 && text[4] == '{' && starts_at(size_t{4} + record_at<uint32_t>(file, 0)));
}

[[noreturn]] void refuse_damaged(std::string_view sign) {
  fail("the engine file is damaged: {}; save or copy it again", sign);
}

}  // namespace

void write_sections(std::span<const Section> sections, const ByteSink& sink) {
  std::vector<std::byte> head;
  append(head, Header{kMagic, kVersion, static_cast<uint32_t>(sections.size())});
  for (const Section& section : sections) {
    Entry entry{{}, section.required ? kRequired : 0, section.bytes.size(), checksum(section)};
    section.tag.copy(entry.tag.data(), entry.tag.size());
    append(head, entry);
  }
  append(head, checksum({.bytes = head}));
  sink(head);

  constexpr std::array<std::byte, kAlignment> kZeros{};
  size_t end = head.size();
  for (const Section& section : sections) {
    const size_t start = round_up(end, kAlignment);
    sink({kZeros.data(), start - end});
    for_each_chunk(section, sink);
    end = start + section.bytes.size();
  }
}

std::vector<Section> read_sections(const SharedBytes& file) {
  const std::span<const std::byte> bytes = file.bytes;
  if (bytes.empty()) fail("the engine file is empty");
  if (is_tensorrt_plan(bytes)) {
    fail("this is an engine made by NVIDIA TensorRT, which Ranvier cannot run; rebuild it from the ONNX file");
  }
  if (!starts_as_engine(bytes)) fail("this is not a Ranvier engine file; if it is an ONNX model, build it instead");
  const auto header = record_at<Header>(bytes, 0);
  if (header.version != kVersion) {
    fail("the engine file has format version {}, and this release reads version {}; upgrade Ranvier, or build again",
         header.version, kVersion);
  }
  uint64_t end = sizeof(Header) + uint64_t{header.section_count} * sizeof(Entry);
  if (record_at<uint64_t>(bytes, end) != checksum({.bytes = slice(bytes, 0, end)})) {
    refuse_damaged("its header fails its checksum");
  }
  end += sizeof(uint64_t);

  std::vector<Section> sections;
  for (size_t i = 0; i < header.section_count; ++i) {
    const auto entry = record_at<Entry>(bytes, sizeof(Header) + i * sizeof(Entry));
    const uint64_t start = round_up(end, kAlignment);
    Section section{std::string(entry.tag.data(), strnlen(entry.tag.data(), entry.tag.size())),
                    (entry.flags & kRequired) != 0, slice(bytes, start, entry.size), file.owner.get()};
    if (std::any_of(bytes.begin() + end, bytes.begin() + start, [](std::byte byte) { return byte != std::byte{0}; })) {
      refuse_damaged("its padding is not zero");
    }
    if (checksum(section) != entry.checksum) refuse_damaged("section '" + section.tag + "' fails its checksum");
    sections.push_back(std::move(section));
    end = start + entry.size;
  }
  if (end != bytes.size()) refuse_damaged("it goes on after its last section");
  return sections;
}

bool starts_as_engine(std::span<const std::byte> bytes) {
  return bytes.size() >= sizeof(Tag) && record_at<Tag>(bytes, 0) == kMagic;
}

bool is_engine_file(const std::filesystem::path& path) {
  std::array<std::byte, sizeof(Tag)> start{};
  try {
    InputFile(path).read(0, start);
  } catch (const Error&) {
    return false;
  }
  return starts_as_engine(start);
}

}  // namespace ranvier::detail
