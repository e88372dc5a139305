"""In place of the package torch2trt: `from ranvier.torch2trt import TRTModule, torch2trt`."""

from __future__ import annotations

import json
import warnings
from collections.abc import Sequence
from typing import Any

from ranvier._build import load
from ranvier._core import Engine, Error
from ranvier._optional import require

require("torch", "torch")

import torch  # noqa: E402

from ranvier._torch.export import Example, compile_module  # noqa: E402
from ranvier._torch.runner import Runner, device_of  # noqa: E402
from ranvier._torch.structure import fill, tensors_in  # noqa: E402

__all__ = ["TRTModule", "torch2trt"]

# They steer TensorRT's builder, or a calibration, and mean nothing here.
_IGNORED = {
    *("log_level", "max_workspace_size", "strict_type_constraints", "keep_network", "use_onnx", "onnx_opset"),
    *("int8_calib_dataset", "int8_calib_algorithm", "int8_calib_batch_size", "avg_timing_iterations"),
    *("default_device_type", "dla_core", "gpu_fallback", "device_types"),
}


class TRTModule(torch.nn.Module):  # type: ignore[misc]
    """An engine that is called with tensors, as the module was. Make an empty one to `load_state_dict` into."""

    def __init__(
        self,
        engine: Engine | None = None,
        input_names: Sequence[str] | None = None,
        output_names: Sequence[str] | None = None,
    ) -> None:
        super().__init__()
        self.engine = engine
        self.input_names = list(input_names or [port.name for port in engine.inputs] if engine else [])
        self.output_names = list(output_names or [port.name for port in engine.outputs] if engine else [])
        self._structure: Any = (
            "tensor" if len(self.output_names) == 1 else {"tuple": ["tensor"] * len(self.output_names)}
        )
        self._device = "cpu"  # of `engine`
        self._runner: Runner | None = None

    def forward(self, *inputs: Any) -> Any:
        if self.engine is None:
            raise Error("this TRTModule is empty; call load_state_dict first")
        tensors = tensors_in(inputs)
        if len(tensors) != len(self.input_names):
            raise Error(f"the module takes the tensors {', '.join(self.input_names)}, but {len(tensors)} were given")
        # A state_dict names no device, so the engine follows the tensors.
        if (device := device_of(tensors)) != self._device:
            self.engine, self._device = load(self.engine.serialize(), device=device), device
        if self._runner is None or self._runner.engine is not self.engine:
            self._runner = Runner(self.engine, device)
        names = (port.name for port in self.engine.outputs)
        outputs = dict(zip(names, self._runner(dict(zip(self.input_names, tensors)))))
        return fill(self._structure, (outputs[name] for name in self.output_names))

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_runner": None}

    # Both entries are tensors, which `torch.load` takes with weights_only.
    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        if self.engine is not None:
            interface = json.dumps([self.input_names, self.output_names, self._structure]).encode()
            for key, contents in (("engine", self.engine.serialize()), ("interface", interface)):
                destination[prefix + key] = torch.frombuffer(bytearray(contents), dtype=torch.uint8)

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *_: Any) -> None:
        saved = [state_dict.get(prefix + key) for key in ("engine", "interface")]
        if not all(map(torch.is_tensor, saved)):
            raise Error("this state_dict does not come from Ranvier's TRTModule; convert the original module again")
        engine, interface = (tensor.cpu().numpy().tobytes() for tensor in saved if tensor is not None)
        self.engine, self._device = load(engine), "cpu"
        self.input_names, self.output_names, self._structure = json.loads(interface)


def torch2trt(
    module: Any,
    inputs: Sequence[Any],
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | None = None,
    *,
    fp16_mode: bool = False,
    int8_mode: bool = False,
    min_shapes: Any = None,
    opt_shapes: Any = None,
    max_shapes: Any = None,
    max_batch_size: int | None = None,
    **ignored: Any,
) -> TRTModule:
    """Compile a module for the device that `inputs` are on.

    A size varies where the shapes given for it differ, and the batch does if `max_batch_size` is given. The bounds
    themselves only guide tuning.
    """
    if unknown := sorted(set(ignored) - _IGNORED):
        raise Error(f"torch2trt has no argument {', '.join(unknown)}")
    if int8_mode:
        warnings.warn("int8_mode has no effect, as Ranvier does not calibrate; quantise the module first", stacklevel=2)
    require("torch", "onnxscript")
    example = Example.of(inputs)
    tensors = tensors_in(example.args)
    names = list(input_names or (f"input_{i}" for i in range(len(tensors))))
    bounds = list(zip(*(_shapes(given, tensors) for given in (min_shapes, opt_shapes, max_shapes))))
    axes = []
    for tensor, shapes in zip(tensors, bounds):
        varying = [axis for axis, sizes in enumerate(zip(tensor.shape, *shapes)) if len(set(sizes)) > 1]
        batch = [0] if max_batch_size is not None and tensor.dim() > 0 else []
        axes.append(dict.fromkeys(varying + batch, torch.export.Dim.AUTO))
    ranges = {
        name: (tuple(map(min, *shapes)), shapes[1], tuple(map(max, *shapes)))
        for name, shapes in zip(names, bounds)
        if len(set(shapes)) > 1
    }
    device = device_of(tensors)
    options = {"device": device, "precision": "fp16" if fp16_mode else "fp32", "shapes": ranges}
    nested = torch.utils._pytree.tree_map(lambda leaf: axes.pop(0) if torch.is_tensor(leaf) else None, example.args)
    engine, structure = compile_module(module, example, nested, options, input_names=names, output_names=output_names)
    converted = TRTModule(engine, names)
    converted._structure, converted._device = structure, device
    return converted


def _shapes(given: Any, tensors: list[Any]) -> list[tuple[int, ...]]:
    def flatten(shapes: Any) -> list[tuple[int, ...]]:
        items = list(shapes.values() if isinstance(shapes, dict) else shapes)
        is_shape = all(isinstance(item, int) for item in items)
        return [tuple(items)] if is_shape else [shape for item in items for shape in flatten(item)]

    own = [tuple(tensor.shape) for tensor in tensors]
    shapes = own if given is None else flatten(given)
    if list(map(len, shapes)) != list(map(len, own)):
        raise Error(f"the shapes {shapes} do not fit the inputs, which are {own}")
    return shapes
