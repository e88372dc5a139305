// The syntax of the values of trtexec's flags.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/extents.h"
#include "ranvier/port.h"
#include "ranvier/span.h"

namespace ranvier::trtexec {

std::vector<std::string> split(std::string_view text, char separator);

// These throw unless the whole of `text` is a finite number.
double to_number(std::string_view text);
int64_t to_integer(std::string_view text);

// "1x3x224x224". Rank 0 is "scalar".
Ints to_sizes(std::string_view text);
std::string sizes_text(Span<int64_t> sizes);

struct Entry {
  std::string name;
  std::string value;
};
using Entries = std::vector<Entry>;

// "name:value,...", each cut at its last colon, or after a name in single quotes.
Entries to_entries(std::string_view text);

// The value for each port, or null. A name may hold one `*`, and an empty one means the only port; an exact name wins
// over a wildcard. Throws where an entry names no port. `role` is "input" or "output".
std::vector<const std::string*> match(const Entries& entries, const std::vector<Port>& ports, std::string_view role);

}  // namespace ranvier::trtexec
