"""Segments, counts and sparse tensors, all of which scatter rows."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ranvier.tensorflow._scope import (
    Handlers,
    Scope,
    Value,
    like,
)

_REDUCTIONS = {"Sum": "add", "Mean": "add", "SqrtN": "add", "Prod": "mul", "Max": "max", "Min": "min"}


def _combine(s: Scope, rows: Any, segments: str, count: Any, first: Any, reduction: str = "add") -> str:
    """Each of `count` results starts as `first`. A row whose segment is not among them is left out."""
    is_kept = s("And", s("GreaterOrEqual", segments, 0), s("Less", segments, count))
    table = s("Expand", first, s.vector(s("Add", count, 1), s("Shape", rows, start=1)))
    places = s("Unsqueeze", s("Where", is_kept, segments, count), [1])
    return s("Slice", s("ScatterND", table, places, rows, reduction=reduction), [0], [-1])


def _neutral(data: Value, kind: str) -> Any:
    limits = {"Max": data.dtype.min, "Min": data.dtype.max, "Prod": 1}
    return like(data, limits.get(kind, 0))


def _unsorted(kind: str) -> Callable[..., str]:
    def convert(s: Scope, op: Any, data: Value, segments: Value, count: Value) -> str:
        rows = s.reshape(data, s("Size", segments), s("Shape", data, start=segments.rank))
        return _combine(s, rows, s.vector(segments), s.index(count), _neutral(data, kind), _REDUCTIONS[kind])

    return convert


def _reduce_sorted(s: Scope, kind: str, data: Value, rows: Any, given: Value, wanted: Value | None) -> str:
    segments = s.index(given)
    count = s.index(wanted) if wanted else s("Add", s("ReduceMax", s.vector(-1, segments), keepdims=0), 1)
    totals = _combine(s, rows, segments, count, _neutral(data, kind), _REDUCTIONS[kind])
    if kind in ("Sum", "Prod"):
        return totals
    ones = s("Expand", np.array(1), s("Shape", segments))
    sizes = s.reshape(_combine(s, ones, segments, count, np.array(0)), count, [1] * (data.rank - 1))
    if kind in ("Max", "Min"):
        return s("Where", s("Equal", sizes, 0), like(data, 0), totals)
    divisors = s.cast(s("Max", sizes, 1), data.dtype)
    return s("Div", totals, divisors if kind == "Mean" else s("Sqrt", divisors))


def _sorted(kind: str) -> Callable[..., str]:
    return lambda s, op, data, segments: _reduce_sorted(s, kind, data, data, segments, None)


def _of_chosen_rows(kind: str) -> Callable[..., str]:
    def convert(s: Scope, op: Any, data: Value, chosen: Value, segments: Value, count: Value | None = None) -> str:
        return _reduce_sorted(s, kind, data, s("Gather", data, chosen), segments, count)

    return convert


def _count(s: Scope, op: Any, values: Value, size: Value, weights: Value) -> str:
    bins, count, shape = s.index(values), s("Reshape", s.index(size), np.zeros(0, np.int64)), s.vector(size)
    if op.type == "DenseBincount" and values.rank == 2:
        starts = s("Unsqueeze", s("Mul", s("Range", 0, s.size(values, 0), 1), count), [1])
        bins = s("Where", s("Less", bins, count), s("Add", bins, starts), -1)
        count, shape = s("Mul", count, s.size(values, 0)), s.vector(s.size(values, 0), count)
    # No weights at all stand for ones.
    missing = s("Sub", s("Size", values), s("Size", weights))
    terms = s("Pad", s("Reshape", weights, [-1]), s.vector(0, missing), like(weights, 1))
    if op.type == "DenseBincount" and op.get_attr("binary_output"):
        terms, reduction = s("Expand", like(weights, 1), s("Shape", terms)), "max"
    else:
        reduction = "add"
    return s.reshape(_combine(s, terms, s.vector(bins), count, like(weights, 0), reduction), shape)


def _to_dense(s: Scope, op: Any, indices: Value, shape: Value, values: Value, default: Value) -> str:
    places = s.index(indices) if indices.rank == 2 else s.reshape(s.index(indices), s("Size", indices), 1)
    spread = s("Expand", values, s("Shape", places, end=1))
    return s("ScatterND", s("Expand", default, s.vector(shape)), places, spread)


def _fill_empty_rows(s: Scope, op: Any, indices: Value, values: Value, shape: Value, default: Value) -> list[str]:
    rows = s("Gather", indices, 0, axis=1)
    ones = s("Expand", np.array(1), s("Shape", rows))
    is_empty = s("Equal", _combine(s, ones, rows, s("Gather", shape, 0), np.array(0)), 0)
    empty = s("Transpose", s("NonZero", is_empty))
    added = s("Pad", empty, s.vector(0, 0, 0, s("Sub", s.size(indices, 1), 1)))
    places = s("Concat", indices, added, axis=0)
    filled = s("Concat", values, s("Expand", default, s("Shape", empty, end=1)), axis=0)
    # TopK keeps equal rows in their order.
    _, order = s.multiple("TopK", 2, s("Gather", places, 0, axis=1), s("Shape", filled), largest=0)
    return [s("Gather", places, order), s("Gather", filled, order), is_empty]


def _sparse_product(s: Scope, op: Any, indices: Value, values: Value, shape: Value, b: Value) -> str:
    outer = int(op.get_attr("adjoint_a"))
    rows, inner = (s("Gather", s.index(indices), axis, axis=1) for axis in (outer, 1 - outer))
    factors = s("Gather", s("Transpose", b) if op.get_attr("adjoint_b") else b, inner)
    return _combine(s, s("Mul", factors, s("Unsqueeze", values, [1])), rows, s("Gather", shape, outer), like(b, 0))


def _decode_greedily(s: Scope, op: Any, scores: Value, lengths: Value) -> list[str]:
    by_batch = s("Transpose", scores, perm=[1, 0, 2])
    labels = s("ArgMax", by_batch, axis=2, keepdims=0)
    is_read = s("Less", s("Range", 0, s.size(scores, 0), 1), s("Unsqueeze", s.index(lengths), [1]))
    blank = s("Mod", op.get_attr("blank_index"), s.size(scores, 2))
    is_kept = s("And", is_read, s("Not", s("Equal", labels, blank)))
    if op.get_attr("merge_repeated"):
        is_kept = s("And", is_kept, s("Not", s("Equal", labels, s("Pad", labels, [0, 1, 0, -1], np.array(-1)))))
    kept = s("Transpose", s("NonZero", is_kept))
    columns = s("GatherND", s("CumSum", s.index(is_kept), 1, exclusive=1), kept)
    indices = s("Concat", s("Slice", kept, [0], [1], [1]), s("Unsqueeze", columns, [1]), axis=1)
    longest = s("Add", s("ReduceMax", s.vector(-1, columns)), 1)
    best = s("Where", is_read, s("ReduceMax", by_batch, [2], keepdims=0), like(scores, 0))
    shape = s.vector(s.size(scores, 1), longest)
    return [indices, s("GatherND", labels, kept), shape, s("Neg", s("ReduceSum", best, [1]))]


SEGMENTS: Handlers = {
    **{f"Segment{kind}": _sorted(kind) for kind in ("Sum", "Mean", "Prod", "Max", "Min")},
    **{f"UnsortedSegment{kind}": _unsorted(kind) for kind in ("Sum", "Prod", "Max", "Min")},
    **{
        f"SparseSegment{kind}{form}": _of_chosen_rows(kind)
        for kind in ("Sum", "Mean", "SqrtN")
        for form in ("", "WithNumSegments")
    },
    "Bincount": _count,
    "DenseBincount": _count,
    "SparseToDense": _to_dense,
    "SparseFillEmptyRows": _fill_empty_rows,
    "SparseTensorDenseMatMul": _sparse_product,
    "CTCGreedyDecoder": _decode_greedily,
}
