#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "engine/settings.h"
#include "engine/signature.h"

namespace ranvier::runtime {
class Device;
class Program;
}  // namespace ranvier::runtime

namespace ranvier::detail {

// The indices, ascending, of the inputs that have a default and are fed.
using Overrides = std::vector<size_t>;

// What stands behind Engine: a model, compiled for one device. Any thread may use it.
class Core {
 public:
  static std::shared_ptr<const onnx::Model> read(const std::filesystem::path& model);
  static std::shared_ptr<const onnx::Model> read(std::span<const std::byte> model);

  static std::shared_ptr<const Core> build(const std::filesystem::path& model, Settings settings);
  static std::shared_ptr<const Core> build(std::span<const std::byte> model, Settings settings);
  static std::shared_ptr<const Core> build(std::shared_ptr<const onnx::Model> model, Settings settings);
  static std::shared_ptr<const Core> load(const std::filesystem::path& engine, Settings settings);
  static std::shared_ptr<const Core> load(std::span<const std::byte> engine, Settings settings);

  Core(std::shared_ptr<const onnx::Model> model, Settings settings);
  ~Core();

  const std::shared_ptr<const onnx::Model>& model() const { return model_; }
  const Settings& settings() const { return settings_; }
  const runtime::Device& device() const { return *device_; }
  const Signature& signature() const { return signature_; }

  // Each variant is compiled on first use, and lasts as long as the engine.
  const runtime::Program& program(const Overrides& overrides = {}) const;

  void save(const std::filesystem::path& path) const;
  std::vector<std::byte> serialize() const;

 private:
  std::unique_ptr<runtime::Program> compile(const Overrides& overrides) const;

  std::shared_ptr<const onnx::Model> model_;
  Settings settings_;
  Signature signature_;
  std::shared_ptr<const runtime::Device> device_;
  std::unique_ptr<runtime::Program> program_;
  mutable std::mutex variants_mutex_;
  mutable std::map<Overrides, std::unique_ptr<runtime::Program>> variants_;
};

}  // namespace ranvier::detail
