#include "reference/datum_types.h"

#include "base/error.h"

namespace ranvier::reference {
namespace {

bool has_elements_of(const Datum& value, const ir::Type& type) {
  if (value.is_list()) return !type.ranked;
  const Tensor& tensor = value.tensor();
  if (type.dtype != DType::Undefined && tensor.dtype != type.dtype) return false;
  if (!type.ranked) return true;
  return std::equal(type.shape.begin(), type.shape.end(), tensor.shape.begin(), tensor.shape.end(),
                    [](Dim expected, int64_t size) { return !expected.is_constant() || expected == size; });
}

}  // namespace

bool conforms(const Datum& value, const ir::Type& type) {
  if (!type.is_list()) return has_elements_of(value, type);
  const std::span<const Datum> items = value.items();
  if (!value.is_list() || type.kind == ir::Type::Kind::EmptyList) return value.is_list() && items.empty();
  return std::all_of(items.begin(), items.end(), [&](const Datum& item) { return has_elements_of(item, type); });
}

std::string describe(const Datum& value) {
  if (!value.is_list()) return fmt::format("{}{}", name_of(value.tensor().dtype), to_string(value.tensor().shape));
  if (value.items().empty()) return "an empty list";
  return fmt::format("a list of {} items, the first of which is {}", value.items().size(), describe(value.items()[0]));
}

}  // namespace ranvier::reference
