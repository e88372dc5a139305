#include "onnx/model.h"

#include <google/protobuf/io/coded_stream.h>
#include <ranvier_onnx.pb.h>

#include <climits>

#include "onnx/lower.h"
#include "onnx/read/adopt.h"
#include "onnx/read/convert.h"
#include "onnx/read/external.h"
#include "onnx/read/link.h"
#include "onnx/read/wire.h"

namespace ranvier::onnx {
namespace {

proto::ModelProto parse_graph(std::span<const std::byte> bytes) {
  if (bytes.size() > INT_MAX) fail("even without its weights, it is larger than protobuf's limit of 2 GiB");
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(bytes.data()),
                                                static_cast<int>(bytes.size()));
  stream.SetRecursionLimit(kMaxMessageDepth);
  proto::ModelProto model;
  if (!model.ParseFromCodedStream(&stream) || !stream.ConsumedEntireMessage()) {
    fail("this is not an ONNX model, or it is damaged, or its subgraphs nest too deeply");
  }
  if (!model.has_graph()) fail("this is not an ONNX model: it holds no graph");
  if (model.opset_import().empty()) fail("it imports no operator set, so it is cut short or not ONNX");
  return model;
}

// What goes wrong in `parse` concerns the whole file, and leaves nothing to look further into.
proto::ModelProto parsed(const std::string& label, const std::function<proto::ModelProto()>& parse) {
  Faults faults;
  try {
    return parse();
  } catch (const Error& error) {
    faults.add(std::string(), error);
  }
  faults.report(label);
  return {};
}

std::shared_ptr<const Model> assemble(std::string label, const proto::ModelProto& proto, SharedBytes weights,
                                      Faults faults, ExternalParts external = {}) {
  auto parts = std::make_unique<Model::Parts>();
  parts->label = std::move(label);
  parts->graph = proto.SerializeAsString();
  parts->weights = std::move(weights);
  parts->external = std::move(external);
  convert(proto, parts->weights, parts->source, faults);
  link(parts->source, faults);
  auto model = std::make_shared<const Model>(std::move(parts));
  // Nobody will get to import it, so the faults of that stage are sought now.
  if (!faults.empty()) lower_model(model, {}, faults);
  faults.report(model->label());
  return model;
}

template <class Input>
std::shared_ptr<const Model> read_model(const Input& input, const std::optional<std::filesystem::path>& path) {
  const std::string label = path ? path->string() : "the model";
  Spool store;
  proto::ModelProto model = parsed(label, [&] {
    const std::string graph = split_weights(input, store);
    return parse_graph(std::as_bytes(std::span(graph)));
  });
  model.clear_training_info();
  adopt_registered_functions(model);
  Faults faults;
  ExternalParts external = gather_external_data(model, path, store, faults);
  return assemble(label, model, store.finish(), std::move(faults), std::move(external));
}

}  // namespace

std::shared_ptr<const Model> Model::read(const std::filesystem::path& path) {
  return read_model(InputFile(path), path);
}

std::shared_ptr<const Model> Model::parse(std::span<const std::byte> bytes) { return read_model(bytes, std::nullopt); }

std::shared_ptr<const Model> Model::restore(std::string label, std::span<const std::byte> graph,
                                            std::span<const std::byte> weights, std::shared_ptr<const Storage> owner) {
  const proto::ModelProto model = parsed(label, [&] { return parse_graph(graph); });
  return assemble(std::move(label), model, {weights, std::move(owner)}, {});
}

Model::Model(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}
Model::~Model() = default;

const std::string& Model::label() const { return parts_->label; }
std::string Model::graph() const { return parts_->graph; }
std::span<const std::byte> Model::weights() const { return parts_->weights.bytes; }
const Storage& Model::weight_storage() const { return *parts_->weights.owner; }

std::vector<Port> inputs_of(const Model& model) { return model.parts().source.graph.inputs; }
std::vector<Port> outputs_of(const Model& model) { return model.parts().source.graph.outputs; }

}  // namespace ranvier::onnx
