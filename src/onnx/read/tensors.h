#pragma once

#include <string>

#include "base/file.h"
#include "base/strings.h"
#include "base/tensor.h"

namespace ranvier::onnx {
namespace proto {
class TensorProto;
class SparseTensorProto;
}  // namespace proto

struct ExternalData {
  std::string location;
  uint64_t offset = 0;
  uint64_t length = 0;
};

ExternalData external_data_of(const proto::TensorProto& tensor);

// Data that lies in `store` is used where it lies, and is not touched.
Tensor decode(const proto::TensorProto& tensor, const SharedBytes& store, StringPool& strings);
Tensor decode(const proto::SparseTensorProto& sparse, const SharedBytes& store, StringPool& strings);

}  // namespace ranvier::onnx
