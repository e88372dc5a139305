#include "engine/session.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "onnx/containers.h"

namespace ranvier::detail {
namespace {

// Longer timeouts would overflow the clock, and never come anyway.
constexpr double kEndlessSeconds = 1e9;

// An input with a shape and no data.
Datum placeholder(const PortInfo& port, const Value* given) {
  if (port.is_optional && !given) return onnx::empty_optional();
  if (port.is_sequence || port.is_map()) return Datum::list({});
  const Ints shape = given ? Ints(given->shape().begin(), given->shape().end()) : port.sizes(-1);
  if (!given && (!port.shape || std::count(shape.begin(), shape.end(), -1) > 0)) {
    fail("the shape of input '{}' is missing; the model expects {}", port.name, describe(port));
  }
  port.check_shape(shape);
  return Tensor{port.dtype, shape};
}

}  // namespace

Occupation::Occupation(std::atomic<bool>& busy) : busy_(busy) {
  if (busy_.exchange(true, std::memory_order_acquire)) {
    fail("this context is already running; give each thread a context of its own");
  }
}

Session::Session(std::shared_ptr<const Core> core)
    : core_(std::move(core)), fed_(core_->signature().inputs().size()), buffers_(core_->signature().outputs().size()) {
  allowance_.memory_limit = core_->settings().memory_limit;
  allowance_.poll = core_->settings().poll;
  allowance_.queue = core_->device().make_queue(allowance_);
  outputs_.reserve(buffers_.size());
}

std::span<const Value> Session::run(Span<Input> inputs, const GpuRun& gpu) {
  const Occupation occupation(busy_);
  allowance_.cancelled.store(false, std::memory_order_relaxed);
  allowance_.deadline.reset();
  if (timeout_) allowance_.deadline = std::chrono::steady_clock::now() + *timeout_;
  allowance_.strings.clear();
  if (allowance_.memory_kept.use_count() > 1) allowance_.memory_kept.reset();

  match(inputs);
  Variant& chosen = variant();
  for (size_t i = 0; i < chosen.ports.size(); ++i) {
    const PortInfo& port = core_->signature().inputs()[chosen.ports[i]];
    const Value* value = fed_[chosen.ports[i]];
    if (value) {
      bind_input(port, *value, allowance_, chosen.arguments[i]);
    } else if (port.is_optional) {
      bind_input(port, {}, allowance_, chosen.arguments[i]);
    } else {
      fail("input '{}' is missing; the model expects {}", port.name, describe(port));
    }
  }
  outputs_.clear();
  if (queue() || gpu.stream) choose_delivery(inputs, gpu);
  publish(chosen.executor->run(chosen.arguments));
  return outputs_;
}

void Session::choose_delivery(Span<Input> inputs, const GpuRun& gpu) {
  if (!queue()) fail("stream is for a GPU, and this engine runs on the CPU; leave it out");
  const auto is_on_gpu = [&](const Input& input) { return queue()->holds(input.value.data()); };
  const bool on_device = gpu.keeps_results || std::any_of(inputs.begin(), inputs.end(), is_on_gpu);
  allowance_.delivery = {gpu.stream, on_device, gpu.keeps_results, buffers_};
}

void Session::synchronize() {
  const Occupation occupation(busy_);
  if (queue()) queue()->wait();
}

void Session::cancel() {
  allowance_.cancelled = true;
  if (queue()) queue()->interrupt();
}

size_t Session::prepare(const std::map<std::string, Ints>& shapes, bool strict) {
  const Occupation occupation(busy_);
  std::vector<Input> inputs;
  for (const auto& [name, shape] : shapes) {
    const PortInfo& port = core_->signature().inputs()[core_->signature().input_index(name)];
    if (port.is_sequence || port.is_map())
      fail("input '{}' is a {}, so it has no one shape to prepare for", name, describe(port));
    port.check_shape(shape);
    inputs.push_back({name, {port.dtype, nullptr, shape}});
  }
  match(inputs);

  allowance_.cancelled = false;
  allowance_.deadline.reset();
  const bool was_strict = std::exchange(allowance_.strict, false);
  try {
    Variant& chosen = variant();
    for (size_t i = 0; i < chosen.ports.size(); ++i) {
      chosen.arguments[i] = placeholder(core_->signature().inputs()[chosen.ports[i]], fed_[chosen.ports[i]]);
    }
    outputs_.clear();
    chosen.executor->prepare(chosen.arguments);
  } catch (...) {
    allowance_.strict = was_strict;
    throw;
  }
  allowance_.strict = strict;
  return allowance_.memory_used;
}

void Session::match(Span<Input> inputs) {
  const Signature& signature = core_->signature();
  std::fill(fed_.begin(), fed_.end(), nullptr);
  overrides_.clear();
  for (const Input& input : inputs) {
    const size_t index = signature.input_index(input.name);
    if (std::exchange(fed_[index], &input.value) != nullptr) fail("input '{}' is given twice", input.name);
    if (signature.inputs()[index].has_default) overrides_.push_back(index);
  }
  std::sort(overrides_.begin(), overrides_.end());
}

Session::Variant& Session::variant() {
  if (const auto found = variants_.find(overrides_); found != variants_.end()) return found->second;
  const std::vector<PortInfo>& ports = core_->signature().inputs();
  if (allowance_.strict) {
    fail("this context is strict, and was prepared for another set of inputs; prepare it for those of this run");
  }
  Variant made;
  for (size_t i = 0; i < ports.size(); ++i) {
    if (!ports[i].has_default || fed_[i]) made.ports.push_back(i);
  }
  made.arguments.resize(made.ports.size());
  made.executor = std::make_unique<runtime::Executor>(core_->program(overrides_), allowance_);
  return variants_.emplace(overrides_, std::move(made)).first->second;
}

void Session::publish(std::span<const Datum> results) {
  const std::vector<PortInfo>& ports = core_->signature().outputs();
  results_ = results;
  views_.clear();
  for (size_t i = 0; i < results.size(); ++i) outputs_.push_back(views_.view(results[i]));

  // No buffer is written unless all are large enough.
  for (size_t i = 0; i < results.size(); ++i) {
    const size_t needed = outputs_[i].bytes();
    if (buffers_[i].data() && needed > buffers_[i].size()) {
      const std::string shape = to_string({outputs_[i].shape().data(), outputs_[i].shape().size()});
      outputs_.clear();
      fail("output '{}' has shape {} and needs {} bytes, but its buffer holds {}", ports[i].name, shape, needed,
           buffers_[i].size());
    }
  }
  for (size_t i = 0; i < results.size(); ++i) {
    Value& output = outputs_[i];
    if (!buffers_[i].data() || output.kind() != Value::Kind::Tensor) continue;
    if (output.bytes() > 0 && output.data() != buffers_[i].data())
      std::memmove(buffers_[i].data(), output.data(), output.bytes());
    output = Value(output.dtype(), buffers_[i].data(), output.shape());
  }
}

void Session::set_output(std::string_view name, void* buffer, size_t capacity) {
  const Occupation occupation(busy_);
  const size_t index = core_->signature().output_index(name);
  const PortInfo& port = core_->signature().outputs()[index];
  if (port.is_sequence || port.is_map() || port.dtype == DType::String) {
    fail("output '{}' is {}, and only a tensor of numbers can go to a buffer", name, describe(port));
  }
  buffers_[index] = {static_cast<std::byte*>(buffer), buffer ? capacity : 0};
}

void Session::set_timeout(std::optional<double> seconds) {
  if (seconds && !(*seconds >= 0)) fail("timeout is {}: expected a number of seconds that is not negative", *seconds);
  timeout_.reset();
  if (seconds && *seconds < kEndlessSeconds) {
    timeout_ = std::chrono::duration_cast<std::chrono::steady_clock::duration>(std::chrono::duration<double>(*seconds));
  }
}

std::vector<runtime::StepProfile> Session::profile() const {
  std::vector<runtime::StepProfile> steps;
  for (const auto& [overrides, each] : variants_) {
    for (runtime::StepProfile& step : each.executor->profile()) steps.push_back(std::move(step));
  }
  return steps;
}

std::shared_ptr<Session> SessionPool::borrow() const {
  const std::lock_guard lock(mutex_);
  for (const std::shared_ptr<Session>& session : sessions_) {
    // Counts rise from 1 only under the lock. Copying the pointer orders this use after the last borrower's.
    if (session.use_count() == 1) return session;
  }
  return sessions_.emplace_back(std::make_shared<Session>(core_));
}

}  // namespace ranvier::detail
