"""The parts of `ranvier.backend` that the standard's tests do not reach."""

import numpy as np
import pytest
from onnx import helper

import api_models as models
import ranvier.backend
from onnx_support import assert_same, floats

X = np.float32([[1, 2, 3]])


@pytest.mark.parametrize("inputs", [X, [X], (X,), {"x": X}])
def test_inputs_go_by_position_or_name_and_so_do_outputs(inputs):
    outputs = ranvier.backend.run_model(models.affine(), inputs)
    assert outputs[0].tolist() == outputs["y"].tolist() == [[12, 24, 36]]


def test_a_wrong_number_of_inputs_is_refused():
    with pytest.raises(ranvier.Error, match="got 2 inputs, but there must be 1: 'x'"):
        ranvier.backend.prepare(models.affine()).run([X, X])


def test_options_reach_the_engine():
    with pytest.raises(ranvier.Error, match="limit"):
        ranvier.backend.prepare(models.outer_product(), memory_limit=1000).run(floats(100, 1))


def test_one_node_runs_in_any_opset_and_domain():
    def run(op_type, names, inputs, opset=None, **attributes):
        node = helper.make_node(op_type, names, ["y"], **attributes)
        return ranvier.backend.run_node(node, inputs, **({"opset_version": opset} if opset else {}))[0]

    assert_same(run("Clip", ["x", "", "high"], [X, np.float32(2)]), np.float32([[1, 2, 2]]))
    assert_same(run("Squeeze", ["x"], [X], 11, axes=[0]), X[0])
    assert_same(run("Mul", ["x", "x"], [X, X]), X * X)
    assert_same(run("ConcatFromSequence", ["x"], [[X, X]], axis=0), np.vstack([X, X]))
    assert_same(run("Binarizer", ["x"], [X], domain="ai.onnx.ml", threshold=1.5), np.float32([[0, 1, 1]]))


def test_devices():
    assert ranvier.backend.supports_device("CPU")
    assert not ranvier.backend.supports_device("ABACUS")
