// The inputs and outputs of an engine: how they are described, and what fits them.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/settings.h"
#include "ranvier/port.h"

namespace ranvier::ir {
struct Graph;
}
namespace ranvier::onnx {
class Model;
}

namespace ranvier::detail {

struct PortInfo {
  std::string name;
  DType dtype = DType::Undefined;
  std::optional<std::vector<Dimension>> shape;
  bool is_sequence = false;
  bool is_optional = false;
  bool has_default = false;
  DType key_dtype = DType::Undefined;

  bool is_map() const { return key_dtype != DType::Undefined; }  // or a sequence of maps
  // Its sizes, with `varying` for each that is not fixed. Empty where the rank is not known.
  Ints sizes(int64_t varying) const;
  // Throws unless a tensor of this shape may be fed.
  void check_shape(IntSpan given) const;
};

// "float32[batch, 60, 8]", "sequence of int64[...]", "map from string to float32"
std::string describe(const PortInfo& port);

class Signature {
 public:
  // As the model declares it, with the shapes that `hints` fix. Throws where a hint does not fit.
  Signature(const onnx::Model& model, const std::map<std::string, ShapeHint>& hints);

  // Takes the shapes and types that the compiler has inferred, since declared outputs are often wrong.
  void refine(const ir::Graph& graph);

  // In the model's order, with those that have a default.
  const std::vector<PortInfo>& inputs() const { return inputs_; }
  const std::vector<PortInfo>& outputs() const { return outputs_; }

  // These throw an error that lists the names there are.
  size_t input_index(std::string_view name) const;
  size_t output_index(std::string_view name) const;

 private:
  void apply(const std::string& name, const ShapeHint& hint);

  std::vector<PortInfo> inputs_;
  std::vector<PortInfo> outputs_;
  std::map<std::string, size_t, std::less<>> input_indices_;
};

}  // namespace ranvier::detail
