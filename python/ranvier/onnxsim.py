"""onnxsim's `simplify`, done by Ranvier: `from ranvier import onnxsim`. It needs the `onnx` package for its result."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import onnx

from ranvier._tools import run_simplifier

__all__ = ["simplify"]

Shapes = Mapping[str | None, Sequence[int]]


def simplify(
    model: str | os.PathLike[str] | onnx.ModelProto,
    check_n: int = 0,
    perform_optimization: bool = True,
    skip_fuse_bn: bool = False,
    overwrite_input_shapes: Shapes | None = None,
    test_input_shapes: Shapes | None = None,
    skipped_optimizers: Sequence[str] | None = None,
    skip_constant_folding: bool = False,
    skip_shape_inference: bool = False,
    input_data: Mapping[str, Any] | None = None,
    dynamic_input_shape: bool = False,
    custom_lib: str | None = None,
    include_subgraph: bool = False,
    unused_output: Sequence[str] | None = None,
    tensor_size_threshold: str = "1.5GB",
    mutable_initializer: bool = False,
    *,
    input_shapes: Shapes | None = None,
) -> tuple[onnx.ModelProto, bool]:
    """Give the simplified model, and whether it agrees with the original on `check_n` random inputs.

    Subgraphs are always simplified and unknown operators are kept, so `include_subgraph`, `custom_lib`,
    `dynamic_input_shape` and `skip_shape_inference` change nothing.
    """
    options = {
        "shapes": _named(overwrite_input_shapes or input_shapes),
        "test_shapes": _named(test_input_shapes),
        "drop_outputs": unused_output or (),
        "freeze_initializers": not mutable_initializer,
        "fold_constants": not skip_constant_folding,
        "optimize": perform_optimization,
        "skipped_passes": [*(skipped_optimizers or ()), *["fuse_bn_into_conv"] * skip_fuse_bn],
        "largest_tensor": tensor_size_threshold,
        "checks": check_n,
        "must_agree": False,
    }
    report, data = run_simplifier(model, input_data, options)
    return onnx.load_from_string(data or b""), report["mismatch"] is None


def _named(shapes: Shapes | None) -> dict[str, Sequence[int]]:
    """None stands for a model's one input."""
    return {name or "": shape for name, shape in (shapes or {}).items()}


if __name__ == "__main__":
    from ranvier.__main__ import main

    sys.argv.insert(1, "simplify")
    sys.exit(main())
