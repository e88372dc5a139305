// Any bytes either give a tensor, all of which can be read, or are refused with an Error.
#include "base/error.h"
#include "tools/npy.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  ranvier::StringPool strings;
  try {
    ranvier::tools::read_npy(std::as_bytes(std::span(data, size)), ranvier::DType::BFloat16, strings).clone();
  } catch (const ranvier::Error&) {
    return 0;
  }
  return 0;
}
