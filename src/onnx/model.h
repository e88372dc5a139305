#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/storage.h"

namespace ranvier::onnx {

// A checked ONNX model that depends on no file of the user's. It is two runs of bytes, which an engine file stores as
// they are: a ModelProto whose large tensors are external data at offsets into `weights`, and those weights, aligned.
class Model {
 public:
  static std::shared_ptr<const Model> read(const std::filesystem::path& path);
  static std::shared_ptr<const Model> parse(std::span<const std::byte> bytes);
  // From what `graph` and `weights` gave. It checks them again; `owner` keeps the weights, which are aligned to 64.
  static std::shared_ptr<const Model> restore(std::string label, std::span<const std::byte> graph,
                                              std::span<const std::byte> weights, std::shared_ptr<const Storage> owner);

  struct Parts;
  explicit Model(std::unique_ptr<Parts> parts);
  ~Model();

  // What errors call it: the file's path, or "the model".
  const std::string& label() const;
  std::string graph() const;
  std::span<const std::byte> weights() const;
  const Storage& weight_storage() const;

  const Parts& parts() const { return *parts_; }

 private:
  std::unique_ptr<Parts> parts_;
};

}  // namespace ranvier::onnx
