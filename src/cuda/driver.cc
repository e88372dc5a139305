#include "cuda/driver.h"

#include "base/error.h"
#include "cuda/library.h"

namespace ranvier::cuda {
namespace {

constexpr int kOldestVersion = 12000;
// 12.3 has the calls, and lacks copies and nested conditions inside a body.
constexpr int kConditionalsVersion = 12040;

std::string describe(const Driver& table, CUresult result) {
  const char* name = nullptr;
  const char* text = nullptr;
  if (table.cuGetErrorName(result, &name) != CUDA_SUCCESS || table.cuGetErrorString(result, &text) != CUDA_SUCCESS) {
    return fmt::format("error {}", static_cast<int>(result));
  }
  return fmt::format("{} ({})", text, name);
}

Driver load() {
  const Library& opened = library(Component::Driver);
  Driver table;
  const auto get_version = reinterpret_cast<PFN_cuDriverGetVersion_v2020>(opened.require("cuDriverGetVersion"));
  if (get_version(&table.version) != CUDA_SUCCESS) {
    fail("the CUDA device needs NVIDIA's driver, and {} is only a stub of it; install the driver, or use the CPU",
         opened.path());
  }
  if (table.version < kOldestVersion) {
    fail("NVIDIA's driver supports CUDA {}.{}, and Ranvier needs 12 or later; upgrade the driver", table.version / 1000,
         table.version % 1000 / 10);
  }

  const auto get_address = reinterpret_cast<PFN_cuGetProcAddress_v12000>(opened.require("cuGetProcAddress_v2"));
  const auto resolve = [&](const char* name, int since) {
    void* function = nullptr;
    CUdriverProcAddressQueryResult found{};
    if (get_address(name, &function, since, CU_GET_PROC_ADDRESS_LEGACY_STREAM, &found) != CUDA_SUCCESS || !function) {
      fail("NVIDIA's driver {} has no {}", opened.path(), name);
    }
    return function;
  };
#define RANVIER_RESOLVE(name, since) table.name = reinterpret_cast<PFN_##name##_v##since>(resolve(#name, since));
  RANVIER_DRIVER_FUNCTIONS(RANVIER_RESOLVE)
  table.has_conditionals = table.version >= kConditionalsVersion;
  if (table.has_conditionals) {
    RANVIER_CONDITIONAL_FUNCTIONS(RANVIER_RESOLVE)
  }
#undef RANVIER_RESOLVE

  if (const CUresult result = table.cuInit(0); result != CUDA_SUCCESS) {
    fail("NVIDIA's driver did not start: {}", describe(table, result));
  }
  return table;
}

}  // namespace

const Driver& driver() {
  static const Driver table = load();
  return table;
}

void fail_in_driver(CUresult result, std::string_view doing) {
  fail("CUDA failed while {}: {}", doing, describe(driver(), result));
}

}  // namespace ranvier::cuda
