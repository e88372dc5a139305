"""A GraphDef or FunctionDef as nodes, with the loops and branches that its Enter, Switch and Merge nodes spell."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tensorflow.python.framework import op_def_registry

# A node's name, and which of its outputs.
Tensor = tuple[str, int]
# A predicate, and the port of its Switch nodes that must be the live one.
Guard = tuple[Tensor, int]

SWITCHES = ("Switch", "_SwitchN")
_REFERENCE_FORMS = ("RefEnter", "RefExit", "RefIdentity", "RefMerge", "RefNextIteration", "RefSwitch")


def tensor_named(name: str) -> Tensor:
    node, colon, port = name.rpartition(":")
    return (node, int(port)) if colon and port.isdecimal() else (name, 0)


@dataclass(frozen=True, eq=False)
class Node:
    name: str
    op: str
    attr: Any  # with the defaults that the file left out
    inputs: list[Tensor]
    after: list[str]  # its control inputs


def _attributes(definition: Any) -> Any:
    op = op_def_registry.get(definition.op)
    for attribute in op.attr if op else ():
        if attribute.name not in definition.attr and attribute.HasField("default_value"):
            definition.attr[attribute.name].CopyFrom(attribute.default_value)
    return definition.attr


class Dataflow:
    def __init__(self, definitions: Iterable[Any], results: Sequence[str], is_function: bool = False) -> None:
        """Only the nodes that `results` need are kept. Defaults are written into `definitions`."""
        self._definitions = {definition.name: definition for definition in definitions}
        tensor = self._function_tensor if is_function else tensor_named
        self.results = [tensor(name) for name in results]
        self.nodes: dict[str, Node] = {}
        waiting = [name for name, _ in self.results]
        while waiting:
            definition = self._definitions.get(waiting.pop())
            if definition is None or definition.name in self.nodes:
                continue
            inputs = [tensor(name) for name in definition.input if not name.startswith("^")]
            after = [name[1:] for name in definition.input if name.startswith("^")]
            op = definition.op.removeprefix("Ref") if definition.op in _REFERENCE_FORMS else definition.op
            self.nodes[definition.name] = Node(definition.name, op, _attributes(definition), inputs, after)
            waiting += [name for name, _ in inputs] + after

    def _function_tensor(self, name: str) -> Tensor:
        """In a function, a tensor is "argument" or "node:output:index"."""
        if ":" not in name:
            return name, 0
        node, output, index = name.split(":")
        definition, port = self._definitions[node], int(index)
        op = op_def_registry.get(definition.op)
        attr = _attributes(definition)
        for argument in op.output_arg if op else ():
            if argument.name == output:
                break
            if argument.type_list_attr:
                port += len(attr[argument.type_list_attr].list.type)
            else:
                port += attr[argument.number_attr].i if argument.number_attr else 1
        return node, port

    def maker(self, tensor: Tensor, *ops: str) -> Node | None:
        node = self.nodes.get(tensor[0])
        return node if node and node.op in ops else None

    def origin(self, tensor: Tensor) -> Tensor:
        """What a chain of Identity nodes, or of a loop's own Switch nodes, starts from."""
        while (node := self.maker(tensor, "Identity", "Switch")) and (node.op == "Identity" or self.is_loops(node)):
            tensor = node.inputs[0]
        return tensor

    # ---- Loops

    def is_loops(self, node: Node) -> bool:
        """Whether a Switch or Merge belongs to a loop, and not to a branch."""
        return any(self.maker(tensor, "LoopCond", "NextIteration") for tensor in node.inputs[node.op == "Switch" :])

    def _frame(self, merge: Node) -> bytes:
        return bytes(self.nodes[self.entry_of(merge)[0]].attr["frame_name"].s)

    def entry_of(self, merge: Node) -> Tensor:
        return next(tensor for tensor in merge.inputs if not self.maker(tensor, "NextIteration"))

    def next_of(self, merge: Node) -> Tensor:
        return next(node.inputs[0] for tensor in merge.inputs if (node := self.maker(tensor, "NextIteration")))

    def variable_of(self, exit_node: Node) -> Node:
        return self.nodes[self.origin(exit_node.inputs[0])[0]]

    def predicate_of(self, exit_node: Node) -> Tensor:
        tensor = exit_node.inputs[0]
        while node := self.maker(tensor, "Identity"):
            tensor = node.inputs[0]
        return self.nodes[tensor[0]].inputs[1]

    def loop_of(self, exit_node: Node) -> tuple[list[Node], list[Node]]:
        """The Merge of each variable, and every Exit."""
        return self._loops[self._frame(self.variable_of(exit_node))]

    @cached_property
    def _loops(self) -> dict[bytes, tuple[list[Node], list[Node]]]:
        loops: dict[bytes, tuple[list[Node], list[Node]]] = defaultdict(lambda: ([], []))
        for node in self.nodes.values():
            if node.op == "Merge" and self.is_loops(node):
                loops[self._frame(node)][0].append(node)
            elif node.op == "Exit":
                loops[self._frame(self.variable_of(node))][1].append(node)
        return loops

    # ---- Branches

    def guards(self, tensor: Tensor) -> frozenset[Guard]:
        """What must hold for the tensor to be computed at all."""
        node = self.nodes.get(tensor[0])
        if node is None:
            return frozenset()
        guards = self._guards[node.name]
        if node.op in SWITCHES and not self.is_loops(node):
            return guards | {(self.origin(node.inputs[1]), tensor[1])}
        return guards

    @cached_property
    def _guards(self) -> dict[str, frozenset[Guard]]:
        # It is filled in place, since each entry is made from earlier ones.
        found: dict[str, frozenset[Guard]] = {}
        self.__dict__["_guards"] = found
        for node in self._in_order():
            sets = [self.guards(tensor) for tensor in node.inputs if not self.maker(tensor, "NextIteration")]
            if node.op == "Merge":
                sets = [frozenset.intersection(*sets)]
            found[node.name] = frozenset().union(*sets, *(found.get(name, ()) for name in node.after))
        return found

    def _in_order(self) -> Iterator[Node]:
        seen: set[str] = set()
        stack = [(name, False) for name in self.nodes]
        while stack:
            name, is_ready = stack.pop()
            if is_ready:
                yield self.nodes[name]
            elif name in self.nodes and name not in seen:
                seen.add(name)
                node = self.nodes[name]
                earlier = [tensor[0] for tensor in node.inputs if not self.maker(tensor, "NextIteration")]
                stack += [(name, True), *((other, False) for other in earlier + node.after)]

    def choice_of(self, merge: Node) -> tuple[Tensor, dict[int, Tensor]] | None:
        """The predicate that decides between a Merge's inputs, and the input for each of its ports."""
        guards = [self.guards(tensor) for tensor in merge.inputs]
        for predicate in sorted(
            {predicate for predicate, _ in frozenset.union(*guards) - frozenset.intersection(*guards)}
        ):
            ports = [{port for other, port in each if other == predicate} for each in guards]
            if all(ports):
                return predicate, {min(each): tensor for each, tensor in zip(ports, merge.inputs) if len(each) == 1}
        return None

    def siblings_of(self, merge: Node) -> list[Node]:
        """The Merge nodes of the same `tf.cond`, which gives them a name scope of their own."""
        return self._conditionals[self._conditional(merge)]

    def _conditional(self, merge: Node) -> Any:
        choice = self.choice_of(merge)
        return merge.name.rpartition("/")[0], choice and (choice[0], *sorted(choice[1])), self._guards[merge.name]

    @cached_property
    def _conditionals(self) -> dict[Any, list[Node]]:
        groups = defaultdict(list)
        for node in self.nodes.values():
            if node.op == "Merge" and not self.is_loops(node):
                groups[self._conditional(node)].append(node)
        return groups
