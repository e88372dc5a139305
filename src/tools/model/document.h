#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <unordered_map>
#include <unordered_set>

#include "tools/model/nodes.h"

namespace ranvier::tools {

// An ONNX model or a saved engine: a file, or bytes that outlast this.
struct ModelSource {
  std::filesystem::path path;
  std::optional<std::span<const std::byte>> bytes;

  std::shared_ptr<const onnx::Model> read() const;
  std::string label() const { return bytes ? "the model" : path.string(); }
};

struct Destination {
  std::filesystem::path path;
  bool overwrite = false;      // it may be the file that was read
  bool external_data = false;  // weights go to PATH.data, even where they need not
};

// An ONNX model that can be changed and written again. No two of its tensors share a name, even in different subgraphs.
// What the graph's structures do not hold, such as metadata, is taken from the original when it is written.
class Document {
 public:
  explicit Document(std::shared_ptr<const onnx::Model> original);
  Document(Document&&) = default;
  // Another graph over the same original, made from parts of this one's.
  Document with_graph(Graph graph) const;

  Graph& graph() const { return parts_->source.graph; }
  const onnx::source::Model& source() const { return parts_->source; }
  const std::string& label() const { return parts_->label; }
  // Of the standard domain.
  int64_t opset() const;
  int64_t ir_version() const;

  // A name that no tensor has had.
  std::string fresh(const std::string& hint);
  void rename(const std::string& from, const std::string& to);
  // What it was called before any `rename`.
  const std::string& first_name(const std::string& name) const;
  // What the original calls a tensor that has not been renamed, where that name was not unique.
  const std::string& original_name(const std::string& name) const;

  // What the original declares a tensor to be, if it does.
  std::optional<Port> declared_port(const std::string& name) const;

  // Checks the names, and sorts the nodes. The model can be built but not saved, and changes as this does.
  std::shared_ptr<const onnx::Model> model() const;

  // Throws where writing there would replace a file of the original's without leave.
  void refuse_to_overwrite(const Destination& destination) const;
  // Each file is whole or unchanged. A model that had external data, or is too large for one file, gets PATH.data.
  void save(const Destination& destination) const;
  std::string serialized() const;

  // Types for those tensors that the original has a `value_info` for. Any other keeps its own.
  std::unordered_map<std::string, Port> inferred_types;
  // Set once inputs have other shapes, so that the shapes declared after them no longer hold.
  bool declared_shapes_are_stale = false;

  struct Original;
  const Original& original() const { return *original_; }

 private:
  Document(const Document&) = default;
  void hold(const onnx::Model::Parts& like, Graph graph);
  void make_names_unique(Graph& graph, std::unordered_set<std::string>& defined);
  // Gives the nodes their ids, and notes what the file says of each tensor.
  void index_original(std::shared_ptr<const onnx::Model> model);

  std::shared_ptr<const Original> original_;
  std::shared_ptr<const onnx::Model> model_;
  onnx::Model::Parts* parts_ = nullptr;  // of `model_`
  std::unordered_set<std::string> names_;
  std::unordered_map<std::string, int> suffixes_;
  // These two hold only names that differ.
  std::unordered_map<std::string, std::string> first_names_;
  std::unordered_map<std::string, std::string> original_names_;
};

// Throws where `output` is the file `input`, with advice to choose another.
void refuse_same_file(const std::filesystem::path& input, const std::filesystem::path& output);

}  // namespace ranvier::tools
