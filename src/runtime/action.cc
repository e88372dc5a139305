#include "runtime/action.h"

namespace ranvier::runtime {

using plan::Step;

std::unique_ptr<Action> Frame::make_action(const Step& step) {
  switch (step.kind) {
    case Step::Kind::Compute: return make_compute_action(*this, step);
    case Step::Kind::Deferred: return make_deferred_action(*this, step);
    case Step::Kind::Loop:
    case Step::Kind::Branch: return make_control_action(*this, step);
    default: return make_bookkeeping_action(*this, step);
  }
}

Action::Action(Frame& frame, const Step& step) : frame_(frame), step_(step), compiled_(frame.program.steps.at(&step)) {
  for (const int symbol : compiled_.watched) frame.watch(symbol, &stale_);
  size_t axes = 0;
  for (const ViewSlots& view : compiled_.views) axes += view.shape.size();
  extents_.resize(2 * axes);
  const int64_t* extents = extents_.data();
  for (const auto* places : {&step.inputs, &step.outputs}) {
    for (const plan::Place& place : *places) {
      const size_t rank = place.view.shape.size();
      const int64_t* offset = &frame[compiled_.views[operands_.size()].offset];
      std::byte* const* base = place.is_view() ? &frame.block_of(place.view.buffer).data : nullptr;
      operands_.push_back({place.view.dtype, {extents, rank}, {extents + rank, rank}, base, offset});
      extents += 2 * rank;
    }
  }
}

void Action::refresh() {
  const size_t bound = decides_sizes() ? step_.inputs.size() : operands_.size();
  int64_t* shape = extents_.data();
  for (size_t i = 0; i < bound; ++i) {
    const ViewSlots& view = compiled_.views[i];
    const size_t rank = view.shape.size();
    for (size_t axis = 0; axis < rank; ++axis) {
      shape[axis] = frame_[view.shape[axis]];
      shape[rank + axis] = shape[axis] == 1 ? 0 : frame_[view.strides[axis]];
    }
    element_count({shape, rank});  // refuses a shape whose arithmetic has overflowed
    shape += 2 * rank;
  }
  for (const plan::Place& output : step_.outputs) {
    if (!output.is_view() || decides_sizes()) continue;
    const plan::Buffer& buffer = frame_.program.plan.buffers[output.view.buffer];
    if (buffer.reserved || !frame_.is_growing(output.view.buffer)) continue;
    frame_.ensure(frame_.blocks[buffer.block], frame_.bytes_of(buffer));
  }
  bind();
  stale_ = false;
}

void Action::execute_timed() {
  const auto start = std::chrono::steady_clock::now();
  execute();
  seconds_ += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  ++calls_;
}

void Action::prepare() {
  if (stale_ && compiled_.foreseeable) refresh();
}

void Action::report(std::vector<StepProfile>& profile) const {
  if (calls_ == 0) return;
  const bool shaped = !step_.outputs.empty() && step_.outputs[0].is_view();
  profile.push_back({name_of(step_, compiled_), node_names_of(step_),
                     shaped ? to_string(IntSpan(frame_.extents(step_.outputs[0].view.shape))) : "", calls_,
                     seconds_ - inner_seconds()});
}

void Action::blame(const Error& error) const {
  if (step_.origins.empty() || step_.origins[0] == nullptr) throw;
  const std::string message = fmt::format("{}: {}", ir::describe(step_.origins[0]), error.what());
  if (dynamic_cast<const ShapeError*>(&error)) throw ShapeError(message);
  throw Error(message);
}

void Action::load_datum(size_t input, Datum& datum) const {
  if (step_.inputs[input].is_box()) {
    datum = frame_.boxes[step_.inputs[input].box];
    return;
  }
  Tensor& tensor = datum.tensor();
  tensor.dtype = operands_[input].dtype;
  tensor.shape = operands_[input].shape;
  tensor.data = operands_[input].data();
}

Sequence::Sequence(Frame& frame, const plan::Routine& routine, std::span<const Step> steps)
    : frame_(frame), failure_(routine.failure) {
  for (const Step& step : steps) actions_.push_back(frame.make_action(step));
}

void Sequence::run() {
  if (!failure_.empty()) throw ShapeError(failure_);
  const bool timed = frame_.allowance.profile;
  for (const auto& action : actions_) {
    try {
      timed ? action->execute_timed() : action->execute();
    } catch (const Stopped&) {
      throw;
    } catch (const Error& error) {
      action->blame(error);
    }
    frame_.tick();
  }
}

void Sequence::prepare() {
  for (const auto& action : actions_) {
    try {
      action->prepare();
    } catch (const Error& error) {
      action->blame(error);
    }
  }
}

void Sequence::prepare_if_valid() {
  try {
    prepare();
  } catch (const ShapeError&) {
    invalidate();  // the run that enters it will fail in the same way, and say why
  }
}

void Sequence::invalidate() {
  for (const auto& action : actions_) action->invalidate();
}

void Sequence::report(std::vector<StepProfile>& profile) const {
  for (const auto& action : actions_) action->report(profile);
}

double Sequence::seconds() const {
  double sum = 0;
  for (const auto& action : actions_) sum += action->seconds_;
  return sum;
}

}  // namespace ranvier::runtime
