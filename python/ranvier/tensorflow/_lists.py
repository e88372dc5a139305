"""Tensor lists and TensorArrays. A TensorArray's flow stands for its contents, as a list's handle does.

A list is one stacked tensor for as long as it can be, since that compiles best, and else an ONNX sequence.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import tensorflow as tf

from ranvier.tensorflow._scope import END, INT32, Scope, Unconvertible, Value, onnx_type, zero_of


class NeedsSequence(Exception):
    """A list that a loop was to give as a scan output is used in a way that only a sequence allows."""

    def __init__(self, slot: Hashable) -> None:
        self.slot = slot


@dataclass(frozen=True, eq=False)
class TensorList:
    """With none of `stacked`, `sequence` and `writes`, nothing has been written. What is unwritten reads as zeros."""

    dtype: Any
    element: Any  # a TensorShape that every item fits
    length: str  # an int64 scalar
    stacked: str | None = None  # of exactly that length
    sequence: str | None = None  # of at most that length
    writes: tuple[tuple[Value, Value], ...] | None = None  # the indices and items of this turn of a loop
    slot: Hashable = None  # the loop variable whose scan output this is, or will be
    declared: Value | None = None  # the shape of an item, where it is known only at run time
    awaits_item: bool = False  # a loop's sequence, while the first write is still to tell the shape of its items

    @property
    def is_blank(self) -> bool:
        return self.stacked is None and self.sequence is None and self.writes is None

    def element_with(self, shape: Any) -> Any:
        """What every item fits once one of this shape is written."""
        return shape if self.is_blank or self.awaits_item else self.element.most_specific_compatible_shape(shape)


def _readable(items: TensorList, may_be_ragged: bool = False) -> TensorList:
    if items.writes is not None or (may_be_ragged and items.slot and not items.element.is_fully_defined()):
        raise NeedsSequence(items.slot)
    return items


def _element_sizes(s: Scope, items: TensorList) -> Any:
    """The shape of an item where there is none to look at."""
    declared = items.declared
    if declared is not None and declared.constant is None and declared.shape.rank == 1:
        return s("Max", s.index(declared), 0)
    return [size or 0 for size in items.element.as_list()] if items.element.rank is not None else []


def _item_sizes(s: Scope, stacked: Any) -> str:
    return s("Shape", stacked, start=1)


def _fit(s: Scope, stacked: str, length: Any, dtype: Any) -> str:
    """Cropped, or padded with zeros."""
    return s("Pad", stacked, s.vector(0, s("Sub", length, s.size(stacked, 0))), zero_of(dtype), [0])


def _extended(s: Scope, sequence: str, length: Any, filler: str) -> str:
    missing = s("Sub", length, s("SequenceLength", sequence))
    return s.repeat(missing, sequence, lambda body, _, so_far: body("SequenceInsert", so_far, filler))


def as_sequence(s: Scope, items: TensorList) -> TensorList:
    sequence = _readable(items).sequence
    if items.stacked is not None:
        sequence = s("SplitToSequence", items.stacked, keepdims=0)
    elif sequence is None:
        sequence = s("SequenceEmpty", dtype=onnx_type(items.dtype))
    return replace(items, stacked=None, sequence=sequence, slot=None)


def _filler(s: Scope, items: TensorList) -> str:
    """Zeros in the shape of the first item of a sequence."""
    return s.either(
        s("Greater", s("SequenceLength", items.sequence), 0),
        lambda b: b.zeros(items.dtype, b("Shape", b("SequenceAt", items.sequence, 0))),
        lambda b: b.zeros(items.dtype, _element_sizes(b, items)),
    )


def stack(s: Scope, items: TensorList) -> str:
    def nothing(b: Scope) -> str:
        return b.zeros(items.dtype, items.length, _element_sizes(b, items))

    if _readable(items).sequence is None:
        return items.stacked or nothing(s)
    return s.either(
        s("Greater", s("SequenceLength", items.sequence), 0),
        lambda b: _fit(b, b("ConcatFromSequence", items.sequence, axis=0, new_axis=1), items.length, items.dtype),
        nothing,
    )


def read(s: Scope, items: TensorList, index: Any) -> Value:
    index = s.index(index)
    if _readable(items, may_be_ragged=True).sequence is None:
        item = s("Gather", stack(s, items), index)
    else:
        item = s.either(
            s("Less", index, s("SequenceLength", items.sequence)),
            lambda b: b("SequenceAt", items.sequence, index),
            lambda b: b("SequenceAt", _extended(b, str(items.sequence), items.length, _filler(b, items)), index),
        )
    return s.shop.value(item, items.dtype, items.element)


def write(s: Scope, items: TensorList, index: Value, item: Value, grows: bool) -> TensorList:
    position = s.index(index)
    length = s("Max", items.length, s("Add", position, 1)) if grows else items.length
    if items.writes is not None:
        return replace(items, length=length, writes=(*items.writes, (index, item)))
    sequence = str(as_sequence(s, items).sequence)

    def overwrite(b: Scope) -> str:
        padded = _extended(b, sequence, b("Min", b("Add", position, 1), length), b.zeros(item.dtype, b("Shape", item)))
        return b("SequenceInsert", b("SequenceErase", padded, position), item, position)

    appends = s("And", s("Equal", position, s("SequenceLength", sequence)), s("Less", position, length))
    written = s.either(appends, lambda b: b("SequenceInsert", sequence, item), overwrite)
    return TensorList(items.dtype, items.element_with(item.shape), length, sequence=written, declared=items.declared)


def write_many(s: Scope, items: TensorList, indices: str | None, rows: str, element: Any) -> TensorList:
    """Row i goes to `indices[i]`, or to i where there are none. Of two rows for one index, the later wins."""
    if indices is None and items.is_blank:
        stacked = _fit(s, rows, items.length, items.dtype)
    else:
        count = s.size(rows, 0)
        turns = s("Range", 0, count, 1)
        if items.is_blank:
            others, unwritten = s.zeros(items.dtype, 1, _item_sizes(s, rows)), s("Expand", -1, s.vector(items.length))
        else:
            others = _fit(s, stack(s, items), items.length, items.dtype)
            unwritten = s("Range", s("Neg", items.length), 0, 1)
        sources = s("ScatterElements", unwritten, indices or turns, turns, reduction="max")
        stacked = s("Gather", s("Concat", rows, others, axis=0), sources)
    return TensorList(items.dtype, items.element_with(element), items.length, stacked=stacked)


def resize(s: Scope, items: TensorList, length: str) -> TensorList:
    if items.stacked is not None:
        items = replace(items, stacked=_fit(s, items.stacked, length, items.dtype))
    elif items.sequence is not None:
        surplus = s("Sub", s("SequenceLength", items.sequence), length)
        items = replace(items, sequence=s.repeat(surplus, items.sequence, lambda b, _, rest: b("SequenceErase", rest)))
    return replace(items, length=length)


def _reserve(s: Scope, dtype: Any, shape: Value, length: Any) -> TensorList:
    element = tf.TensorShape([None] * shape.shape[0] if shape.shape.rank == 1 and shape.shape[0] is not None else None)
    if shape.constant is not None and shape.constant.ndim == 1:
        element = tf.TensorShape([None if size < 0 else size for size in shape.constant.tolist()])
    return TensorList(dtype, element, s.index(length), declared=shape)


def _from_tensor(s: Scope, tensor: Value) -> TensorList:
    return TensorList(tensor.dtype, tensor.shape[1:], s.size(tensor, 0), stacked=tensor.name)


def _stacked_value(s: Scope, items: TensorList, name: str, count: int | None = None) -> Value:
    return s.shop.value(name, items.dtype, tf.TensorShape([count]).concatenate(items.element))


def _gather(s: Scope, items: TensorList, indices: Value) -> Value:
    stacked = stack(s, items)
    if _counts_up(indices):
        return _stacked_value(s, items, s("Slice", stacked, [0], s("Shape", indices), [0]), indices.shape[0])
    return _stacked_value(s, items, s("Gather", stacked, indices), indices.shape[0])


def _counts_up(indices: Value) -> bool:
    if indices.constant is not None:
        return bool(np.array_equal(indices.constant, np.arange(indices.constant.size)))
    maker = indices.twin.op
    return bool(maker.type == "Range" and [tf.get_static_value(maker.inputs[i]) for i in (0, 2)] == [0, 1])


def _scatter(s: Scope, items: TensorList, indices: Value, rows: Value, grows: bool = True) -> TensorList:
    positions = None if _counts_up(indices) else s.index(indices)
    if grows:
        last = s("ReduceMax", s.vector(-1, indices), keepdims=0) if positions else s("Sub", s.size(rows, 0), 1)
        items = resize(s, _readable(items), s("Max", items.length, s("Add", last, 1)))
    return write_many(s, _readable(items), positions, rows.name, rows.shape[1:])


def _concat(s: Scope, items: TensorList) -> list[Value]:
    sequence = as_sequence(s, _readable(items, may_be_ragged=True)).sequence
    count = s("SequenceLength", sequence)
    joined = s.either(
        s("Greater", count, 0),
        lambda b: b("ConcatFromSequence", sequence, axis=0),
        lambda b: b.zeros(items.dtype, 0, b("Slice", b.vector(_element_sizes(b, items)), [1], [END])),
    )
    lengths = s.repeat(
        count, [], lambda b, i, so_far: b("Concat", so_far, b("Shape", b("SequenceAt", sequence, i), end=1), axis=0)
    )
    shape = tf.TensorShape([None]).concatenate(items.element[1:])
    return [s.shop.value(joined, items.dtype, shape), s.shop.value(lengths, tf.int64, [None])]


def _split(s: Scope, tensor: Value, lengths: Value) -> TensorList:
    element = tf.TensorShape([None]).concatenate(tensor.shape[1:])
    return TensorList(tensor.dtype, element, s.size(lengths, 0), sequence=s("SplitToSequence", tensor, lengths))


def _length(s: Scope, items: TensorList) -> Value:
    return s.shop.value(s.cast(items.length, INT32), INT32, [])


def _pop(s: Scope, items: TensorList) -> list[Any]:
    last = s("Sub", items.length, 1)
    return [resize(s, items, last), read(s, items, last)]


def _element_shape(s: Scope, items: TensorList, dtype: Any) -> Value:
    if items.element.rank is None:
        return s.shop.constant(-1, dtype)
    return s.shop.constant([-1 if size is None else size for size in items.element.as_list()], dtype)


@dataclass(frozen=True)
class ArrayHandle:
    grows: bool


def _new_array(s: Scope, attr: Any, size: Value) -> list[Any]:
    items = TensorList(tf.as_dtype(attr["dtype"].type), tf.TensorShape(attr["element_shape"].shape), s.index(size))
    return [ArrayHandle(attr["dynamic_size"].b), items]


def _dtype(attr: Any) -> Any:
    dtype = tf.as_dtype(attr["element_dtype"].type)
    if dtype == tf.variant:
        raise Unconvertible("lists of lists or of ragged tensors are not supported")
    return dtype


# Each takes the scope, the node's attributes and its inputs.
LIST_OPERATIONS: dict[str, Callable[..., Any]] = {
    "TensorListReserve": lambda s, a, shape, length: _reserve(s, _dtype(a), shape, length),
    "EmptyTensorList": lambda s, a, shape, _: _reserve(s, _dtype(a), shape, 0),
    "TensorListFromTensor": lambda s, a, tensor, _: _from_tensor(s, tensor),
    "TensorListGetItem": lambda s, a, items, index, _: read(s, items, index),
    "TensorListSetItem": lambda s, a, items, i, item: write(s, items, i, item, a["resize_if_index_out_of_bounds"].b),
    "TensorListPushBack": lambda s, a, items, item: write(s, items, _length(s, items), item, True),
    "TensorListPopBack": lambda s, a, items, _: _pop(s, items),
    "TensorListLength": lambda s, a, items: _length(s, items),
    "TensorListResize": lambda s, a, items, length: resize(s, items, s.index(length)),
    "TensorListElementShape": lambda s, a, items: _element_shape(s, items, tf.as_dtype(a["shape_type"].type)),
    "TensorListStack": lambda s, a, items, _: _stacked_value(
        s, items, stack(s, items), a["num_elements"].i if a["num_elements"].i >= 0 else None
    ),
    "TensorListGather": lambda s, a, items, indices, _: _gather(s, items, indices),
    "TensorListScatter": lambda s, a, rows, i, shape: _scatter(s, _reserve(s, rows.dtype, shape, 0), i, rows),
    "TensorListScatterV2": lambda s, a, rows, i, shape, n: _scatter(s, _reserve(s, rows.dtype, shape, n), i, rows),
    "TensorListScatterIntoExistingList": lambda s, a, items, rows, indices: _scatter(s, items, indices, rows),
    "TensorListConcat": lambda s, a, items: _concat(s, items),
    "TensorListConcatV2": lambda s, a, items, *_: _concat(s, items),
    "TensorListSplit": lambda s, a, tensor, _, lengths: _split(s, tensor, lengths),
    "TensorArrayV3": _new_array,
    "TensorArrayReadV3": lambda s, a, _, index, items: read(s, items, index),
    "TensorArrayWriteV3": lambda s, a, array, index, item, items: write(s, items, index, item, array.grows),
    "TensorArraySizeV3": lambda s, a, _, items: _length(s, items),
    "TensorArrayGatherV3": lambda s, a, _, indices, items: _gather(s, items, indices),
    "TensorArrayScatterV3": lambda s, a, array, indices, rows, items: _scatter(s, items, indices, rows, array.grows),
    "TensorArrayConcatV3": lambda s, a, _, items: _concat(s, items),
    "TensorArraySplitV3": lambda s, a, _, tensor, lengths, items: _split(s, tensor, lengths),
}
