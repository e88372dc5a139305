"""Runs a folder of tests/cases on the GPU."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

import ranvier
from gpu_kit.gpu_array import GpuArray

Arrays = dict[str, NDArray[Any]]


def tensors(folder: Path, kind: str) -> Arrays:
    files = sorted(folder.glob(f"{kind}_*.pb"), key=lambda file: int(file.stem.split("_")[1]))
    return {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in map(onnx.load_tensor, files)}


def expect(got: dict[str, Any], wanted: Arrays, rtol: float, atol: float) -> None:
    assert list(got) == list(wanted), f"the outputs are {list(got)}"
    for name, want in wanted.items():
        value = np.asarray(got[name])
        assert (value.dtype, value.shape) == (want.dtype, want.shape), f"{name} is {value.dtype}{value.shape}"
        if want.dtype.kind == "f":
            np.testing.assert_allclose(value, want, rtol, atol, err_msg=name)
        else:
            np.testing.assert_array_equal(value, want, err_msg=name)


def check_case(case: Path) -> str:
    """Each data set runs twice. The first runs again after a save and a load, from the GPU's memory."""
    spec = json.loads((case / "case.json").read_text())
    data_sets = [(tensors(data, "input"), tensors(data, "output")) for data in sorted(case.glob("test_data_set_*"))]
    engine = ranvier.build(case / "model.onnx", device="cuda")
    for inputs, outputs in data_sets:
        expect(engine.run(inputs), outputs, spec["rtol"], spec["atol"])
        expect(engine.run(inputs), outputs, spec["rtol"], spec["atol"])
    inputs, outputs = data_sets[0]
    loaded = ranvier.load(engine.serialize(), device="cuda")
    expect(loaded.run({name: GpuArray(array) for name, array in inputs.items()}), outputs, spec["rtol"], spec["atol"])
    return ", ".join(sorted({step.kernel for step in engine.steps if step.kernel.startswith(("loop", "host."))}))
