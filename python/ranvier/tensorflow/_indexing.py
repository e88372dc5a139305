"""Shapes, slices, gathers, scatters and searches."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf
from onnx import numpy_helper

from ranvier.tensorflow._lists import TensorList, stack, write_many
from ranvier.tensorflow._scope import (
    END,
    INT32,
    INT64,
    Handlers,
    Scope,
    Unconvertible,
    Value,
    like,
    plain,
    zero_of,
)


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


def _reverse_sequence(s: Scope, op: Any, x: Value, lengths: Value) -> str:
    first = [op.get_attr(name) % x.rank for name in ("batch_dim", "seq_dim")]
    order = first + [axis for axis in range(x.rank) if axis not in first]
    flipped = s("ReverseSequence", s("Transpose", x, perm=order), s.index(lengths), batch_axis=0, time_axis=1)
    return s("Transpose", flipped, perm=np.argsort(order).tolist())


def _gather(s: Scope, op: Any, x: Value, indices: Value, axis: Value) -> str:
    along, batches = int(np.ravel(axis.known("axis"))[0]), op.get_attr("batch_dims")
    if batches == 0:
        return s("Gather", x, indices if indices.dtype in (INT32, INT64) else s.index(indices), axis=along)
    along, batches = along % x.rank, batches + indices.rank if batches < 0 else batches
    # GatherND indexes the axis that follows the batch's, so those between go behind it and then come back.
    leading, between, trailing = range(batches), range(batches, along), range(along + 1, x.rank)
    moved = s("Transpose", x, perm=[*leading, along, *between, *trailing])
    found = s("GatherND", moved, s("Unsqueeze", s.index(indices), [-1]), batch_dims=batches)
    chosen, end = indices.rank, indices.rank + len(between)
    order = [*leading, *range(chosen, end), *range(batches, chosen), *range(end, end + len(trailing))]
    return s("Transpose", found, perm=order)


def _distance_above_diagonal(s: Scope, x: Value) -> str:
    rows, columns = (s("Range", 0, s.size(x, axis), 1) for axis in (-2, -1))
    return s("Sub", columns, s("Unsqueeze", rows, [1]))


def _band(s: Scope, op: Any, x: Value, below: Value, above: Value) -> str:
    distance = _distance_above_diagonal(s, x)
    within = [
        s("Or", s("Less", s.index(most), 0), s("LessOrEqual", away, s.index(most)))
        for most, away in [(below, s("Neg", distance)), (above, distance)]
    ]
    return s("Where", s("And", *within), x, zero_of(x.dtype))


def _set_diagonal(s: Scope, op: Any, x: Value, diagonal: Value, k: Value | None = None) -> str:
    offsets = [0] if k is None else np.ravel(k.known("k")).tolist()
    if len(set(offsets)) > 1:
        raise Unconvertible("it must set one diagonal, and not a band")
    # Below the main diagonal an element goes by its column, and otherwise by its row.
    missing = s("Sub", s.size(x, -1 if offsets[0] < 0 else -2), s.size(diagonal, -1))
    spread = s("Unsqueeze", s("Pad", diagonal, s.vector(0, missing), None, [-1]), [-2 if offsets[0] < 0 else -1])
    return s("Where", s("Equal", _distance_above_diagonal(s, x), offsets[0]), spread, x)


def _tensor_diagonal(s: Scope, op: Any, x: Value) -> str:
    places, shape = s("Range", 0, s("Size", x), 1), s("Shape", x)
    square = s("Where", s("Equal", s("Unsqueeze", places, [1]), places), s("Reshape", x, [-1]), zero_of(x.dtype))
    return s.reshape(square, shape, shape)


def _tensor_diagonal_part(s: Scope, op: Any, x: Value) -> str:
    shape = s("Shape", x, end=x.rank // 2)
    step = s("Add", s("ReduceProd", shape), 1)
    return s.reshape(s("Slice", s("Reshape", x, [-1]), [0], [END], [0], step), shape)


def _unravel(s: Scope, op: Any, indices: Value, shape: Value) -> str:
    sizes = s.reshape(s.index(shape), -1, [1] * indices.rank)

    def turn(body: Scope, rest: str, size: str) -> list[str]:
        return [body("Div", rest, size), body("Mod", rest, size)]

    backwards = {"scan_input_directions": [1], "scan_output_directions": [1]}
    return s.as_output(op, s.scan([s.index(indices)], [sizes], turn, **backwards)[1])


def _invert_permutation(s: Scope, op: Any, x: Value) -> str:
    return s("ScatterElements", x, x, s.as_output(op, s("Range", 0, s("Size", x), 1)))


def _top_k(s: Scope, op: Any, x: Value, k: Value) -> list[str]:
    values, indices = s.multiple("TopK", 2, x, s.vector(k))
    return [values, s.as_output(op, indices, 1)]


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
        return s("ReduceSum", s.as_output(op, before), [2], keepdims=0)

    return convert


def _in_top_k(s: Scope, op: Any, scores: Value, targets: Value, k: Value) -> str:
    own = s("GatherElements", scores, s("Unsqueeze", targets, [1]), axis=1)
    return s("Less", s("ReduceSum", s.cast(s("Greater", scores, own), k.dtype), [1], keepdims=0), k)


def _unique(s: Scope, op: Any, x: Value, axis: Value) -> list[str]:
    along = int(np.ravel([*np.ravel(axis.known("axis")), 0])[0])
    values, _, places, counts = s.multiple("Unique", 4, x, axis=along, sorted=0)
    return [values, *(s.cast(each, op.outputs[1].dtype) for each in (places, counts))]


def _difference(s: Scope, op: Any, x: Value, unwanted: Value) -> list[str]:
    matches = s("ReduceSum", s.index(s("Equal", s("Unsqueeze", x, [1]), unwanted)), [1], keepdims=0)
    places = s("Reshape", s("NonZero", s("Equal", matches, 0)), [-1])
    return [s("Gather", x, places), s.as_output(op, places, 1)]


def _partition(s: Scope, op: Any, x: Value, parts: Value) -> list[str]:
    rows, flat = s.reshape(x, s("Size", parts), s("Shape", x, start=parts.rank)), s.vector(parts)
    return [s("Compress", rows, s("Equal", flat, part), axis=0) for part in range(len(op.outputs))]


def _stitch(s: Scope, op: Any, *inputs: Value) -> str:
    indices, parts = inputs[: len(inputs) // 2], inputs[len(inputs) // 2 :]
    rows = [s.reshape(part, s("Size", each), s("Shape", part, start=each.rank)) for each, part in zip(indices, parts)]
    length = s("Add", s("ReduceMax", s.vector(-1, *indices), keepdims=0), 1)
    blank = TensorList(parts[0].dtype, op.outputs[0].shape[1:], length)
    return stack(s, write_many(s, blank, s.vector(*indices), s("Concat", *rows, axis=0), blank.element))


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


INDEXING: Handlers = {
    "Rank": lambda s, op, x: s.as_output(op, s("Size", s("Shape", x))),
    "ShapeN": lambda s, op, *tensors: [s.as_output(op, s("Shape", x)) for x in tensors],
    "EnsureShape": plain("Identity"),
    "BroadcastArgs": lambda s, op, a, b: s.as_output(op, s("Shape", s("Expand", s.zeros(tf.bool, a), s.index(b)))),
    "BroadcastTo": lambda s, op, x, shape: s("Expand", x, s.index(shape)),
    "Fill": lambda s, op, shape, value: s("Expand", value, s.index(shape)),
    "ZerosLike": lambda s, op, x: s("Expand", zero_of(x.dtype), s("Shape", x)),
    "OnesLike": lambda s, op, x: s("Expand", like(x, 1), s("Shape", x)),
    "Range": plain("Range"),
    "Reshape": lambda s, op, x, shape: s("Reshape", x, s.vector(shape), allowzero=1),
    "StridedSlice": _strided_slice,
    "Slice": _slice,
    "SplitV": _split,
    "Pad": _pad,
    "PadV2": _pad,
    "MirrorPad": _mirror_pad,
    "ReverseSequence": _reverse_sequence,
    "GatherV2": _gather,
    "MatrixBandPart": _band,
    **{"MatrixSetDiag" + version: _set_diagonal for version in ("", "V2", "V3")},
    "Diag": _tensor_diagonal,
    "DiagPart": _tensor_diagonal_part,
    "UnravelIndex": _unravel,
    "InvertPermutation": _invert_permutation,
    "TopKV2": _top_k,
    "InTopKV2": _in_top_k,
    "LowerBound": _search_sorted("Less"),
    "UpperBound": _search_sorted("LessOrEqual"),
    "UniqueV2": _unique,
    "UniqueWithCountsV2": _unique,
    "ListDiff": _difference,
    "DynamicPartition": _partition,
    "DynamicStitch": _stitch,
    "ParallelDynamicStitch": _stitch,
    "OneHot": _one_hot,
    "ScatterNd": _scatter_sum,
    "TensorScatterAdd": _scatter("add"),
    "TensorScatterSub": _scatter("add"),
    "TensorScatterMax": _scatter("max"),
    "TensorScatterMin": _scatter("min"),
}
