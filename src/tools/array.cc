#include "tools/array.h"

#include "base/strings.h"

namespace ranvier::tools {

Array::Array(const Tensor& tensor) : tensor_(tensor.kept()) {
  if (tensor.dtype != DType::String) return;
  for (const StringElement element : std::span(tensor.as<StringElement>(), tensor.count())) {
    texts_.emplace_back(text_of(element));
  }
  views_.assign(texts_.begin(), texts_.end());
}

Value Array::value() const {
  if (tensor_.dtype == DType::String) return {views_.data(), tensor_.shape};
  return {tensor_.dtype, tensor_.data, tensor_.shape};
}

}  // namespace ranvier::tools
