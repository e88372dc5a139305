// Following two sides node by node. A side needs no more than to run whole models: each graph is made into a model that
// gives all its tensors, and a loop's body is run turn by turn from here.
#pragma once

#include "tools/compare/side.h"

namespace ranvier::tools {

// A node that is entered, and on which turn of it.
struct Visit {
  ir::OriginPtr node;
  std::optional<int64_t> turn;  // of a Loop or Scan, from 0
};

struct Culprit {
  enum class Kind : uint8_t { Diverges, Infinity, NotANumber };

  // One graph on the way to it, the node in that graph, and the tensors that the graph then held.
  struct Level {
    const Graph* graph;
    size_t node;
    Inputs values;
  };

  Kind kind = Kind::Diverges;
  ir::OriginPtr node;
  std::vector<Visit> within;  // the outermost first
  std::string tensor;
  std::string detail;
  size_t side = 0;            // on which it is not finite
  std::vector<Level> levels;  // the innermost first
};

// The first node whose results differ between the sides, where there are two, or that makes an infinity or a NaN of
// inputs that hold none.
std::optional<Culprit> trace(const Document& document, std::span<const Side> sides, const Inputs& inputs,
                             const Tolerance& tolerance);

// For a difference that goes away once every tensor is an output, as one does that a fusion causes: the first node of
// the main graph with which a leading part of it differs.
std::optional<Culprit> bisect(const Document& document, std::span<const Side> sides, const Inputs& inputs,
                              const Tolerance& tolerance);

// The fewest nodes up to the culprit that still show its fault. The model's inputs have what they then held as
// defaults.
std::optional<Document> reduce(const Document& document, const Culprit& culprit, std::span<const Side> sides,
                               const Tolerance& tolerance);

}  // namespace ranvier::tools
