// The words, numbers and strings of the text form.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/tensor.h"

namespace ranvier::ir::text {

bool is_identifier(std::string_view text);

// In double quotes, with all but printable ASCII escaped.
std::string in_quotes(std::string_view text);

// The same bytes, with each complex number seen as its two parts.
Tensor as_written(Tensor tensor);

// Each of these skips white space and comments first. Those that give no bool throw where the text does not fit.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : text_(text) {}

  bool at_end();
  bool sees(char mark);
  bool sees_digit();
  bool sees_attribute();  // a word and '='
  bool take(char mark);
  bool take(std::string_view keyword);
  void expect(char mark);

  std::string_view word();
  std::string string();
  template <class T>  // int64_t, uint64_t or double
  T number();

  // Reads items with commas between them, up to and including `closing`.
  template <class Read>
  void list(char closing, Read read) {
    if (take(closing)) return;
    do {
      read();
    } while (take(','));
    expect(closing);
  }

  [[noreturn]] void refuse(std::string_view expected);
  // Of the last thing that was read.
  int line() const;

 private:
  std::string_view rest();
  std::string_view next_word();
  void advance(size_t length);

  std::string_view text_;
  size_t position_ = 0;
  size_t last_ = 0;  // where the last thing that was read ends
};

}  // namespace ranvier::ir::text
