#pragma once

#include <fmt/core.h>

#include <string_view>

namespace ranvier::trtexec {

enum class Level : char { Error = 'E', Warning = 'W', Info = 'I', Verbose = 'V' };

// Each line of `message`, after the time and the level. Errors and warnings go to standard error.
void log(Level level, std::string_view message);

template <class... Args>
void info(fmt::format_string<Args...> format, Args&&... args) {
  log(Level::Info, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void warn(fmt::format_string<Args...> format, Args&&... args) {
  log(Level::Warning, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace ranvier::trtexec
