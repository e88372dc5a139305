#include "onnx/read/header.h"

#include <google/protobuf/io/coded_stream.h>
#include <ranvier_onnx.pb.h>

#include "onnx/read/wire.h"

namespace ranvier::onnx {

Header header_of(const Model& model) {
  const std::string bytes = model.graph();
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(bytes.data()),
                                                static_cast<int>(bytes.size()));
  stream.SetRecursionLimit(kMaxMessageDepth);
  proto::ModelProto file;
  file.ParseFromCodedStream(&stream);

  Header header{file.producer_name(), file.graph().name(),       file.domain(),
                file.doc_string(),    file.graph().doc_string(), file.model_version()};
  for (const auto& entry : file.metadata_props()) header.metadata[entry.key()] = entry.value();
  return header;
}

}  // namespace ranvier::onnx
