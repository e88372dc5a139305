#include "engine/settings.h"

#include "base/error.h"

namespace ranvier::detail {
namespace {

constexpr int kMaxThreads = 1024;

}  // namespace

void Settings::check() const {
  if (device == "cuda" || device.starts_with("cuda:")) {
    fail("device '{}' is not available: this release of Ranvier runs on the CPU only; use device 'cpu'", device);
  }
  if (device != "cpu") fail("unknown device '{}': expected 'cpu'", device);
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
