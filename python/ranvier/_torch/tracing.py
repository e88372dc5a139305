"""A trace keeps whatever Python made of the example. These find out where that would be wrong for other inputs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch


class RefusingDecisions(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    _LOOKS = ("__bool__", "__int__", "__float__", "item", "tolist", "numpy", "__array__")

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        looks = getattr(function, "__name__", "") in self._LOOKS and torch.jit.is_tracing()
        if looks and _follows_from_data(torch._C._get_value_trace(args[0])):
            raise RuntimeError(f"Python looks at the data of a tensor, by {function.__name__}; use torch.cond")
        return function(*args, **(kwargs or {}))


def _follows_from_data(value: Any) -> bool:
    waiting, seen = [value], set()
    while waiting:
        value = waiting.pop()
        kind = value.node().kind()
        if kind == "prim::Param":
            return True
        if value.unique() not in seen and kind not in ("aten::size", "aten::numel", "aten::_shape_as_tensor"):
            seen.add(value.unique())
            waiting += value.node().inputs()
    return False


def refuse_frozen_sizes(module: Any, tensors: Sequence[Any], axes: Sequence[dict[int, Any]]) -> None:
    """Python that counts or tests a size, as a loop over a sequence does, leaves another trace for another size."""
    # Not every module takes an odd size.
    for extra in (1, 0):
        try:
            other = _operations(module, [_enlarged(tensor, some, extra) for tensor, some in zip(tensors, axes)])
        except Exception:
            continue
        if other != _operations(module, tensors):
            raise RuntimeError("Python counts or tests a size that is to vary; leave it out of dynamic_shapes")
        return


def _enlarged(tensor: Any, axes: dict[int, Any], extra: int) -> Any:
    for axis in axes:
        size = tensor.size(axis)
        tensor = tensor.index_select(axis, torch.arange(2 * size + extra, device=tensor.device) % size)
    return tensor


def _operations(module: Any, tensors: Sequence[Any]) -> list[str]:
    graph, _ = torch.jit._get_trace_graph(module, tuple(tensors), strict=False)
    return [str(node.output().toIValue()) if node.kind() == "prim::Constant" else node.kind() for node in graph.nodes()]
