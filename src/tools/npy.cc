#include "tools/npy.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <codecvt>
#include <cstring>
#include <locale>

#include "base/error.h"

namespace ranvier::tools {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kHeaderAlignment = 64;

using Utf32 = std::wstring_convert<std::codecvt_utf8<char32_t>, char32_t>;

struct Code {
  std::string_view text;
  DType dtype;
};

constexpr std::array<Code, 14> kCodes = {{
    {"b1", DType::Bool},
    {"i1", DType::Int8},
    {"i2", DType::Int16},
    {"i4", DType::Int32},
    {"i8", DType::Int64},
    {"u1", DType::UInt8},
    {"u2", DType::UInt16},
    {"u4", DType::UInt32},
    {"u8", DType::UInt64},
    {"f2", DType::Float16},
    {"f4", DType::Float32},
    {"f8", DType::Float64},
    {"c8", DType::Complex64},
    {"c16", DType::Complex128},
}};

const Code* code_of(DType dtype) {
  const auto* code = std::find_if(kCodes.begin(), kCodes.end(), [&](const Code& c) { return c.dtype == dtype; });
  return code == kCodes.end() ? nullptr : code;
}

struct Header {
  std::string_view descr;  // a byte order, a kind and a width, such as "<f4"
  bool fortran_order = false;
  Extents shape;
  std::string_view data;
};

[[noreturn]] void refuse_header() { fail("its .npy header is damaged"); }

void skip(std::string_view& text, std::string_view characters) {
  text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
}

int64_t take_size(std::string_view& text) {
  int64_t size = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
  if (error != std::errc() || size < 0) refuse_header();
  text.remove_prefix(end - text.data());
  return size;
}

// What follows a key in the header, which is a Python dict.
std::string_view after_key(std::string_view dict, std::string_view key) {
  const size_t position = dict.find(key);
  if (position == std::string_view::npos) refuse_header();
  dict.remove_prefix(position + key.size());
  skip(dict, ": ");
  return dict;
}

Header parse_header(std::string_view file) {
  constexpr size_t kLengthOffset = kMagic.size() + 2;
  if (file.size() < kLengthOffset + sizeof(uint32_t)) refuse_header();
  const size_t length_size = file[kMagic.size()] == 1 ? sizeof(uint16_t) : sizeof(uint32_t);
  uint32_t length = 0;
  std::memcpy(&length, file.data() + kLengthOffset, length_size);
  file.remove_prefix(kLengthOffset + length_size);
  if (length > file.size()) refuse_header();
  const std::string_view dict = file.substr(0, length);

  Header header;
  header.data = file.substr(length);
  header.fortran_order = after_key(dict, "'fortran_order'").starts_with("True");
  const std::string_view descr = after_key(dict, "'descr'");
  if (!descr.starts_with('\'')) fail("it holds an array of records, which is no tensor");
  header.descr = descr.substr(1, descr.find('\'', 1) - 1);
  if (header.descr.size() < 2) refuse_header();
  std::string_view shape = after_key(dict, "'shape'");
  for (skip(shape, "( "); !shape.starts_with(')'); skip(shape, ", ")) header.shape.push_back(take_size(shape));
  return header;
}

struct Element {
  DType dtype = DType::Undefined;
  int64_t bytes = 0;
  int64_t word = 1;  // the bytes that a byte order applies to
};

Element element_of(std::string_view descr, DType expected) {
  const char kind = descr[1];
  if (kind == 'O') fail("it holds pickled Python objects; save strings with dtype=str");
  for (const Code& code : kCodes) {
    const auto bytes = static_cast<int64_t>(size_of(code.dtype));
    if (descr.substr(1) == code.text) return {code.dtype, bytes, kind == 'c' ? bytes / 2 : bytes};
  }
  std::string_view rest = descr.substr(2);
  const int64_t width = take_size(rest);
  if (kind == 'S') return {DType::String, width};
  if (kind == 'U') return {DType::String, byte_count(DType::UInt32, Extents{width}), sizeof(char32_t)};
  const bool unnamed = expected != DType::String && expected != DType::Undefined && code_of(expected) == nullptr;
  if ((kind == 'V' || kind == 'f') && unnamed && width == size_of(expected)) return {expected, width, width};
  fail("its element type '{}' cannot be read as {}", descr, name_of(expected));
}

// Copies the elements into row-major order, and this machine's byte order.
void unpack(const Header& header, const Element& element, std::byte* to) {
  const auto* from = reinterpret_cast<const std::byte*>(header.data.data());
  if (header.fortran_order) {
    const Extents strides = dense_strides(header.shape);
    for (int64_t index = 0; index < element_count(header.shape); ++index) {
      int64_t position = 0;
      int64_t rest = index;
      for (size_t axis = 0; axis < strides.size(); rest /= header.shape[axis++]) {
        position += rest % header.shape[axis] * strides[axis];
      }
      std::copy_n(from + index * element.bytes, element.bytes, to + position * element.bytes);
    }
  } else {
    std::copy_n(from, header.data.size(), to);
  }
  if (header.descr[0] != '>') return;
  for (std::byte* word = to; word < to + header.data.size(); word += element.word) {
    std::reverse(word, word + element.word);
  }
}

template <class Char>
std::basic_string<Char> unpadded(const std::byte* data, size_t bytes) {
  std::basic_string<Char> text(reinterpret_cast<const Char*>(data), bytes / sizeof(Char));
  text.erase(text.find_last_not_of(Char{0}) + 1);
  return text;
}

Tensor read_strings(const Header& header, const Element& element, StringPool& strings) {
  const HostMemory padded(header.data.size());
  unpack(header, element, padded.data());
  Tensor tensor = Tensor::allocate(DType::String, header.shape);
  try {
    for (int64_t i = 0; i < tensor.count(); ++i) {
      const std::byte* item = padded.data() + i * element.bytes;
      tensor.as<StringElement>()[i] =
          strings.intern(header.descr[1] == 'U' ? Utf32().to_bytes(unpadded<char32_t>(item, element.bytes))
                                                : unpadded<char>(item, element.bytes));
    }
  } catch (const std::range_error&) {
    fail("one of its strings is not valid Unicode");
  }
  return tensor;
}

void write_header(std::string_view descr, Span<int64_t> shape, const detail::ByteSink& sink) {
  std::string dict = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': (", descr);
  for (const int64_t size : shape) dict += fmt::format("{}, ", size);
  dict += ")}";
  constexpr size_t kPrefix = kMagic.size() + 4;
  const size_t length = round_up(kPrefix + dict.size() + 1, kHeaderAlignment) - kPrefix;
  dict.resize(length - 1, ' ');
  const std::string version_and_length = {1, 0, static_cast<char>(length), static_cast<char>(length >> 8)};
  const std::string header = std::string(kMagic) + version_and_length + dict + '\n';
  sink(std::as_bytes(std::span(header)));
}

void write_strings(const Value& tensor, const detail::ByteSink& sink) {
  std::vector<std::u32string> texts;
  size_t width = 1;
  try {
    for (const std::string_view text : tensor.elements<std::string_view>()) {
      width = std::max(width, texts.emplace_back(Utf32().from_bytes(std::string(text))).size());
    }
  } catch (const std::range_error&) {
    fail("a string is not valid UTF-8, so it cannot be written to a .npy file");
  }
  std::u32string padded;
  for (const std::u32string& text : texts) padded.append(text).append(width - text.size(), 0);
  write_header(fmt::format("<U{}", width), tensor.shape(), sink);
  sink(std::as_bytes(std::span(padded)));
}

std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace

bool starts_as_npy(std::span<const std::byte> bytes) { return as_text(bytes).starts_with(kMagic); }

Tensor read_npy(std::span<const std::byte> bytes, DType expected, StringPool& strings) {
  if (!starts_as_npy(bytes)) fail("it is not a .npy file");
  const Header header = parse_header(as_text(bytes));
  const Element element = element_of(header.descr, expected);
  if (element.bytes == 0) refuse_header();
  const int64_t needed = element_count(Extents{element_count(header.shape), element.bytes});
  if (needed != header.data.size()) {
    fail("its shape {} needs {} bytes of data, and it has {}", to_string(header.shape), needed, header.data.size());
  }
  if (element.dtype == DType::String) return read_strings(header, element, strings);
  Tensor tensor = Tensor::allocate(element.dtype, header.shape);
  unpack(header, element, tensor.data);
  return tensor;
}

void write_npy(const Value& tensor, const detail::ByteSink& sink) {
  if (tensor.dtype() == DType::String) return write_strings(tensor, sink);
  const Code* code = code_of(tensor.dtype());
  const size_t width = size_of(tensor.dtype());
  write_header(code ? fmt::format("{}{}", width == 1 ? '|' : '<', code->text) : fmt::format("|V{}", width),
               tensor.shape(), sink);
  sink({static_cast<const std::byte*>(tensor.data()), tensor.bytes()});
}

}  // namespace ranvier::tools
