// cuDNN's double. The real library checks every descriptor and makes every plan, for a described GPU in place of the
// handle's: an H100, or an Orin where RANVIER_DOUBLE_CUDNN is "orin" when the handle is made. Only running is ours.
#include <fmt/core.h>

#include <algorithm>
#include <mutex>

#include "cuda/double/cudnn_records.h"
#include "cuda/double/double.h"
#include "cuda/double/vendor.h"

struct cudnnContext {
  cudnnBackendDescriptor_t device = nullptr;
  cudaStream_t stream = nullptr;
};

namespace ranvier::cuda_double {
namespace {

#define RANVIER_CUDNN(name) RANVIER_VENDOR("libcudnn.so.9", name)

// The names of these two are deprecated.
constexpr auto kHandleOfPlan = static_cast<Record::Name>(400);
constexpr auto kHandleOfGraph = static_cast<Record::Name>(800);

// The keys are not documented, and change between versions.
std::string device_description() {
  const char* chosen = std::getenv("RANVIER_DOUBLE_CUDNN");
  const bool is_orin = chosen != nullptr && std::string_view(chosen) == "orin";
  return fmt::format(
      R"({{{},"driverVer":13000,"cudaDeviceId":0,"pciDeviceId":0,"isTccDriver":0,"warpSize":32,"supportCoopLaunch":1,
      "maxGridSize":[2147483647,65535,65535],"maxBlockSize":[1024,1024,64],"regsPerBlock":65536,
      "maxRegistersPerSM":65536,"maxThreadsPerBlock":1024,"maxSharedMemoryPerBlock":49152,
      "reservedSharedMemoryPerBlock":1024}})",
      is_orin
          ? R"("deviceVer":870,"deviceName":"Orin","multiProcessorCount":16,"maxCtasPerSM":16,"maxThreadsPerSM":1536,
                "maxSharedMemoryPerBlockOptin":166912,"totalGlobalMem":32000000000,"smClockRateKHz":1300000,
                "memClockRateKHz":1300000,"l2CacheSize":4194304)"
          : R"("deviceVer":900,"deviceName":"H100","multiProcessorCount":132,"maxCtasPerSM":32,"maxThreadsPerSM":2048,
                "maxSharedMemoryPerBlockOptin":232448,"totalGlobalMem":85000000000,"smClockRateKHz":1980000,
                "memClockRateKHz":2619000,"l2CacheSize":52428800)");
}

struct Records {
  std::mutex mutex;
  std::map<cudnnBackendDescriptor_t, std::shared_ptr<Record>> of;
};

Records& records() {
  static auto& all = *new Records;
  return all;
}

std::shared_ptr<Record> record_of(cudnnBackendDescriptor_t descriptor) {
  const std::lock_guard lock(records().mutex);
  const auto found = records().of.find(descriptor);
  if (found == records().of.end()) violation("cuDNN got a descriptor that does not exist");
  return found->second;
}

size_t bytes_of(cudnnBackendAttributeType_t type) {
  if (type == CUDNN_TYPE_BOOLEAN) return 1;
  const bool is_wide = type == CUDNN_TYPE_INT64 || type == CUDNN_TYPE_DOUBLE || type == CUDNN_TYPE_VOID_PTR ||
                       type == CUDNN_TYPE_HANDLE || type == CUDNN_TYPE_BACKEND_DESCRIPTOR;
  return is_wide ? 8 : 4;
}

void set_device(cudnnBackendDescriptor_t descriptor, Record::Name name, cudnnHandle_t handle) {
  if (RANVIER_CUDNN(cudnnBackendSetAttribute)(descriptor, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &handle->device) !=
      CUDNN_STATUS_SUCCESS) {
    violation("cuDNN does not take the description of a GPU");
  }
}

// Whether the engine of a configuration would round float32 to TF32.
bool uses_tensor_cores(cudnnBackendDescriptor_t configuration) {
  const auto get = RANVIER_CUDNN(cudnnBackendGetAttribute);
  cudnnBackendDescriptor_t engine = nullptr;
  cudnnBackendNumericalNote_t notes[CUDNN_NUMERICAL_NOTE_TYPE_COUNT];
  int64_t count = 0;
  RANVIER_CUDNN(cudnnBackendCreateDescriptor)(CUDNN_BACKEND_ENGINE_DESCRIPTOR, &engine);
  if (get(configuration, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &count, &engine) !=
          CUDNN_STATUS_SUCCESS ||
      get(engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE, std::ssize(notes), &count, notes) !=
          CUDNN_STATUS_SUCCESS) {
    violation("cuDNN has no notes on an engine");
  }
  RANVIER_CUDNN(cudnnBackendDestroyDescriptor)(engine);
  return std::count(notes, notes + count, CUDNN_NUMERICAL_NOTE_TENSOR_CORE) > 0;
}

}  // namespace

RANVIER_DOUBLE_EXPORT size_t cudnnGetVersion() { return CUDNN_VERSION; }
RANVIER_DOUBLE_EXPORT const char* cudnnGetErrorString(cudnnStatus_t status) {
  return RANVIER_CUDNN(cudnnGetErrorString)(status);
}
RANVIER_DOUBLE_EXPORT void cudnnGetLastErrorString(char* message, size_t size) {
  RANVIER_CUDNN(cudnnGetLastErrorString)(message, size);
}

RANVIER_DOUBLE_EXPORT cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  require_context("cudnnCreate");
  *handle = new cudnnContext;
  const std::string description = device_description();
  RANVIER_CUDNN(cudnnBackendCreateDescriptor)(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR, &(*handle)->device);
  RANVIER_CUDNN(cudnnBackendSetAttribute)
  ((*handle)->device, CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR, std::ssize(description) + 1,
   description.c_str());
  return RANVIER_CUDNN(cudnnBackendFinalize)((*handle)->device);
}

RANVIER_DOUBLE_EXPORT cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
  require_context("cudnnDestroy");
  return RANVIER_CUDNN(cudnnBackendDestroyDescriptor)(std::unique_ptr<cudnnContext>(handle)->device);
}

RANVIER_DOUBLE_EXPORT cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUDNN_STATUS_SUCCESS;
}

RANVIER_DOUBLE_EXPORT cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type,
                                                                 cudnnBackendDescriptor_t* descriptor) {
  const cudnnStatus_t status = RANVIER_CUDNN(cudnnBackendCreateDescriptor)(type, descriptor);
  const std::lock_guard lock(records().mutex);
  if (status == CUDNN_STATUS_SUCCESS) records().of[*descriptor] = std::make_shared<Record>(Record{type});
  return status;
}

RANVIER_DOUBLE_EXPORT cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor) {
  const std::lock_guard lock(records().mutex);
  records().of.erase(descriptor);
  return RANVIER_CUDNN(cudnnBackendDestroyDescriptor)(descriptor);
}

RANVIER_DOUBLE_EXPORT cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor,
                                                             cudnnBackendAttributeName_t name,
                                                             cudnnBackendAttributeType_t type, int64_t count,
                                                             const void* values) {
  const std::shared_ptr<Record> record = record_of(descriptor);
  const auto* bytes = static_cast<const char*>(values);
  record->attributes[name].assign(bytes, bytes + count * bytes_of(type));
  if (type == CUDNN_TYPE_BACKEND_DESCRIPTOR) {
    for (cudnnBackendDescriptor_t part : record->values<cudnnBackendDescriptor_t>(name))
      record->parts[name].push_back(record_of(part));
  }
  if (type == CUDNN_TYPE_HANDLE) return CUDNN_STATUS_SUCCESS;
  return RANVIER_CUDNN(cudnnBackendSetAttribute)(descriptor, name, type, count, values);
}

RANVIER_DOUBLE_EXPORT cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t descriptor,
                                                             cudnnBackendAttributeName_t name,
                                                             cudnnBackendAttributeType_t type, int64_t most,
                                                             int64_t* count, void* values) {
  const cudnnStatus_t status = RANVIER_CUDNN(cudnnBackendGetAttribute)(descriptor, name, type, most, count, values);
  // A configuration belongs to the graph that it was proposed for.
  for (int64_t i = 0; name == CUDNN_ATTR_ENGINEHEUR_RESULTS && i < most; ++i) {
    record_of(static_cast<cudnnBackendDescriptor_t*>(values)[i])->parts = record_of(descriptor)->parts;
  }
  return status;
}

RANVIER_DOUBLE_EXPORT cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor) {
  const std::shared_ptr<Record> record = record_of(descriptor);
  if (record->type == CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR) {
    const Record& graph = record->part(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH);
    set_device(descriptor, CUDNN_ATTR_ENGINEHEUR_DEVICEPROP, graph.value<cudnnHandle_t>(kHandleOfGraph));
  } else if (record->type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR) {
    set_device(descriptor, CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP, record->value<cudnnHandle_t>(kHandleOfPlan));
  }
  return RANVIER_CUDNN(cudnnBackendFinalize)(descriptor);
}

RANVIER_DOUBLE_EXPORT cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan,
                                                        cudnnBackendDescriptor_t pack) {
  require_context("cudnnBackendExecute");
  int64_t workspace_bytes = 0;
  int64_t count = 0;
  const cudnnStatus_t status = RANVIER_CUDNN(cudnnBackendGetAttribute)(plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE,
                                                                       CUDNN_TYPE_INT64, 1, &count, &workspace_bytes);
  if (status != CUDNN_STATUS_SUCCESS) return status;
  const std::shared_ptr<Record> planned = record_of(plan);
  const Record& graph =
      planned->part(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG).part(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH);
  count_call("cuDNN convolutions");
  if (graph.parts.at(CUDNN_ATTR_OPERATIONGRAPH_OPS).size() > 1) count_call("cuDNN epilogues");
  const bool rounds =
      uses_tensor_cores(planned->value<cudnnBackendDescriptor_t>(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG));
  enqueue(handle->stream, "cudnnBackendExecute", [graph, addresses = record_of(pack), workspace_bytes, rounds] {
    use_workspace(addresses->value<void*>(CUDNN_ATTR_VARIANT_PACK_WORKSPACE), workspace_bytes);
    run_operations(graph, *addresses, rounds);
  });
  return CUDNN_STATUS_SUCCESS;
}

}  // namespace ranvier::cuda_double
