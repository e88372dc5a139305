"""The node tests of the ONNX standard. Those that fail are listed, with their reasons, in onnx_known_failures.txt."""

import fnmatch
import warnings
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.backend.test.case.node import collect_testcases

import ranvier
from onnx_support import NEWEST_OPSET, assert_same


def standard_cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = collect_testcases(None)
    return [case for case in cases if all(entry.version <= NEWEST_OPSET for entry in case.model.opset_import)]


def known_failures():
    """Each line is a pattern, under a comment that gives the reason. After a "?", luck or NumPy may let it pass."""
    marks = {}
    for line in (Path(__file__).parent / "onnx_known_failures.txt").read_text().splitlines():
        if line.startswith("#"):
            reason = line[1:].strip()
        elif line:
            marks[line.removeprefix("? ")] = pytest.mark.xfail(reason=reason, strict=not line.startswith("?"))
    return marks


def parameters():
    marks = known_failures()
    for case in standard_cases():
        found = [mark for pattern, mark in marks.items() if fnmatch.fnmatchcase(case.name, pattern)]
        yield pytest.param(case, id=case.name, marks=found)


def as_value(value):
    if isinstance(value, onnx.TensorProto):
        return onnx.numpy_helper.to_array(value)
    return value if value is None or isinstance(value, list) else np.asarray(value)


def without_sizes(model):
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    for port in copy.graph.input:
        for dim in port.type.tensor_type.shape.dim:
            dim.Clear()
    return copy


@pytest.mark.parametrize("case", list(parameters()))
def test_standard(case):
    for model in (case.model, without_sizes(case.model)):
        engine = ranvier.build(model, threads=1)
        for inputs, outputs in case.data_sets:
            results = engine.run({port.name: as_value(value) for port, value in zip(model.graph.input, inputs)})
            for got, wanted in zip(results.values(), map(as_value, outputs)):
                # The standard's own runner allows bfloat16 two units in the last place.
                is_bfloat16 = isinstance(wanted, np.ndarray) and wanted.dtype.name == "bfloat16"
                assert_same(got, wanted, max(case.rtol, 2**-6 * is_bfloat16), case.atol)
