"""The standard's own tests, through `ranvier.backend`. onnx_known_failures.txt lists those that fail, with reasons."""

import fnmatch
import unittest
import warnings
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.backend.test import BackendTest
from onnx.backend.test.loader import load_model_tests

import ranvier.backend
from onnx_support import assert_same

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    SUITES = BackendTest(ranvier.backend, __name__).test_cases
    NODE_CASES = load_model_tests(kind="node")


def known_failures():
    """Each line is a pattern, under a comment that gives the reason. After a "?", luck or NumPy may let it pass."""
    marks = {}
    for line in (Path(__file__).parent / "onnx_known_failures.txt").read_text().splitlines():
        if line.startswith("#"):
            reason = line[1:].strip()
        elif line:
            marks[line.removeprefix("? ")] = pytest.mark.xfail(reason=reason, strict=not line.startswith("?"))
    return marks


KNOWN_FAILURES = known_failures()


def marked(name, *values):
    marks = [mark for pattern, mark in KNOWN_FAILURES.items() if fnmatch.fnmatchcase(name, pattern)]
    return pytest.param(*values, id=name, marks=marks)


def on_the_cpu(kind):
    suite = SUITES[f"OnnxBackend{kind}ModelTest"]
    return [marked(name.removesuffix("_cpu"), suite, name) for name in dir(suite) if name.endswith("_cpu")]


@pytest.mark.parametrize("suite, name", on_the_cpu("Node") + on_the_cpu("Simple"))
def test_by_the_standards_runner(suite, name):
    try:
        suite(name).debug()
    except unittest.SkipTest as skip:
        pytest.fail(f"skipped: {skip}")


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


@pytest.mark.parametrize("case", [marked(case.name, case) for case in NODE_CASES])
def test_with_sizes_unknown(case):
    prepared = ranvier.backend.prepare(without_sizes(case.model), threads=1)
    for inputs, outputs in case.data_sets:
        for got, wanted in zip(prepared.run(list(map(as_value, inputs))), map(as_value, outputs), strict=True):
            # The standard's own runner allows bfloat16 two units in the last place.
            is_bfloat16 = isinstance(wanted, np.ndarray) and wanted.dtype.name == "bfloat16"
            assert_same(got, wanted, max(case.rtol, 2**-6 * is_bfloat16), case.atol)


def test_at_least_99_percent_of_the_node_tests_must_pass():
    def is_listed(name, patterns):
        return any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns)

    left_out = [pattern for pattern, mark in KNOWN_FAILURES.items() if "Not counted" in mark.kwargs["reason"]]
    counted = [case.name for case in NODE_CASES if not is_listed(case.name, left_out)]
    failing = [name for name in counted if is_listed(name, KNOWN_FAILURES)]
    print(f"{len(counted) - len(failing)} of {len(counted)} counted tests pass, of {len(NODE_CASES)} in all")
    assert len(failing) <= 0.01 * len(counted)
