#include "cuda/card.h"

#include <cstring>
#include <map>
#include <mutex>

namespace ranvier::cuda {
namespace {

constexpr int kOldestArchitecture = 75;

CUdevice handle_of(int ordinal) {
  CUdevice device = 0;
  check(driver().cuDeviceGet(&device, ordinal), "finding the GPU");
  return device;
}

}  // namespace

int Card::count() {
  int count = 0;
  check(driver().cuDeviceGetCount(&count), "counting GPUs");
  return count;
}

Hardware Card::describe(int ordinal) {
  const CUdevice device = handle_of(ordinal);
  const auto attribute = [&](CUdevice_attribute which) {
    int value = 0;
    check(driver().cuDeviceGetAttribute(&value, which, device), "asking about the GPU");
    return value;
  };
  std::array<char, 256> name{};
  check(driver().cuDeviceGetName(name.data(), name.size() - 1, device), "asking about the GPU");
  return {.name = name.data(),
          .ordinal = ordinal,
          .architecture = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                          attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
          .multiprocessors = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
          .shared_bytes_per_block = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)};
}

bool Card::is_supported(const Hardware& hardware) { return hardware.architecture >= kOldestArchitecture; }

const Card& Card::open(int ordinal) {
  // Never destroyed, since an engine may be, after the statics and the driver have gone.
  static auto& cards = *new std::map<int, Card>;
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  return cards.try_emplace(ordinal, ordinal).first->second;
}

Card::Card(int ordinal) {
  if (const int present = count(); ordinal >= present) {
    fail("there is no GPU {}: NVIDIA's driver finds {}, numbered from 0", ordinal, present);
  }
  hardware_ = describe(ordinal);
  if (!is_supported(hardware_)) {
    fail("the GPU '{}' has compute capability {}.{}, and Ranvier needs 7.5 (Turing) or later", hardware_.name,
         hardware_.architecture / 10, hardware_.architecture % 10);
  }
  check(driver().cuDevicePrimaryCtxRetain(&context_, handle_of(ordinal)), "starting the GPU");
  transfers_ = make_stream();
}

Card::Use::~Use() {
  CUcontext popped = nullptr;
  if (pushed_) driver().cuCtxPopCurrent(&popped);
}

runtime::DeviceMemory Card::allocate(size_t bytes) const {
  const Use use(*this);
  CUdeviceptr address = 0;
  const CUresult result = driver().cuMemAlloc(&address, std::max<size_t>(bytes, 1));
  if (result == CUDA_ERROR_OUT_OF_MEMORY) {
    size_t free = 0;
    size_t total = 0;
    driver().cuMemGetInfo(&free, &total);
    fail("out of memory on the GPU: cannot allocate {} bytes, as {} of its {} are free", bytes, free, total);
  }
  check(result, "allocating memory");
  return {bytes_at(address), [this](std::byte* data) {
            const Use use(*this);
            driver().cuMemFree(device_pointer(data));
          }};
}

std::shared_ptr<std::byte> Card::allocate_pinned(size_t bytes) const {
  const Use use(*this);
  void* memory = nullptr;
  const CUresult result = driver().cuMemHostAlloc(&memory, std::max<size_t>(bytes, 1), CU_MEMHOSTALLOC_DEVICEMAP);
  if (result == CUDA_ERROR_OUT_OF_MEMORY) fail("out of memory: cannot pin {} bytes of the host's", bytes);
  check(result, "allocating pinned memory");
  return {static_cast<std::byte*>(memory), [this](std::byte* data) {
            const Use use(*this);
            driver().cuMemFreeHost(data);
          }};
}

std::shared_ptr<CUstream_st> Card::make_stream() const {
  const Use use(*this);
  CUstream stream = nullptr;
  check(driver().cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING), "making a stream");
  return {stream, [this](CUstream made) {
            const Use use(*this);
            driver().cuStreamDestroy(made);
          }};
}

std::shared_ptr<CUevent_st> Card::make_event(bool timed) const {
  const Use use(*this);
  CUevent event = nullptr;
  check(driver().cuEventCreate(&event, timed ? CU_EVENT_DEFAULT : CU_EVENT_DISABLE_TIMING), "making an event");
  return {event, [this](CUevent made) {
            const Use use(*this);
            driver().cuEventDestroy(made);
          }};
}

bool Card::holds(const void* data) const {
  if (data == nullptr) return false;
  // Unlike its singular form, this call takes memory that CUDA does not know, and leaves the defaults.
  unsigned type = 0;
  int ordinal = 0;
  unsigned managed = 0;
  CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                 CU_POINTER_ATTRIBUTE_IS_MANAGED};
  void* answers[] = {&type, &ordinal, &managed};
  check(driver().cuPointerGetAttributes(std::size(asked), asked, answers, device_pointer(data)), "placing an address");
  if (managed != 0) return true;
  if (type != CU_MEMORYTYPE_DEVICE) return false;
  if (ordinal != hardware_.ordinal) {
    fail("the memory is on cuda:{}, and the engine runs on cuda:{}", ordinal, hardware_.ordinal);
  }
  return true;
}

void Card::copy(std::byte* to, const std::byte* from, size_t bytes) const {
  if (bytes == 0) return;
  const Use use(*this);
  const Driver& cu = driver();
  CUstream stream = transfers_.get();
  if (holds(to)) {
    check(holds(from) ? cu.cuMemcpyDtoDAsync(device_pointer(to), device_pointer(from), bytes, stream)
                      : cu.cuMemcpyHtoDAsync(device_pointer(to), from, bytes, stream),
          "copying to the GPU");
  } else if (holds(from)) {
    check(cu.cuMemcpyDtoHAsync(to, device_pointer(from), bytes, stream), "copying from the GPU");
  } else {
    std::memmove(to, from, bytes);
  }
  check(cu.cuStreamSynchronize(stream), "copying");
}

}  // namespace ranvier::cuda
