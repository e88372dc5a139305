// TensorRT's plugins that people put into a model to prepare it for TensorRT.
#include <cmath>
#include <limits>

#include "onnx/ops/family.h"

namespace ranvier::onnx {
namespace {

// As in the plugin, only so many of an image's best scores take part in the suppression.
constexpr int64_t kMostCandidates = 4096;
constexpr double kNoScore = -std::numeric_limits<double>::infinity();

// Popular export scripts write some of these as lists of one.
int64_t setting(const Node& n, std::string_view name, int64_t fallback) {
  try {
    return n.integer(name, fallback);
  } catch (const Error&) {
    const Ints list = n.integers(name);
    if (list.size() != 1) throw;
    return list[0];
  }
}

// For each image, the rows of `table` [batch, n, ...] at `places` [batch, k].
Term rows_at(Term table, Term places) { return make(ir::GatherNd{1}, {table, places.unsqueeze(2)}); }

Term first_pair(Term boxes) { return boxes.slice(2, 0, 2); }
Term second_pair(Term boxes) { return boxes.slice(2, 2, 2); }

Term in_order(Term corners) {
  const Term a = first_pair(corners);
  const Term b = second_pair(corners);
  return concat({map(Fn::Min, a, b), map(Fn::Max, a, b)}, 2);
}

// Gives corners. With anchors, `boxes` are corrections to them.
Term decode(Term boxes, Term anchors, bool centered) {
  if (!centered) return anchors ? in_order(boxes) + in_order(anchors) : boxes;
  Term center = first_pair(boxes);
  Term size = second_pair(boxes);
  if (anchors) {
    center = center * second_pair(anchors) + first_pair(anchors);
    size = second_pair(anchors) * map(Fn::Exp, size);
  }
  return concat({center - size * 0.5, center + size * 0.5}, 2);
}

// The best pairs of a box and a class in each image, in falling order.
struct Candidates {
  Term scores;  // [batch, k], with kNoScore for one that is below the threshold
  Term labels;
  Term boxes;  // [batch, k, 4]
};

Candidates best_candidates(const Node& n) {
  Term scores = n.input(1, 3, 3).cast(DType::Float32);
  const Dim batch = scores.dim(0);
  const Dim count = scores.dim(1);
  const Dim classes = scores.dim(2);
  Term boxes = n.input(0, 3, 4).cast(DType::Float32);
  if (boxes.rank() == 3) boxes = boxes.unsqueeze(2);
  const Dim versions = boxes.dim(2);
  boxes = n.shaped(boxes, {batch, count, versions, 4}, "its boxes");
  n.require(either(equal(versions, 1), equal(versions, classes)), "it has boxes for {} classes, but scores for {}",
            {versions, classes});

  if (setting(n, "score_activation", 0) != 0) scores = map(Fn::Sigmoid, scores);
  const Term is_background = map(Fn::Equal, n.iota(classes), n.index(setting(n, "background_class", -1)));
  const Term passes = (scores.like(n.real("score_threshold", 0.5F)) <= scores) & map(Fn::Not, is_background);
  scores = where(passes, scores, scores.like(kNoScore)).reshape({batch, count * classes});
  const Terms best = make_multiple(ir::TopK{1, min(count * classes, kMostCandidates)}, {scores});

  const Term places = best[1] / n.index(classes);
  const Term labels = best[1] - places * n.index(classes);
  const Term chosen = rows_at(boxes.reshape({batch, count * versions, 4}),
                              places * n.index(versions) + map(Fn::Min, labels, n.index(versions - 1)));
  Term anchors;
  if (n.has(2)) {
    const Term all = n.input(2, 3, 3).cast(DType::Float32);
    anchors = rows_at(n.shaped(all, {all.dim(0), count, 4}, "its anchors").broadcast({batch, count, 4}), places);
  }
  return {best[0], labels, decode(chosen, anchors, setting(n, "box_coding", 0) != 0)};
}

// For each candidate, its `merit` where it survives, and otherwise 0.
Term suppress(const Node& n, const Candidates& candidates, Term merit, int64_t limit) {
  Term by_class = merit.unsqueeze(1);
  if (setting(n, "class_agnostic", 0) == 0) {
    const Term is_own = map(Fn::Equal, candidates.labels.unsqueeze(1), n.iota(n.input(1).dim(2)).along(1, 3));
    by_class = where(is_own, by_class, merit.like(0));
  }
  // The plugin drops a box whose overlap reaches the threshold, and ONNX only one that exceeds it.
  const float overlap = std::nextafter(static_cast<float>(n.real("iou_threshold", 0.5F)), 0.0F);
  const Term kept = make(ir::SuppressBoxes{false, true},
                         {candidates.boxes, by_class, n.index(limit), merit.like(overlap), merit.like(0)});
  const Term places = concat({kept.slice(1, 0, 1), kept.slice(1, 2, 1)}, 1);
  return make(ir::ScatterNd{}, {n.zeros(DType::Float32, merit.shape()), places, make(ir::GatherNd{}, {merit, places})});
}

// Gives the number of detections, and their boxes, scores and classes, padded with zeros.
Terms efficient_nms(const Node& n) {
  const int64_t limit = setting(n, "max_output_boxes", 100);
  if (limit < 1 || limit > kSizeRange.high) fail("max_output_boxes is {}, but must be positive", limit);
  const Candidates candidates = best_candidates(n);
  const Dim count = candidates.scores.dim(1);

  // Ranks stand in for the scores, which may be negative or equal.
  const Term rank = (n.index(count) - n.iota(count)).cast(DType::Float32);
  const Term merit = where(candidates.scores > kNoScore, rank, rank.like(0));
  const Dim shown = min(count, limit);
  const Terms best = make_multiple(ir::TopK{1, shown}, {suppress(n, candidates, merit, limit)});
  const Term is_found = best[0] > 0;

  const auto detections = [&](Term table, DType dtype) {
    const Term rows = rows_at(table, best[1]);
    Shape shape = rows.shape();
    shape[1] = limit;
    const Term masked = where(rows.rank() == 3 ? is_found.unsqueeze(2) : is_found, rows, rows.like(0));
    return masked.pad(1, 0, limit - shown).reshape(shape).cast(dtype);
  };
  const DType real = n.input(0).dtype();
  return {is_found.cast(DType::Int32).reduce(Reduction::Sum, {1}), detections(candidates.boxes, real),
          detections(candidates.scores, real), detections(candidates.labels, DType::Int32)};
}

// ONNX GraphSurgeon leaves a plugin in the standard domain, and PyTorch's exporters give it one of its own.
constexpr Operator kTensorRtOperators[] = {
    {"EfficientNMS_TRT", 1, efficient_nms},
    {"EfficientNMS_TRT", 1, efficient_nms, kTensorRtDomain},
};

}  // namespace

std::span<const Operator> tensorrt_operators() { return kTensorRtOperators; }

}  // namespace ranvier::onnx
