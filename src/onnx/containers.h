// How optionals and maps are held in a Datum. The items of a sequence are tensors, so a list that starts with a list
// can stand for these, and a value shows what it is wherever it came from.
#pragma once

#include "base/tensor.h"

namespace ranvier::onnx {

// An optional that is not empty is simply its tensor or sequence.
inline Datum empty_optional() { return Datum::list({Datum::list({})}); }

// `keys` is [n]. `values` is [n] for one map, or [count, n] for a sequence of maps that share their keys.
inline Datum make_map(const Tensor& keys, const Tensor& values) { return Datum::list({Datum::list({keys}), values}); }

inline bool is_empty_optional(const Datum& datum) { return datum.items().size() == 1 && datum.items()[0].is_list(); }

inline const Tensor& keys_of(const Datum& map) { return map.items()[0].items()[0].tensor(); }
inline const Tensor& values_of(const Datum& map) { return map.items()[1].tensor(); }

// An invalid model can nest lists in any way, so this checks all that readers of a map rely on.
inline bool is_map(const Datum& datum) {
  if (datum.items().size() != 2 || datum.items()[0].items().size() != 1) return false;
  const Tensor& keys = keys_of(datum);
  const Tensor& values = values_of(datum);
  return keys.rank() == 1 && (values.rank() == 1 || values.rank() == 2) && values.shape.back() == keys.shape[0];
}

}  // namespace ranvier::onnx
