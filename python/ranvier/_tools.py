"""The model tools. docs/tools.md describes each with its command."""

from __future__ import annotations

import io
import json
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, overload

from ranvier import _core
from ranvier._build import ModelProto, Shape, Source, _model_source
from ranvier._core import Error
from ranvier._reports import Comparison, Culprit, Findings, Simplification, findings, with_places

Path = str | os.PathLike[str]
Npy = bytes | list["Npy"]


def check(
    model: Source | ModelProto,
    *,
    target: str | None = None,
    device: str = "cpu",
    precision: str = "fp32",
    shapes: Mapping[str, Shape] | None = None,
) -> Findings:
    """List every fault of a model, and what will be slow on `device`.

    With a `target`, "tensorrt" or "tensorrt:RELEASE", list what that would refuse. `shapes` fixes inputs first.
    """
    settings = _core.Settings(device, None, precision, shapes, None)
    report = json.loads(_core.check(_model_source(model), settings, target or ""))
    return Findings(faults=findings(report["faults"]), notes=findings(report["notes"]))


def simplify(
    model: Source | ModelProto,
    output: Path | None = None,
    *,
    target: str | None = None,
    shapes: Mapping[str, Shape] | None = None,
    drop_outputs: Sequence[str] = (),
    freeze_initializers: bool | None = None,
    checks: int = 1,
    test_shapes: Mapping[str, Shape] | None = None,
    inputs: Mapping[str, Any] | None = None,
    external_data: bool = False,
    overwrite: bool = False,
) -> Simplification:
    """Make a smaller ONNX model that computes the same, and write it to `output` or give its bytes.

    Args:
        target: "tensorrt" or "tensorrt:RELEASE", to rewrite what that would refuse too.
        shapes: inputs to fix.
        freeze_initializers: whether those that are also inputs become constants; by default, only before IR version 4.
        checks: how many samples to hold the result against the original on. A mismatch raises.
        test_shapes, inputs: for those samples, which are otherwise random.
        external_data: put the weights in `output` + ".data", as is done anyway where the model had external data.
        overwrite: let `output` be the model's own file.
    """
    options = {
        "output": output,
        "target": target,
        "shapes": shapes,
        "drop_outputs": drop_outputs,
        "freeze_initializers": freeze_initializers,
        "checks": checks,
        "test_shapes": test_shapes,
        "external_data": external_data,
        "overwrite": overwrite,
    }
    report, data = run_simplifier(model, inputs, options)
    return Simplification(
        model=data,
        nodes_before=report["nodes_before"],
        nodes_after=report["nodes_after"],
        changes=findings(report["changes"]),
        faults=findings(report["faults"]),
        notes=findings(report["notes"]),
        checks_passed=report["checks_passed"],
    )


def run_simplifier(
    model: Source | ModelProto, inputs: Mapping[str, Any] | None, options: dict[str, Any]
) -> tuple[dict[str, Any], bytes | None]:
    defaults = {
        "output": None,
        "target": None,
        "fold_constants": True,
        "optimize": True,
        "skipped_passes": (),
        "largest_tensor": None,
        "must_agree": True,
        "inputs": _as_files(inputs),
    }
    report, data = _core.simplify(_model_source(model), defaults | options)
    return json.loads(report), data


@overload
def edit(model: Source | ModelProto, output: None = None, **edits: Any) -> bytes: ...
@overload
def edit(model: Source | ModelProto, output: Path, **edits: Any) -> None: ...
def edit(  # type: ignore[misc]
    model: Source | ModelProto,
    output: Path | None = None,
    *,
    bypass: Sequence[str] = (),
    inputs: Sequence[str] = (),
    outputs: Sequence[str] = (),
    add_outputs: Sequence[str] = (),
    drop_outputs: Sequence[str] = (),
    dims: Mapping[str, int | str] | None = None,
    shapes: Mapping[str, Sequence[int | str | None]] | None = None,
    retype: Mapping[str, Any] | None = None,
    rename: Mapping[str, str] | None = None,
    external_data: bool = False,
    overwrite: bool = False,
) -> bytes | None:
    """Change a model, and write it to `output` or give its bytes. The edits are made in the order of the arguments.

    Args:
        bypass: nodes, whose readers then read their inputs.
        inputs, outputs: the tensors between which to cut the model out.
        add_outputs: tensors. One from a loop's body gets a row for each turn.
        dims: a size for every input axis of a name.
        shapes: of inputs. A name or None frees an axis.
        retype: an element type for an input or an output, which gets a Cast.
        rename: tensors.
    """
    options = {
        "output": output,
        "bypass": bypass,
        "inputs": inputs,
        "outputs": outputs,
        "add_outputs": add_outputs,
        "drop_outputs": drop_outputs,
        "dims": {name: str(size) for name, size in (dims or {}).items()},
        "shapes": {
            name: ["?" if size is None else str(size) for size in shape] for name, shape in (shapes or {}).items()
        },
        "retype": {name: _type_name(dtype) for name, dtype in (retype or {}).items()},
        "rename": rename,
        "external_data": external_data,
        "overwrite": overwrite,
    }
    return _core.edit(_model_source(model), options)


def compare(
    model: Source | ModelProto,
    inputs: Mapping[str, Any] | None = None,
    *,
    against: Path = "reference",
    device: str = "cpu",
    precision: str = "fp32",
    shapes: Mapping[str, Shape] | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    timeout: float | None = None,
    reduce: Path | None = None,
) -> Comparison:
    """Run a model in two ways, and find the first node that diverges or makes an infinity or a NaN.

    Args:
        inputs, shapes: inputs that are not given are random, and `shapes` sizes them.
        against: "reference" (the plain interpreter), "onnxruntime", "DEVICE[:PRECISION]", or a folder of saved outputs.
        device, precision: the first side. The device may also be "reference" or "onnxruntime".
        reduce: where to write a small model that still shows the fault.
    """
    options = {
        "inputs": _as_files(inputs),
        "against": against,
        "shapes": shapes,
        "rtol": rtol,
        "atol": atol,
        "timeout": timeout,
        "reduce": reduce,
    }
    settings = _core.Settings(device, None, precision, None, None)
    report = json.loads(_core.compare(_model_source(model), settings, options))
    return Comparison(
        passed=report["passed"],
        differences={output["name"]: output["difference"] for output in report["outputs"] if output["difference"]},
        culprit=report["culprit"] and Culprit(**with_places(report["culprit"])),
        reduced_nodes=report["reduced_nodes"],
    )


def view(
    model: Source | ModelProto,
    output: Path | None = None,
    *,
    device: str = "cpu",
    precision: str = "fp32",
    shapes: Mapping[str, Shape] | None = None,
    profile: bool = False,
    inputs: Mapping[str, Any] | None = None,
) -> str:
    """Give the model's graph as one HTML page, and write it to `output` if that is given.

    `shapes` fixes inputs. With `profile`, nodes are coloured by their time on `inputs`, or on random ones of `shapes`.
    """
    settings = _core.Settings(device, None, precision, None if profile else shapes, None)
    options = {"output": output, "profile": profile, "shapes": shapes, "inputs": _as_files(inputs)}
    return _core.view(_model_source(model), settings, options)


def load_in_onnxruntime(model: bytes) -> Callable[[dict[str, Npy]], list[Npy]]:
    """One side of a comparison, for the C++ that drives it."""
    import numpy as np

    try:
        import onnxruntime
    except ImportError as error:
        raise Error("it is not installed; run 'pip install onnxruntime'") from error

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])

    def as_array(file: Npy) -> Any:
        return np.load(io.BytesIO(file)) if isinstance(file, bytes) else [as_array(item) for item in file]

    def run(inputs: dict[str, Npy]) -> list[Npy]:
        outputs = session.run(None, {name: as_array(file) for name, file in inputs.items()})
        return [_as_file(output) for output in outputs]

    return run


def _as_files(inputs: Mapping[str, Any] | None) -> dict[str, Npy]:
    return {name: _as_file(value) for name, value in (inputs or {}).items() if value is not None}


def _as_file(value: Any) -> Npy:
    import numpy as np

    if isinstance(value, dict):
        return [_as_file(np.array(list(value))), _as_file(np.array(list(value.values()), np.float32))]
    if value is None or (isinstance(value, list) and all(isinstance(item, np.ndarray | dict) for item in value)):
        return [_as_file(item) for item in value or []]
    array = np.asarray(value, order="C")
    file = io.BytesIO()
    np.save(file, array.astype(str) if array.dtype == object else array)
    return file.getvalue()


def _type_name(dtype: Any) -> str:
    import numpy as np

    return dtype if isinstance(dtype, str) else np.dtype(dtype).name
