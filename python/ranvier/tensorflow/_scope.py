"""The ONNX graph that is being written, and the values in it."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
import tensorflow as tf
from onnx import helper, numpy_helper

OPSET = 18
INT32, INT64, FLOAT, BOOL = tf.int32, tf.int64, tf.float32, tf.bool
END = 2**63 - 1

# Up to this many elements, a constant may decide a shape or an axis, and so is shown to TensorFlow and tf2onnx.
SMALL = 4096


# By operation. A handler takes the scope, the node's twin and its inputs. It gives the name of each output, or None to
# leave the node to tf2onnx.
Handlers = dict[str, Callable[..., Any]]


class Unconvertible(Exception):
    """What is wrong with one node."""


@dataclass(frozen=True, eq=False)
class Value:
    """A tensor of the ONNX graph. Its twin is a tensor of TensorFlow's, which is never run but infers shapes."""

    name: str
    twin: Any
    constant: Any = None

    @property
    def dtype(self) -> Any:
        return self.twin.dtype

    @property
    def shape(self) -> Any:
        return self.twin.shape

    @property
    def rank(self) -> int:
        if self.shape.rank is None:
            raise Unconvertible("the rank of an input is not known; give `shapes` for the model's inputs that lack one")
        return int(self.shape.rank)

    def known(self, what: str) -> Any:
        if self.constant is None:
            raise Unconvertible(f"its {what} must be constant")
        return self.constant.tolist()


def onnx_type(dtype: Any) -> int:
    if dtype == tf.string:
        return int(onnx.TensorProto.STRING)
    if not dtype.is_numpy_compatible or dtype.is_quantized or dtype.is_complex:
        raise Unconvertible(f"tensors of {dtype.name} are not supported")
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype.as_numpy_dtype)))


class Workshop:
    """What all the scopes of one model share."""

    def __init__(self) -> None:
        self.twins = tf.Graph()
        self.constants: dict[str, Any] = {}
        self.node_name = "node"  # of the TensorFlow node that is being converted
        self._numbers = itertools.count()

    def fresh(self) -> str:
        return f"{self.node_name}#{next(self._numbers)}"

    def add_constant(self, array: Any) -> str:
        name = self.fresh()
        self.constants[name] = np.stack([array.real, array.imag], -1) if np.iscomplexobj(array) else array
        return name

    def constant(self, contents: Any, dtype: Any = None) -> Value:
        array = np.asarray(contents, dtype and dtype.as_numpy_dtype)
        if array.dtype.kind == "S":
            array = np.asarray(contents, object)
        dtype = tf.as_dtype(array.dtype)
        with self.twins.as_default():
            twin = tf.constant(array, dtype) if array.size <= SMALL else tf.compat.v1.placeholder(dtype, array.shape)
        return Value(self.add_constant(array), twin, array)

    def value(self, name: str, dtype: Any, shape: Any) -> Value:
        with self.twins.as_default():
            return Value(name, tf.compat.v1.placeholder(dtype, shape))

    def initializers(self, nodes: Sequence[onnx.NodeProto]) -> list[onnx.TensorProto]:
        used = dict.fromkeys(name for name in _names_read(nodes) if name in self.constants)
        return [numpy_helper.from_array(self.constants[name], name) for name in used]


def _names_read(nodes: Sequence[onnx.NodeProto]) -> Iterator[str]:
    for node in nodes:
        yield from node.input
        for attribute in node.attribute:
            yield from _names_read(attribute.g.node)


class Scope:
    """One graph or subgraph. An operand is a Value, a name, None to leave it out, or a constant (int64 by default)."""

    def __init__(self, shop: Workshop) -> None:
        self.shop = shop
        self.nodes: list[onnx.NodeProto] = []

    def __call__(self, operator: str, *operands: Any, **attributes: Any) -> str:
        return self.multiple(operator, 1, *operands, **attributes)[0]

    def multiple(self, operator: str, count: int, *operands: Any, **attributes: Any) -> list[str]:
        outputs = [self.shop.fresh() for _ in range(count)]
        inputs = [self.name_of(operand) for operand in operands]
        self.nodes.append(helper.make_node(operator, inputs, outputs, outputs[0], **attributes))
        return outputs

    def name_of(self, operand: Any) -> str:
        if operand is None or isinstance(operand, str):
            return operand or ""
        if isinstance(operand, Value):
            return operand.name
        is_typed = isinstance(operand, np.ndarray | np.generic)
        return self.shop.add_constant(np.asarray(operand, None if is_typed else np.int64))

    def graph(self, parameters: Sequence[str], results: Sequence[Any]) -> onnx.GraphProto:
        """As a subgraph, whose types Ranvier infers."""
        outputs = [self("Identity", result) for result in results]
        untyped = helper.make_empty_tensor_value_info
        return helper.make_graph(self.nodes, self.shop.fresh(), [*map(untyped, parameters)], [*map(untyped, outputs)])

    # ---- Shorthand

    def cast(self, operand: Any, dtype: Any) -> str:
        if isinstance(operand, Value) and operand.dtype == dtype:
            return operand.name
        return self("Cast", operand, to=onnx_type(dtype))

    def as_output(self, op: Any, operand: Any, port: int = 0) -> str:
        """In the type of that output of the node's twin."""
        return self.cast(operand, op.outputs[port].dtype)

    def index(self, operand: Any) -> str:
        return self.cast(operand, INT64)

    def vector(self, *parts: Any) -> str:
        """The elements of these scalars and vectors, as int64."""
        return self("Concat", *(self("Reshape", self.index(part), [-1]) for part in parts), axis=0)

    def size(self, operand: Any, axis: int) -> str:
        return self("Gather", self("Shape", operand), axis)

    def reshape(self, operand: Any, *sizes: Any) -> str:
        return self("Reshape", operand, self.vector(*sizes), allowzero=1)

    def zeros(self, dtype: Any, *sizes: Any) -> str:
        return self("Expand", zero_of(dtype), self.vector(*sizes))

    def either(self, condition: Any, if_true: Callable[[Scope], Any], if_false: Callable[[Scope], Any]) -> str:
        then, otherwise = Scope(self.shop), Scope(self.shop)
        return self(
            "If",
            condition,
            then_branch=then.graph([], [if_true(then)]),
            else_branch=otherwise.graph([], [if_false(otherwise)]),
        )

    def repeat(self, count: Any, initial: Any, step: Callable[[Scope, str, str], Any]) -> str:
        """`step` takes the turn and the one carried value."""
        body = Scope(self.shop)
        turn, go_on, carried = (self.shop.fresh() for _ in range(3))
        graph = body.graph([turn, go_on, carried], [go_on, step(body, turn, carried)])
        return self("Loop", count, None, initial, body=graph)

    def scan(
        self, initial: Sequence[Any], scanned: Sequence[Any], turn: Callable[..., list[str]], **attributes: Any
    ) -> list[str]:
        """`turn` takes its scope, the carried values and a row of each scanned one, and gives the same kinds."""
        body = Scope(self.shop)
        parameters = [self.shop.fresh() for _ in (*initial, *scanned)]
        results = turn(body, *parameters)
        graph = body.graph(parameters, results)
        return self.multiple(
            "Scan", len(results), *initial, *scanned, body=graph, num_scan_inputs=len(scanned), **attributes
        )


def plain(operator: str, **attributes: Any) -> Callable[..., str]:
    """The handler of an operation that is just this one of ONNX's."""
    return lambda s, op, *inputs: s(operator, *inputs, **attributes)


def zero_of(dtype: Any) -> Any:
    return np.array(b"", object) if dtype == tf.string else np.zeros((), dtype.as_numpy_dtype)


def like(value: Value, number: float) -> Any:
    return np.array(number, value.dtype.as_numpy_dtype)
