// The public classes, each a handle on what does the work.
#include <new>

#include "base/error.h"
#include "engine/devices.h"
#include "engine/queries.h"
#include "engine/session.h"
#include "ranvier/engine.h"

namespace ranvier {

struct Engine::State {
  std::shared_ptr<const detail::Core> core;
  detail::SessionPool pool;
  std::vector<Port> inputs;
  std::vector<Port> outputs;

  explicit State(const std::shared_ptr<const detail::Core>& compiled) : core(compiled), pool(compiled) {}
};

struct Model::State {
  std::shared_ptr<const onnx::Model> model;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

struct detail::Access {
  static const std::shared_ptr<const onnx::Model>& source(const Model& model) { return model.state_->model; }
  static const Settings& settings(const Options& options) { return *options.settings_; }

  template <class Handle>
  static Handle handle(const std::shared_ptr<Session>& session) {
    Handle made;
    made.session_ = session;
    return made;
  }

  static std::vector<Port> ports(const std::vector<PortInfo>& infos) {
    std::vector<Port> made;
    for (const PortInfo& info : infos) {
      if (info.has_default) continue;
      Port port;
      port.info_ = std::make_shared<PortInfo>(info);
      made.push_back(std::move(port));
    }
    return made;
  }

  static std::shared_ptr<const Model::State> declared(const std::shared_ptr<const onnx::Model>& model) {
    const Signature signature(*model, {});
    return std::make_shared<Model::State>(Model::State{model, ports(signature.inputs()), ports(signature.outputs())});
  }

  static Engine engine(const std::shared_ptr<const Core>& core) {
    auto state = std::make_shared<Engine::State>(core);
    state->inputs = ports(core->signature().inputs());
    state->outputs = ports(core->signature().outputs());
    Engine made;
    made.state_ = std::move(state);
    return made;
  }
};

namespace {

using detail::Access;
using detail::Core;

Ints to_ints(Span<int64_t> sizes) { return {sizes.begin(), sizes.end()}; }
std::span<const std::byte> to_span(Span<std::byte> bytes) { return {bytes.data(), bytes.size()}; }

// All that Ranvier throws is an Error, running out of memory included.
template <class Work>
auto guarded(const Work& work) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    throw Error("out of memory");
  }
}

}  // namespace

Options::Options() : settings_(std::make_unique<detail::Settings>()) {}
Options::Options(const Options& other) : settings_(std::make_unique<detail::Settings>(*other.settings_)) {}
Options::~Options() = default;

Options& Options::operator=(const Options& other) {
  if (this != &other) *settings_ = *other.settings_;
  return *this;
}

Options& Options::device(std::string_view name) {
  settings_->device = name;
  return *this;
}

Options& Options::threads(int count) {
  settings_->threads = count;
  return *this;
}

Options& Options::precision(std::string_view name) {
  settings_->precision = name;
  return *this;
}

Options& Options::shape(std::string_view input, Span<int64_t> fixed) {
  settings_->shapes[std::string(input)] = detail::ShapeHint::exactly(to_ints(fixed));
  return *this;
}

Options& Options::shape(std::string_view input, Span<int64_t> min, Span<int64_t> opt, Span<int64_t> max) {
  settings_->shapes[std::string(input)] = {to_ints(min), to_ints(opt), to_ints(max)};
  return *this;
}

Options& Options::memory_limit(size_t bytes) {
  settings_->memory_limit = bytes;
  return *this;
}

Options& Options::metadata(std::string_view key, std::string_view value) {
  settings_->metadata[std::string(key)] = value;
  return *this;
}

Options& Options::log(std::function<void(Severity, std::string_view)> callback) {
  settings_->log = std::move(callback);
  return *this;
}

const std::string& Port::name() const { return info_->name; }
DType Port::dtype() const { return info_->dtype; }
const std::optional<std::vector<Dimension>>& Port::shape() const { return info_->shape; }
bool Port::is_sequence() const { return info_->is_sequence; }
bool Port::is_optional() const { return info_->is_optional; }
DType Port::key_dtype() const { return info_->key_dtype; }

Model::Model(const std::filesystem::path& path) : state_(guarded([&] { return Access::declared(Core::read(path)); })) {}
Model::Model(Span<std::byte> bytes) : state_(guarded([&] { return Access::declared(Core::read(to_span(bytes))); })) {}
const std::vector<Port>& Model::inputs() const { return state_->inputs; }
const std::vector<Port>& Model::outputs() const { return state_->outputs; }

size_t Outputs::size() const { return session_->outputs().size(); }

const Value& Outputs::operator[](size_t index) const {
  if (index >= size()) fail("there is no output {}: the last run gave {}", index, size());
  return session_->outputs()[index];
}

const Value& Outputs::operator[](std::string_view name) const {
  return (*this)[session_->core().signature().output_index(name)];
}

Outputs Context::run(Span<Input> inputs) {
  guarded([&] { session_->run(inputs); });
  return Access::handle<Outputs>(session_);
}

Outputs Context::enqueue(Span<Input> inputs, CUstream_st* stream) {
  guarded([&] { session_->run(inputs, {.stream = stream}); });
  return Access::handle<Outputs>(session_);
}

void Context::synchronize() {
  guarded([&] { session_->synchronize(); });
}

size_t Context::prepare(const std::map<std::string, Ints>& shapes, bool strict) {
  return guarded([&] { return session_->prepare(shapes, strict); });
}

void Context::set_output(std::string_view name, void* buffer, size_t capacity) {
  session_->set_output(name, buffer, capacity);
}

void Context::set_timeout(std::optional<std::chrono::duration<double>> timeout) {
  session_->set_timeout(timeout ? std::optional(timeout->count()) : std::nullopt);
}

void Context::cancel() { session_->cancel(); }
void Context::set_profiling(bool on) { session_->set_profiling(on); }

std::vector<Step> Context::profile() const {
  std::vector<Step> steps;
  for (const auto& step : session_->profile()) steps.push_back({step.kernel, step.nodes, step.calls, step.seconds});
  return steps;
}

const std::vector<Port>& Engine::inputs() const { return state_->inputs; }
const std::vector<Port>& Engine::outputs() const { return state_->outputs; }
std::map<std::string, std::string> Engine::metadata() const { return detail::metadata_of(*state_->core); }
std::map<std::string, ShapeRange> Engine::shapes() const { return detail::shape_ranges_of(*state_->core); }
std::vector<Step> Engine::steps() const { return detail::steps_of(*state_->core); }

std::vector<ShapeBounds> Engine::output_shapes(const std::map<std::string, Ints>& shapes, Span<Input> values) const {
  return guarded([&] { return detail::output_shapes_of(*state_->core, shapes, values); });
}

Outputs Engine::run(Span<Input> inputs) const {
  return guarded([&] { return Access::handle<Context>(state_->pool.borrow()).run(inputs); });
}

Context Engine::context() const {
  return guarded([&] { return Access::handle<Context>(std::make_shared<detail::Session>(state_->core)); });
}

void Engine::save(const std::filesystem::path& path) const {
  guarded([&] { state_->core->save(path); });
}

std::vector<std::byte> Engine::serialize() const {
  return guarded([&] { return state_->core->serialize(); });
}

Engine build(const Model& model, const Options& options) {
  return guarded([&] { return Access::engine(Core::build(Access::source(model), Access::settings(options))); });
}

Engine build(const std::filesystem::path& model, const Options& options) {
  return guarded([&] { return Access::engine(Core::build(model, Access::settings(options))); });
}

Engine build(Span<std::byte> model, const Options& options) {
  return guarded([&] { return Access::engine(Core::build(to_span(model), Access::settings(options))); });
}

Engine load(const std::filesystem::path& engine, const Options& options) {
  return guarded([&] { return Access::engine(Core::load(engine, Access::settings(options))); });
}

Engine load(Span<std::byte> engine, const Options& options) {
  return guarded([&] { return Access::engine(Core::load(to_span(engine), Access::settings(options))); });
}

std::vector<std::string> gpus() { return detail::usable_gpus(); }

std::string_view version() { return RANVIER_VERSION; }

}  // namespace ranvier
