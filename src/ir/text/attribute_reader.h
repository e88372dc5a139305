#pragma once

#include <string>
#include <unordered_map>

#include "ir/fields.h"
#include "ir/graph.h"
#include "ir/text/tokens.h"

namespace ranvier::ir::text {

// Reads the parts of the text form that hold no values: symbols, sizes, types and operations' attributes.
class AttributeReader {
 public:
  AttributeReader(Scanner& scanner, Module& module) : in_(scanner), module_(module) {}

  // Declares the symbols in angle brackets, if any follow.
  Dims symbols();
  Type type();
  // `op` with the attributes that follow.
  Op attributes(const Op& op);

 private:
  Dim sum(int depth = 0);
  Dim term(int depth);
  Dim factor(int depth);
  Dims dims();
  Ints ints();
  DType dtype(std::string_view name);
  Tensor tensor();
  void field(const Field& field, void* attributes);

  Scanner& in_;
  Module& module_;
  std::unordered_map<std::string_view, Dim> symbols_;
};

// The operation or scalar function of this name, with default attributes.
Op op_named(std::string_view name);

// Bounds the recursion of reading, in expressions and in regions.
inline constexpr int kMaxNesting = 200;

}  // namespace ranvier::ir::text
