"""The backend of `torch.compile(model, backend="ranvier")`. The package's entry point names `compile_graph`."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from ranvier._optional import require
from ranvier._torch.export import Example, compile_module
from ranvier._torch.runner import Runner, device_of

# Dynamo gives one graph to all modules of a class, each with weights of its own.
MOST_VARIANTS = 64


def compile_graph(
    graph: Any, example_inputs: Sequence[Any], options: Mapping[str, Any] | None = None
) -> Callable[..., Any]:
    """`options` are those of `build`."""
    require("torch", "onnxscript")
    return CompiledGraph(graph, options or {})


def _stamp(tensor: Any) -> tuple[int, int]:
    """It changes when a weight does."""
    return tensor.data_ptr(), 0 if tensor.is_inference() else tensor._version


@dataclass(frozen=True)
class _Number:
    value: float

    def item(self) -> float:
        return self.value


@dataclass(eq=False)
class Variant:
    """An engine, with the weights and numbers that were built into it."""

    runner: Runner
    weights: dict[int, tuple[Any, tuple[int, int]]]  # holding each keeps its address from being used again
    numbers: dict[int, Any]
    fed: list[int]
    changed: list[int]  # the arguments that the graph writes to; their new values follow its results
    results: list[Any]  # a number's type, the position of an argument that is handed back, or else None for a tensor
    fixed: list[tuple[int, int, int]]  # argument, axis, size

    def is_stale(self) -> bool:
        return any(_stamp(tensor) != stamp for tensor, stamp in self.weights.values())

    def serves(self, arguments: Sequence[Any]) -> bool:
        return (
            all(_stamp(arguments[i]) == stamp for i, (_, stamp) in self.weights.items())
            and all(arguments[i] == number for i, number in self.numbers.items())
            and all(arguments[i].shape[axis] == size for i, axis, size in self.fixed)
        )

    def __call__(self, arguments: Sequence[Any]) -> list[Any]:
        outputs = self.runner({f"input_{i}": arguments[i] for i in self.fed})
        with torch.no_grad():
            for i, value in zip(self.changed, outputs[len(self.results) :]):
                arguments[i].copy_(value)
        return [
            output if kind is None else arguments[kind] if isinstance(kind, int) else kind(output)
            for kind, output in zip(self.results, outputs)
        ]


class CompiledGraph:
    """Dynamo passes weights as arguments, and only constants can be packed, so compiling waits for the first call."""

    def __init__(self, graph: Any, options: Mapping[str, Any]) -> None:
        self._graph = graph
        self._options = options
        self._variants: list[Variant] = []
        self._lock = threading.Lock()
        nodes = [node for node in graph.graph.nodes if node.op == "placeholder"]
        self._is_static = [bool(node.meta.get("tensor_dict", {}).get("_dynamo_static_input_type")) for node in nodes]
        # Dynamo wraps a float that may vary, such as an epsilon, in a tensor that is only unwrapped again.
        self._wrapped = [
            i
            for i, node in enumerate(nodes)
            if getattr(node.meta.get("grapharg"), "pass_arg_as_tensor", False)
            and all(user.target == "item" for user in node.users)
        ]
        examples = [node.meta.get("example_value") for node in nodes]
        sizes = {
            (i, axis): str(size)
            for i, example in enumerate(examples)
            for axis, size in enumerate(example.shape if torch.is_tensor(example) else ())
            if isinstance(size, torch.SymInt)
        }
        self._varying = list(sizes)
        places = {size: place for place, size in sizes.items()}
        # An argument that is only the size of a tensor is read from that tensor.
        self._sizes = {
            i: places[str(x)] for i, x in enumerate(examples) if isinstance(x, torch.SymInt) and str(x) in places
        }

    def __call__(self, *arguments: Any) -> list[Any]:
        if self._wrapped:
            arguments = tuple(_Number(each.item()) if i in self._wrapped else each for i, each in enumerate(arguments))
        variant = next((each for each in self._variants if each.serves(arguments)), None)
        if variant is None:
            with self._lock:
                variant = self._compile(arguments)
                self._variants = [variant, *(each for each in self._variants if not each.is_stale())][:MOST_VARIANTS]
        return variant(arguments)

    def _compile(self, arguments: Sequence[Any]) -> Variant:
        tensors = [i for i, argument in enumerate(arguments) if torch.is_tensor(argument)]
        if torch.is_grad_enabled() and any(arguments[i].requires_grad for i in tensors):
            warnings.warn("Ranvier computes no gradients; call the model under torch.no_grad()", stacklevel=1)
        results, changed = self._rehearse(arguments)
        weights = {i for i in tensors if self._is_static[i] or isinstance(arguments[i], torch.nn.Parameter)}
        fed = [i for i in tensors if i in changed or i not in weights]
        module = _Closure(self._graph, arguments, fed, self._sizes, changed)
        axes = tuple({axis: torch.export.Dim.AUTO for j, axis in self._varying if j == i} for i in fed)
        options = {"device": device_of([arguments[i] for i in tensors]), **self._options}
        example = Example(tuple(arguments[i] for i in fed), {})
        engine, _ = compile_module(module, example, axes, options, input_names=[f"input_{i}" for i in fed])
        shapes = {port.name: port.shape or () for port in engine.inputs}
        sizes = [(i, axis, shapes[f"input_{i}"][axis]) for i, axis in self._varying if f"input_{i}" in shapes]
        return Variant(
            Runner(engine, options["device"]),
            weights={i: (arguments[i], _stamp(arguments[i])) for i in tensors if i not in fed},
            numbers={i: number for i, number in enumerate(arguments) if i not in tensors and i not in self._sizes},
            fed=fed,
            changed=changed,
            results=results,
            fixed=[(i, axis, size) for i, axis, size in sizes if isinstance(size, int)],
        )

    def _rehearse(self, arguments: Sequence[Any]) -> tuple[list[Any], list[int]]:
        """Runs the graph on copies, to see what it gives and which arguments it writes to."""
        with torch.inference_mode(False), torch.no_grad():
            copies = [each.clone() if torch.is_tensor(each) else each for each in arguments]
            before = {i: copy._version for i, copy in enumerate(copies) if torch.is_tensor(copy)}
            results = self._graph(*copies)
        positions = {id(copies[i]): i for i in before}
        kinds = [positions.get(id(result)) if torch.is_tensor(result) else type(result) for result in results]
        return kinds, [i for i, version in before.items() if copies[i]._version != version]


class _Closure(torch.nn.Module):  # type: ignore[misc]
    """The graph as a function of the tensors that are fed."""

    def __init__(
        self,
        graph: Any,
        arguments: Sequence[Any],
        fed: list[int],
        sizes: dict[int, tuple[int, int]],
        changed: list[int],
    ) -> None:
        super().__init__()
        self.graph, self.fed, self.sizes, self.changed = graph, fed, sizes, changed
        self.numbers = [None if torch.is_tensor(argument) else argument for argument in arguments]
        for i, argument in enumerate(arguments):
            if torch.is_tensor(argument) and i not in fed:
                self.register_buffer(f"weight_{i}", argument.detach())

    def forward(self, *tensors: Any) -> list[Any]:
        given = dict(zip(self.fed, tensors))
        arguments: list[Any] = [
            given.get(i, getattr(self, f"weight_{i}", number)) for i, number in enumerate(self.numbers)
        ]
        for i, (tensor, axis) in self.sizes.items():
            arguments[i] = arguments[tensor].shape[axis]
        results = [_as_tensor(result) for result in self.graph(*arguments)]
        return results + [arguments[i] for i in self.changed]


def _as_tensor(result: Any) -> Any:
    if torch.is_tensor(result):
        return result
    return torch.full((), result, dtype=torch.float64 if isinstance(result, float | torch.SymFloat) else torch.int64)
