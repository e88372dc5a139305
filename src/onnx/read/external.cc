#include "onnx/read/external.h"

#include <ranvier_onnx.pb.h>

#include <map>
#include <set>
#include <tuple>

#include "onnx/read/tensors.h"
#include "onnx/read/wire.h"

namespace ranvier::onnx {
namespace {

namespace fs = std::filesystem;

bool climbs_out(const fs::path& relative) { return relative.empty() || *relative.begin() == ".."; }

class Gatherer {
 public:
  Gatherer(const std::optional<fs::path>& model_path, Spool& store, Faults& faults)
      : model_path_(model_path), store_(store), faults_(faults) {}

  const ExternalParts& found() const { return found_; }

  void visit(proto::GraphProto& graph) {
    for (auto& tensor : *graph.mutable_initializer()) visit(tensor);
    for (auto& sparse : *graph.mutable_sparse_initializer()) visit(sparse);
    for (auto& node : *graph.mutable_node()) visit(node);
  }

  void visit(proto::NodeProto& node) {
    for (auto& attribute : *node.mutable_attribute()) visit(attribute);
  }

  void visit(proto::AttributeProto& attribute) {
    if (attribute.has_t()) visit(*attribute.mutable_t());
    if (attribute.has_sparse_tensor()) visit(*attribute.mutable_sparse_tensor());
    if (attribute.has_g()) visit(*attribute.mutable_g());
  }

 private:
  void visit(proto::SparseTensorProto& sparse) {
    visit(*sparse.mutable_values());
    visit(*sparse.mutable_indices());
  }

  void visit(proto::TensorProto& tensor) {
    if (tensor.data_location() != proto::TensorProto::EXTERNAL) return;
    try {
      gather(tensor);
    } catch (const Error& error) {
      faults_.add(fmt::format("tensor '{}'", tensor.name()), error);
      tensor.clear_external_data();
    }
  }

  fs::path resolve(const std::string& location) const {
    if (!model_path_)
      fail_with_remedy(fmt::format("its data is in the file {}", location), "give the model by its path, not as bytes");
    const fs::path relative = fs::path(location).lexically_normal();
    if (relative.is_absolute() || climbs_out(relative) || location.find('\0') != std::string::npos) {
      fail_with_remedy(fmt::format("its external data '{}' does not lie in the model's folder", location),
                       "save the model again, with its data beside it");
    }
    std::error_code error;
    const fs::path folder = fs::absolute(*model_path_, error).parent_path();
    fs::path target = fs::canonical(folder / relative, error);
    if (error) {
      fail_with_remedy(
          fmt::format("cannot open its external data {}: {}", (folder / relative).string(), error.message()),
          "copy that file along with the model");
    }
    // In a Hugging Face cache the model and its data are both links into one folder of blobs.
    for (const fs::path& home : {fs::canonical(folder, error), fs::canonical(*model_path_, error).parent_path()}) {
      if (!home.empty() && !climbs_out(target.lexically_relative(home))) return target;
    }
    fail_with_remedy(fmt::format("its external data '{}' is a link that leads out of the model's folder", location),
                     "put the file itself there");
  }

  void gather(proto::TensorProto& tensor) {
    const ExternalData data = external_data_of(tensor);
    if (data.location == kStoreLocation) return;
    // One fault is enough for a file that may hold a thousand tensors.
    if (!faulty_files_.insert(data.location).second) pass_over();
    if (!file_ || data.location != location_) {
      const fs::path path = resolve(data.location);
      file_.emplace(path);
      found_.files.insert(path);
      location_ = data.location;
    }
    if (data.offset > file_->size() || data.length > file_->size() - data.offset) {
      fail_with_remedy(fmt::format("its external data {} has {} bytes, too few to hold {} from offset {}", location_,
                                   file_->size(), data.length, data.offset),
                       "fetch that file again, from the same export as the model");
    }
    faulty_files_.erase(data.location);
    found_.tensors.insert(tensor.name());
    store_.align(HostMemory::kAlignment);
    const auto [place, is_new] = stored_.try_emplace({location_, data.offset, data.length}, store_.size());
    if (is_new) store_.append(*file_, data.offset, data.length);

    tensor.clear_external_data();
    set_entry(tensor, "location", std::string(kStoreLocation));
    set_entry(tensor, "offset", std::to_string(place->second));
    set_entry(tensor, "length", std::to_string(data.length));
  }

  static void set_entry(proto::TensorProto& tensor, const char* key, const std::string& value) {
    proto::StringStringEntryProto& entry = *tensor.add_external_data();
    entry.set_key(key);
    entry.set_value(value);
  }

  const std::optional<fs::path>& model_path_;
  Spool& store_;
  Faults& faults_;
  std::string location_;  // of the file that is open
  std::optional<InputFile> file_;
  std::set<std::string> faulty_files_;
  ExternalParts found_;
  std::map<std::tuple<std::string, uint64_t, uint64_t>, uint64_t> stored_;  // tied weights are stored once
};

}  // namespace

ExternalParts gather_external_data(proto::ModelProto& model, const std::optional<fs::path>& path, Spool& store,
                                   Faults& faults) {
  Gatherer gatherer(path, store, faults);
  gatherer.visit(*model.mutable_graph());
  for (auto& function : *model.mutable_functions()) {
    for (auto& node : *function.mutable_node()) gatherer.visit(node);
    for (auto& attribute : *function.mutable_attribute_proto()) gatherer.visit(attribute);
  }
  return gatherer.found();
}

}  // namespace ranvier::onnx
