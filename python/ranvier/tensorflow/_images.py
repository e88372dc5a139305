"""Resizing, patches and non-maximum suppression. Handlers are as in _operations.py."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ranvier.tensorflow._scope import FLOAT, INT32, Scope, Unconvertible, Value

f32 = np.float32


def _convention(op: Any) -> str:
    if op.get_attr("align_corners"):
        return "align_corners"
    return "half_pixel" if op.get_attr("half_pixel_centers") else "asymmetric"


def _bilinear(s: Scope, op: Any, x: Value, size: Value) -> str:
    options = {"mode": "linear", "coordinate_transformation_mode": _convention(op), "axes": [1, 2]}
    return s("Resize", s.cast(x, FLOAT), None, None, s.index(size), **options)


def _positions(s: Scope, op: Any, x: Value, size: Value, axis: int) -> tuple[str, str]:
    """Where each new pixel lies, before any half pixel is taken off, and the last old pixel.

    These are TensorFlow's own steps in float32, since their rounding decides which pixel is the nearest.
    """
    count, old = s("Gather", s.index(size), axis - 1), s.size(x, axis)
    last = s("Sub", old, 1)
    pixels = s.cast(s("Range", 0, count, 1), FLOAT)
    if _convention(op) == "half_pixel":
        pixels = s("Add", pixels, f32(0.5))
    if _convention(op) == "align_corners":
        old, count = last, s("Max", s("Sub", count, 1), 1)
    return s("Mul", pixels, s("Div", s.cast(old, FLOAT), s.cast(count, FLOAT))), last


def _nearest(s: Scope, op: Any, x: Value, size: Value) -> str:
    result = x.name
    for axis in (2, 1):
        positions, last = _positions(s, op, x, size, axis)
        pixels = s("Floor", positions)
        if _convention(op) == "align_corners":
            pixels = s("Add", pixels, s.cast(s("GreaterOrEqual", s("Sub", positions, pixels), f32(0.5)), FLOAT))
        result = s("Gather", result, s("Min", s.index(pixels), last), axis=axis)
    return result


def _bicubic(s: Scope, op: Any, x: Value, size: Value) -> str:
    # TensorFlow takes its weights from a table of 1024 steps, which ONNX's Resize would miss by a thousandth.
    is_centred = _convention(op) == "half_pixel"
    a = -0.5 if is_centred else -0.75
    distance = np.abs(np.arange(1025)[:, None] / 1024 - np.arange(-1, 3))
    near, far = np.polyval([a + 2, -(a + 3), 0, 1], distance), np.polyval([a, -5 * a, 8 * a, -4 * a], distance)
    table = np.where(distance <= 1, near, far).astype(f32)
    result = s.cast(x, FLOAT)
    for axis in (1, 2):
        positions, last = _positions(s, op, x, size, axis)
        positions = s("Sub", positions, f32(0.5 * is_centred))
        whole = s("Floor", positions)
        weights = s("Gather", table, s.index(s("Round", s("Mul", s("Sub", positions, whole), f32(1024)))))
        taps = s("Add", s("Unsqueeze", s.index(whole), [1]), [-1, 0, 1, 2])
        inside = s("Clip", taps, 0, last)
        if is_centred:
            weights = s("Where", s("Equal", taps, inside), weights, f32(0))
            weights = s("Div", weights, s("ReduceSum", weights, [1]))
        terms = s("Mul", s("Gather", result, inside, axis=axis), s("Unsqueeze", weights, list(range(2, 5 - axis))))
        result = s("ReduceSum", terms, [axis + 1], keepdims=0)
    return result


def _patches(s: Scope, op: Any, x: Value) -> str:
    result = x.name
    for axis in (2, 1):
        width, stride, rate = (op.get_attr(name)[axis] for name in ("ksizes", "strides", "rates"))
        size, span = s.size(x, axis), (width - 1) * rate + 1
        is_padded = op.get_attr("padding") == b"SAME"
        count = s("Div", s("Add", size, stride - (1 if is_padded else span)), stride)
        if is_padded:
            padding = s("Max", s("Sub", s("Add", s("Mul", count, stride), span - stride), size), 0)
            before = s("Div", padding, 2)
            result = s("Pad", result, s.vector(before, s("Sub", padding, before)), None, [axis])
        starts = s("Unsqueeze", s("Mul", s("Range", 0, count, 1), stride), [1])
        result = s("Gather", result, s("Add", starts, list(range(0, span, rate))), axis=axis)
    return s("Reshape", s("Transpose", result, perm=[0, 1, 3, 2, 4, 5]), [0, 0, 0, -1])


def _suppress(s: Scope, op: Any, boxes: Value, scores: Value, limit: Value, *thresholds: Any) -> list[str]:
    overlap, least, sigma = (*thresholds, None, None, None)[:3]
    if sigma is not None and sigma.known("soft_nms_sigma") != 0:
        raise Unconvertible("soft suppression is not supported; soft_nms_sigma must be 0")
    overlap = f32(op.get_attr("iou_threshold")) if overlap is None else s.cast(overlap, FLOAT)
    operands = s("Unsqueeze", s.cast(boxes, FLOAT), [0]), s("Unsqueeze", s.cast(scores, FLOAT), [0, 1])
    found = s("NonMaxSuppression", *operands, s.index(limit), overlap, least and s.cast(least, FLOAT))
    chosen = s("Gather", found, 2, axis=1)
    outputs = [s.cast(chosen, INT32)]
    if len(op.outputs) == 1:
        return outputs
    if len(op.outputs) == 3:
        outputs.append(s("Gather", scores, chosen))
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


IMAGE_OPERATIONS: dict[str, Callable[..., Any]] = {
    "ResizeBilinear": _bilinear,
    "ResizeNearestNeighbor": _nearest,
    "ResizeBicubic": _bicubic,
    "ExtractImagePatches": _patches,
    "CombinedNonMaxSuppression": _suppress_combined,
    **{"NonMaxSuppression" + version: _suppress for version in ("", "V2", "V3", "V4", "V5")},
}
