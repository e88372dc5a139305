#include "cuda/steps/recurrence.h"

#include <algorithm>
#include <map>

#include "base/dtype.h"

namespace ranvier::cuda {
namespace {

using plan::Step;
using plan::Task;
using plan::View;

bool is_product_with_weights(const Step& step) {
  if (step.task.kind != Task::Kind::Node || !step.task.node->op.is<ir::MatMul>()) return false;
  const ir::Value& weights = *step.task.node->inputs[1];
  return weights.is_constant && is_float(weights.dtype()) && bits_of(weights.dtype()) <= 32 &&
         product(weights.shape()) == weights.dim(-2) * weights.dim(-1) && product(weights.shape()) != 0;
}

class RecurrenceFinder {
 public:
  RecurrenceFinder(const plan::Plan& plan, const Step& loop) : plan_(plan), loop_(loop) {}

  std::optional<Recurrence> find() {
    const std::vector<Step>& steps = loop_.routines[0].steps;
    const auto first_product = std::ranges::find_if(
        steps, [](const Step& step) { return step.kind == Step::Kind::Compute && is_product_with_weights(step); });
    const auto first_compute = std::ranges::find(steps, Step::Kind::Compute, &Step::kind);
    if (first_compute == steps.end() || !loop_.routines[0].failure.empty()) return std::nullopt;
    const Shape& shape = (first_product != steps.end() ? first_product : first_compute)->outputs[0].view.shape;
    batch_ = shape.size() < 2 ? Dim(1) : shape[shape.size() - 2];
    found_.batch_sizes = {batch_};

    for (const Step& step : steps) {
      if (step.kind == Step::Kind::Assign && (&step != &steps.back() || !add_carried(step.assignment)))
        return std::nullopt;
    }
    for (const Step& step : steps) {
      if (step.kind != Step::Kind::Check && step.kind != Step::Kind::Assign && !add_stage(step)) return std::nullopt;
    }
    return std::move(found_);
  }

 private:
  struct Slot {
    int local = -1;
    bool is_next = false;
  };

  // The one axis whose size is not constant, or else the first of the batch's size. Its size is noted, to be checked.
  std::optional<size_t> batch_axis(const Shape& shape) {
    auto axis = std::ranges::find_if_not(shape, &Dim::is_constant);
    if (axis == shape.end() && batch_ != 1) axis = std::ranges::find(shape, batch_);
    if (axis == shape.end()) return std::nullopt;
    if (std::ranges::count(found_.batch_sizes, *axis) == 0) found_.batch_sizes.push_back(*axis);
    return axis - shape.begin();
  }

  std::optional<Recurrence::Local> local_for(DType dtype, Shape shape) {
    if (!is_float(dtype) && !is_integer(dtype) && dtype != DType::Bool) return std::nullopt;
    const std::optional<size_t> axis = batch_axis(shape);
    if (axis && product({shape.begin(), shape.begin() + *axis}) != 1) return std::nullopt;
    if (axis) shape[*axis] = 1;
    const Dim count = product(shape);
    if (!count.is_constant() || count == 0) return std::nullopt;
    return Recurrence::Local{dtype, count.constant(), axis.has_value()};
  }

  bool add_carried(const plan::Assignment& assignment) {
    for (const auto& [current, next] : assignment.swaps) {
      const auto buffer = std::ranges::find(plan_.buffers, current, &plan::Buffer::block);
      std::optional<Recurrence::Local> local = local_for(buffer->dtype, buffer->shape);
      // A block would write the last value of one that all share before another has read the first.
      if (!local || (!local->is_per_sequence && batch_ != 1)) return false;
      local->carried_buffer = static_cast<int>(buffer - plan_.buffers.begin());
      of_blocks_[current] = {static_cast<int>(found_.locals.size()), false};
      of_blocks_[next] = {static_cast<int>(found_.locals.size()), true};
      found_.locals.push_back(*local);
    }
    return assignment.symbols.empty() && assignment.boxes.empty();
  }

  Slot slot_of(int buffer) const {
    if (const auto carried = of_blocks_.find(plan_.buffers[buffer].block); carried != of_blocks_.end())
      return carried->second;
    const auto written = of_buffers_.find(buffer);
    return written == of_buffers_.end() ? Slot{} : written->second;
  }

  bool add_written(int index) {
    if (slot_of(index).local >= 0) return true;
    const plan::Buffer& buffer = plan_.buffers[index];
    std::optional<Recurrence::Local> local =
        local_for(buffer.dtype, {buffer.shape.begin() + (buffer.spans_turns ? 1 : 0), buffer.shape.end()});
    if (!local || buffer.reserved) return false;
    local->is_stacked = buffer.spans_turns;
    of_buffers_[index] = {static_cast<int>(found_.locals.size())};
    found_.locals.push_back(*local);
    return true;
  }

  // `shape` is the view's as the step sees it, after broadcasting, with the sequences on `axis`.
  std::optional<Recurrence::Access> access_of(const View& view, const Shape& shape, std::optional<size_t> axis) {
    const Slot slot = slot_of(view.buffer);
    Recurrence::Access access{&view, slot.local, slot.is_next};
    for (size_t i = 0; i < shape.size(); ++i) {
      const int64_t own = std::ssize(view.shape) - std::ssize(shape) + static_cast<int64_t>(i);
      const Dim size = own < 0 ? 1 : view.shape[own];
      if (size != 1 && size != shape[i] && (i != axis || batch_axis({size}) != 0)) return std::nullopt;
      (i == axis ? access.sequence_stride : access.strides.emplace_back()) = size == 1 ? 0 : view.strides[own];
    }
    if (slot.local < 0) return access;

    // It must stay within the sequence's own part, and within this turn's row of a stack.
    const Recurrence::Local& local = found_.locals[slot.local];
    const Shape& whole = plan_.buffers[view.buffer].shape;
    const Dim offset =
        local.is_stacked ? view.offset - loop_.turn * product({whole.begin() + 1, whole.end()}) : view.offset;
    if (!offset.is_constant() || access.sequence_stride != (local.is_per_sequence ? local.count : 0))
      return std::nullopt;
    access.local_offset = offset.constant();
    Range reach{access.local_offset, access.local_offset};
    for (size_t i = 0, next = 0; i < shape.size(); ++i) {
      if (i == axis) continue;
      const Dim span = access.strides[next++] * (shape[i] - 1);
      if (!span.is_constant()) return std::nullopt;
      (span.constant() < 0 ? reach.low : reach.high) += span.constant();
    }
    return Range{0, local.count - 1}.contains(reach) ? std::optional(access) : std::nullopt;
  }

  bool add_stage(const Step& step) {
    Recurrence::Stage stage{&step};
    if (stage.is_product() && !is_product_with_weights(step)) return false;
    if (step.kind != Step::Kind::Compute && (step.kind != Step::Kind::WriteSizes || step.dims.size() != 1))
      return false;
    const Shape& shape = step.outputs[0].view.shape;
    const std::optional<size_t> axis = batch_axis(shape);
    for (size_t i = 0; i < shape.size(); ++i) {
      if (i == axis) continue;
      if (!shape[i].is_constant() || shape[i] == 0) return false;
      stage.sizes.push_back(shape[i].constant());
    }
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      if (stage.is_product() && i == 1) continue;
      const View& view = step.inputs[i].view;
      const bool is_factor = stage.is_product() && i == 0;
      Shape seen = shape;
      if (is_factor) seen.back() = step.task.node->inputs[1]->dim(-2);
      const std::optional<Recurrence::Access> access = access_of(view, seen, axis);
      if (!access || (is_factor && !is_one_row(*access, stage, seen, axis))) return false;
      stage.inputs.push_back(*access);
    }
    for (const plan::Place& output : step.outputs) {
      const auto access = add_written(output.view.buffer) ? access_of(output.view, shape, axis) : std::nullopt;
      if (!access || found_.locals[access->local].is_per_sequence != axis.has_value()) return false;
      stage.outputs.push_back(*access);
    }
    found_.stages.push_back(std::move(stage));
    return true;
  }

  // A product's first factor is one row for each sequence, side by side in shared memory.
  static bool is_one_row(const Recurrence::Access& access, const Recurrence::Stage& stage, const Shape& shape,
                         std::optional<size_t> axis) {
    return access.local >= 0 && axis != shape.size() - 1 && element_count(stage.sizes) == stage.sizes.back() &&
           (shape.back() == 1 || access.strides.back() == 1);
  }

  const plan::Plan& plan_;
  const Step& loop_;
  Dim batch_;
  std::map<int, Slot> of_blocks_;  // carried tensors
  std::map<int, Slot> of_buffers_;
  Recurrence found_;
};

}  // namespace

std::optional<Recurrence> find_recurrence(const plan::Plan& plan, const plan::Step& loop) {
  return RecurrenceFinder(plan, loop).find();
}

}  // namespace ranvier::cuda
