// A plugin whose CUDA launch calls the driver, so that it runs against the double too.
#include <dlfcn.h>

#include <cstdlib>
#include <cstring>

#include "ranvier/plugin_cpp.h"

namespace {

using namespace ranvier::plugin;

// (float32 x [n]) -> x, twice over. With `decides`, it does not tell the size ahead.
struct OnHost {
  explicit OnHost(const Attributes& attributes) : decides(attributes.has("decides")) {}

  void infer(Inference& types) const {
    types.set_output(0, RANVIER_FLOAT32, {decides ? types.decided_by_data() : 2 * types.shape(0).at(0)});
  }
  void run_cpu(Call& call) const { run(call, std::memcpy); }

  template <class Copy>
  void run(Call& call, const Copy& copy) const {
    const int64_t count = call.input(0).count();
    float* y = (decides ? call.allocate(0, {2 * count}) : call.output(0)).template data<float>();
    for (float* half : {y, y + count}) copy(half, call.input(0).data<float>(), count * sizeof(float));
  }

  bool decides;
};

struct OnBoth : OnHost {
  using OnHost::OnHost;

  void run_cpu(Call& /*call*/) const { throw std::logic_error("the host was called"); }
  void run_cuda(Call& call, void* stream) const {
    void* driver = dlopen((std::string(std::getenv("RANVIER_DOUBLE")) + "/libcuda.so.1").c_str(), RTLD_NOW);
    const auto find =
        reinterpret_cast<int (*)(const char*, void*, int, uint64_t, int*)>(dlsym(driver, "cuGetProcAddress_v2"));
    int (*copy)(void*, const void*, size_t, void*) = nullptr;
    int status = 0;
    if (find("cuMemcpyDtoDAsync", &copy, 3020, 0, &status) != 0) throw std::runtime_error("the driver has no copy");
    run(call, [&](void* to, const void* from, size_t bytes) {
      if (copy(to, from, bytes, stream) != 0) throw std::runtime_error("the copy failed");
    });
  }
};

}  // namespace

RANVIER_PLUGIN(describe<OnHost>("OnHost", "local"), describe<OnBoth>("OnBoth", "local"))
