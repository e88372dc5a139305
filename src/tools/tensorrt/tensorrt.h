// For those who must stay on TensorRT: what its releases refuse, and rewrites that avoid it. The limits are those that
// the operator tables of onnx-tensorrt document for 6.0, 7.2, 8.5 and 10.15.
#pragma once

#include "tools/model/rewriter.h"

namespace ranvier::tools::tensorrt {

struct Release {
  int number;
  int64_t newest_opset;

  // Of the standard domain.
  bool supports(std::string_view op_type) const;
};

// For "tensorrt" or "tensorrt:RELEASE". Nothing for an empty target, and it throws for any other.
std::optional<Release> release_for(const std::string& target);

std::vector<Remark> find_faults(const Document& document, const Facts& facts, const Release& release);

// Says whether it has changed anything. The model is simplified again after each.
using Step = std::function<bool(Rewriter&)>;
std::vector<Step> steps(const Release& release);

// ---- loops.cc
// A carried counter is computed from the turn instead.
bool count_from_turn(Rewriter& r, Node& node);
// A condition on the turn becomes the trip count.
bool give_trip_count(Rewriter& r, Node& node);
bool unroll(Rewriter& r, Node& node, const Release& release);
// How many turns a Loop runs, where nothing can end it early. That may be known only when it is reached.
bool is_counted(const Facts& facts, const Node& loop);
// The first carried value that may come back in another shape.
const Port* changing_state(const Facts& facts, const Node& loop);

// ---- cells.cc
bool fuse_recurrent_cell(Rewriter& r, Node& node);

// ---- operators.cc
bool respell_operator(Rewriter& r, Node& node, const Release& release);
bool select_instead_of_branching(Rewriter& r, Node& node);

// ---- types.cc
bool retype_float64(Rewriter& r);
bool retype_uint8(Rewriter& r, const Release& release);

}  // namespace ranvier::tools::tensorrt
