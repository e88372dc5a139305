"""From a TensorFlow graph to an ONNX model. Nodes are converted as the outputs call for them."""

from __future__ import annotations

import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import onnx
import tensorflow as tf
from onnx import helper

from ranvier._core import Error
from ranvier.tensorflow import _control
from ranvier.tensorflow._control import SPOILT, Region
from ranvier.tensorflow._dataflow import SWITCHES, Dataflow, Guard, Node, Tensor, tensor_named
from ranvier.tensorflow._lists import NeedsSequence
from ranvier.tensorflow._nodes import NodeConverter, explain
from ranvier.tensorflow._scope import OPSET, Scope, Unconvertible, Value, Workshop, onnx_type
from ranvier.tensorflow._sources import Source

_ASSIGNMENT = re.compile(r"Assign(Add|Sub)?(VariableOp)?|Resource(Scatter|StridedSliceAssign).*|ScatterUpdate")


def to_onnx(source: Source, ranks: Mapping[str, int]) -> onnx.ModelProto:
    """`ranks` serve the inputs that have none of their own."""
    sequences: set[Hashable] = set()
    while True:
        try:
            return Translation(source, ranks, sequences).model()
        except NeedsSequence as need:
            sequences.add(need.slot)


class Translation:
    def __init__(self, source: Source, ranks: Mapping[str, int], sequences: set[Hashable]) -> None:
        self.source = source
        self.ranks = {source.inputs[name]: rank for name, rank in ranks.items() if name in source.inputs}
        self.sequences = sequences  # the loop variables that cannot be scan outputs
        self.faults: list[str] = []
        self.shop = Workshop()
        self.converter = NodeConverter(self.shop, source)
        self._definitions = {function.signature.name: function for function in source.graph.library.function}
        self._functions: dict[str, Dataflow] = {}

    def model(self) -> onnx.ModelProto:
        source, scope = self.source, Scope(self.shop)
        captured = {(name, 0): self.converter.captured(value) for name, value in source.captures.items()}
        fed = {tensor_named(tensor): self._input(name, captured) for name, tensor in source.inputs.items()}
        flow = Dataflow(source.graph.node, list(source.outputs.values()))
        self.refuse_assignments(source.graph.node if source.runs_every_node else flow.nodes.values(), "")
        results = Frame(self, flow, scope, "", {**captured, **fed}).get_all(flow.results)
        for name, result in zip(source.outputs, results):
            if result is not SPOILT and not isinstance(result, Value):
                self.faults.append(f"output '{name}' is a list or a resource, and not a tensor")
        if faults := list(dict.fromkeys(self.faults)):
            raise Error("\n  ".join([f"{source.label}: cannot convert {_count(len(faults))}:", *faults]))

        for name, result in zip(source.outputs, results):
            if name != result.name:
                scope.nodes.append(helper.make_node("Identity", [result.name], [name], name))
        inputs = [_port(name, fed[tensor_named(tensor)]) for name, tensor in source.inputs.items()]
        outputs = [_port(name, result) for name, result in zip(source.outputs, results)]
        graph = helper.make_graph(scope.nodes, "main", inputs, outputs, self.shop.initializers(scope.nodes))
        imports = [helper.make_opsetid("", OPSET), helper.make_opsetid("ai.onnx.ml", 4)]
        return helper.make_model(graph, opset_imports=imports, ir_version=9, producer_name="ranvier.from_tensorflow")

    def _input(self, name: str, captured: dict[Tensor, Any]) -> Value:
        """An input may be any tensor, so its type is found by converting what would have made it."""
        tensor = self.source.inputs[name]
        flow, fault_count = Dataflow(self.source.graph.node, [tensor]), len(self.faults)
        node = flow.nodes[flow.results[0][0]]
        if node.op.startswith("Placeholder"):
            dtype, shape = tf.as_dtype(node.attr["dtype"].type), self.converter.shape_of_placeholder(node)
        else:
            (value,) = Frame(self, flow, Scope(self.shop), "", dict(captured)).get_all(flow.results)
            del self.faults[fault_count:]
            if not isinstance(value, Value):
                raise Error(f"{self.source.label}: '{name}' cannot be an input, as it is not a tensor of a known type")
            dtype, shape = value.dtype, value.shape
        if shape.rank is None and tensor in self.ranks:
            shape = [None] * self.ranks[tensor]
        return self.shop.value(name, dtype, shape)

    def refuse_assignments(self, nodes: Any, path: str) -> None:
        for node in nodes:
            if _ASSIGNMENT.fullmatch(node.op):
                cause = "an engine keeps no state; make the variable an input and an output"
                self.faults.append(f"node '{path}{node.name}' ({node.op}): {cause}")

    def function(self, name: str) -> Dataflow:
        if name not in self._functions:
            if name not in self._definitions:
                raise Unconvertible(f"the graph's library lacks the function {name}")
            definition = self._definitions[name]
            results = [definition.ret[output.name] for output in definition.signature.output_arg]
            self._functions[name] = Dataflow(definition.node_def, results, is_function=True)
        return self._functions[name]

    def parameters(self, name: str) -> list[Tensor]:
        return [(argument.name, 0) for argument in self._definitions[name].signature.input_arg]

    def has_function(self, name: str) -> bool:
        return name in self._definitions

    def call(self, name: str, path: str, leading: Sequence[Any] = ()) -> Region:
        def region(scope: Scope, arguments: Sequence[Any]) -> list[Any]:
            flow = self.function(name)
            self.refuse_assignments(self._definitions[name].node_def, path)
            values = dict(zip(self.parameters(name), [*leading, *arguments]))
            return Frame(self, flow, scope, path, values).get_all(flow.results)

        return region


@dataclass
class Frame:
    """One conversion of a graph, a function, a loop's body or a branch."""

    translation: Translation
    flow: Dataflow
    scope: Scope
    path: str  # of the nodes that called the function
    values: dict[Tensor, Any]
    outer: Frame | None = None  # in the same dataflow
    guard: Guard | None = None  # of a branch
    done: set[str] = field(default_factory=set)
    merging: set[str] = field(default_factory=set)

    def get_all(self, tensors: Sequence[Tensor]) -> list[Any]:
        # A stack of our own, since a graph may be deeper than Python's.
        waiting, opened = list(reversed(tensors)), set()
        while waiting:
            tensor = waiting[-1]
            node = self.flow.nodes.get(tensor[0])
            if tensor in self.values:
                waiting.pop()
            elif self.outer and self.guard and self.guard not in self.flow.guards(tensor):
                self.values[tensor] = self.outer.get(tensor)
            elif node is None or (node.name in self.done and not self._is_spoilt(node)):
                raise Error(f"{self.translation.source.label}: it has no tensor '{self.path}{tensor[0]}:{tensor[1]}'")
            elif node.name in self.done:
                self.values[tensor] = SPOILT
            elif not (missing := [each for each in self._operands(node) if each not in self.values]):
                self._convert(node)
            elif node.name in opened:
                raise Error(f"{self.translation.source.label}: node '{node.name}' is on a cycle that is not a loop")
            else:
                opened.add(node.name)
                waiting += reversed(missing)
        return [self.values[tensor] for tensor in tensors]

    def get(self, tensor: Tensor) -> Any:
        return self.get_all([tensor])[0]

    def _is_spoilt(self, node: Node) -> bool:
        return self.values.get((node.name, 0)) is SPOILT

    @staticmethod
    def _operands(node: Node) -> list[Tensor]:
        if node.op in ("Enter", "Exit", "Merge"):
            return []
        return node.inputs[:1] if node.op in SWITCHES else node.inputs

    def _convert(self, node: Node) -> None:
        inputs = [self.values[tensor] for tensor in self._operands(node)]
        name = self.translation.shop.node_name = self.path + node.name
        try:
            outputs = self._outputs(node, inputs, name)
        except (NeedsSequence, Error):
            raise
        except Exception as error:
            self.translation.faults.append(f"node '{name}' ({node.op}): {explain(error)}")
            outputs = [SPOILT]
        self._define(node, outputs)

    def _define(self, node: Node, outputs: Sequence[Any]) -> None:
        self.done.add(node.name)
        for port, value in enumerate(outputs):
            self.values.setdefault((node.name, port), value)

    def _outputs(self, node: Node, inputs: list[Any], name: str) -> Sequence[Any]:
        translation, s, attr, path = self.translation, self.scope, node.attr, name + "/"
        if node.op in SWITCHES:
            return inputs * (attr["num_outs"].i if node.op == "_SwitchN" else 2)
        if node.op == "Enter":
            return [self._outside_loop().get(node.inputs[0])]
        if node.op == "Exit":
            return [self._loop(node)]
        if node.op == "Merge":
            return [self._merge(node)]
        if node.op in ("PartitionedCall", "StatefulPartitionedCall"):
            return translation.call(attr["f"].func.name, path)(s, inputs)
        if translation.has_function(node.op):
            return translation.call(node.op, path)(s, inputs)
        if node.op in ("If", "StatelessIf"):
            then, otherwise = (attr[key].func.name for key in ("then_branch", "else_branch"))
            regions = (translation.call(function, path, inputs[1:]) for function in (then, otherwise))
            return _control.branch(s, inputs[0], *regions)
        if node.op in ("Case", "StatelessCase"):
            branches = attr["branches"].list.func
            return _control.case(s, inputs[0], [translation.call(each.name, path, inputs[1:]) for each in branches])
        if node.op in ("While", "StatelessWhile"):
            condition, body = (attr[key].func.name for key in ("cond", "body"))
            flow = translation.function(body)
            changes = [flow.origin(a) != b for a, b in zip(flow.results, translation.parameters(body))]
            regions = (translation.call(function, path) for function in (condition, body))
            return _control.loop(s, name, inputs, changes, next(regions), next(regions), translation)
        outputs, fault = translation.converter.convert(s, node, inputs)
        if fault:
            translation.faults.append(f"node '{name}' ({node.op}): {fault}")
        return outputs

    def _outside_loop(self) -> Frame:
        if self.outer is None:
            raise Unconvertible("it lies inside a loop, so it can be neither an input nor an output")
        return self.outer._outside_loop() if self.guard else self.outer

    def _loop(self, exit_node: Node) -> Any:
        flow = self.flow
        merges, exits = flow.loop_of(exit_node)
        parameters = [(merge.name, 0) for merge in merges]
        nexts = [flow.next_of(merge) for merge in merges]

        def region(tensors: list[Tensor]) -> Region:
            return lambda scope, arguments: Frame(
                self.translation, flow, scope, self.path, dict(zip(parameters, arguments)), self
            ).get_all(tensors)

        initial = self.get_all([flow.nodes[flow.entry_of(merge)[0]].inputs[0] for merge in merges])
        changes = [flow.origin(following) != parameter for following, parameter in zip(nexts, parameters)]
        condition, key = region([flow.predicate_of(exit_node)]), self.path + merges[0].name
        finals = _control.loop(self.scope, key, initial, changes, condition, region(nexts), self.translation)
        for each in exits:
            self._define(each, [finals[merges.index(flow.variable_of(each))]])
        return self.values[exit_node.name, 0]

    def _merge(self, merge: Node) -> Any:
        flow = self.flow
        if flow.is_loops(merge):
            raise Unconvertible("it lies inside a loop, so it can be neither an input nor an output")
        if len(merge.inputs) == 1:
            return self.get(merge.inputs[0])
        choice = flow.choice_of(merge)
        if choice is None:
            raise Unconvertible("no Switch decides between its inputs")
        predicate, inputs = choice
        frame: Frame | None = self
        while frame and frame.guard:
            if frame.guard[0] == predicate:
                return self.get(inputs[frame.guard[1]])
            frame = frame.outer

        # One that its siblings depend on is converted alone.
        group = (
            [merge] if merge.name in self.merging else [m for m in flow.siblings_of(merge) if m.name not in self.done]
        )
        self.merging.update(each.name for each in group)
        choices = [(flow.choice_of(each) or choice)[1] for each in group]

        def region(port: int) -> Region:
            return lambda scope, _: Frame(
                self.translation, flow, scope, self.path, {}, self, (predicate, port)
            ).get_all([each[port] for each in choices])

        results = _control.case(self.scope, self.get(predicate), [region(port) for port in sorted(inputs)])
        for each, result in zip(group, results):
            self._define(each, [result])
        return self.values[merge.name, 0]


def _port(name: str, value: Value) -> onnx.ValueInfoProto:
    try:
        dtype = onnx_type(value.dtype)
    except Unconvertible as error:
        raise Error(f"'{name}' can be neither an input nor an output: {error}") from None
    return helper.make_tensor_value_info(name, dtype, None if value.shape.rank is None else value.shape.as_list())


def _count(faults: int) -> str:
    return "this" if faults == 1 else f"these {faults}"
