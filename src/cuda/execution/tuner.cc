#include "cuda/execution/tuner.h"

#include "cuda/execution/recorder.h"

namespace ranvier::cuda {
namespace {

constexpr int kRepeats = 4;
// A candidate must beat a better guess by more than the timer's noise.
constexpr float kMargin = 0.97F;

bool has_time(const Queue& queue) { return queue.tuning_deadline && Queue::Clock::now() < *queue.tuning_deadline; }

// In a graph, as it will run: a small kernel takes less time than a library takes to launch it.
float milliseconds_of(Queue& queue, const std::function<void()>& enqueue) {
  const Driver& cu = driver();
  const Graph graph = record(queue, [&] {
    for (int i = 0; i < kRepeats; ++i) enqueue();
  });
  const auto start = queue.facilities().card.make_event(true);
  const auto stop = queue.facilities().card.make_event(true);
  graph.launch(queue);
  check(cu.cuEventRecord(start.get(), queue.stream()), "tuning");
  graph.launch(queue);
  check(cu.cuEventRecord(stop.get(), queue.stream()), "tuning");
  check(cu.cuEventSynchronize(stop.get()), "tuning");
  float milliseconds = 0;
  check(cu.cuEventElapsedTime(&milliseconds, start.get(), stop.get()), "tuning");
  return milliseconds;
}

Choices::Choice search(Queue& queue, size_t count, const std::function<void(size_t)>& enqueue) {
  std::optional<size_t> best;
  float best_time = std::numeric_limits<float>::infinity();
  std::string refusal = "it offers none";
  bool timed_all = has_time(queue);
  for (size_t i = 0; i < count && (!best || timed_all); ++i) {
    try {
      enqueue(i);
      if (!best) best = i;
      timed_all = has_time(queue);
      if (!timed_all || count == 1) continue;
      if (const float time = milliseconds_of(queue, [&] { enqueue(i); }); time < kMargin * best_time) {
        best = i;
        best_time = time;
      }
    } catch (const Error& error) {
      refusal = error.what();
    }
  }
  if (!best) fail("NVIDIA's library has no algorithm that works here: {}", refusal);
  return {*best, timed_all, true};
}

}  // namespace

size_t choose_algorithm(Queue& queue, const std::string& problem, size_t count,
                        const std::function<void(size_t)>& enqueue) {
  Choices& choices = queue.facilities().choices;
  std::optional<Choices::Choice> choice = choices.find(problem);
  if (choice && (choice->index >= count || (!choice->timed && has_time(queue)))) choice.reset();
  if (choice && choice->has_run) return choice->index;
  try {
    if (choice) enqueue(choice->index);
  } catch (const Error&) {
    choice.reset();  // what an engine file remembers is only advice
  }
  if (!choice) choice = search(queue, count, enqueue);
  choice->has_run = true;
  choices.set(problem, *choice);
  return choice->index;
}

}  // namespace ranvier::cuda
