#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "base/strings.h"
#include "engine/signature.h"
#include "tools/array.h"

namespace ranvier::tools {

// The same for each seed: floats from -1 to 1, any uint8, and 1 for other integers, which suits an index, a mask and
// a count alike.
Tensor generated(DType dtype, const Ints& shape, uint32_t seed = 0);

// A .npy file, or a .pb file that holds a TensorProto. See read_npy for `expected`.
Tensor read_tensor_file(const std::filesystem::path& path, DType expected, StringPool& strings);

// The inputs of a run, read from files or made up.
class Feed {
 public:
  // Reads a .npy file, or a .pb file that holds a TensorProto. For a sequence, each call adds an item.
  void read(const detail::PortInfo& port, const std::filesystem::path& path);
  // A sequence gets one item.
  void generate(const detail::PortInfo& port, const Ints& shape);
  // A tensor, or a sequence of them.
  void set(const std::string& name, const Datum& value);

  bool has(const std::string& name) const { return entries_.contains(name); }
  // They last as long as this does not change.
  std::vector<Input> inputs() const;

 private:
  struct Entry {
    bool is_sequence = false;
    std::vector<Array> arrays;
    std::vector<Value> values;
  };

  void add(const detail::PortInfo& port, const Tensor& tensor);

  std::map<std::string, Entry> entries_;
};

}  // namespace ranvier::tools
