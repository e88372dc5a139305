#include "engine/devices.h"

#include <cstdlib>
#include <utility>

#include "base/error.h"
#include "cpu/device.h"
#include "cpu/thread_pool.h"
#include "cuda/device.h"

namespace ranvier::detail {
namespace {

#ifdef RANVIER_HAS_CUDA
constexpr bool kHasCuda = true;
#else
constexpr bool kHasCuda = false;
#endif

cuda::Precision precision_of(const Settings& settings) {
  if (settings.precision == "tf32") return cuda::Precision::Tf32;
  if (settings.precision == "fp16") return cuda::Precision::Fp16;
  return settings.precision == "bf16" ? cuda::Precision::Bf16 : cuda::Precision::Fp32;
}

void read_environment(cuda::DeviceOptions& options) {
  if (const char* text = std::getenv("RANVIER_CUDA_GRAPHS")) {
    const std::string_view mode = text;
    if (mode != "on" && mode != "flat" && mode != "off") {
      fail("RANVIER_CUDA_GRAPHS is '{}': expected 'on', 'flat' or 'off'", mode);
    }
    options.use_graphs &= mode != "off";
    options.use_conditionals = mode == "on";
  }
  if (const char* text = std::getenv("RANVIER_CUDA_TUNING_SECONDS")) {
    constexpr double kMostSeconds = 1e6;
    char* end = nullptr;
    options.tuning_seconds = std::strtod(text, &end);
    if (end == text || *end != 0 || !(options.tuning_seconds >= 0 && options.tuning_seconds <= kMostSeconds)) {
      fail("RANVIER_CUDA_TUNING_SECONDS is '{}': expected a number from 0 to {}", text, kMostSeconds);
    }
  }
}

[[maybe_unused]] cuda::DeviceOptions options_for(int ordinal, const Settings& settings, runtime::Caches saved) {
  cuda::DeviceOptions options{.ordinal = ordinal,
                              .precision = precision_of(settings),
                              .threads = settings.threads ? *settings.threads : cpu::available_threads(),
                              .use_graphs = settings.use_graphs,
                              .saved = std::move(saved),
                              .poll = settings.poll};
  const auto logger = [&](Severity severity) {
    return [=, log = settings.log, prints = std::getenv("RANVIER_CUDA_LOG") != nullptr](std::string_view message) {
      if (prints) fmt::print(stderr, "ranvier: {}\n", message);
      if (log) log(severity, message);
    };
  };
  options.inform = logger(Severity::Progress);
  options.warn = logger(Severity::Warning);
  read_environment(options);
  return options;
}

}  // namespace

std::shared_ptr<const runtime::Device> open_device(Settings& settings) {
  [[maybe_unused]] runtime::Caches saved = std::exchange(settings.caches, {});
  const std::optional<int> ordinal = settings.gpu();
  if (!ordinal) return cpu::make_device(settings.threads);
  if constexpr (kHasCuda) return cuda::make_device(options_for(*ordinal, settings, std::move(saved)));
  fail(
      "the CUDA device needs NVIDIA's driver and a build of Ranvier that has it, and this one was built for the CPU "
      "alone");
}

std::vector<std::string> usable_gpus() {
  if constexpr (kHasCuda) return cuda::usable_gpus();
  return {};
}

void add_package_folder([[maybe_unused]] const std::string& folder) {
  if constexpr (kHasCuda) cuda::add_package_folder(folder);
}

}  // namespace ranvier::detail
