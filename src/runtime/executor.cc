#include "runtime/executor.h"

#include <algorithm>

#include "runtime/action.h"

namespace ranvier::runtime {

namespace {

class HostState final : public Executor::State {
 public:
  HostState(const Program::Compiled& program, Allowance& allowance)
      : plan_(program.plan), frame_(program, allowance), main_(frame_, plan_.main), results_(plan_.results.size()) {
    for (size_t i = 0; i < plan_.parameters.size(); ++i) spares_.push_back(&frame_.new_memory());
  }

  std::span<const Datum> run(std::span<const Datum> inputs) override {
    guarded([&] {
      frame_.start_clock();
      for (size_t i = 0; i < inputs.size(); ++i) take_input(i, inputs[i]);
      main_.run();
    });
    for (size_t i = 0; i < results_.size(); ++i) give_result(i);
    return results_;
  }

  void prepare(std::span<const Datum> inputs) override {
    guarded([&] {
      for (size_t i = 0; i < inputs.size(); ++i) frame_.take_sizes(i, inputs[i]);
      main_.prepare();
    });
  }

  void report(std::vector<StepProfile>& profile) const override { main_.report(profile); }

 private:
  template <class Work>
  void guarded(Work work) {
    try {
      work();
    } catch (const std::bad_alloc&) {
      abandon();
      fail("out of memory");
    } catch (...) {
      abandon();
      throw;
    }
  }

  // A list may be what has used up the memory.
  void abandon() {
    main_.invalidate();
    std::ranges::fill(frame_.boxes, Datum());
  }

  void take_input(size_t index, const Datum& input) {
    const plan::Place& place = plan_.parameters[index];
    const Tensor& tensor = input.tensor();
    if (place.is_box()) {
      frame_.permit("allocate memory for a sequence or a value of unknown rank");
      frame_.boxes[place.box] = input.kept();
      return;
    }
    frame_.take_sizes(index, input);
    std::byte* data = tensor.data;
    // This run will overwrite the last one's results.
    if (is_in_a_result(data)) {
      frame_.ensure(*spares_[index], tensor.bytes());
      frame_.program.device->copy(spares_[index]->data, data, tensor.bytes());
      data = spares_[index]->data;
    }
    frame_.block_of(place.view.buffer).data = data;
  }

  bool is_in_a_result(const std::byte* data) const {
    const auto address = reinterpret_cast<uintptr_t>(data);
    return std::ranges::any_of(results_, [&](const Datum& result) {
      const auto start = reinterpret_cast<uintptr_t>(result.tensor().data);
      return start != 0 && address >= start && address - start < result.tensor().bytes();
    });
  }

  void give_result(size_t index) {
    const plan::Place& place = plan_.results[index];
    if (place.is_box()) {
      results_[index] = frame_.boxes[place.box];
      return;
    }
    Tensor& tensor = results_[index].tensor();
    tensor.dtype = place.view.dtype;
    tensor.shape = frame_.extents(place.view.shape);
    tensor.data = frame_.block_of(place.view.buffer).data + frame_[frame_.program.results[index].offset];
  }

  const plan::Plan& plan_;
  Frame frame_;
  Sequence main_;
  std::vector<Memory*> spares_;  // for each input that has to be copied
  std::vector<Datum> results_;
};

}  // namespace

Executor::Executor(const Program& program, Allowance& allowance) {
  const Program::Compiled& compiled = program.compiled();
  state_ = compiled.schedule ? compiled.schedule->make_executor(allowance)
                             : std::make_unique<HostState>(compiled, allowance);
}

Executor::~Executor() = default;

std::span<const Datum> Executor::run(std::span<const Datum> inputs) { return state_->run(inputs); }
void Executor::prepare(std::span<const Datum> inputs) { state_->prepare(inputs); }

std::vector<StepProfile> Executor::profile() const {
  std::vector<StepProfile> steps;
  state_->report(steps);
  return steps;
}

}  // namespace ranvier::runtime
