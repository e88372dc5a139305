// Any bytes either build, down to packed weights, or are refused with an Error.
#include "base/error.h"
#include "engine/core.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  ranvier::detail::Settings settings;
  settings.threads = 1;
  try {
    ranvier::detail::Core::build(std::as_bytes(std::span(data, size)), settings);
  } catch (const ranvier::Error&) {
    return 0;
  }
  return 0;
}
