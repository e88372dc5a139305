#include "engine/core.h"

#include "base/atomic_file.h"
#include "base/error.h"
#include "base/file.h"
#include "engine/devices.h"
#include "engine/engine_file.h"
#include "engine/sections.h"
#include "engine/session.h"
#include "onnx/import.h"
#include "passes/pipeline.h"
#include "runtime/program.h"

namespace ranvier::detail {
namespace {

constexpr std::string_view kBytesLabel = "the engine";

// Tunes for the shapes that the model or the options give, so that the engine is saved with its choices.
void tune(const std::shared_ptr<const Core>& core) {
  std::map<std::string, Ints> shapes;
  for (const auto& [name, hint] : core->settings().shapes) shapes[name] = hint.opt;
  core->settings().progress("tuning");
  try {
    Session(core).prepare(shapes, false);
  } catch (const Error& error) {
    core->settings().progress(fmt::format("not tuned until a context is prepared: {}", error.what()));
  }
}

std::shared_ptr<const Core> make_core(std::shared_ptr<const onnx::Model> model, Settings settings) {
  auto core = std::make_shared<const Core>(std::move(model), std::move(settings));
  if (core->device().wants_tuning()) tune(core);
  return core;
}

std::shared_ptr<const Core> restore(const std::string& label, const SharedBytes& file, Settings settings) {
  auto model = read_engine(label, file, settings);
  settings.check();
  return make_core(std::move(model), std::move(settings));
}

}  // namespace

std::shared_ptr<const onnx::Model> Core::read(const std::filesystem::path& model) {
  if (is_engine_file(model)) fail("{}: this is a Ranvier engine, not an ONNX model; load it instead", model.string());
  return onnx::Model::read(model);
}

std::shared_ptr<const onnx::Model> Core::read(std::span<const std::byte> model) {
  if (starts_as_engine(model)) fail("these bytes are a Ranvier engine, not an ONNX model; load them instead");
  return onnx::Model::parse(model);
}

std::shared_ptr<const Core> Core::build(const std::filesystem::path& model, Settings settings) {
  settings.check();
  settings.progress("reading " + model.string());
  return make_core(read(model), std::move(settings));
}

std::shared_ptr<const Core> Core::build(std::span<const std::byte> model, Settings settings) {
  settings.check();
  settings.progress("reading the model");
  return make_core(read(model), std::move(settings));
}

std::shared_ptr<const Core> Core::build(std::shared_ptr<const onnx::Model> model, Settings settings) {
  settings.check();
  return make_core(std::move(model), std::move(settings));
}

std::shared_ptr<const Core> Core::load(const std::filesystem::path& engine, Settings settings) {
  settings.check();
  settings.progress("reading " + engine.string());
  return restore(engine.string(), snapshot(engine), std::move(settings));
}

std::shared_ptr<const Core> Core::load(std::span<const std::byte> engine, Settings settings) {
  settings.check();
  settings.progress("reading the engine");
  return restore(std::string(kBytesLabel), snapshot(engine), std::move(settings));
}

Core::Core(std::shared_ptr<const onnx::Model> model, Settings settings)
    : model_(std::move(model)),
      settings_(std::move(settings)),
      signature_(*model_, settings_.shapes),
      device_(open_device(settings_)),
      program_(compile({})) {
  signature_.refine(*program_->module().graph);
  if (settings_.log && !settings_.gpu() && settings_.precision.value_or("fp32") != "fp32") {
    settings_.log(Severity::Warning, fmt::format("precision '{}' has no effect on a CPU, which computes in float32",
                                                 *settings_.precision));
  }
}

Core::~Core() = default;

const runtime::Program& Core::program(const Overrides& overrides) const {
  if (overrides.empty()) return *program_;
  const std::lock_guard lock(variants_mutex_);
  std::unique_ptr<runtime::Program>& variant = variants_[overrides];
  if (!variant) variant = compile(overrides);
  return *variant;
}

std::unique_ptr<runtime::Program> Core::compile(const Overrides& overrides) const {
  onnx::ImportOptions options;
  for (const size_t index : overrides) options.overridden.insert(signature_.inputs()[index].name);
  for (const auto& [name, hint] : settings_.shapes) {
    if (hint.fixed) options.fixed_shapes.emplace(name, hint.opt);
  }

  settings_.progress("lowering operators");
  ir::Module module = onnx::import_model(model_, options);
  const auto finished = [&](std::string_view stage, const ir::Module& result) {
    if (settings_.observe) settings_.observe(stage, result);
    settings_.progress(fmt::format("optimising, after {}", stage));
  };
  finished(Settings::kImportStage, module);
  passes::optimize(module, finished);
  device_->specialize(module);

  settings_.progress("planning, and packing weights");
  return std::make_unique<runtime::Program>(std::move(module), device_, [device = device_.get()](ir::Module& region) {
    passes::optimize(region);
    device->specialize(region);
  });
}

void Core::save(const std::filesystem::path& path) const {
  settings_.progress("writing " + path.string());
  AtomicFile file(path);
  write_engine(*model_, settings_, device_->caches(), [&](std::span<const std::byte> bytes) { file.write(bytes); });
  file.commit();
}

std::vector<std::byte> Core::serialize() const {
  std::vector<std::byte> file;
  write_engine(*model_, settings_, device_->caches(),
               [&](std::span<const std::byte> bytes) { file.insert(file.end(), bytes.begin(), bytes.end()); });
  return file;
}

}  // namespace ranvier::detail
