#include "cli/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>

#include "base/error.h"
#include "tools/report.h"

namespace ranvier::cli {
namespace {

constexpr int kUsualColumns = 80;

volatile std::sig_atomic_t held_signal = 0;

void hold(int number) { held_signal = number; }

}  // namespace

void show_progress(std::string_view message) {
  if (!isatty(STDERR_FILENO)) return;
  winsize window{};
  ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
  // A line that wrapped could not be replaced.
  const int columns = window.ws_col > 0 ? window.ws_col : kUsualColumns;
  std::fprintf(stderr, "\r\033[K%.*s", columns - 1, tools::printable(message).c_str());
}

void complain(std::string_view kind, std::string_view message) {
  show_progress("");
  std::fputs(fmt::format("ranvier: {}: {}\n", kind, tools::printable_lines(message)).c_str(), stderr);
}

void log(Severity severity, std::string_view message) {
  if (severity == Severity::Progress) {
    show_progress(message);
  } else {
    complain("warning", message);
  }
}

void print(std::string_view text) {
  show_progress("");
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    fail("cannot write to standard output: {}", std::strerror(errno));
  }
}

HeldSignals::HeldSignals() {
  for (size_t i = 0; i < kSignals.size(); ++i) handlers_[i] = std::signal(kSignals[i], hold);
}

HeldSignals::~HeldSignals() {
  for (size_t i = 0; i < kSignals.size(); ++i) std::signal(kSignals[i], handlers_[i]);
  if (held_signal != 0) std::raise(held_signal);
}

}  // namespace ranvier::cli
