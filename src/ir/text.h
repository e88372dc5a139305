// The text form of a module:
//
//   graph<n>(%x: float32[n, 4]) {
//     %0 = constant bool[]{true}
//     %y, %1 = loop(%0, %x) limit=3 : float32[n, 4], float32[3, n, 4] from "cell" Loop body<turn>(%h: float32[n, 4]) {
//       %2 = tanh(%h) : float32[n, 4]
//       return %0, %2, %2
//     }
//     return %y
//   }
//
// A node is `outputs = operation<symbols>(inputs) attributes : types from origin regions`, less the parts that it
// lacks. Map goes by its function's name, and attributes that have their default are left out. A symbol is declared
// where it is set, as `k` or `k in [0, 9]`. The regions of `if` are `then` and `else`; one that is invalid ends in
// `fail "why"`. When it is read, types may be left out to be inferred, and `//` starts a comment.
#pragma once

#include <string>
#include <string_view>

#include "ir/graph.h"

namespace ranvier::ir {

// The contents of large constants, and of opaque operations, are left out.
std::string print(const Module& module);

// Reads what `print` writes, provided that it left nothing out. Throws an Error that names the line.
// It adds no checks, and leaves the rest to `verify`.
Module parse(std::string_view text);

}  // namespace ranvier::ir
