// A plugin with one operator, com.example.SoftThreshold, which moves each element `amount` towards 0 and says which
// ones are left. To build and use it:
//
//     c++ -std=c++17 -O2 -shared -fPIC -I include examples/plugin/soft_threshold.cc -o libsoft_threshold.so
//     ranvier build model.onnx --plugin libsoft_threshold.so -o model.engine
#include <cmath>

#include "ranvier/plugin_cpp.h"

namespace {

namespace plugin = ranvier::plugin;

class SoftThreshold {
 public:
  explicit SoftThreshold(const plugin::Attributes& attributes) : amount_(attributes.get<float>("amount", 0.5F)) {}

  void infer(plugin::Inference& types) const {
    if (types.dtype(0) != RANVIER_FLOAT32) throw std::invalid_argument("its input must be float32");
    types.set_output(0, RANVIER_FLOAT32, types.shape(0));
    types.set_output(1, RANVIER_BOOL, types.shape(0));
  }

  void run_cpu(plugin::Call& call) const {
    const float* x = call.input(0).data<float>();
    float* y = call.output(0).data<float>();
    bool* is_left = call.output(1).data<bool>();
    for (int64_t i = 0, count = call.input(0).count(); i < count; ++i) {
      is_left[i] = std::abs(x[i]) > amount_;
      y[i] = is_left[i] ? x[i] - std::copysign(amount_, x[i]) : 0;
    }
  }

 private:
  float amount_;
};

}  // namespace

RANVIER_PLUGIN(plugin::describe<SoftThreshold>("SoftThreshold", "com.example"))
