"""Loops and branches, whichever way TensorFlow spelled them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any

import tensorflow as tf

from ranvier.tensorflow._lists import NeedsSequence, TensorList, as_sequence, write_many
from ranvier.tensorflow._scope import BOOL, END, Scope, Unconvertible, Value

# What a node with a fault gives. Whatever reads it is passed over.
SPOILT = object()

# Converts part of a graph into a scope, given its arguments.
Region = Callable[[Scope, Sequence[Any]], list[Any]]


def branch(s: Scope, condition: Any, if_true: Region, if_false: Region) -> list[Any]:
    if condition is not SPOILT and condition.constant is not None:
        return (if_true if condition.constant.all() else if_false)(s, [])
    then, otherwise = Scope(s.shop), Scope(s.shop)
    pairs = list(zip(if_true(then, []), if_false(otherwise, [])))
    names: list[tuple[Any, Any]] = []
    makers = [_join(then, otherwise, a, b, names) for a, b in pairs]
    if condition is SPOILT:
        return [SPOILT] * len(pairs)
    outputs = []
    if names:
        graphs = then.graph([], [a for a, _ in names]), otherwise.graph([], [b for _, b in names])
        outputs = s.multiple("If", len(names), s.cast(condition, BOOL), then_branch=graphs[0], else_branch=graphs[1])
    following = iter(outputs)
    return [make(following) for make in makers]


def _join(then: Scope, otherwise: Scope, a: Any, b: Any, names: list[tuple[Any, Any]]) -> Callable[[Any], Any]:
    """Adds what must pass through the If to `names`. What it gives makes the result from the If's outputs."""
    if a is b or SPOILT in (a, b):
        return lambda _: a if a is b else SPOILT
    if isinstance(a, Value) and isinstance(b, Value):
        names.append((a, b))
        shape = a.shape.most_specific_compatible_shape(b.shape)
        return lambda outputs: then.shop.value(next(outputs), a.dtype, shape)
    if not (isinstance(a, TensorList) and isinstance(b, TensorList)):
        raise Unconvertible("its branches give different resources")
    names.append((a.length, b.length))
    if (a.is_blank and b.is_blank) or (a.writes is not None and a.writes is b.writes):
        return lambda outputs: replace(
            a, length=next(outputs), declared=a.declared if a.declared is b.declared else None
        )
    element = a.element if b.is_blank or b.awaits_item else a.element_with(b.element)
    if a.stacked and b.stacked:
        names.append((a.stacked, b.stacked))
        return lambda outputs: TensorList(a.dtype, element, next(outputs), stacked=next(outputs), slot=a.slot or b.slot)
    names.append((as_sequence(then, a).sequence, as_sequence(otherwise, b).sequence))
    return lambda outputs: TensorList(a.dtype, element, next(outputs), sequence=next(outputs))


def case(s: Scope, index: Any, regions: Sequence[Region], first: int = 0) -> list[Any]:
    """The last region also serves an index that is out of range."""
    if first == len(regions) - 1:
        return regions[first](s, [])
    if index is SPOILT:
        chosen = index
    elif index.constant is not None:
        chosen = s.shop.constant(index.constant == first)
    else:
        chosen = s.shop.value(s("Equal", s.index(index), first), BOOL, [])
    return branch(s, chosen, regions[first], lambda rest, _: case(rest, index, regions, first + 1))


class Mode(Enum):
    INVARIANT = 0
    TENSOR = 1
    SCANNED = 2  # a list that each turn only writes to, at most once
    SEQUENCE = 3


@dataclass
class _Variable:
    slot: Hashable
    initial: Any
    mode: Mode
    shape: Any = None  # of the tensor, or of a sequence's items, on every turn; None for a sequence with none so far
    parameter: Any = None

    def enter(self, body: Scope, parameters: list[str]) -> None:
        def add() -> str:
            parameters.append(body.shop.fresh())
            return parameters[-1]

        initial = self.initial
        if self.mode is Mode.INVARIANT:
            self.parameter = initial
        elif self.mode is Mode.TENSOR:
            self.parameter = body.shop.value(add(), initial.dtype, self.shape)
        elif self.mode is Mode.SCANNED:
            self.parameter = TensorList(initial.dtype, initial.element, add(), writes=(), slot=self.slot)
        else:
            element = initial.element if self.shape is None else self.shape
            items = TensorList(initial.dtype, element, add(), sequence=add(), declared=initial.declared)
            self.parameter = replace(items, awaits_item=self.shape is None)

    def carried(self, s: Scope, value: Any) -> list[Any]:
        if self.mode is Mode.SEQUENCE:
            return [value.length, as_sequence(s, value).sequence]
        if self.mode is Mode.SCANNED:
            return [value.length]
        return [value] if self.mode is Mode.TENSOR else []

    def widen(self, result: Any) -> bool:
        """Whether the body must be converted again, because `result` is not what this turn assumed."""
        if result is self.parameter:
            if self.mode is Mode.SCANNED:
                self.mode = Mode.INVARIANT
                return True
            return False
        if self.mode is Mode.INVARIANT:
            if not isinstance(result, TensorList):
                raise Unconvertible("it changes which resource a loop variable stands for")
            self.mode = Mode.SEQUENCE
            return True
        if self.mode is Mode.SCANNED:
            if result.slot != self.slot or result.writes is None or len(result.writes) != 1:
                raise NeedsSequence(self.slot)
            return False
        shape = result.shape if self.mode is Mode.TENSOR else result.element
        before, self.shape = (
            self.shape,
            shape if self.shape is None else self.shape.most_specific_compatible_shape(shape),
        )
        return before is None or not self.shape.is_subtype_of(before)


def loop(
    s: Scope,
    key: Hashable,
    initial: Sequence[Any],
    changes: Sequence[bool],
    condition: Region,
    body: Region,
    state: Any,
) -> list[Any]:
    """`changes` is false for a variable that is plainly handed on as it came. `state` is the Translation."""
    variables = [_variable((key, i), value, changes[i], state.sequences) for i, value in enumerate(initial)]
    (enters,) = condition(s, initial)
    has_relaxed = False
    while True:
        fault_count = len(state.faults)
        inner, parameters = Scope(s.shop), [s.shop.fresh(), s.shop.fresh()]
        for variable in variables:
            variable.enter(inner, parameters)
        results = body(inner, [variable.parameter for variable in variables])
        (goes_on,) = condition(inner, results)
        if any(value is SPOILT for value in [*results, enters, goes_on]):
            if has_relaxed:
                return [SPOILT] * len(initial)
            # The fault may lie in a branch that the shapes of the first turn never enter.
            has_relaxed = True
            for variable in variables:
                if variable.mode is Mode.TENSOR and variable.shape.rank is not None:
                    variable.shape = tf.TensorShape([None] * variable.shape.rank)
        elif not any([variable.widen(result) for variable, result in zip(variables, results)]):
            break
        del state.faults[fault_count:]

    carried = [name for variable, result in zip(variables, results) for name in variable.carried(inner, result)]
    writes = [(v, *result.writes[0]) for v, result in zip(variables, results) if v.mode is Mode.SCANNED]
    scanned = [name for _, index, item in writes for name in (inner.index(index), item)]
    if not carried:
        return list(initial)
    starts = [name for variable in variables for name in variable.carried(s, variable.initial)]
    graph = inner.graph(parameters, [inner.cast(goes_on, BOOL), *carried, *scanned])
    outputs = s.multiple("Loop", len(carried) + len(scanned), None, s.cast(enters, BOOL), *starts, body=graph)

    finals, stacks = iter(outputs), iter(outputs[len(carried) :])
    counters = [v.parameter.twin for v, result in zip(variables, results) if _counts_turns(v, result)]
    values = []
    for variable, result in zip(variables, results):
        if variable.mode is Mode.INVARIANT:
            values.append(variable.initial)
        elif variable.mode is Mode.TENSOR:
            values.append(s.shop.value(next(finals), result.dtype, variable.shape))
        elif variable.mode is Mode.SEQUENCE:
            values.append(replace(variable.parameter, length=next(finals), sequence=next(finals)))
        else:
            items, (index, item) = replace(variable.initial, length=next(finals)), result.writes[0]
            values.append(_after_scan(s, items, index, item, next(stacks), next(stacks), counters, variable.slot))
    return values


def _variable(slot: Hashable, initial: Any, changes: bool, sequences: set[Hashable]) -> _Variable:
    if changes and isinstance(initial, Value):
        return _Variable(slot, initial, Mode.TENSOR, initial.shape)
    if not changes or not isinstance(initial, TensorList):
        return _Variable(slot, initial, Mode.INVARIANT)
    if initial.is_blank:
        return _Variable(slot, initial, Mode.SEQUENCE if slot in sequences else Mode.SCANNED)
    return _Variable(slot, initial, Mode.INVARIANT, initial.element)


def _counts_turns(variable: _Variable, result: Any) -> bool:
    if variable.mode is not Mode.TENSOR or variable.shape.rank != 0 or variable.initial.constant != 0:
        return False
    step = result.twin.op
    return bool(
        step.type in ("Add", "AddV2")
        and step.inputs[0] is variable.parameter.twin
        and tf.get_static_value(step.inputs[1]) == 1
    )


def _after_scan(
    s: Scope, items: TensorList, index: Value, item: Value, indices: str, rows: str, counters: list[Any], slot: Hashable
) -> TensorList:
    if index.constant is not None:
        indices, rows = (s("Slice", stacked, [-1], [END], [0]) for stacked in (indices, rows))
    is_turn = any(index.twin is counter for counter in counters)
    return replace(write_many(s, items, None if is_turn else indices, rows, item.shape), slot=slot)
