from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch

from ranvier import _core
from ranvier._core import Engine, Error


def device_of(tensors: Sequence[Any]) -> str:
    """As `build` takes it."""
    return next((str(tensor.device) for tensor in tensors if tensor.is_cuda), "cpu")


class Runner:
    """Runs an engine in the memory of PyTorch's own tensors. Any number of threads may share it."""

    def __init__(self, engine: Engine, device: str) -> None:
        self.engine = engine
        self._device = torch.device(device)
        self._inputs = [(port.name, getattr(torch, str(port.dtype))) for port in engine.inputs]
        self._dtypes = [getattr(torch, str(port.dtype)) for port in engine.outputs]
        self._idle: list[_core.AddressContext] = []
        self._last: tuple[Any, list[Any]] = (None, [])

    def __call__(self, tensors: dict[str, Any]) -> list[Any]:
        """An input that the engine has no use for is ignored."""
        held = [self._dense(name, dtype, tensors[name]) for name, dtype in self._inputs]
        inputs = [(tensor.data_ptr(), name, tuple(tensor.shape)) for tensor, (name, _) in zip(held, self._inputs)]
        outputs = [
            None if shape is None else torch.empty(shape, dtype=dtype, device=self._device)
            for shape, dtype in zip(self._shapes({name: shape for _, name, shape in inputs}), self._dtypes)
        ]
        places = [(0, 0) if output is None else (output.data_ptr(), output.nbytes) for output in outputs]
        stream = torch.cuda.current_stream(self._device).cuda_stream if self._device.type == "cuda" else None
        try:
            context = self._idle.pop()
        except IndexError:
            context = _core.address_context(self.engine)
        try:
            context.run(inputs, places, stream)
            return [self._fetch(context, i) if output is None else output for i, output in enumerate(outputs)]
        finally:
            self._idle.append(context)

    def _dense(self, name: str, dtype: Any, tensor: Any) -> Any:
        if tensor.dtype != dtype:
            raise Error(f"input '{name}' is {tensor.dtype}, but the engine expects {dtype}")
        if tensor.device.type not in ("cpu", self._device.type):
            raise Error(f"input '{name}' is on {tensor.device}, but the engine is on {self._device}")
        return tensor.resolve_neg().contiguous()

    def _shapes(self, inputs: dict[str, tuple[int, ...]]) -> list[Any]:
        """None for an output whose size is decided by data."""
        key, shapes = self._last
        if key != inputs:
            known = self.engine.output_shapes(inputs).values()
            shapes = [None if shape is None or range in map(type, shape) else shape for shape in known]
            self._last = inputs, shapes
        return shapes

    def _fetch(self, context: _core.AddressContext, index: int) -> Any:
        output = torch.empty(context.shape(index), dtype=self._dtypes[index], device=self._device)
        if math.prod(output.shape) > 0:
            context.copy(index, output.data_ptr())
        return output
