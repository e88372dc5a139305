"""From PyTorch. Only the modules inside this package import it."""

from __future__ import annotations

from typing import Any

from ranvier._core import Engine
from ranvier._optional import require


def from_torch(module: Any, example_inputs: Any, *, dynamic_shapes: Any = None, **options: Any) -> Engine:
    """Export a module through ONNX, in evaluation mode, and compile it. The engine needs no PyTorch.

    Args:
        module: a `torch.nn.Module`, a function of tensors, or an `ExportedProgram`.
        example_inputs: a tensor, a tuple of positional arguments, or a dict of keyword arguments.
        dynamic_shapes: the sizes that vary, as `torch.export` takes them: `{"x": {0: "batch"}}`. All others are fixed.
        options: those of `build`.
    """
    require("torch", "torch", "onnxscript")
    from ranvier._torch.export import Example, compile_module

    example = Example.of(() if example_inputs is None else example_inputs)
    return compile_module(module, example, dynamic_shapes, options)[0]
