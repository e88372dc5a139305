// The protobuf behind a Document, which the rest of the tools never see.
#pragma once

#include <ranvier_onnx.pb.h>

#include "tools/model/document.h"

namespace ranvier::tools {

namespace proto = onnx::proto;

struct Document::Original {
  struct Initializer {
    const std::byte* data = nullptr;  // by which to tell that it is unchanged
    const proto::TensorProto* dense = nullptr;
    const proto::SparseTensorProto* sparse = nullptr;
  };

  std::shared_ptr<const onnx::Model> model;
  proto::ModelProto header;  // all but the graph
  std::unique_ptr<proto::GraphProto> graph;
  std::vector<const proto::NodeProto*> nodes;  // by id
  // By first name.
  std::unordered_map<std::string, const proto::ValueInfoProto*> declarations;
  std::unordered_map<std::string, Initializer> initializers;
};

// Null where there is none, or no node.
const proto::AttributeProto* attribute_of(const proto::NodeProto* node, const std::string& name);

}  // namespace ranvier::tools
