#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/tensor.h"
#include "ir/graph.h"
#include "onnx/model.h"

namespace ranvier::onnx {

// An input or output as the model declares it.
struct Port {
  struct Axis {
    std::optional<int64_t> size;
    std::string name;  // may be empty
  };

  std::string name;
  DType dtype = DType::Undefined;
  std::optional<std::vector<Axis>> shape;  // of the tensor, or of a sequence's items
  bool is_sequence = false;                // a Datum list
  bool is_optional = false;                // held as containers.h says, as a map is
  bool has_default = false;                // an input that is also an initializer
  DType key_dtype = DType::Undefined;      // of a map, or of each in a sequence; `dtype` is that of its values
};

std::vector<Port> inputs_of(const Model& model);
std::vector<Port> outputs_of(const Model& model);

class Observer;

struct ImportOptions {
  std::map<std::string, Ints> fixed_shapes;  // of inputs; the caller has checked them against the ports
  std::set<std::string> overridden;          // inputs with a default that will be fed
  Observer* observer = nullptr;
};

// The graph's parameters are the inputs that have no default or are overridden, in the model's order, and its results
// are the outputs. Throws a ModelError that lists all the faults found.
ir::Module import_model(const std::shared_ptr<const Model>& model, const ImportOptions& options = {});

// Reads a serialised TensorProto, as in the `.pb` files of test data.
Tensor read_tensor(std::span<const std::byte> bytes, StringPool& strings);

}  // namespace ranvier::onnx
