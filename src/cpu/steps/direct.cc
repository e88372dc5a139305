// The steps that call a plain algorithm straight on their operands.
#include <numeric>

#include "cpu/steps/indexing.h"
#include "cpu/thread_pool.h"
#include "reference/strided.h"

namespace ranvier::cpu {
namespace {

using reference::View;
using runtime::Launch;

// One run of a step.
struct Work {
  View in(size_t index) const { return view_of(launch.inputs[index]); }
  View out(size_t index = 0) const { return view_of(launch.outputs[index]); }

  Launch& launch;
  ThreadPool& pool;
};

void perform(const ir::Iota& /*op*/, const Work& work) {
  const View result = work.out();
  std::iota(result.as<int64_t>(), result.as<int64_t>() + result.shape[0], int64_t{0});
}

void perform(const ir::Pad& op, const Work& work) {
  Extents before;
  for (const Dim count : op.before) before.push_back(count.is_constant() ? count.constant() : work.launch.size(count));
  reference::pad(op.mode, before, work.in(0), work.in(1).data, work.out());
}

void perform(const ir::GatherElements& op, const Work& work) {
  gather_elements(op, work.in(0), work.in(1), work.out());
}
void perform(const ir::GatherNd& op, const Work& work) { gather_nd(op, work.in(0), work.in(1), work.out()); }
void perform(const ir::ScatterElements& op, const Work& work) {
  scatter(op, work.in(0), work.in(1), work.in(2), work.out());
}
void perform(const ir::ScatterNd& op, const Work& work) { scatter(op, work.in(0), work.in(1), work.in(2), work.out()); }
void perform(const ir::Cumulate& op, const Work& work) { cumulate(op, work.in(0), work.out()); }

void perform(const ir::TopK& op, const Work& work) {
  top_k(op, work.in(0), work.out(0), work.out(1), work.launch.scratch());
}

void perform(const ir::NonZero& /*op*/, const Work& work) {
  const View x = work.in(0);
  const int64_t shape[] = {count_true(x), static_cast<int64_t>(x.shape.size())};
  find_true(x, reinterpret_cast<int64_t*>(work.launch.resize_output(0, shape)));
}

void perform(const ir::SuppressBoxes& op, const Work& work) {
  const View scores = work.in(1);
  const reference::Suppression suppression{*work.in(2).as<int64_t>(), *work.in(3).as<float>(), *work.in(4).as<float>()};
  const std::span<const int64_t> places = suppress_boxes(op, work.in(0), scores, suppression, work.launch.scratch());
  const int64_t shape[] = {static_cast<int64_t>(places.size()), 3};
  reference::write_kept_boxes(places, scores.shape, reinterpret_cast<int64_t*>(work.launch.resize_output(0, shape)));
}

void perform(const ir::GridSample& op, const Work& work) {
  const View result = work.out();
  const int64_t points = reference::count_of(result.shape.first(result.shape.size() - 1));
  work.pool.parallel_ranges(points, 100 + result.shape.back(), [&](int64_t begin, int64_t end, int /*worker*/) {
    grid_sample(op, work.in(0), work.in(1), result, begin, end);
  });
}

class DirectKernel final : public runtime::CopyableKernel<DirectKernel> {
 public:
  using Perform = void (*)(const ir::Op& op, const Work& work);

  DirectKernel(const StepSource& source, Perform perform)
      : pool_(source.pool), op_(source.node.op), perform_(perform) {}

  std::string_view name() const override { return name_of(op_.kind()); }

  void bind(Launch& launch) override {
    if (const auto* top_k = op_.get_if<ir::TopK>()) {
      launch.reserve_scratch(reference::top_k_scratch_bytes(*top_k, launch.inputs[0].shape));
    } else if (op_.is<ir::SuppressBoxes>()) {
      launch.reserve_scratch(reference::suppression_scratch_bytes(launch.inputs[1].shape));
    }
  }

  void run(Launch& launch) override { perform_(op_, {launch, pool_}); }

 private:
  ThreadPool& pool_;
  ir::Op op_;
  Perform perform_;
};

template <class Attributes>
std::unique_ptr<runtime::Kernel> compile(const StepSource& source) {
  return std::make_unique<DirectKernel>(source,
                                        [](const ir::Op& op, const Work& work) { perform(op.as<Attributes>(), work); });
}

std::optional<plan::Support> support_any(const ir::Node& /*node*/) { return plan::Support{}; }

std::optional<plan::Support> support_float32(const ir::Node& node) {
  const bool fits = node.inputs[0]->dtype() == DType::Float32 && node.inputs[1]->dtype() == DType::Float32;
  return fits ? std::optional(plan::Support{}) : std::nullopt;
}

template <class Attributes, auto kSupport = support_any>
constexpr StepKind kStep{kSupport, compile<Attributes>};

}  // namespace

std::optional<plan::Support> support_direct_types(const ir::Node& node) {
  return reference::is_computed_directly(node.inputs[0]->dtype()) ? std::optional(plan::Support{}) : std::nullopt;
}

const StepKind* direct_step_for(ir::OpKind kind) {
  switch (kind) {
    case ir::OpKind::Iota: return &kStep<ir::Iota>;
    case ir::OpKind::Pad: return &kStep<ir::Pad>;
    case ir::OpKind::GatherElements: return &kStep<ir::GatherElements>;
    case ir::OpKind::GatherNd: return &kStep<ir::GatherNd>;
    case ir::OpKind::ScatterElements: return &kStep<ir::ScatterElements>;
    case ir::OpKind::ScatterNd: return &kStep<ir::ScatterNd>;
    case ir::OpKind::Cumulate: return &kStep<ir::Cumulate, support_direct_types>;
    case ir::OpKind::TopK: return &kStep<ir::TopK, support_direct_types>;
    case ir::OpKind::NonZero: return &kStep<ir::NonZero>;
    case ir::OpKind::SuppressBoxes: return &kStep<ir::SuppressBoxes>;
    case ir::OpKind::GridSample: return &kStep<ir::GridSample, support_float32>;
    default: return nullptr;
  }
}

}  // namespace ranvier::cpu
