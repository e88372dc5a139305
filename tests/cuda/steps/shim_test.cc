// The shim is the proof that the kernels are sound, so it is shown to catch what is not.
#include <dlfcn.h>

#include <cmath>

#include "cuda/card.h"
#include "cuda/steps/cases.h"

namespace ranvier::test {
namespace {

using cuda::driver;

constexpr const char* kFaultyKernels = R"(
struct Parameter { float* data; };
struct alignas(16) Four { float at[4]; };
template <int kSize, bool kWaits> __device__ void swap_warps(float* data) {
  __shared__ float values[kSize];
  values[threadIdx.x] = threadIdx.x;
  if (kWaits) __syncthreads();
  if (threadIdx.x == 0) *data = values[32];
}
extern "C" __global__ void sound(Parameter p) { swap_warps<64, true>(p.data); }
extern "C" __global__ void lacks_barrier(Parameter p) { swap_warps<64, false>(p.data); }
extern "C" __global__ void overflows_shared(Parameter p) { swap_warps<63, true>(p.data); }
extern "C" __global__ void diverges(Parameter) { if (threadIdx.x < 40) __syncthreads(); }
extern "C" __global__ void misaligns(Parameter p) { *p.data = reinterpret_cast<Four*>(p.data + 1)->at[0]; }
extern "C" __global__ void overruns(Parameter p) { *p.data = p.data[threadIdx.x]; }
)";

// The first of 63 floats, after a block of 64 threads has run.
float result_of(const char* entry, const char* order = "forward") {
  const ScopedVariable variable("RANVIER_SHIM_ORDER", order);
  const cuda::Card& card = cuda::Card::open(0);
  const cuda::Card::Use use(card);
  const auto stream = card.make_stream();
  const runtime::DeviceMemory memory = card.allocate(63 * sizeof(float));
  const std::shared_ptr<std::byte> pinned = card.allocate_pinned(sizeof(float));
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  driver().cuModuleLoadData(&module, kFaultyKernels);
  driver().cuModuleGetFunction(&function, module, entry);
  std::byte* data = memory.get();
  size_t bytes = sizeof(data);
  void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &data, CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes, CU_LAUNCH_PARAM_END};
  driver().cuLaunchKernel(function, 1, 1, 1, 64, 1, 1, 0, stream.get(), nullptr, extra);
  driver().cuMemcpyDtoHAsync(pinned.get(), cuda::device_pointer(data), sizeof(float), stream.get());
  driver().cuStreamSynchronize(stream.get());
  driver().cuModuleUnload(module);
  return *reinterpret_cast<float*>(pinned.get());
}

TEST(Shim, AMissingBarrierShowsInSomeOrder) {
  EXPECT_EQ(result_of("sound", "forward"), 32);
  EXPECT_EQ(result_of("sound", "reverse"), 32);
  EXPECT_EQ(result_of("lacks_barrier", "reverse"), 32);
  EXPECT_TRUE(std::isnan(result_of("lacks_barrier", "forward")));
}

TEST(Shim, EndsTheProcessOnAFault) {
  EXPECT_DEATH(result_of("diverges"), "thread 32 waits for its block on line .*, but thread 40 has returned");
  EXPECT_DEATH(result_of("misaligns"), "misaligned address");
  EXPECT_DEATH(result_of("overflows_shared"), "index 63 out of bounds");
  if (dlsym(RTLD_DEFAULT, "__asan_init") == nullptr) GTEST_SKIP() << "only ASan sees a read beyond device memory";
  EXPECT_DEATH(result_of("overruns"), "AddressSanitizer");
}

}  // namespace
}  // namespace ranvier::test
