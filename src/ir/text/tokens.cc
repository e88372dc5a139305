#include "ir/text/tokens.h"

#include <charconv>

#include "base/error.h"

namespace ranvier::ir::text {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_word_letter(char c) { return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

}  // namespace

bool is_identifier(std::string_view text) {
  return !text.empty() && !is_digit(text[0]) && std::all_of(text.begin(), text.end(), is_word_letter);
}

std::string in_quotes(std::string_view text) {
  std::string result = "\"";
  for (const unsigned char c : text) {
    if (c == '"' || c == '\\') result += '\\';
    if (c >= ' ' && c <= '~') {
      result += static_cast<char>(c);
    } else {
      result += fmt::format("\\x{:02x}", c);
    }
  }
  return result + '"';
}

Tensor as_written(Tensor tensor) {
  if (tensor.dtype == DType::Complex64 || tensor.dtype == DType::Complex128) {
    tensor.shape = {2 * tensor.count()};
    tensor.dtype = tensor.dtype == DType::Complex64 ? DType::Float32 : DType::Float64;
  }
  return tensor;
}

std::string_view Scanner::rest() {
  for (;;) {
    position_ = std::min(text_.find_first_not_of(" \t\r\n", position_), text_.size());
    if (!text_.substr(position_).starts_with("//")) return text_.substr(position_);
    position_ = text_.find('\n', position_);
  }
}

std::string_view Scanner::next_word() {
  const std::string_view text = rest();
  return text.substr(0, std::find_if_not(text.begin(), text.end(), is_word_letter) - text.begin());
}

void Scanner::advance(size_t length) { last_ = position_ += length; }

bool Scanner::at_end() { return rest().empty(); }
bool Scanner::sees(char mark) { return rest().starts_with(mark); }
bool Scanner::sees_digit() { return !at_end() && is_digit(rest()[0]); }

bool Scanner::sees_attribute() {
  const size_t length = next_word().size();
  return length > 0 && rest().substr(length).starts_with('=');
}

bool Scanner::take(char mark) {
  if (!sees(mark)) return false;
  advance(1);
  return true;
}

bool Scanner::take(std::string_view keyword) {
  if (next_word() != keyword) return false;
  advance(keyword.size());
  return true;
}

void Scanner::expect(char mark) {
  if (!take(mark)) refuse(fmt::format("'{}'", mark));
}

std::string_view Scanner::word() {
  const std::string_view result = next_word();
  if (result.empty()) refuse("a name");
  advance(result.size());
  return result;
}

std::string Scanner::string() {
  expect('"');
  std::string result;
  for (std::string_view text = text_.substr(position_); !text.starts_with('"'); text = text_.substr(position_)) {
    if (text.size() < 2) fail("a string has no end");
    unsigned char c = text[0] == '\\' ? text[1] : text[0];
    const bool is_code = text.starts_with("\\x");
    if (is_code && (text.size() < 4 || std::from_chars(&text[2], text.data() + 4, c, 16).ptr != text.data() + 4)) {
      fail("\\x must be followed by two hexadecimal digits");
    }
    result += static_cast<char>(c);
    advance(is_code ? 4 : text[0] == '\\' ? 2 : 1);
  }
  advance(1);
  return result;
}

template <class T>
T Scanner::number() {
  const std::string_view text = rest();
  T value{};
  const std::from_chars_result parsed = std::from_chars(text.data(), text.data() + text.size(), value);
  if (parsed.ec != std::errc()) refuse("a number");
  advance(parsed.ptr - text.data());
  return value;
}
template int64_t Scanner::number();
template uint64_t Scanner::number();
template double Scanner::number();

void Scanner::refuse(std::string_view expected) {
  const std::string_view text = rest();
  last_ = position_;
  fail("expected {}, but found {}", expected,
       text.empty() ? "the end" : in_quotes(text.substr(0, std::min<size_t>(text.find('\n'), 20))));
}

int Scanner::line() const { return 1 + static_cast<int>(std::count(text_.begin(), text_.begin() + last_, '\n')); }

}  // namespace ranvier::ir::text
