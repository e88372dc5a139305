"""Non-maximum suppression."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ranvier.tensorflow._scope import (
    FLOAT,
    INT32,
    Handlers,
    Scope,
    Value,
)

f32 = np.float32


def _choose(s: Scope, scores: Value, limit: Value, least: Value, lower: Callable[[Scope, str, str], str]) -> list[str]:
    """Takes the best score for as long as it is above the least. `lower` gives what that leaves of the others."""
    nothing, bar = f32(-np.inf), s.cast(least, FLOAT)
    places = s("Range", 0, s("Size", scores), 1)

    def has_more(scope: Scope, left: str) -> str:
        return scope("Greater", scope("ReduceMax", left, keepdims=0), bar)

    body = Scope(s.shop)
    turn, go_on, left = (s.shop.fresh() for _ in range(3))
    best = body("ArgMax", left, keepdims=0)
    is_out = body("Or", body("Equal", places, best), body("LessOrEqual", left, bar))
    rest = body("Where", is_out, nothing, lower(body, left, best))
    graph = body.graph([turn, go_on, left], [has_more(body, rest), rest, best, body("Gather", left, best)])
    first = s.cast(scores, FLOAT)
    return s.multiple("Loop", 3, s.index(limit), has_more(s, first), first, body=graph)[1:]


def _suppress_softly(s: Scope, boxes: Value, scores: Value, limit: Value, least: Value, sigma: float) -> list[str]:
    corners = s.multiple("Split", 2, s("Transpose", s.cast(boxes, FLOAT)), num_outputs=2)
    lows, highs = s("Min", *corners), s("Max", *corners)
    areas = s("ReduceProd", s("Sub", highs, lows), [0], keepdims=0)

    def lower(body: Scope, left: str, best: str) -> str:
        low, high = (body("Gather", each, body.vector(best), axis=1) for each in (lows, highs))
        sides = body("Relu", body("Sub", body("Min", highs, high), body("Max", lows, low)))
        shared = body("ReduceProd", sides, [0], keepdims=0)
        overlap = body("Div", shared, body("Sub", body("Add", areas, body("Gather", areas, best)), shared))
        weights = body("Exp", body("Mul", body("Mul", overlap, overlap), f32(-0.5 / sigma)))
        return body("Where", body("Greater", shared, f32(0)), body("Mul", left, weights), left)

    return _choose(s, scores, limit, least, lower)


def _suppress_by_overlaps(s: Scope, op: Any, overlaps: Value, scores: Value, limit: Value, *thresholds: Value) -> str:
    most, least = thresholds

    def lower(body: Scope, left: str, best: str) -> str:
        return body("Where", body("Greater", body("Gather", overlaps, best, axis=1), most), f32(-np.inf), left)

    return s.cast(_choose(s, scores, limit, least, lower)[0], INT32)


def _suppress(s: Scope, op: Any, boxes: Value, scores: Value, limit: Value, *thresholds: Any) -> list[str]:
    overlap, least, sigma = (*thresholds, None, None, None)[:3]
    if least and sigma and sigma.known("soft_nms_sigma") != 0:
        chosen, kept_scores = _suppress_softly(s, boxes, scores, limit, least, sigma.known("soft_nms_sigma"))
    else:
        overlap = f32(op.get_attr("iou_threshold")) if overlap is None else s.cast(overlap, FLOAT)
        operands = s("Unsqueeze", s.cast(boxes, FLOAT), [0]), s("Unsqueeze", s.cast(scores, FLOAT), [0, 1])
        found = s("NonMaxSuppression", *operands, s.index(limit), overlap, least and s.cast(least, FLOAT))
        chosen = s("Gather", found, 2, axis=1)
        kept_scores = s("Gather", scores, chosen)
    outputs = [s.cast(chosen, INT32)]
    if len(op.outputs) == 1:
        return outputs
    if len(op.outputs) == 3:
        outputs.append(s.as_output(op, kept_scores, 1))
    count = s.size(chosen, 0)
    if op.get_attr("pad_to_max_output_size"):
        outputs = [s("Pad", output, s.vector(0, s("Sub", s.index(limit), count))) for output in outputs]
    return [*outputs, s.cast(count, INT32)]


def _suppress_combined(
    s: Scope, op: Any, boxes: Value, scores: Value, per_class: Value, total: Value, overlap: Value, least: Value
) -> list[str]:
    batch, anchors, classes = (s.size(scores, axis) for axis in range(3))
    by_class = s("Transpose", scores, perm=[0, 2, 1])
    candidates = s("Transpose", boxes, perm=[0, 2, 1, 3])
    shares_boxes = boxes.shape.rank is not None and boxes.shape[2] == 1
    if shares_boxes:
        operands = s("Squeeze", candidates, [1]), by_class
    else:
        candidates, problems = s("Expand", candidates, s.vector(1, classes, 1, 1)), s("Mul", batch, classes)
        operands = s.reshape(candidates, problems, anchors, 4), s.reshape(by_class, problems, 1, anchors)
    found = s("NonMaxSuppression", *operands, s.index(per_class), overlap, least)

    # All the scores of an image, with those that were not chosen at minus infinity, and then the best of them.
    nothing, width = f32(-np.inf), s("Mul", classes, anchors)
    kept = s("ScatterND", s("Expand", nothing, s("Shape", operands[1])), found, s("GatherND", operands[1], found))
    count = s.index(total)
    if op.get_attr("pad_per_class"):
        count = s("Min", count, s("Mul", s.index(per_class), classes))
    kept = s("Pad", s.reshape(kept, batch, width), s.vector(0, 0, 0, s("Max", s("Sub", count, width), 0)), nothing)
    best, places = s.multiple("TopK", 2, kept, s.vector(count))
    is_valid = s("Greater", best, nothing)
    places, divisor = s("Where", is_valid, places, 0), s("Max", anchors, 1)

    # The extra box is what an image with no anchors gathers.
    rows = s("Mod", places, divisor) if shares_boxes else places
    table = s("Pad", s.reshape(candidates, batch, anchors if shares_boxes else width, 4), [0, 0, 0, 0, 1, 0])
    corners = s("GatherND", table, s("Unsqueeze", rows, [2]), batch_dims=1)
    if op.get_attr("clip_boxes"):
        corners = s("Clip", corners, f32(0), f32(1))
    return [
        s("Where", s("Unsqueeze", is_valid, [2]), corners, f32(0)),
        s("Where", is_valid, best, f32(0)),
        s.cast(s("Div", places, divisor), FLOAT),
        s("ReduceSum", s.cast(is_valid, INT32), [1], keepdims=0),
    ]


BOXES: Handlers = {
    "CombinedNonMaxSuppression": _suppress_combined,
    "NonMaxSuppressionWithOverlaps": _suppress_by_overlaps,
    **{"NonMaxSuppression" + version: _suppress for version in ("", "V2", "V3", "V4", "V5")},
}
