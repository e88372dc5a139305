// Writes the statements that compute one element of a value, by following the nodes that make it back to stored ones.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "ir/graph.h"

namespace ranvier::tools::plugin {

// One C++ expression for each axis: a name or a number.
using Index = std::vector<std::string>;
// The name of the pointer to each value that is in memory.
using Buffers = std::unordered_map<const ir::Value*, std::string>;

// In C++. These throw for a type that has none. Narrow floats are computed with as float.
std::string stored_type(DType dtype);
std::string computed_type(DType dtype);

// In brackets, unless it is a name or a number.
std::string factor(Dim dim);
std::string joined(const std::vector<std::string>& parts, std::string_view separator = ", ");
Index replaced(Index index, int64_t axis, std::string position);

class Writer {
 public:
  explicit Writer(const Buffers& buffers) : buffers_(buffers) {}

  // A name or a literal.
  std::string at(const ir::Value* value, const Index& index);
  // Of an operand that is broadcast to `shape`.
  std::string at(const ir::Value* value, const Index& index, const Shape& shape);
  // The element in a value's buffer.
  std::string place(const ir::Value* value, const Index& index) const;
  // The position that `indices` holds at `index`, on an axis of `size`, or -1 where that is out of range.
  std::string position(const ir::Value* indices, const Index& index, Dim size);

  void line(const std::string& statement);
  std::string let(const std::string& type, std::string_view hint, const std::string& expression);
  std::string variable(const std::string& type, std::string_view hint, const std::string& initial);
  std::string let_index(const std::string& expression);
  void block(const std::string& head, const std::function<void()>& inside);
  // Nested loops over `sizes`.
  void loops(const Shape& sizes, const std::function<void(const Index&)>& inside);

  const std::string& text() const { return text_; }

 private:
  std::string compute(const ir::Node& node, const Index& index);
  std::string table(const ir::Value* value, const std::vector<std::string>& elements, const Index& index);
  std::string map(const ir::Node& node, const Index& index);
  std::string reshape(const ir::Node& node, const Index& index);
  std::string concat(const ir::Node& node, const Index& index);
  std::string pad(const ir::Node& node, const Index& index);
  std::string gather(const ir::Node& node, const Index& index);
  std::string fresh(std::string_view hint);

  const Buffers& buffers_;
  std::map<std::pair<const ir::Value*, Index>, std::string> known_;  // in the blocks that are open
  std::map<std::string, int, std::less<>> uses_;
  std::string text_;
  int depth_ = 3;
};

}  // namespace ranvier::tools::plugin
