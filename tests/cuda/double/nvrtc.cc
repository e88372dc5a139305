// NVRTC's double. A "cubin" is the source and a NUL, which the driver's double hands to the shim.
// Where RANVIER_DOUBLE_SOURCES names a folder, each source is left there for the real NVRTC to compile.
#include <fmt/core.h>
#include <nvrtc.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "cuda/double/double.h"

struct _nvrtcProgram {
  std::string source;
  bool has_cubin = false;
};

namespace {

constexpr int kArchitectures[] = {75, 80, 86, 87, 89, 90, 100, 120};

void keep_source(const std::string& source) {
  const char* folder = std::getenv("RANVIER_DOUBLE_SOURCES");
  if (folder == nullptr) return;
  std::filesystem::create_directories(folder);
  const std::string path = fmt::format("{}/{:016x}.cu", folder, std::hash<std::string>()(source));
  const std::string draft = fmt::format("{}.{}", path, gettid());
  std::ofstream(draft) << source;
  std::filesystem::rename(draft, path);
}

}  // namespace

RANVIER_DOUBLE_EXPORT nvrtcResult nvrtcVersion(int* major, int* minor) {
  *major = 13;
  *minor = 0;
  return NVRTC_SUCCESS;
}

RANVIER_DOUBLE_EXPORT const char* nvrtcGetErrorString(nvrtcResult /*result*/) { return "NVRTC_ERROR_INVALID_OPTION"; }

RANVIER_DOUBLE_EXPORT nvrtcResult nvrtcGetNumSupportedArchs(int* count) {
  *count = std::size(kArchitectures);
  return NVRTC_SUCCESS;
}

RANVIER_DOUBLE_EXPORT nvrtcResult nvrtcGetSupportedArchs(int* architectures) {
  std::ranges::copy(kArchitectures, architectures);
  return NVRTC_SUCCESS;
}

RANVIER_DOUBLE_EXPORT nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char* /*name*/,
                                                     int /*count*/, const char* const* /*headers*/,
                                                     const char* const* /*header_names*/) {
  *program = new _nvrtcProgram{source};
  return NVRTC_SUCCESS;
}

RANVIER_DOUBLE_EXPORT nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) {
  delete *program;
  *program = nullptr;
  return NVRTC_SUCCESS;
}

RANVIER_DOUBLE_EXPORT nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char* const* options) {
  program->has_cubin = std::any_of(
      options, options + count, [](std::string_view option) { return option.starts_with("--gpu-architecture=sm_"); });
  keep_source(program->source);
  return NVRTC_SUCCESS;
}

RANVIER_DOUBLE_EXPORT nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram /*program*/, size_t* size) {
  *size = 1;
  return NVRTC_SUCCESS;
}

RANVIER_DOUBLE_EXPORT nvrtcResult nvrtcGetProgramLog(nvrtcProgram /*program*/, char* log) {
  *log = '\0';
  return NVRTC_SUCCESS;
}

RANVIER_DOUBLE_EXPORT nvrtcResult nvrtcGetPTXSize(nvrtcProgram program, size_t* size) {
  *size = program->source.size() + 1;
  return NVRTC_SUCCESS;
}

RANVIER_DOUBLE_EXPORT nvrtcResult nvrtcGetPTX(nvrtcProgram program, char* text) {
  std::copy_n(program->source.c_str(), program->source.size() + 1, text);
  return NVRTC_SUCCESS;
}

// As the real one, it gives an empty cubin for a virtual architecture.
RANVIER_DOUBLE_EXPORT nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t* size) {
  *size = program->has_cubin ? program->source.size() + 1 : 0;
  return NVRTC_SUCCESS;
}

RANVIER_DOUBLE_EXPORT nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* cubin) {
  if (program->has_cubin) std::copy_n(program->source.c_str(), program->source.size() + 1, cubin);
  return NVRTC_SUCCESS;
}
