#include "trtexec/log.h"

#include <array>
#include <cstdio>
#include <ctime>

#include "tools/report.h"
#include "trtexec/text.h"

namespace ranvier::trtexec {

void log(Level level, std::string_view message) {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  std::array<char, 32> stamp{};
  std::strftime(stamp.data(), stamp.size(), "%m/%d/%Y-%H:%M:%S", localtime_r(&now, &local));

  std::string text;
  for (const std::string& line : split(message, '\n')) {
    text += fmt::format("[{}] [{}] {}\n", stamp.data(), static_cast<char>(level), tools::printable(line));
  }
  std::FILE* stream = level == Level::Error || level == Level::Warning ? stderr : stdout;
  std::fputs(text.c_str(), stream);
  std::fflush(stream);
}

}  // namespace ranvier::trtexec
