"""What a model and an engine tell about themselves, and engines as bytes."""

import pickle

import numpy as np
import onnx
import onnx.parser
import pytest

import ranvier
from exporter_cases import EXPORTERS, data_sets


def parse(graph):
    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 18]> {graph}')


DOUBLE = parse("g (float[n, ?] x) => (float[m, k] y) { y = Concat<axis = 0>(x, x) }")


def test_a_model_gives_what_it_declares_and_outlives_its_file(tmp_path):
    path = tmp_path / "model.onnx"
    onnx.save(DOUBLE, path)
    model = ranvier.Model(path)
    path.unlink()
    assert [port.shape for port in model.inputs + model.outputs] == [("n", ""), ("m", "k")]
    assert ranvier.build(model, shapes={"x": (2, 3)}).outputs[0].shape == (4, 3)


def test_bytes_and_pickles_keep_the_engine(tmp_path):
    model = onnx.ModelProto.FromString(DOUBLE.SerializeToString())
    onnx.helper.set_model_props(model, {"names": "cat dog", "stride": "8"})
    shapes = {"x": ((1, 1), (2, 3), (4, 5))}
    engine = ranvier.build(model, shapes=shapes, memory_limit=100_000, metadata={"stride": "32", "by": "é"})
    engine.save(tmp_path / "a.engine")
    assert engine.serialize() == (tmp_path / "a.engine").read_bytes()

    copy = pickle.loads(pickle.dumps(engine))
    assert copy.metadata == {"names": "cat dog", "stride": "32", "by": "é"}
    assert copy.shapes == shapes
    assert copy.run({"x": [[1, 2]]})["y"].tolist() == [[1, 2], [1, 2]]
    with pytest.raises(ranvier.Error, match="memory"):
        copy.run({"x": np.zeros((1000, 1000), np.float32)})


@pytest.mark.parametrize("case", sorted(EXPORTERS.iterdir()), ids=lambda case: case.name)
def test_output_shapes_hold_those_of_real_runs(case):
    engine = ranvier.build(case / "model.onnx")
    for arrays, _ in data_sets(case / "model.onnx"):
        inputs = {port.name: array for port, array in zip(engine.inputs, arrays)}
        foreseen = engine.output_shapes({name: array.shape for name, array in inputs.items()})
        for name, output in engine.run(inputs).items():
            for size, bounds in zip(output.shape, foreseen[name], strict=True):
                assert size in bounds if isinstance(bounds, range) else size == bounds


def test_output_shapes_follow_float_arithmetic_and_values():
    resize = "g (float[1, n] x) => (float y) { s = Constant<value_floats = [1.0, 1.5]>() y = Resize(x, , s) }"
    assert ranvier.build(parse(resize)).output_shapes({"x": (1, 7)}) == {"y": (1, 10)}
    fill = ranvier.build(parse("g (int64[2] size) => (float y) { y = ConstantOfShape(size) }"))
    assert fill.output_shapes({}, values={"size": [3, 4]}) == {"y": (3, 4)}
    assert all(isinstance(size, range) for size in fill.output_shapes({})["y"])


def test_output_shapes_bound_what_data_decides():
    engine = ranvier.build(parse("g (float[n, 3] x) => (int64 y) { y = NonZero(x) }"))
    assert engine.output_shapes({"x": (5, 3)}) == {"y": (2, range(16))}


def test_output_shapes_refuse_what_cannot_run():
    engine = ranvier.build(parse("g (float[n] a, float[m] b) => (float y) { y = Add(a, b) }"))
    with pytest.raises(ranvier.Error, match=r"\(Add\)"):
        engine.output_shapes({"a": (2,), "b": (3,)})
    with pytest.raises(ranvier.Error, match="input 'b' is missing"):
        engine.output_shapes({"a": (2,)})


def test_a_profile_counts_the_steps_of_the_plan():
    engine = ranvier.build(parse("g (float[n] x) => (float[n] y) { y = Tanh(x) }"))
    context = engine.context()
    for on in (False, True, True, False):
        context.set_profiling(on)
        context.run({"x": np.ones(1000, np.float32)})
    [timed] = [step for step in context.profile() if step.nodes == ("y",)]
    assert timed.calls == 2 and timed.seconds > 0
    assert (timed.kernel, timed.nodes) in [(step.kernel, step.nodes) for step in engine.steps]


@pytest.mark.parametrize("head", [b"ftrt", b"ptrt", b'\x08\0\0\0{"a": 1}ftrt'])
def test_an_engine_of_tensorrt_is_recognised(head):
    with pytest.raises(ranvier.Error, match="made by NVIDIA TensorRT.*rebuild it from the ONNX file"):
        ranvier.load(head + bytes(100))
