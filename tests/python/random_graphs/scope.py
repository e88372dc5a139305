"""Writes one graph, and knows enough of each value to keep it valid for any input.

Inputs are small whole numbers, and a bound on every value keeps arithmetic on them exact. Only exact values are
compared, sorted or rounded, so two correct engines cannot differ by more than a rounding.
"""

import itertools
import math
from random import Random
from typing import NamedTuple

LARGEST_BOUND = 2000
MOST_ELEMENTS = 4000
RULES = []


def rule(weight):
    """Registers a function that takes a scope and a value, and gives a new value, or None where it does not apply."""

    def register(function):
        RULES.extend([function] * weight)
        return function

    return register


class Dim(NamedTuple):
    name: str | None  # sizes of one name are equal
    least: int
    most: int
    depth: int = 0  # of the region in which it arose


def fixed(size):
    return Dim(None, size, size)


ONE = fixed(1)


class Value(NamedTuple):
    name: str
    dtype: str
    shape: tuple
    bound: float = 1
    exact: bool = True

    @property
    def rank(self):
        return len(self.shape)

    @property
    def most(self):
        return math.prod(dim.most for dim in self.shape)

    def resized(self, axis, *dims):
        return self.shape[:axis] + dims + self.shape[axis + 1 :]

    def declared(self, with_shape=True):
        sizes = ", ".join(dim.name or str(dim.least) for dim in self.shape)
        return f"{self.dtype}{'' if with_shape and not self.shape else f'[{sizes * with_shape}]'} {self.name}"


def broadcast(first, second):
    """The shape that the two are sure to broadcast to, or None."""
    pairs = list(itertools.zip_longest(first[::-1], second[::-1], fillvalue=ONE))[::-1]
    if any(a != b and ONE not in (a, b) for a, b in pairs):
        return None
    return tuple(b if a == ONE else a for a, b in pairs)


class Scope:
    def __init__(self, seed=None, outer=None):
        self.random = outer.random if outer else Random(seed)
        self.numbers = outer.numbers if outer else itertools.count()
        self.values = list(outer.values) if outer else []
        self.depth = outer.depth + 1 if outer else 0
        self.read = outer.read if outer else set()
        self.first_own = len(self.values)
        self.lines = []

    def name(self):
        return f"v{next(self.numbers)}"

    def dim(self, least, most):
        return fixed(least) if least == most else Dim(self.name(), least, most, self.depth)

    def node(self, op_type, inputs, outputs=1, **attributes):
        """Gives the name of its output, or of each. An input may be a value, a name, or integers for a constant."""
        inputs = [x.name if isinstance(x, Value) else x if isinstance(x, str) else self.literal(x) for x in inputs]
        self.read.update(inputs)
        names = [self.name() for _ in range(outputs)]
        listed = ", ".join(f"{key} = {value}" for key, value in attributes.items())
        self.lines.append(f"{', '.join(names)} = {op_type} {f'<{listed}> ' * bool(listed)}({', '.join(inputs)})")
        return names[0] if outputs == 1 else names

    def literal(self, numbers, dtype="int64", sizes=None):
        if isinstance(numbers, list):
            dtype += str(sizes or [len(numbers)])
        return self.node("Constant", [], value=f"{dtype} {{{str(numbers).strip('[]')}}}")

    def constant(self, dtype, *sizes):
        numbers = self.random.choices(range(-2, 3), k=math.prod(sizes))
        name = self.literal(numbers if sizes else numbers[0], dtype, list(sizes))
        return Value(name, dtype, tuple(map(fixed, sizes)), 2)

    def add(self, op_type, inputs, like=None, attributes=None, **changes):
        """A node of one output, which is like its first input but for `changes`."""
        exact = all(x.exact for x in inputs if isinstance(x, Value))
        name = self.node(op_type, inputs, **(attributes or {}))
        return (like or inputs[0])._replace(**{"name": name, "exact": exact, **changes})

    def size(self, x, axis):
        return Value(self.node("Gather", [self.node("Shape", [x]), axis]), "int64", (), x.shape[axis].most)

    def cast(self, x, dtype):
        to = {"float": 1, "int32": 6, "int64": 7, "bool": 9}[dtype]
        return x if x.dtype == dtype else self.add("Cast", [x], attributes={"to": to}, dtype=dtype)

    def clip(self, x, bound):
        return self.add("Clip", [x, self.literal(-bound, x.dtype), self.literal(bound, x.dtype)], bound=bound)

    def flatten(self, x):
        return self.add("Reshape", [x, [-1]], shape=(self.dim(math.prod(dim.least for dim in x.shape), x.most),))

    def pick(self, fits=lambda value: True):
        """Recent values are the likeliest, so that graphs grow deep."""
        found = [value for value in self.values if fits(value)]
        return found[-1 - min(int(self.random.expovariate(0.4)), len(found) - 1)] if found else None

    def grow(self, count):
        goal = len(self.values) + count
        while len(self.values) < goal:
            kept = len(self.lines), set(self.read)
            value = self.random.choice(RULES)(self, self.pick())
            if value is None or value.most > MOST_ELEMENTS or value.rank > 5:
                del self.lines[kept[0] :]
                self.read.intersection_update(kept[1])
            else:
                self.values.append(
                    self.clip(value, 9) if value.bound > (LARGEST_BOUND if value.exact else 30) else value
                )
        return self.values[-1]

    def unread(self):
        return [value for value in self.values[self.first_own :] if value.name not in self.read] or self.values[-1:]

    def text(self):
        return "{\n" + "\n".join(self.lines) + "\n}"
