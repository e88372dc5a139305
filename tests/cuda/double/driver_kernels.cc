// Modules and launches. An image is CUDA source, which the shim runs.
#include <fmt/core.h>

#include <cstring>

#include "cuda/double/driver.h"
#include "cuda/shim/shim.h"

namespace ranvier::cuda_double {
namespace {

constexpr unsigned kPlainSharedBytes = 48 << 10;
constexpr size_t kMostParameterBytes = 4096;

struct Kernel : std::enable_shared_from_this<Kernel> {
  std::shared_ptr<const std::string> source;  // null once its module is unloaded
  std::string entry;
  int device = 0;
  unsigned most_shared_bytes = kPlainSharedBytes;
  std::shared_ptr<const shim::Kernel> compiled;
};

struct Module {
  std::shared_ptr<const std::string> source;
  std::vector<std::shared_ptr<Kernel>> kernels;
};

Kernel& kernel_of(CUfunction handle) {
  if (handle == nullptr) violation("a kernel is used before it has been loaded");
  Kernel& kernel = *reinterpret_cast<Kernel*>(handle);
  if (kernel.device != current_device()) violation("a kernel is used in the context of another GPU");
  return kernel;
}

void run(Kernel& kernel, std::array<unsigned, 3> blocks, std::array<unsigned, 3> threads, unsigned shared_bytes,
         const std::vector<uintptr_t>& words) {
  if (!kernel.source) violation(fmt::format("{} runs after its module was unloaded", kernel.entry));
  if (!kernel.compiled) kernel.compiled = shim::load(*kernel.source, kernel.entry);
  if (kernel.compiled->parameter_bytes() != words.size() * sizeof(uintptr_t)) {
    violation(fmt::format("{} takes {} bytes, and was given {}", kernel.entry, kernel.compiled->parameter_bytes(),
                          words.size() * sizeof(uintptr_t)));
  }
  for (const uintptr_t word : words) {
    if (is_freed(word)) violation(fmt::format("{} is given memory that has been freed", kernel.entry));
  }
  kernel.compiled->run(blocks, threads, shared_bytes, words.data());
}

}  // namespace

RANVIER_DRIVER_DOUBLE(cuModuleLoadData, 2000, CUmodule* module, const void* image) {
  require_context("cuModuleLoadData");
  auto source = std::make_shared<const std::string>(static_cast<const char*>(image));
  if (source->find("__global__") == std::string::npos && source->find("#include") == std::string::npos) {
    return CUDA_ERROR_INVALID_IMAGE;
  }
  *module = reinterpret_cast<CUmodule>(new Module{std::move(source)});
  ++counter("modules loaded");
  ++counter("live objects");
  return CUDA_SUCCESS;
}

RANVIER_DRIVER_DOUBLE(cuModuleUnload, 2000, CUmodule handle) {
  require_context("cuModuleUnload");
  const std::unique_ptr<Module> module(reinterpret_cast<Module*>(handle));
  for (const std::shared_ptr<Kernel>& kernel : module->kernels) kernel->source.reset();
  --counter("live objects");
  return CUDA_SUCCESS;
}

RANVIER_DRIVER_DOUBLE(cuModuleGetFunction, 2000, CUfunction* function, CUmodule handle, const char* entry) {
  Module& module = *reinterpret_cast<Module*>(handle);
  if (!shim::has_kernel(*module.source, entry)) return CUDA_ERROR_NOT_FOUND;
  Kernel& kernel = *module.kernels.emplace_back(std::make_shared<Kernel>());
  kernel.source = module.source;
  kernel.entry = entry;
  kernel.device = current_device();
  *function = reinterpret_cast<CUfunction>(&kernel);
  return CUDA_SUCCESS;
}

RANVIER_DRIVER_DOUBLE(cuFuncGetAttribute, 2020, int* value, CUfunction_attribute attribute, CUfunction function) {
  kernel_of(function);
  *value = 0;
  return attribute == CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

RANVIER_DRIVER_DOUBLE(cuFuncSetAttribute, 9000, CUfunction function, CUfunction_attribute attribute, int value) {
  if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES || value < 0) return CUDA_ERROR_INVALID_VALUE;
  kernel_of(function).most_shared_bytes = value;
  return CUDA_SUCCESS;
}

RANVIER_DRIVER_DOUBLE(cuLaunchKernel, 4000, CUfunction function, unsigned blocks_x, unsigned blocks_y,
                      unsigned blocks_z, unsigned threads_x, unsigned threads_y, unsigned threads_z,
                      unsigned shared_bytes, CUstream stream, void** parameters, void** extra) {
  Kernel& kernel = kernel_of(function);
  const auto within = [](uint64_t value, uint64_t most) { return value >= 1 && value <= most; };
  if (!within(blocks_x, 0x7fffffff) || !within(blocks_y, 65535) || !within(blocks_z, 65535) || !within(threads_z, 64) ||
      !within(uint64_t{threads_x} * threads_y * threads_z, 1024) || shared_bytes > kernel.most_shared_bytes) {
    violation(fmt::format("{} is launched with {}x{}x{} blocks of {}x{}x{} threads and {} shared bytes", kernel.entry,
                          blocks_x, blocks_y, blocks_z, threads_x, threads_y, threads_z, shared_bytes));
  }
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  if (parameters || extra[0] != CU_LAUNCH_PARAM_BUFFER_POINTER || extra[2] != CU_LAUNCH_PARAM_BUFFER_SIZE || extra[4]) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  const size_t bytes = *static_cast<const size_t*>(extra[3]);
  if (!within(bytes, kMostParameterBytes) || bytes % sizeof(uintptr_t) != 0) return CUDA_ERROR_INVALID_VALUE;
  std::vector<uintptr_t> words(bytes / sizeof(uintptr_t));
  std::memcpy(words.data(), extra[1], bytes);
  enqueue(stream, kernel.entry, [=, kept = kernel.shared_from_this()] {
    run(*kept, {blocks_x, blocks_y, blocks_z}, {threads_x, threads_y, threads_z}, shared_bytes, words);
  });
  return CUDA_SUCCESS;
}

}  // namespace ranvier::cuda_double
