// Between the caller's values and the runtime's.
#pragma once

#include <string>
#include <vector>

#include "base/tensor.h"
#include "engine/signature.h"
#include "ranvier/value.h"
#include "runtime/executor.h"

namespace ranvier::detail {

// Checks `value` against `port`, and makes `datum` a view of it. The text of strings is copied into the run's pool.
void bind_input(const PortInfo& port, const Value& value, runtime::Allowance& run, Datum& datum);

// Gives views of the runtime's results, and holds what those of strings and sequences point to.
class ResultViews {
 public:
  Value view(const Datum& datum);
  void clear();

 private:
  Value view_maps(const Datum& datum);

  std::vector<std::vector<Value>> sequences_;
  std::vector<std::vector<std::string>> texts_;
  std::vector<std::vector<std::string_view>> strings_;
};

}  // namespace ranvier::detail
