"""Resizing, cropping and colours."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ranvier.tensorflow._scope import (
    FLOAT,
    Handlers,
    Scope,
    Unconvertible,
    Value,
    like,
)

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


def _weigh(s: Scope, x: str, axis: int, taps: str, weights: str) -> str:
    """Both have a row for each new pixel along the axis."""
    terms = s("Mul", s("Gather", x, taps, axis=axis), s("Unsqueeze", weights, list(range(2, 5 - axis))))
    return s("ReduceSum", terms, [axis + 1], keepdims=0)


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
        result = _weigh(s, result, axis, inside, weights)
    return result


def _taps_from(s: Scope, first: str, count: str) -> str:
    return s("Add", s("Unsqueeze", s.index(first), [1]), s("Range", 0, s.index(count), 1))


def _area(s: Scope, op: Any, x: Value, size: Value) -> str:
    result = s.cast(x, FLOAT)
    for axis in (1, 2):
        count, old = s("Gather", s.index(size), axis - 1), s.size(x, axis)
        shrink = s.index(s("Greater", count, 1)) if op.get_attr("align_corners") else 0
        width = s("Div", s.cast(s("Sub", old, shrink), FLOAT), s.cast(s("Sub", count, shrink), FLOAT))
        starts = s("Mul", s.cast(s("Range", 0, count, 1), FLOAT), width)
        taps = _taps_from(s, starts, s("Add", s("Ceil", width), f32(1)))
        into = s("Sub", s.cast(taps, FLOAT), s("Unsqueeze", starts, [1]))
        shared = s("Relu", s("Sub", s("Min", s("Add", into, f32(1)), width), s("Relu", into)))
        result = _weigh(s, result, axis, s("Min", taps, s("Sub", old, 1)), s("Div", shared, width))
    return result


def _polynomial(s: Scope, x: str, coefficients: Sequence[float]) -> str:
    total = s.name_of(f32(coefficients[0]))
    for coefficient in coefficients[1:]:
        total = s("Add", s("Mul", total, x), f32(coefficient))
    return total


def _cubic(near: Sequence[float], far: Sequence[float]) -> Callable[[Scope, str], str]:
    return lambda s, x: s("Where", s("Less", x, f32(1)), _polynomial(s, x, near), _polynomial(s, x, far))


def _lanczos(radius: int) -> Callable[[Scope, str], str]:
    def kernel(s: Scope, x: str) -> str:
        angle = s("Mul", x, f32(np.pi))
        waves = s("Mul", s("Sin", angle), s("Sin", s("Div", angle, f32(radius))))
        return s(
            "Where", s("Greater", x, f32(1e-3)), s("Div", s("Mul", waves, f32(radius)), s("Mul", angle, angle)), f32(1)
        )

    return kernel


# The radius of each, and its weight at a distance within that.
_KERNELS: dict[bytes, tuple[float, Callable[[Scope, str], str]]] = {
    b"triangle": (1, lambda s, x: s("Sub", f32(1), x)),
    b"gaussian": (1.5, lambda s, x: s("Exp", s("Mul", s("Mul", x, x), f32(-2)))),
    b"keyscubic": (2, _cubic([1.5, -2.5, 0, 1], [-0.5, 2.5, -4, 2])),
    b"mitchellcubic": (2, _cubic([7 / 6, -2, 0, 8 / 9], [-7 / 18, 2, -10 / 3, 16 / 9])),
    **{b"lanczos%d" % radius: (radius, _lanczos(radius)) for radius in (1, 3, 5)},
}


def _scale_and_translate(s: Scope, op: Any, x: Value, size: Value, scales: Value, shifts: Value) -> str:
    if op.get_attr("kernel_type") not in _KERNELS:
        raise Unconvertible(f"the kernel {op.get_attr('kernel_type').decode()} is not supported")
    radius, kernel = _KERNELS[op.get_attr("kernel_type")]
    result = s.cast(x, FLOAT)
    for axis in (1, 2):
        old, step = s.size(x, axis), s("Reciprocal", s("Gather", scales, axis - 1))
        pixels = s("Add", s.cast(s("Range", 0, s("Gather", s.index(size), axis - 1), 1), FLOAT), f32(0.5))
        centres = s("Sub", s("Mul", pixels, step), s("Mul", s("Gather", shifts, axis - 1), step))
        stretch = s("Max", step, f32(1)) if op.get_attr("antialias") else f32(1)
        reach = s("Mul", stretch, f32(radius))
        first = s("Ceil", s("Sub", s("Sub", centres, reach), f32(0.5)))
        taps = _taps_from(s, first, s("Add", s("Mul", s("Ceil", reach), f32(2)), f32(1)))
        inside, centres = s("Clip", taps, 0, s("Sub", old, 1)), s("Unsqueeze", centres, [1])
        distances = s(
            "Abs", s("Mul", s("Sub", s("Add", s.cast(taps, FLOAT), f32(0.5)), centres), s("Reciprocal", stretch))
        )
        counts = s("And", s("Equal", taps, inside), s("Less", distances, f32(radius)))
        counts = s("And", counts, s("Equal", centres, s("Clip", centres, f32(0), s.cast(old, FLOAT))))
        weights = s("Where", counts, kernel(s, distances), f32(0))
        totals = s("ReduceSum", weights, [1])
        result = _weigh(
            s, result, axis, inside, s("Div", weights, s("Where", s("Equal", totals, f32(0)), f32(1), totals))
        )
    return result


def _crop_and_resize(s: Scope, op: Any, x: Value, boxes: Value, images: Value, size: Value) -> str:
    pixels, sizes = s.cast(x, FLOAT), s.reshape(s.index(size), 2)
    options = {
        "mode": "nearest" if op.get_attr("method") == b"nearest" else "linear",
        "nearest_mode": "round_prefer_ceil",
        "coordinate_transformation_mode": "tf_crop_and_resize",
        "extrapolation_value": op.get_attr("extrapolation_value"),
        "axes": [0, 1],
    }

    def turn(body: Scope, box: str, image: str) -> list[str]:
        return [body("Resize", body("Gather", pixels, image), box, None, sizes, **options)]

    return s.reshape(s.scan([], [boxes, images], turn)[0], s.size(boxes, 0), sizes, s.size(x, 3))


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


def _to_hsv(s: Scope, rgb: Value) -> list[str]:
    red, green, blue = s.multiple("Split", 3, rgb, axis=-1, num_outputs=3)
    value, zero = s("Max", red, green, blue), like(rgb, 0)
    spread = s("Sub", value, s("Min", red, green, blue))

    def sixths(start: int, rising: str, falling: str) -> str:
        return s("Add", s("Div", s("Sub", rising, falling), spread), like(rgb, start))

    hue = s("Where", s("Equal", green, value), sixths(2, blue, red), sixths(4, red, green))
    hue = s("Div", s("Where", s("Equal", red, value), sixths(0, green, blue), hue), like(rgb, 6))
    hue = s("Where", s("Greater", spread, zero), s("Sub", hue, s("Floor", hue)), zero)
    return [hue, s("Where", s("Greater", value, zero), s("Div", spread, value), zero), value]


def _to_rgb(s: Scope, x: Value, hue: str, saturation: str, value: str) -> str:
    dtype = x.dtype.as_numpy_dtype
    away = s("Abs", s("Sub", s("Mul", hue, like(x, 6)), np.array([3, 2, 4], dtype)))
    pure = s("Add", s("Mul", away, np.array([1, -1, -1], dtype)), np.array([-1, 2, 2], dtype))
    tint = s("Mul", saturation, s("Sub", s("Clip", pure, like(x, 0), like(x, 1)), like(x, 1)))
    return s("Mul", s("Add", tint, like(x, 1)), value)


def _saturate(s: Scope, op: Any, x: Value, factor: Value) -> str:
    hue, saturation, value = _to_hsv(s, x)
    return _to_rgb(s, x, hue, s("Clip", s("Mul", saturation, s.as_output(op, factor)), like(x, 0), like(x, 1)), value)


IMAGES: Handlers = {
    "ResizeBilinear": _bilinear,
    "ResizeNearestNeighbor": _nearest,
    "ResizeBicubic": _bicubic,
    "ResizeArea": _area,
    "ScaleAndTranslate": _scale_and_translate,
    "CropAndResize": _crop_and_resize,
    "ExtractImagePatches": _patches,
    "RGBToHSV": lambda s, op, x: s("Concat", *_to_hsv(s, x), axis=-1),
    "HSVToRGB": lambda s, op, x: _to_rgb(s, x, *s.multiple("Split", 3, x, axis=-1, num_outputs=3)),
    "AdjustSaturation": _saturate,
}
