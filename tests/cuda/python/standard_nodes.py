"""The standard's node tests. They compile so many kernels that only `make test-cuda-standard` runs them."""

import pytest

import test_onnx_standard as standard

NODES = "OnnxBackendNodeModelTest"


@pytest.mark.parametrize(
    "name",
    [
        standard.marked(name.removesuffix("_cuda"), name)
        for name in dir(standard.SUITES[NODES])
        if name.endswith("_cuda")
    ],
)
def test_node(name):
    standard.test_by_the_standards_runner(standard.SUITES[NODES], name)
