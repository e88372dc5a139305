#pragma once

#include <array>
#include <csignal>
#include <string_view>

#include "ranvier/options.h"

namespace ranvier::cli {

// Replaces the line of progress on standard error, where that is a terminal. An empty message clears it.
void show_progress(std::string_view message);

// A line on standard error, after "ranvier: KIND: ".
void complain(std::string_view kind, std::string_view message);

void log(Severity severity, std::string_view message);

// Writes to standard output, or throws.
void print(std::string_view text);

// Makes Ctrl-C and SIGTERM wait until it is destroyed, so that they leave no partial file.
class HeldSignals {
 public:
  HeldSignals();
  HeldSignals(const HeldSignals&) = delete;
  HeldSignals& operator=(const HeldSignals&) = delete;
  ~HeldSignals();

 private:
  static constexpr std::array kSignals = {SIGINT, SIGTERM, SIGHUP};
  std::array<void (*)(int), kSignals.size()> handlers_{};
};

}  // namespace ranvier::cli
