#include "base/tensor.h"

namespace ranvier {

Tensor Tensor::allocate(DType dtype, const Extents& shape) {
  auto memory = std::make_shared<HostMemory>(byte_count(dtype, shape));
  std::byte* data = memory->data();
  return {dtype, shape, data, std::move(memory)};
}

Tensor Tensor::zeros(DType dtype, const Extents& shape) {
  Tensor tensor = allocate(dtype, shape);
  std::fill_n(tensor.data, tensor.bytes(), std::byte{0});
  return tensor;
}

Tensor Tensor::clone() const {
  Tensor copy = allocate(dtype, shape);
  std::copy_n(data, bytes(), copy.data);
  return copy;
}

Datum Datum::list(std::vector<Datum> items) {
  Datum list;
  list.length_ = items.size();
  list.items_ = std::make_shared<std::vector<Datum>>(std::move(items));
  return list;
}

std::span<const Datum> Datum::items() const { return {items_ ? items_->data() : nullptr, length_}; }

Datum Datum::appended(const Datum& item) const {
  Datum longer = items_ && items_->size() == length_ ? *this : list({items().begin(), items().end()});
  longer.items_->push_back(item.kept());
  ++longer.length_;
  return longer;
}

Datum Datum::kept() const {
  if (!is_list()) return tensor_.kept();
  std::vector<Datum> copies;
  for (const Datum& item : items()) copies.push_back(item.kept());
  return list(std::move(copies));
}

}  // namespace ranvier
