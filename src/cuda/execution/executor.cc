#include "cuda/execution/executor.h"

#include "cuda/execution/exchange.h"
#include "cuda/execution/segment.h"

namespace ranvier::cuda {
namespace {

// Recording may make a block grow, which spoils what was recorded before. That settles at once, unless loops nest.
constexpr int kMostPreparations = 4;

// The checks on the inputs and the layout of the arena, which come before any memory is placed.
size_t opening_length(const plan::Routine& main) {
  return std::ranges::find(main.steps, plan::Step::Kind::LayOutArena, &plan::Step::kind) - main.steps.begin() + 1;
}

struct Parts {
  Parts(const Schedule& schedule, runtime::Allowance& allowance, const plan::Routine& routine)
      : frame(schedule, allowance),
        exchange(frame),
        opening(frame, routine, std::span(routine.steps).first(opening_length(routine))),
        main(frame, routine, std::span(routine.steps).subspan(opening_length(routine)), true) {}

  Frame frame;
  Exchange exchange;
  runtime::Sequence opening;
  Routine main;
};

class GpuExecutor final : public runtime::Executor::State {
 public:
  GpuExecutor(const Schedule& schedule, runtime::Allowance& allowance)
      : allowance_(allowance), queue_(static_cast<Queue&>(*allowance.queue)), card_(queue_.facilities().card) {
    const Card::Use use(card_);
    parts_ = std::make_unique<Parts>(schedule, allowance, schedule.program().plan.main);
  }

  ~GpuExecutor() override {
    const Card::Use use(card_);
    queue_.drain();
    parts_.reset();
  }

  std::span<const Datum> run(std::span<const Datum> inputs) override {
    // The results of a deferred region go into boxes, which are the host's.
    const runtime::Delivery delivery = queue_.is_running() ? runtime::Delivery{} : allowance_.delivery;
    guarded(delivery, [&] {
      parts_->exchange.take_inputs(inputs);
      parts_->opening.run();
      parts_->exchange.place(delivery);
      parts_->main.run();
      const bool reaches_host = parts_->exchange.give_results(delivery);
      return reaches_host || !delivery.stream;
    });
    return parts_->exchange.results();
  }

  void prepare(std::span<const Datum> inputs) override {
    const std::optional<Queue::Clock::time_point> outer_deadline = queue_.tuning_deadline;
    const std::chrono::duration<double> budget(queue_.facilities().options.tuning_seconds);
    queue_.tuning_deadline =
        outer_deadline.value_or(Queue::Clock::now() + std::chrono::duration_cast<Queue::Clock::duration>(budget));
    try {
      guarded({}, [&] {
        bind_and_record(inputs);
        return true;
      });
    } catch (...) {
      queue_.tuning_deadline = outer_deadline;
      throw;
    }
    queue_.tuning_deadline = outer_deadline;
  }

  void report(std::vector<runtime::StepProfile>& profile) const override {
    parts_->opening.report(profile);
    parts_->main.report(profile);
  }

 private:
  void bind_and_record(std::span<const Datum> inputs) {
    parts_->exchange.take_shapes(inputs);
    parts_->opening.prepare();
    parts_->exchange.place_own();
    parts_->main.invalidate();  // so that steps which were bound in a run are tuned too
    int64_t generation = -1;
    for (int pass = 0; pass < kMostPreparations && generation != queue_.generation(); ++pass) {
      generation = queue_.generation();
      parts_->main.prepare(true);
      queue_.wait();
    }
    parts_->exchange.pin_results();
  }

  // `work` tells whether to wait for the card.
  template <class Work>
  void guarded(const runtime::Delivery& delivery, Work work) {
    const Card::Use use(card_);
    const bool is_outermost = !queue_.is_running();
    const auto recover = [&] {
      if (is_outermost) queue_.abandon();
      parts_->opening.invalidate();
      parts_->main.invalidate();
      parts_->frame.carried.clear();
      std::ranges::fill(parts_->frame.boxes, Datum());  // a list may be what has used up the memory
    };
    try {
      parts_->frame.start_clock();
      if (is_outermost) queue_.begin(delivery);
      const bool waits = work();
      is_outermost ? queue_.end(waits) : queue_.wait();
    } catch (const std::bad_alloc&) {
      recover();
      fail("out of memory");
    } catch (...) {
      recover();
      throw;
    }
  }

  runtime::Allowance& allowance_;
  Queue& queue_;
  const Card& card_;
  std::unique_ptr<Parts> parts_;
};

}  // namespace

std::unique_ptr<runtime::Executor::State> make_gpu_executor(const Schedule& schedule, runtime::Allowance& allowance) {
  return std::make_unique<GpuExecutor>(schedule, allowance);
}

}  // namespace ranvier::cuda
