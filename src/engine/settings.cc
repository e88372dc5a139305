#include "engine/settings.h"

#include <charconv>

#include "base/error.h"

namespace ranvier::detail {
namespace {

constexpr int kMaxThreads = 1024;

}  // namespace

std::optional<int> Settings::gpu() const {
  constexpr std::string_view kNumbered = "cuda:";
  if (device == "cpu") return std::nullopt;
  if (device == "cuda") return 0;
  if (device.starts_with(kNumbered)) {
    int ordinal = -1;
    const char* const end = device.data() + device.size();
    if (std::from_chars(device.data() + kNumbered.size(), end, ordinal).ptr == end && ordinal >= 0) return ordinal;
  }
  fail("unknown device '{}': expected 'cpu', 'cuda', or one such as 'cuda:1'", device);
}

void Settings::check() const {
  gpu();
  if (threads && (*threads < 1 || *threads > kMaxThreads)) {
    fail("threads is {}: expected a number from 1 to {}", *threads, kMaxThreads);
  }
  if (precision && precision != "fp32" && precision != "tf32" && precision != "fp16" && precision != "bf16") {
    fail("unknown precision '{}': expected 'fp32', 'tf32', 'fp16' or 'bf16'", *precision);
  }
}

void Settings::progress(std::string_view message) const {
  if (log) log(Severity::Progress, message);
  if (poll) poll();
}

}  // namespace ranvier::detail
