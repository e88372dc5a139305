"""Building, describing, saving and loading, through the Python package."""

import inspect
import os
import subprocess
import sys
from importlib import resources
from pathlib import Path

import numpy as np
import onnx
import pytest

import api_models as models
import lstm_model
import ranvier

X = np.float32([[1, 2, 3]])
Y = [[12, 24, 36]]


def test_a_looped_lstm_agrees_with_numpy_at_any_shape():
    engine = ranvier.build(models.lstm())
    for shape in (1, 60, 8), (5, 3, 8), (1, 60, 8):
        x = np.random.default_rng(0).standard_normal(shape, np.float32)
        np.testing.assert_allclose(engine.run({"x": x})["y"], lstm_model.in_numpy(x), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("form", [str, Path, Path.read_bytes, lambda path: memoryview(path.read_bytes())])
def test_models_and_engines_come_from_paths_or_bytes(form, tmp_path):
    path = tmp_path / "modèle"
    onnx.save(models.affine(), path)
    engine = ranvier.build(form(path))
    engine.save(path)
    loaded = ranvier.load(form(path), threads=1)
    path.write_bytes(b"")
    assert (loaded.inputs, loaded.outputs) == (engine.inputs, engine.outputs)
    assert engine.run({"x": X})["y"].tolist() == loaded.run({"x": X})["y"].tolist() == Y


def test_outputs_have_inferred_shapes_in_the_names_of_the_inputs():
    engine = ranvier.build(
        models.parse("""g (float[batch, 3] a, float[batch, 3] b) => (float[7, 7] sum, float[wrong, 3] both) {
            sum = Add (a, b)
            both = Concat <axis = 0> (a, b)
        }""")
    )
    assert [(port.name, port.dtype, port.shape) for port in engine.inputs + engine.outputs] == [
        ("a", np.float32, ("batch", 3)),
        ("b", np.float32, ("batch", 3)),
        ("sum", np.float32, ("batch", 3)),
        ("both", np.float32, ("2*batch", 3)),
    ]


def test_a_size_too_long_to_read_is_named_after_its_output():
    names = [f"length_of_input_number_{i}" for i in range(3)]
    inputs = ", ".join(f"float[{name}] x{i}" for i, name in enumerate(names))
    body = "y = Concat <axis = 0> (x0, x1, x2) z = Neg (y)"
    engine = ranvier.build(models.parse(f"g ({inputs}) => (float[?] y, float[?] z) {{ {body} }}"))
    assert [port.shape for port in engine.outputs] == [("y_0",), ("y_0",)]


def test_an_input_of_unknown_rank_takes_any():
    model = models.parse("g (float[] x) => (float[] y) { y = Transpose (x) }")
    engine = ranvier.build(model)
    assert engine.inputs[0].shape is None and engine.outputs[0].shape is None
    for x in X, np.arange(24, dtype=np.float32).reshape(2, 3, 4):
        np.testing.assert_array_equal(engine.run({"x": x})["y"], x.T)
    assert ranvier.build(model, shapes={"x": (1, 3)}).outputs[0].shape == (3, 1)


def test_one_shape_fixes_an_input_and_a_range_does_not(tmp_path):
    ranvier.build(models.affine(), shapes={"x": np.array([2, 3])}).save(tmp_path / "fixed")
    with pytest.raises(ranvier.Error, match="size 1 on axis 0"):
        ranvier.load(tmp_path / "fixed").run({"x": X})
    tuned = ranvier.build(models.affine(), shapes={"x": ((2, 3), (4, 3), (8, 3))})
    assert tuned.run({"x": X})["y"].tolist() == Y


def test_an_input_with_a_default_is_not_listed_but_may_be_fed():
    engine = ranvier.build(models.with_default())
    assert [port.name for port in engine.inputs] == ["x"]
    assert engine.run({"x": X[0], "gain": np.float32(10)})["y"].tolist() == [10, 20, 30]
    assert engine.run({"x": X[0]})["y"].tolist() == [2, 4, 6]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"device": "cuda:x"}, "unknown device 'cuda:x'"),
        ({"device": None}, "device is None"),
        ({"threads": 0}, "threads is 0"),
        ({"threads": "2"}, "threads is '2'"),
        ({"threads": 10**30}, "threads"),
        ({"precision": "fp8"}, "unknown precision 'fp8'"),
        ({"memory_limit": -1}, "memory_limit is -1"),
        ({"shapes": [1, 3]}, "a dict of shapes"),
        ({"shapes": {"x": "1x3"}}, "the shape of input 'x'"),
        ({"shapes": {"x": (None, 3)}}, "whole numbers"),
        ({"shapes": {"x": (-1, 3)}}, "size -1 on axis 0"),
        ({"shapes": {"z": (1, 3)}}, "no input 'z'"),
    ],
)
def test_a_wrong_option_is_named(options, words):
    with pytest.raises(ranvier.Error, match=words):
        ranvier.build(models.affine(), **options)


@pytest.mark.parametrize("function", [ranvier.build, ranvier.load])
def test_what_cannot_be_read_is_named(function, tmp_path):
    (tmp_path / "notes.txt").write_text("not a model")
    for source, words in [
        (tmp_path / "absent", "absent"),
        (tmp_path / "notes.txt", "notes.txt"),
        (tmp_path, tmp_path.name),
        ("a\0b", "path"),
        (b"", "empty"),
        (None, "NoneType"),
    ]:
        with pytest.raises(ranvier.Error, match=words):
            function(source)


def test_an_unknown_operator_is_named():
    with pytest.raises(ranvier.Error, match="Frobnicate"):
        ranvier.build(models.parse("g (float[n] x) => (float[n] y) { y = Frobnicate (x) }"))


def test_options_go_by_keyword():
    for function in ranvier.build, ranvier.load:
        _, *options = inspect.signature(function).parameters.values()
        assert {option.kind for option in options} == {inspect.Parameter.KEYWORD_ONLY}


def test_the_stub_lists_what_the_module_has():
    stub = {}
    exec("from __future__ import annotations\n" + resources.files("ranvier").joinpath("_core.pyi").read_text(), stub)
    for name in "Engine", "Context":
        declared, real = ({key for key in vars(each) if key[0] != "_"} for each in (stub[name], getattr(ranvier, name)))
        assert declared == real


def test_numpy_is_all_that_a_run_imports(tmp_path):
    onnx.save(models.affine(), tmp_path / "m.onnx")
    program = """import sys, ranvier
assert ranvier.build("m.onnx").run({"x": [[1, 2, 3]]})["y"].sum() == 72
assert not {"onnx", "onnxruntime", "google.protobuf"} & set(sys.modules)"""
    environment = os.environ | {"PYTHONPATH": str(Path(ranvier.__file__).parents[1])}
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env=environment, check=True)
