"""Ranvier behind the `onnx.backend` interface. It needs the `onnx` package.

>>> import ranvier.backend
>>> (y,) = ranvier.backend.prepare(onnx.load("model.onnx")).run([x])
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

import ranvier

__all__ = ["Backend", "BackendRep", "is_compatible", "prepare", "run_model", "run_node", "supports_device"]


class BackendRep(base.BackendRep):
    """A model that `prepare` has compiled."""

    def __init__(self, engine: ranvier.Engine) -> None:
        self._engine = engine
        self._names = [port.name for port in engine.inputs]
        self._output_names = [port.name for port in engine.outputs]
        self._outputs = base.namedtupledict("Outputs", self._output_names)

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Give the outputs, which may be indexed by position or by name.

        `inputs` is a dict by name, a list in the order of the inputs that have no default, or the only such input.
        """
        results = self._engine.run(inputs if isinstance(inputs, Mapping) else _by_name(self._names, inputs))
        return self._outputs(*(results[name] for name in self._output_names))


class Backend(base.Backend):
    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BackendRep:
        """Compile for "CPU", "CUDA" or "CUDA:1". Keywords that `ranvier.build` has go to it."""
        # The standard's test runner passes its tolerances along too.
        options = {key: kwargs[key] for key in ("threads", "precision", "shapes", "memory_limit") if key in kwargs}
        return BackendRep(ranvier.build(model, device=device.lower(), **options))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Run one node, in the opset `opset_version` or else the newest."""
        feeds = inputs if isinstance(inputs, Mapping) else _by_name([name for name in node.input if name], inputs)
        ports = [_port(name, value) for name, value in feeds.items()]
        outputs = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
        newest = {"": onnx.defs.onnx_opset_version(), "ai.onnx.ml": onnx.defs.onnx_ml_opset_version()}
        opset = helper.make_opsetid(node.domain, kwargs.get("opset_version", newest.get(node.domain, 1)))
        model = helper.make_model(helper.make_graph([node], "node", ports, outputs), opset_imports=[opset])
        return cls.prepare(model, device, **kwargs).run(feeds)

    @classmethod
    def supports_device(cls, device: str) -> bool:
        """Whether an engine can be built for it on this machine."""
        try:
            cls.run_node(helper.make_node("Neg", ["x"], ["y"]), [np.float32(1)], device, opset_version=13, threads=1)
        except ranvier.Error:
            return False
        return True


def _by_name(names: list[str], inputs: Any) -> dict[str, Any]:
    values = inputs if isinstance(inputs, list | tuple) else [inputs]
    if len(values) != len(names):
        raise ranvier.Error(f"got {len(values)} inputs, but there must be {len(names)}: {', '.join(map(repr, names))}")
    return dict(zip(names, values))


def _port(name: str, value: Any) -> onnx.ValueInfoProto:
    if isinstance(value, list):
        dtype = np.asarray(value[0]).dtype if value else np.dtype(np.float32)
        return helper.make_tensor_sequence_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), None)
    array = np.asarray(value)
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
