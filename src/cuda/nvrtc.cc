#include "cuda/nvrtc.h"

#include <nvrtc.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "base/error.h"
#include "cuda/library.h"

namespace ranvier::cuda {
namespace {

struct EmbeddedFile {
  const char* name;
  const char* text;
};

constexpr EmbeddedFile kKernelFiles[] = {
#include "kernel_sources.inc"
};

struct NvrtcTable {
  const Library& library = cuda::library(Component::Nvrtc);
  RANVIER_IMPORT(nvrtcVersion);
  RANVIER_IMPORT(nvrtcGetErrorString);
  RANVIER_IMPORT(nvrtcGetNumSupportedArchs);
  RANVIER_IMPORT(nvrtcGetSupportedArchs);
  RANVIER_IMPORT(nvrtcCreateProgram);
  RANVIER_IMPORT(nvrtcDestroyProgram);
  RANVIER_IMPORT(nvrtcCompileProgram);
  RANVIER_IMPORT(nvrtcGetProgramLogSize);
  RANVIER_IMPORT(nvrtcGetProgramLog);
  RANVIER_IMPORT(nvrtcGetCUBINSize);
  RANVIER_IMPORT(nvrtcGetCUBIN);
  RANVIER_IMPORT(nvrtcGetPTXSize);
  RANVIER_IMPORT(nvrtcGetPTX);
};

const NvrtcTable& nvrtc() {
  static const NvrtcTable table;
  return table;
}

void require_success(nvrtcResult result) {
  if (result != NVRTC_SUCCESS) fail("NVRTC failed with {}", nvrtc().nvrtcGetErrorString(result));
}

// The newest architecture that NVRTC knows and that is no newer than this one.
int nearest_architecture(int architecture) {
  int count = 0;
  require_success(nvrtc().nvrtcGetNumSupportedArchs(&count));
  std::vector<int> known(count);
  require_success(nvrtc().nvrtcGetSupportedArchs(known.data()));
  std::erase_if(known, [&](int other) { return other > architecture; });
  if (known.empty()) fail("{} cannot compile for sm_{}", nvrtc().library.path(), architecture);
  return std::ranges::max(known);
}

std::string output_of(nvrtcProgram program, decltype(&nvrtcGetPTXSize) get_size, decltype(&nvrtcGetPTX) get_bytes) {
  size_t size = 0;
  require_success(get_size(program, &size));
  std::string bytes(size, '\0');
  require_success(get_bytes(program, bytes.data()));
  return bytes;
}

}  // namespace

int nvrtc_version() {
  int major = 0;
  int minor = 0;
  require_success(nvrtc().nvrtcVersion(&major, &minor));
  return 1000 * major + 10 * minor;
}

std::string compile_source(const std::string& source, int architecture) {
  const NvrtcTable& api = nvrtc();
  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const EmbeddedFile& file : kKernelFiles) {
    names.push_back(file.name);
    texts.push_back(file.text);
  }
  nvrtcProgram program = nullptr;
  require_success(api.nvrtcCreateProgram(&program, source.c_str(), "kernel.cu", static_cast<int>(names.size()),
                                         texts.data(), names.data()));
  const std::unique_ptr<nvrtcProgram, decltype(api.nvrtcDestroyProgram)> owner(&program, api.nvrtcDestroyProgram);

  const int known = nearest_architecture(architecture);
  const bool is_native = known == architecture;
  const std::string target = fmt::format("--gpu-architecture={}_{}", is_native ? "sm" : "compute", known);
  // NVRTC takes a generic lambda for a host function unless it is told otherwise.
  const char* options[] = {target.c_str(), "--std=c++17", "--device-as-default-execution-space"};
  if (const nvrtcResult result = api.nvrtcCompileProgram(program, std::size(options), options);
      result != NVRTC_SUCCESS) {
    fail("NVRTC could not compile a kernel for sm_{} ({}):\n{}", architecture, api.nvrtcGetErrorString(result),
         output_of(program, api.nvrtcGetProgramLogSize, api.nvrtcGetProgramLog).c_str());
  }
  return is_native ? output_of(program, api.nvrtcGetCUBINSize, api.nvrtcGetCUBIN)
                   : output_of(program, api.nvrtcGetPTXSize, api.nvrtcGetPTX);
}

}  // namespace ranvier::cuda
