#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "trtexec/json.h"
#include "trtexec/log.h"
#include "trtexec/report.h"

namespace ranvier::trtexec {
namespace {

// Unless --avgRuns says otherwise, a line of the trace takes in more runs once there would be more lines than this.
constexpr size_t kMostTraceLines = 200;
constexpr double kSteadyVariation = 0.025;

// There is at least one.
class Times {
 public:
  explicit Times(std::vector<double> times) : sorted_(std::move(times)) { std::ranges::sort(sorted_); }
  Times(std::span<const Query> queries, double Query::*from, double Query::*to) {
    for (const Query& query : queries) sorted_.push_back(query.*to - query.*from);
    std::ranges::sort(sorted_);
  }

  double total() const { return std::accumulate(sorted_.begin(), sorted_.end(), 0.0); }
  double mean() const { return total() / sorted_.size(); }
  double median() const { return (sorted_[(sorted_.size() - 1) / 2] + sorted_[sorted_.size() / 2]) / 2; }

  double percentile(double percent) const {
    const int64_t count = std::ssize(sorted_);
    return sorted_[std::max<int64_t>(count - 1 - static_cast<int64_t>((1 - percent / 100) * count), 0)];
  }

  double variation() const {
    const double average = mean();
    double squares = 0;
    for (const double time : sorted_) squares += (time - average) * (time - average);
    return std::sqrt(squares / sorted_.size()) / average;
  }

  std::string text(const std::vector<double>& percentiles) const {
    std::string text = fmt::format("min = {:g} ms, max = {:g} ms, mean = {:g} ms, median = {:g} ms", sorted_.front(),
                                   sorted_.back(), mean(), median());
    for (const double percent : percentiles) {
      text += fmt::format(", percentile({:g}%) = {:g} ms", percent, percentile(percent));
    }
    return text;
  }

 private:
  std::vector<double> sorted_;
};

void print_trace(std::span<const Query> queries, std::optional<int64_t> runs_per_line) {
  size_t runs = runs_per_line.value_or(10);
  while (!runs_per_line && queries.size() / runs > kMostTraceLines) runs *= 10;
  info("\n=== Trace details ===\nTrace averages of {} runs:", runs);
  for (; queries.size() >= runs; queries = queries.subspan(runs)) {
    const auto mean = [&](auto from, auto to) { return Times(queries.first(runs), from, to).mean(); };
    info("Average on {} runs - GPU latency: {:g} ms - Host latency: {:g} ms (enqueue {:g} ms)", runs,
         mean(&Query::uploaded, &Query::computed), mean(&Query::start, &Query::end),
         mean(&Query::uploaded, &Query::enqueued));
  }
}

double total_of(const LayerTimes& times) {
  double total = 0;
  for (const auto& layer : times.layers) total += Times(layer.milliseconds).total();
  return total;
}

double percent_of(double part, double total) { return total > 0 ? 100 * part / total : 0; }

}  // namespace

void print_summary(const Trace& trace, const Request& request) {
  const bool on_gpu = request.schedule.gpu.has_value();
  const std::vector<Query>& queries = trace.queries;
  const double seconds = (std::ranges::max(queries, {}, &Query::end).end - queries.front().start) / 1000;
  info("Warmup completed {} queries over {:g} ms", trace.warm_up_runs, request.schedule.warm_up_ms);
  info("Timing trace has {} queries over {:g} s", queries.size(), seconds);
  print_trace(queries, request.runs_per_line);

  const Times compute(queries, &Query::uploaded, &Query::computed);
  const Times enqueue(queries, &Query::uploaded, &Query::enqueued);
  const Times upload(queries, &Query::start, &Query::uploaded);
  const Times download(queries, &Query::computed, &Query::end);
  info("\n=== Performance summary ===");
  info("Throughput: {:g} qps", queries.size() / seconds);
  info("Latency: {}", Times(queries, &Query::start, &Query::end).text(request.percentiles));
  info("Enqueue Time: {}", enqueue.text(request.percentiles));
  info("H2D Latency: {}", upload.text(request.percentiles));
  info("GPU Compute Time: {}", compute.text(request.percentiles));
  info("D2H Latency: {}", download.text(request.percentiles));
  info("Total Host Walltime: {:g} s", seconds);
  info("Total GPU Compute Time: {:g} s", compute.total() / 1000);

  if (!on_gpu) info("These runs were on the CPU: \"GPU\" above is its time, and nothing is enqueued or copied.");
  if (on_gpu && std::max(upload.median(), download.median()) >= compute.median()) {
    warn("* Throughput may be bound by copies to and from the GPU. --noDataTransfers leaves them out.");
  }
  if (compute.variation() > kSteadyVariation) {
    warn("* Compute time is unstable, with coefficient of variance = {:g}%.", 100 * compute.variation());
  }
}

std::string times_json(const Trace& trace) {
  std::string text = "[";
  for (const auto& [start, uploaded, enqueued, computed, end] : trace.queries) {
    text += fmt::format(
        R"({0}{{"startEnqMs": {2}, "endEnqMs": {3}, "startH2dMs": {1}, "endH2dMs": {2}, "startComputeMs": {2}, )"
        R"("endComputeMs": {4}, "startD2hMs": {4}, "endD2hMs": {5}, "h2dMs": {6:g}, "computeMs": {7:g}, )"
        R"("d2hMs": {8:g}, "latencyMs": {9:g}}})",
        text.size() > 1 ? ",\n" : "\n", start, uploaded, enqueued, computed, end, uploaded - start, computed - uploaded,
        end - computed, end - start);
  }
  return text + "\n]\n";
}

void print_layer_times(const LayerTimes& times) {
  const double total = total_of(times);
  info("\n=== Profile ({} iterations ) ===\n   Time(ms)     Avg.(ms)   Median(ms)   Time(%)   Layer", times.runs);
  std::vector<double> by_run(times.runs);
  const auto print_row = [&](const Times& row, std::string_view name) {
    info("{:11.2f} {:12.4f} {:12.4f} {:9.1f}   {}", row.total(), row.mean(), row.median(),
         percent_of(row.total(), total), name);
  };
  for (const auto& layer : times.layers) {
    print_row(Times(layer.milliseconds), layer.name);
    std::ranges::transform(by_run, layer.milliseconds, by_run.begin(), std::plus());
  }
  print_row(Times(by_run), "Total");
}

std::string layer_times_json(const LayerTimes& times) {
  const double total = total_of(times);
  std::string text = fmt::format("[\n{{\"count\": {}}}", times.runs);
  for (const auto& layer : times.layers) {
    const Times row(layer.milliseconds);
    text += ",\n" +
            fmt::format(R"({{"name": {}, "timeMs": {:g}, "averageMs": {:g}, "medianMs": {:g}, "percentage": {:g}}})",
                        json_string(layer.name), row.total(), row.mean(), row.median(), percent_of(row.total(), total));
  }
  return text + "\n]\n";
}

}  // namespace ranvier::trtexec
