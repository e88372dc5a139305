"""Element-wise functions, reductions and random numbers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from ranvier.tensorflow._scope import (
    FLOAT,
    INT32,
    Handlers,
    Scope,
    Unconvertible,
    Value,
    like,
    onnx_type,
    plain,
)


def _select(s: Scope, op: Any, condition: Value, x: Value, y: Value) -> str:
    # The old form lets a vector choose whole rows.
    if op.type == "Select" and condition.shape.rank == 1 and x.rank > 1:
        return s("Where", s("Unsqueeze", condition, list(range(1, x.rank))), x, y)
    return s("Where", condition, x, y)


def _floor_mod(s: Scope, op: Any, x: Value, y: Value) -> str:
    if x.dtype.is_integer:
        return s("Mod", x, y)
    rest, zero = s("Mod", x, y, fmod=1), like(x, 0)
    differ = s("And", s("Not", s("Equal", rest, zero)), s("Xor", s("Less", rest, zero), s("Less", y, zero)))
    return s("Where", differ, s("Add", rest, y), rest)


def _floor_div(s: Scope, op: Any, x: Value, y: Value) -> str:
    return s("Div", s("Sub", x, s("Mod", x, y)), y) if x.dtype.is_integer else s("Floor", s("Div", x, y))


def _truncate_div(s: Scope, op: Any, x: Value, y: Value) -> str:
    quotient = s("Div", x, y)
    return quotient if x.dtype.is_integer else s("Mul", s("Sign", quotient), s("Floor", s("Abs", quotient)))


def _shift(s: Scope, op: Any, x: Value, count: Value) -> str:
    # ONNX shifts only unsigned integers, and TensorFlow never by the whole width.
    places = s.cast(s("Clip", count, like(x, 0), like(x, 8 * x.dtype.size - 1)), tf.uint64)
    if op.type == "LeftShift":
        return s.as_output(op, s("BitShift", s.cast(x, tf.uint64), places, direction="LEFT"))
    sign = s.cast(s("Neg", s.index(s("Less", x, like(x, 0)))), tf.uint64)
    shifted = s("BitShift", s("BitwiseXor", s.cast(x, tf.uint64), sign), places, direction="RIGHT")
    return s.as_output(op, s("BitwiseXor", shifted, sign))


def atan2(s: Scope, y: Any, x: Any, dtype: Any) -> str:
    zero, one, pi = (np.array(number, dtype.as_numpy_dtype) for number in (0, 1, np.pi))

    def has_sign(value: Any) -> str:
        return s("Less", s("Add", value, s("Reciprocal", value)), zero)  # minus zero too

    # Two zeros, or two infinities, have no quotient.
    rise, run = s("Abs", y), s("Abs", x)
    slope = s("Where", s("Equal", rise, run), s("Min", s("Ceil", rise), one), s("Div", rise, run))
    angle = s("Atan", slope)
    angle = s("Where", has_sign(x), s("Sub", pi, angle), angle)
    return s("Where", has_sign(y), s("Neg", angle), angle)


def _log1p(s: Scope, op: Any, x: Value) -> str:
    # Dividing by what the sum really added cancels its rounding.
    total = s("Add", x, like(x, 1))
    added = s("Sub", total, like(x, 1))
    is_exact = s("Equal", added, x)
    corrected = s("Where", s("Equal", added, like(x, 0)), x, s("Mul", s("Log", total), s("Div", x, added)))
    return s("Where", is_exact, s("Log", total), corrected)


def _expm1(s: Scope, op: Any, x: Value) -> str:
    power = s("Exp", x)
    near_zero = s("Mul", s("Tanh", s("Mul", x, like(x, 0.5))), s("Add", power, like(x, 1)))
    return s("Where", s("Less", s("Abs", x), like(x, 1)), near_zero, s("Sub", power, like(x, 1)))


def _unless_zero(s: Scope, tested: Value, otherwise: str) -> str:
    return s("Where", s("Equal", tested, like(tested, 0)), like(tested, 0), otherwise)


def _bucketize(s: Scope, op: Any, x: Value) -> str:
    operand = x if x.dtype == tf.float64 else s.cast(x, FLOAT)
    bounds = np.array(op.get_attr("boundaries"), np.float64 if x.dtype == tf.float64 else np.float32)
    passed = s("Not", s("Less", s("Unsqueeze", operand, [-1]), bounds))
    return s("ReduceSum", s.cast(passed, INT32), [-1], keepdims=0)


def _cross(s: Scope, op: Any, a: Value, b: Value) -> str:
    def term(first: list[int], second: list[int]) -> str:
        return s("Mul", s("Gather", a, first, axis=-1), s("Gather", b, second, axis=-1))

    return s("Sub", term([1, 2, 0], [2, 0, 1]), term([2, 0, 1], [1, 2, 0]))


def _as_string(s: Scope, op: Any, x: Value) -> str:
    if not x.dtype.is_integer or op.get_attr("width") != -1:
        raise Unconvertible("only integers can be written as strings, and without a width")
    return s.cast(x, tf.string)


def _reduce(operator: str) -> Callable[..., str]:
    def convert(s: Scope, op: Any, x: Value, axes: Value) -> str:
        # Until opset 20, ONNX's reductions take no bool.
        operand = s.cast(x, tf.uint8) if x.dtype == tf.bool else x
        listed = s.vector(axes) if axes.constant is None else sorted({*np.ravel(axes.constant).tolist()})
        return s.as_output(op, s(operator, operand, listed, keepdims=op.get_attr("keep_dims"), noop_with_empty_axes=1))

    return convert


def _cumulative_product(s: Scope, op: Any, x: Value, axis: Value) -> str:
    along, backwards = [axis.known("axis")], [int(op.get_attr("reverse"))]

    def turn(body: Scope, before: str, factor: str) -> list[str]:
        after = body("Mul", before, factor)
        return [after, before if op.get_attr("exclusive") else after]

    ones = s("Expand", like(x, 1), s("Shape", s("ReduceSum", x, along, keepdims=0)))
    order = {f"scan_{side}_axes": along for side in ("input", "output")}
    order |= {f"scan_{side}_directions": backwards for side in ("input", "output")}
    return s.scan([ones], [x], turn, **order)[1]


def _random(operator: str) -> Callable[..., str]:
    def convert(s: Scope, op: Any, shape: Value) -> str:
        return s.as_output(op, s(operator, s.zeros(FLOAT, shape)))

    return convert


ARITHMETIC: Handlers = {
    "Select": _select,
    "SelectV2": _select,
    "FloorDiv": _floor_div,
    "FloorMod": _floor_mod,
    "TruncateDiv": _truncate_div,
    "Mod": plain("Mod", fmod=1),
    "TruncateMod": plain("Mod", fmod=1),
    "Maximum": plain("Max"),
    "Minimum": plain("Min"),
    "LeftShift": _shift,
    "RightShift": _shift,
    "Atan2": lambda s, op, y, x: atan2(s, y, x, x.dtype),
    "Log1p": _log1p,
    "Expm1": _expm1,
    "Erfc": lambda s, op, x: s("Sub", like(x, 1), s("Erf", x)),
    "Inv": plain("Reciprocal"),
    "DivNoNan": lambda s, op, x, y: _unless_zero(s, y, s("Div", x, y)),
    "MulNoNan": lambda s, op, x, y: _unless_zero(s, y, s("Mul", x, y)),
    "Xdivy": lambda s, op, x, y: _unless_zero(s, x, s("Div", x, y)),
    "Xlogy": lambda s, op, x, y: _unless_zero(s, x, s("Mul", x, s("Log", y))),
    "Xlog1py": lambda s, op, x, y: _unless_zero(s, x, s("Mul", x, _log1p(s, op, y))),
    "ClipByValue": lambda s, op, x, low, high: s("Max", s("Min", x, high), low),
    "Bucketize": _bucketize,
    "Cross": _cross,
    "Cast": lambda s, op, x: s("Cast", x, to=onnx_type(op.outputs[0].dtype)),
    "StringToNumber": lambda s, op, x: s.as_output(op, x),
    "AsString": _as_string,
    "Sum": _reduce("ReduceSum"),
    "Mean": _reduce("ReduceMean"),
    "Prod": _reduce("ReduceProd"),
    "Max": _reduce("ReduceMax"),
    "Min": _reduce("ReduceMin"),
    "Any": _reduce("ReduceMax"),
    "All": _reduce("ReduceMin"),
    "Cumprod": _cumulative_product,
    "RandomUniform": _random("RandomUniformLike"),
    "RandomStandardNormal": _random("RandomNormalLike"),
}
