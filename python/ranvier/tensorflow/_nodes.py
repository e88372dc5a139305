"""Converting one node that is not control flow: by a handler of ours, or else by tf2onnx's.

tf2onnx is shown each node alone. So its guesses at loops and lists never come into play, and a fault spoils one node.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import tensorflow as tf
import tf2onnx.onnx_opset  # noqa: F401  (it registers the handlers)
from onnx import helper, numpy_helper
from tensorflow.python.framework import op_def_registry, tensor_util
from tf2onnx import handler, tf_utils, utils
from tf2onnx.graph import Graph

from ranvier.tensorflow._arithmetic import ARITHMETIC
from ranvier.tensorflow._boxes import BOXES
from ranvier.tensorflow._complex import COMPLEX, OF_ONE_PART, PART_BY_PART, join, parts
from ranvier.tensorflow._control import SPOILT
from ranvier.tensorflow._dataflow import Node
from ranvier.tensorflow._images import IMAGES
from ranvier.tensorflow._indexing import INDEXING, look_up
from ranvier.tensorflow._layers import LAYERS
from ranvier.tensorflow._lists import LIST_OPERATIONS
from ranvier.tensorflow._scope import OPSET, SMALL, Scope, Unconvertible, Value, Workshop
from ranvier.tensorflow._segments import SEGMENTS
from ranvier.tensorflow._sources import Source

_OURS = ARITHMETIC | BOXES | IMAGES | INDEXING | LAYERS | SEGMENTS
_HANDED_ON = {
    *("Identity", "IdentityN", "Snapshot", "StopGradient", "PreventGradient", "CheckNumerics", "LoopCond"),
    *("PlaceholderWithDefault", "ReadVariableOp", "GuaranteeConst", "DeepCopy"),
}
_STORED = {"VarHandleOp", "VariableV2", "Variable", "HashTableV2"}
# tf2onnx makes these into inputs of the model, or handles them only as part of a pattern.
_NOT_ALONE = (
    "Iterator",
    "FIFOQueue",
    "QueueDequeue",
    "RaggedTensorFromVariant",
    "RaggedTensorToVariant",
    "Placeholder",
)


@dataclass(frozen=True)
class Table:
    """A handle to a lookup table. That of a variable is simply its value."""

    export: Any  # gives the keys and values, from their types


def explain(error: Exception) -> str:
    text = str(error).strip().partition("\n")[0]
    return text if isinstance(error, Unconvertible) else f"{type(error).__name__}: {text}"


class NodeConverter:
    def __init__(self, shop: Workshop, source: Source) -> None:
        self._shop = shop
        self._source = source
        self._stored: dict[Node, Any] = {}
        handlers = handler.tf_op.create_mapping(OPSET, None)
        self._theirs = {op: each for op, each in handlers.items() if not op.startswith(_NOT_ALONE)}

    def captured(self, contents: Any) -> Any:
        return Table(contents) if callable(contents) else self._shop.constant(contents)

    def shape_of_placeholder(self, node: Node) -> Any:
        shape = tf.TensorShape(node.attr["shape"].shape)
        # Until version 22 of the format, a shape that was left out looked like a scalar's.
        return (
            tf.TensorShape(None) if shape.rank == 0 and self._source.graph.versions.producer in range(1, 22) else shape
        )

    def convert(self, s: Scope, node: Node, inputs: list[Any]) -> tuple[Sequence[Any], str]:
        """Gives the outputs, and what is wrong with the node if they only stand in for it."""
        op, attr = node.op, dict(node.attr)
        if op in _HANDED_ON:
            return inputs, ""
        if op == "Const" or op in _STORED:
            if node not in self._stored:
                contents = (
                    tf.make_ndarray(attr["value"].tensor) if op == "Const" else self._source.stored(node.name, op)
                )
                self._stored[node] = self.captured(contents)
            return [self._stored[node]], ""
        if op in ("ResourceGather", "ResourceGatherNd"):
            op, attr, inputs = self._as_gather(op, attr, inputs)
        if op_def_registry.get(op) is None:
            return [SPOILT], "TensorFlow itself does not know this operation"
        fault = ""
        if op.startswith("Placeholder"):
            fault = "the outputs need it, but it is not among `inputs`"
        elif not any(op in table for table in (LIST_OPERATIONS, _OURS, COMPLEX, self._theirs, ["LookupTableFindV2"])):
            fault = "there is no conversion for this operation"
        if any(value is SPOILT for value in inputs):
            return [SPOILT], fault
        if op in LIST_OPERATIONS:
            outputs = LIST_OPERATIONS[op](s, node.attr, *inputs)
            return outputs if isinstance(outputs, list) else [outputs], ""
        if op == "LookupTableFindV2":
            if not isinstance(inputs[0], Table):
                return [SPOILT], "the graph does not hold its table; give the SavedModel"
            return [look_up(s, inputs[0].export(inputs[1].dtype, inputs[2].dtype), *inputs[1:])], ""
        if not all(isinstance(value, Value) for value in inputs):
            return [SPOILT], fault or "it is not supported on a list or a resource"

        twin = self._twin(op, attr, inputs)
        is_complex = any(tensor.dtype.is_complex for tensor in [*twin.inputs, *twin.outputs])
        if is_complex and op in PART_BY_PART | OF_ONE_PART:
            return self._part_by_part(s, twin, attr, inputs)
        if not is_complex and (folded := self._folded(twin, inputs)) is not None:
            return folded, ""
        if is_complex and op not in COMPLEX:
            fault = "it is not supported on complex numbers"
        return self._by_handler(s, twin, inputs, (COMPLEX if is_complex else _OURS).get(op), fault)

    def _by_handler(self, s: Scope, twin: Any, inputs: list[Value], ours: Any, fault: str) -> tuple[list[Value], str]:
        names = [output.name for output in twin.outputs]
        try:
            if ours and (made := ours(s, twin, *inputs)) is not None:
                names = [made] if isinstance(made, str) else made
            elif not fault:
                self._by_tf2onnx(s, twin, inputs)
        except Exception as error:
            fault = explain(error)
        return [Value(name, output) for name, output in zip(names, twin.outputs)], fault

    def _part_by_part(self, s: Scope, twin: Any, attr: dict[str, Any], inputs: list[Value]) -> tuple[list[Value], str]:
        def part_of(x: Value, part: int) -> Value:
            return self._shop.value(parts(s, x)[part], x.dtype.real_dtype, x.shape) if x.dtype.is_complex else x

        attr = {
            name: tf.compat.v1.AttrValue(type=tf.as_dtype(value.type).real_dtype.as_datatype_enum)
            if value.type
            else value
            for name, value in attr.items()
        }
        results = []
        for part in (0, 1):
            operands = [part_of(x, part) for x in inputs]
            outputs, fault = self._by_handler(
                s, self._twin(twin.type, attr, operands), operands, _OURS.get(twin.type), ""
            )
            if twin.type in OF_ONE_PART:
                return outputs, fault
            results.append(outputs)
        return [Value(join(s, *both), output) for *both, output in zip(*results, twin.outputs)], fault

    def _as_gather(self, op: str, attr: dict[str, Any], inputs: list[Any]) -> tuple[str, dict[str, Any], list[Any]]:
        types = {"Tparams": attr["dtype"], "Tindices": attr["Tindices"]}
        if op == "ResourceGatherNd":
            return "GatherNd", types, inputs
        axis = self._shop.constant(attr["batch_dims"].i, tf.int32)
        types["Taxis"] = tf.compat.v1.AttrValue(type=tf.int32.as_datatype_enum)
        return "GatherV2", {**types, "batch_dims": attr["batch_dims"]}, [*inputs, axis]

    def _twin(self, op: str, attr: dict[str, Any], inputs: list[Value]) -> Any:
        known = {attribute.name for attribute in op_def_registry.get(op).attr}
        attrs = {name: value for name, value in attr.items() if name in known}
        with self._shop.twins.as_default():
            twin = self._shop.twins._create_op_internal(op, [v.twin for v in inputs], name=f"twin/{op}", attrs=attrs)
        # What the author set by hand is recorded here. The batch is left out: people free it later, in the input alone.
        for output, recorded in zip(
            twin.outputs, attr["_output_shapes"].list.shape if "_output_shapes" in attr else ()
        ):
            shape = tf.TensorShape(recorded)
            shape = tf.TensorShape([None, *shape[1:]]) if shape.rank else shape
            if output.shape.is_compatible_with(shape):
                output.set_shape(shape)
        return twin

    def _folded(self, twin: Any, inputs: list[Value]) -> list[Value] | None:
        """Handlers want axes and the like to be constant, also where they are computed from ranks and fixed sizes."""
        is_constant = all(value.constant is not None for value in inputs)
        arrays = []
        for output in twin.outputs:
            count = output.shape.num_elements()
            may_fold = is_constant or output.dtype in (tf.int32, tf.int64, tf.bool)
            if count is None or count > SMALL or not may_fold or twin.op_def.is_stateful:
                return None
            if (array := tensor_util.try_evaluate_constant(output)) is None:
                return None
            arrays.append(array)
        return [self._shop.constant(array, output.dtype) for array, output in zip(arrays, twin.outputs)]

    def _by_tf2onnx(self, s: Scope, twin: Any, inputs: list[Value]) -> None:
        # Handlers change their constants in place, so each operand is a node of its own.
        operands = {utils.make_name("operand") + ":0": value for value in inputs}
        nodes = [_operand(name, value) for name, value in operands.items()]
        attributes, _ = tf_utils.read_tf_node_attrs(twin)
        outputs = [output.name for output in twin.outputs]
        nodes.append(utils.make_onnx_node_with_attr(twin.type, list(operands), outputs, name=twin.name, **attributes))
        tensors = {**{name: value.twin for name, value in operands.items()}, **dict(zip(outputs, twin.outputs))}
        shapes = {name: tf_utils.get_tf_tensor_shape(tensor) for name, tensor in tensors.items()}
        dtypes = {name: tf_utils.map_tf_dtype(tensor.dtype) for name, tensor in tensors.items()}
        graph = Graph(nodes, shapes, dtypes, opset=OPSET, output_names=outputs)

        node = graph.get_node_by_name(twin.name)
        convert, options = self._theirs[twin.type]
        if options.get("onnx_op"):
            node.type, options = options["onnx_op"], {**options, "tf_op": twin.type}
        convert(graph, node, **options, initialized_tables={}, dequantize=False)

        # An output that the handler does not make, such as a statistic for training, is an error only if it is read.
        graph.outputs = [name for name in outputs if _is_made(graph, name)]
        graph.delete_unused_nodes(graph.outputs)
        graph.topological_sort(graph.get_nodes())
        graph.update_proto()
        for made in graph.get_nodes():
            if made.is_const():
                self._shop.constants[made.output[0]] = made.get_tensor_value(as_list=False)
            elif made.is_graph_input():
                s.nodes.append(helper.make_node("Identity", [operands[made.output[0]].name], made.output))
            else:
                made.op.name = self._shop.fresh()
                s.nodes.append(made.op)


def _operand(name: str, value: Value) -> Any:
    if value.constant is None or value.constant.size > SMALL:
        return helper.make_node("Placeholder", [], [name], name[:-2])
    return helper.make_node("Const", [], [name], name[:-2], value=numpy_helper.from_array(value.constant, name))


def _is_made(graph: Any, name: str) -> bool:
    node = graph.get_node_by_output(name)
    return node is not None and all(each is not None or not name for each, name in zip(node.inputs, node.input))
