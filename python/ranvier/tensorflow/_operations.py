"""Operations that tf2onnx lacks, gets wrong, or converts only where shapes are fixed.

A handler takes the scope, the node's twin and its inputs, and gives the name of each output.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf
from onnx import numpy_helper

from ranvier.tensorflow._lists import TensorList, stack, write_many
from ranvier.tensorflow._scope import END, FLOAT, Scope, Unconvertible, Value, like, onnx_type, zero_of


def _as_result(s: Scope, op: Any, name: str, port: int = 0) -> str:
    return s.cast(name, op.outputs[port].dtype)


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


def _strided_slice(s: Scope, op: Any, x: Value, begin: Value, end: Value, strides: Value) -> str:
    def has(mask: str, entry: int) -> bool:
        return bool(op.get_attr(mask + "_mask") >> entry & 1)

    def element(vector: Value, entry: int) -> Any:
        return s("Gather", s.index(vector), entry) if vector.constant is None else int(vector.constant[entry])

    # Entries after the ellipsis count from the end, so the rank need not be known.
    count = strides.shape[0] or begin.shape[0] or 0
    ellipsis = next((entry for entry in range(count) if has("ellipsis", entry)), count)
    read = [entry for entry in range(count) if entry != ellipsis and not has("new_axis", entry)]
    written = [
        entry for entry in range(count) if entry != ellipsis and not (entry in read and has("shrink_axis", entry))
    ]

    def axis_of(entry: int, entries: list[int]) -> int:
        return entries.index(entry) - (len(entries) if entry > ellipsis else 0)

    result = x.name
    for entry in read:
        step = element(strides, entry)
        if has("shrink_axis", entry) or (step == 1 and has("begin", entry) and has("end", entry)):
            continue
        first, last = (
            (forwards if step > 0 else back)
            if isinstance(step, int)
            else s("Where", s("Greater", step, 0), forwards, back)
            for forwards, back in [(0, END), (END, -END)]
        )
        start = first if has("begin", entry) else element(begin, entry)
        stop = last if has("end", entry) else element(end, entry)
        result = s("Slice", result, s.vector(start), s.vector(stop), [axis_of(entry, read)], s.vector(step))
    # Each axis is dropped before any that it counts past.
    shrunk = [entry for entry in read if has("shrink_axis", entry)]
    for entry in sorted(shrunk, key=lambda entry: -abs(axis_of(entry, read))):
        result = s("Gather", result, element(begin, entry), axis=axis_of(entry, read))
    added = [axis_of(entry, written) for entry in written if entry not in read]
    return s("Unsqueeze", result, added) if added else result


def _slice(s: Scope, op: Any, x: Value, begin: Value, size: Value) -> str:
    starts, sizes = s.index(begin), s.index(size)
    return s("Slice", x, starts, s("Where", s("Less", sizes, 0), s("Shape", x), s("Add", starts, sizes)))


def _split(s: Scope, op: Any, x: Value, sizes: Value, axis: Value) -> list[str]:
    along, given = int(np.ravel(axis.known("axis"))[0]), s.index(sizes)
    rest = s("Sub", s.size(x, along), s("Add", s("ReduceSum", given, keepdims=0), 1))
    return s.multiple("Split", len(op.outputs), x, s("Where", s("Less", given, 0), rest, given), axis=along)


def _reduce(operator: str) -> Callable[..., str]:
    def convert(s: Scope, op: Any, x: Value, axes: Value) -> str:
        # Until opset 20, ONNX's reductions take no bool.
        operand = s.cast(x, tf.uint8) if x.dtype == tf.bool else x
        listed = s.vector(axes) if axes.constant is None else sorted({*np.ravel(axes.constant).tolist()})
        return _as_result(
            s, op, s(operator, operand, listed, keepdims=op.get_attr("keep_dims"), noop_with_empty_axes=1)
        )

    return convert


def _pad(s: Scope, op: Any, x: Value, paddings: Value, fill: Value | None = None) -> str:
    pairs = s.index(paddings)
    return s("Pad", x, s("Concat", s("Gather", pairs, 0, axis=1), s("Gather", pairs, 1, axis=1), axis=0), fill)


def _mirror_pad(s: Scope, op: Any, x: Value, paddings: Value) -> str:
    pairs, result = s.index(paddings), x.name
    if op.get_attr("mode") == b"REFLECT":
        return s("Pad", x, s("Reshape", s("Transpose", pairs), [-1]), mode="reflect")
    for axis in range(x.rank):
        if paddings.constant is None or paddings.constant[axis].any():
            before, after = (s("Gather", s("Gather", pairs, axis), side) for side in (0, 1))
            size = s.size(x, axis)
            places = s("Range", s("Neg", before), s("Add", size, after), 1)
            mirrored = s(
                "Min", s("Max", places, s("Sub", -1, places)), s("Sub", s("Mul", size, 2), s("Add", places, 1))
            )
            result = s("Gather", result, mirrored, axis=axis)
    return result


def _top_k(s: Scope, op: Any, x: Value, k: Value) -> list[str]:
    values, indices = s.multiple("TopK", 2, x, s.vector(k))
    return [values, _as_result(s, op, indices, 1)]


def _one_hot(s: Scope, op: Any, indices: Value, depth: Value, on: Value, off: Value) -> str:
    axis = op.get_attr("axis")
    classes = s("Range", 0, s.index(depth), 1)
    if axis != -1:
        classes = s.reshape(classes, depth, [1] * (indices.rank - axis))
    return s("Where", s("Equal", s("Unsqueeze", s.index(indices), [axis]), classes), on, off)


def _scatter_sum(s: Scope, op: Any, indices: Value, updates: Value, shape: Value) -> str:
    return s("ScatterND", s.zeros(updates.dtype, shape), s.index(indices), updates, reduction="add")


def _scatter(reduction: str) -> Callable[..., str]:
    def convert(s: Scope, op: Any, x: Value, indices: Value, updates: Value) -> str:
        values = s("Neg", updates) if op.type == "TensorScatterSub" else updates
        return s("ScatterND", x, s.index(indices), values, reduction=reduction)

    return convert


def _search_sorted(comparison: str) -> Callable[..., str]:
    def convert(s: Scope, op: Any, rows: Value, values: Value) -> str:
        before = s(comparison, s("Unsqueeze", rows, [1]), s("Unsqueeze", values, [2]))
        return s("ReduceSum", _as_result(s, op, before), [2], keepdims=0)

    return convert


def _in_top_k(s: Scope, op: Any, scores: Value, targets: Value, k: Value) -> str:
    own = s("GatherElements", scores, s("Unsqueeze", targets, [1]), axis=1)
    return s("Less", s("ReduceSum", s.cast(s("Greater", scores, own), k.dtype), [1], keepdims=0), k)


def _stitch(s: Scope, op: Any, *inputs: Value) -> str:
    indices, parts = inputs[: len(inputs) // 2], inputs[len(inputs) // 2 :]
    rows = [s.reshape(part, s("Size", each), s("Shape", part, start=each.rank)) for each, part in zip(indices, parts)]
    length = s("Add", s("ReduceMax", s.vector(-1, *indices), keepdims=0), 1)
    blank = TensorList(parts[0].dtype, op.outputs[0].shape[1:], length)
    return stack(s, write_many(s, blank, s.vector(*indices), s("Concat", *rows, axis=0), blank.element))


def _real_fft(s: Scope, op: Any, x: Value, length: Value) -> str:
    samples = s("Unsqueeze", x, [-1])
    return s("DFT", samples, s("Gather", s.index(length), 0), axis=x.rank - 1, onesided=1)


def _random(operator: str) -> Callable[..., str]:
    def convert(s: Scope, op: Any, shape: Value) -> str:
        return _as_result(s, op, s(operator, s.zeros(FLOAT, shape)))

    return convert


def _fused_batch_norm(s: Scope, op: Any, x: Value, scale: Value, offset: Value, mean: Any, variance: Any) -> list[str]:
    rank = len(op.get_attr("data_format"))
    axis = op.get_attr("data_format").index(b"C")
    wide = s.cast(x, scale.dtype)

    def along(vector: Any) -> Any:
        return vector if axis == rank - 1 else s("Unsqueeze", vector, list(range(1, rank - axis)))

    if op.get_attr("is_training"):
        others = [each for each in range(rank) if each != axis]
        mean = s("ReduceMean", wide, others, keepdims=0)
        deviation = s("Sub", wide, along(mean))
        variance = s("ReduceMean", s("Mul", deviation, deviation), others, keepdims=0)
    factor = s("Div", scale, s("Sqrt", s("Add", variance, like(scale, op.get_attr("epsilon")))))
    shift = s("Sub", offset, s("Mul", mean, factor))
    return [_as_result(s, op, s("Add", s("Mul", wide, along(factor)), along(shift)))]


def _quantize_and_dequantize(s: Scope, op: Any, x: Value, low: Value, high: Value) -> str:
    if not op.get_attr("range_given") or op.get_attr("round_mode") != b"HALF_TO_EVEN":
        raise Unconvertible("it must have range_given, and round halves to even")
    bits, axis = op.get_attr("num_bits"), op.get_attr("axis")
    least, most = (0, 2**bits - 1)
    if op.get_attr("signed_input"):
        least, most = -(2 ** (bits - 1)) + op.get_attr("narrow_range"), 2 ** (bits - 1) - 1
    ranges = [np.asarray(end.known("range"), x.dtype.as_numpy_dtype) for end in (low, high)]
    steps = [np.where(end * limit > 0, end / (limit or math.inf), 0) for end, limit in zip(ranges, (least, most))]
    step = np.maximum(*steps).astype(ranges[0].dtype)
    step = step.reshape([-1] + [1] * (x.rank - axis - 1)) if axis >= 0 else step
    return s("Mul", s("Clip", s("Round", s("Div", x, step)), like(x, least), like(x, most)), step)


def look_up(s: Scope, table: tuple[Any, Any], keys: Value, default: Value) -> Value:
    known, values = table
    if len(known) == 0:
        return s.shop.value(s("Expand", default, s("Shape", keys)), default.dtype, keys.shape)
    rows = s(
        "LabelEncoder",
        keys,
        domain="ai.onnx.ml",
        keys_tensor=numpy_helper.from_array(known),
        values_int64s=list(range(len(known))),
        default_int64=-1,
    )
    found = s("Where", s("Less", rows, 0), default, s("Gather", values, rows))
    return s.shop.value(found, default.dtype, keys.shape)


def _plain(operator: str, **attributes: Any) -> Callable[..., str]:
    return lambda s, op, *inputs: s(operator, *inputs, **attributes)


OPERATIONS: dict[str, Callable[..., Any]] = {
    "Select": _select,
    "SelectV2": _select,
    "FloorDiv": _floor_div,
    "FloorMod": _floor_mod,
    "Mod": _plain("Mod", fmod=1),
    "TruncateMod": _plain("Mod", fmod=1),
    "Maximum": _plain("Max"),
    "Minimum": _plain("Min"),
    "Log1p": _log1p,
    "Expm1": _expm1,
    "Erfc": lambda s, op, x: s("Sub", like(x, 1), s("Erf", x)),
    "Inv": _plain("Reciprocal"),
    "DivNoNan": lambda s, op, x, y: _unless_zero(s, y, s("Div", x, y)),
    "MulNoNan": lambda s, op, x, y: _unless_zero(s, y, s("Mul", x, y)),
    "Xdivy": lambda s, op, x, y: _unless_zero(s, x, s("Div", x, y)),
    "Xlogy": lambda s, op, x, y: _unless_zero(s, x, s("Mul", x, s("Log", y))),
    "ClipByValue": lambda s, op, x, low, high: s("Max", s("Min", x, high), low),
    "L2Loss": lambda s, op, x: s("Mul", s("ReduceSumSquare", x, keepdims=0), like(x, 0.5)),
    "Softmax": _plain("Softmax", axis=-1),
    "LogSoftmax": _plain("LogSoftmax", axis=-1),
    "Sum": _reduce("ReduceSum"),
    "Mean": _reduce("ReduceMean"),
    "Prod": _reduce("ReduceProd"),
    "Max": _reduce("ReduceMax"),
    "Min": _reduce("ReduceMin"),
    "Any": _reduce("ReduceMax"),
    "All": _reduce("ReduceMin"),
    "Rank": lambda s, op, x: _as_result(s, op, s("Size", s("Shape", x))),
    "ShapeN": lambda s, op, *tensors: [_as_result(s, op, s("Shape", x)) for x in tensors],
    "EnsureShape": _plain("Identity"),
    "BroadcastArgs": lambda s, op, a, b: _as_result(s, op, s("Shape", s("Expand", s.zeros(tf.bool, a), s.index(b)))),
    "BroadcastTo": lambda s, op, x, shape: s("Expand", x, s.index(shape)),
    "Fill": lambda s, op, shape, value: s("Expand", value, s.index(shape)),
    "ZerosLike": lambda s, op, x: s("Expand", zero_of(x.dtype), s("Shape", x)),
    "OnesLike": lambda s, op, x: s("Expand", like(x, 1), s("Shape", x)),
    "Range": _plain("Range"),
    "Cast": lambda s, op, x: s("Cast", x, to=onnx_type(op.outputs[0].dtype)),
    "Reshape": lambda s, op, x, shape: s("Reshape", x, s.vector(shape), allowzero=1),
    "StridedSlice": _strided_slice,
    "Slice": _slice,
    "SplitV": _split,
    "Pad": _pad,
    "PadV2": _pad,
    "MirrorPad": _mirror_pad,
    "TopKV2": _top_k,
    "InTopKV2": _in_top_k,
    "LowerBound": _search_sorted("Less"),
    "UpperBound": _search_sorted("LessOrEqual"),
    "DynamicStitch": _stitch,
    "ParallelDynamicStitch": _stitch,
    "OneHot": _one_hot,
    "ScatterNd": _scatter_sum,
    "TensorScatterAdd": _scatter("add"),
    "TensorScatterSub": _scatter("add"),
    "TensorScatterMax": _scatter("max"),
    "TensorScatterMin": _scatter("min"),
    "RandomUniform": _random("RandomUniformLike"),
    "RandomStandardNormal": _random("RandomNormalLike"),
    "FusedBatchNorm": _fused_batch_norm,
    "FusedBatchNormV2": _fused_batch_norm,
    "FusedBatchNormV3": _fused_batch_norm,
    "QuantizeAndDequantizeV2": _quantize_and_dequantize,
    "QuantizeAndDequantizeV4": _quantize_and_dequantize,
}

# The only ones that may touch complex numbers, which are held as one more axis of size 2.
COMPLEX_OPERATIONS: dict[str, Callable[..., Any]] = {
    "RFFT": _real_fft,
    "ComplexAbs": lambda s, op, x: s("ReduceL2", x, [-1], keepdims=0),
    "Real": lambda s, op, x: s("Gather", x, 0, axis=-1),
    "Imag": lambda s, op, x: s("Gather", x, 1, axis=-1),
}
