// Starting the driver, its GPUs and their contexts.
#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "cuda/double/driver.h"

namespace ranvier::cuda_double {
namespace {

constexpr int kMostDevices = 8;

bool is_started = false;
char contexts[kMostDevices];  // their addresses are the handles
// Plain, since engines are destroyed after a thread's objects are.
thread_local CUcontext context_stack[64];
thread_local size_t context_depth = 0;

std::map<std::string, std::pair<int, void*>>& functions() {
  static auto& table = *new std::map<std::string, std::pair<int, void*>>;
  return table;
}

std::map<std::string, int64_t>& numbers() {
  static auto& table = *new std::map<std::string, int64_t>;
  return table;
}

int version() { return static_cast<int>(setting("driver version", 13000)); }
int device_count() { return static_cast<int>(std::min<int64_t>(setting("gpus", 2), kMostDevices)); }

CUresult check_device(CUdevice device) {
  if (!is_started) return CUDA_ERROR_NOT_INITIALIZED;
  return device >= 0 && device < device_count() ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

}  // namespace

std::recursive_mutex& big_lock() {
  static auto& mutex = *new std::recursive_mutex;
  return mutex;
}

int64_t& counter(const std::string& name) { return numbers()[name]; }

int64_t& setting(const std::string& name, int64_t otherwise) {
  if (const auto found = numbers().find(name); found != numbers().end()) return found->second;
  std::string variable = "RANVIER_DOUBLE_" + name;
  for (char& letter : variable) letter = letter == ' ' ? '_' : static_cast<char>(std::toupper(letter));
  const char* text = std::getenv(variable.c_str());
  return numbers()[name] = text ? std::atoll(text) : otherwise;
}

void violation(const std::string& message) {
  fmt::print(stderr, "CUDA double: {}\n", message);
  std::abort();
}

void require_context(const char* caller) {
  if (context_depth == 0) violation(fmt::format("{} was called with no current context", caller));
}

int current_device() {
  require_context("a function of the driver");
  return static_cast<int>(reinterpret_cast<char*>(context_stack[context_depth - 1]) - contexts);
}

Registration::Registration(const char* name, int since, void* function) { functions()[name] = {since, function}; }

RANVIER_DRIVER_DOUBLE(cuInit, 2000, unsigned flags) {
  if (flags != 0) return CUDA_ERROR_INVALID_VALUE;
  is_started = device_count() > 0;
  return is_started ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

RANVIER_DRIVER_DOUBLE(cuGetErrorName, 6000, CUresult error, const char** name) {
  *name = error == CUDA_ERROR_NO_DEVICE       ? "CUDA_ERROR_NO_DEVICE"
          : error == CUDA_ERROR_INVALID_VALUE ? "CUDA_ERROR_INVALID_VALUE"
                                              : nullptr;
  return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

RANVIER_DRIVER_DOUBLE(cuGetErrorString, 6000, CUresult error, const char** text) {
  *text = error == CUDA_ERROR_NO_DEVICE ? "no CUDA-capable device is detected" : "refused by the double";
  return CUDA_SUCCESS;
}

RANVIER_DRIVER_DOUBLE(cuDeviceGetCount, 2000, int* count) {
  *count = device_count();
  return is_started ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

RANVIER_DRIVER_DOUBLE(cuDeviceGet, 2000, CUdevice* device, int ordinal) {
  *device = ordinal;
  return check_device(ordinal);
}

RANVIER_DRIVER_DOUBLE(cuDeviceGetName, 2000, char* name, int length, CUdevice device) {
  std::snprintf(name, length, "Driver double %d", device);
  return check_device(device);
}

RANVIER_DRIVER_DOUBLE(cuDeviceGetAttribute, 2000, int* value, CUdevice_attribute attribute, CUdevice device) {
  const auto architecture = static_cast<int>(setting("architecture", 90));
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *value = architecture / 10; break;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: *value = architecture % 10; break;
    // Few, so that small tensors reach the paths for large ones.
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: *value = static_cast<int>(setting("multiprocessors", 4)); break;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
      *value = architecture < 80 ? 65536 : architecture == 90 ? 232448 : 101376;
      break;
    default: return CUDA_ERROR_INVALID_VALUE;
  }
  return check_device(device);
}

RANVIER_DRIVER_DOUBLE(cuDevicePrimaryCtxRetain, 7000, CUcontext* context, CUdevice device) {
  if (const CUresult result = check_device(device)) return result;
  *context = reinterpret_cast<CUcontext>(&contexts[device]);
  return CUDA_SUCCESS;
}

RANVIER_DRIVER_DOUBLE(cuCtxPushCurrent, 4000, CUcontext context) {
  if (context == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  if (context_depth == std::size(context_stack)) violation("contexts are pushed and never popped");
  context_stack[context_depth++] = context;
  ++counter("pushed contexts");
  return CUDA_SUCCESS;
}

RANVIER_DRIVER_DOUBLE(cuCtxPopCurrent, 4000, CUcontext* context) {
  require_context("cuCtxPopCurrent");
  if (context) *context = context_stack[context_depth - 1];
  --context_depth;
  --counter("pushed contexts");
  return CUDA_SUCCESS;
}

}  // namespace ranvier::cuda_double

namespace fake = ranvier::cuda_double;

RANVIER_DOUBLE_EXPORT CUresult cuDriverGetVersion(int* version) {
  const std::lock_guard lock(fake::big_lock());
  *version = fake::version();
  return CUDA_SUCCESS;
}

// A later version than the signature's may stand for another signature, so only the exact one is served.
RANVIER_DOUBLE_EXPORT CUresult cuGetProcAddress_v2(const char* name, void** function, int version, cuuint64_t /*flags*/,
                                                   CUdriverProcAddressQueryResult* found) {
  const std::lock_guard lock(fake::big_lock());
  if (version > fake::version()) return CUDA_ERROR_INVALID_VALUE;
  const auto entry = fake::functions().find(name);
  const bool serves = entry != fake::functions().end() && entry->second.first == version;
  *function = serves ? entry->second.second : nullptr;
  if (found) *found = serves ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  return CUDA_SUCCESS;
}

RANVIER_DOUBLE_EXPORT int64_t ranvier_double_get(const char* name) {
  const std::lock_guard lock(fake::big_lock());
  return fake::counter(name);
}

RANVIER_DOUBLE_EXPORT void ranvier_double_set(const char* name, int64_t value) {
  const std::lock_guard lock(fake::big_lock());
  fake::counter(name) = value;
}
