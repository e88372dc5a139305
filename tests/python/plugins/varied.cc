// Operators that between them use all of the interface, and some that misuse it.
#include <algorithm>
#include <atomic>

#include "ranvier/plugin_cpp.h"

namespace {

using namespace ranvier::plugin;

// (x [n], optional y [n]) -> the sum of each pair of elements of x + y, through the workspace
struct PairSums {
  void infer(Inference& types) const {
    const Size n = types.shape(0).at(0);
    if (types.dtype(1) != RANVIER_ABSENT) types.require(equal(n, types.shape(1).at(0)), "x and y must be as long");
    types.set_output(0, RANVIER_FLOAT32, {floor_divide(n, 2)});
    types.set_workspace(n * sizeof(float));
  }
  void run_cpu(Call& call) const {
    auto* sums = static_cast<float*>(call.workspace());
    const bool has_y = call.input_count() > 1 && call.input(1).dtype() != RANVIER_ABSENT;
    for (int64_t i = 0; i < call.input(0).count(); ++i) {
      sums[i] = call.input(0).data<float>()[i] + (has_y ? call.input(1).data<float>()[i] : 0);
    }
    for (int64_t i = 0; i < call.output(0).count(); ++i)
      call.output(0).data<float>()[i] = sums[2 * i] + sums[2 * i + 1];
  }
};

// (x) -> its positive elements, and whether each is one
struct Positives {
  explicit Positives(const Attributes& attributes) : misuse(attributes.get<std::string>("misuse", "")) {}

  void infer(Inference& types) const {
    if (misuse == "untyped") return;
    const Size count = types.decided_by_data();
    types.set_output(0, RANVIER_FLOAT32, {misuse == "arithmetic" ? count + 1 : count, 1});
    types.set_output(1, RANVIER_BOOL, types.shape(0));
  }
  void run_cpu(Call& call) const {
    if (misuse == "unallocated") return;
    const float* begin = call.input(0).data<float>();
    const float* end = begin + call.input(0).count();
    if (std::count(begin, end, 13) > 0) throw std::runtime_error("13 is unlucky");
    const auto is_positive = [](float x) { return x > 0; };
    const Tensor kept = call.allocate(0, {std::count_if(begin, end, is_positive), misuse == "reshaped" ? 2 : 1});
    std::copy_if(begin, end, kept.data<float>(), is_positive);
    std::transform(begin, end, call.output(1).data<bool>(), is_positive);
  }

  std::string misuse;
};

// (strings) -> each followed by the attributes
struct Describe {
  explicit Describe(const Attributes& attributes) {
    for (const int64_t number : attributes.list<int64_t>("numbers")) suffix += " " + std::to_string(number);
    for (const std::string& word : attributes.list<std::string>("words")) suffix += " " + word;
    suffix += " " + std::to_string(attributes.list<int32_t>("table").at(3));
  }

  void infer(Inference& types) const { types.set_output(0, RANVIER_STRING, types.shape(0)); }
  void run_cpu(Call& call) const {
    const RanvierString* texts = call.input(0).data<RanvierString>();
    for (int64_t i = 0; i < call.input(0).count(); ++i) {
      call.set_string(0, i, std::string(texts[i].data, texts[i].size) + suffix);
    }
  }

  std::string suffix;
};

// () -> 0, 1, 2...
struct Count {
  void infer(Inference& types) const { types.set_output(0, RANVIER_INT64, {}); }
  void run_cpu(Call& call) const { *call.output(0).data<int64_t>() = calls++; }

  mutable std::atomic<int64_t> calls = 0;
};

}  // namespace

RANVIER_PLUGIN(describe<PairSums>("PairSums", "test"), describe<Positives>("Positives", "test"),
               describe<Describe>("Describe", "test"), describe<Count>("Count", "test", 1, RANVIER_IMPURE))
