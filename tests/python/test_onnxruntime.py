"""ranvier.onnxruntime, held against the real one: each test gives both the same calls."""

import json
import queue
import threading
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import ranvier.onnxruntime
from exporter_cases import DETECTOR, LSTM, assert_close, data_sets
from onnx_support import parse

X = np.float32([[1, 2, 3], [4, 5, 6]])
SCALE = """g (float[N, 3] x, float[3] w) => (float[N, 3] y, float[N, 3] z) <float[3] w = {1, 10, 100}>
           { y = Mul(x, w) z = Neg(x) }"""
ENDLESS = """g (float x) => (float y) { go = Constant<value = bool {1}>() y = Loop(, go, x)
             <body = b (int64 i, bool c, float a) => (bool d, float e) { d = Identity(c) e = Cos(a) }> }"""


@pytest.fixture(params=[ranvier.onnxruntime, onnxruntime], ids=["ours", "theirs"])
def ort(request):
    return request.param


def session_for(ort, text, *arguments, **keywords):
    return ort.InferenceSession(parse(text).SerializeToString(), *arguments, **keywords)


def raises(ort, name, words):
    return pytest.raises(getattr(ort.capi.onnxruntime_pybind11_state, name), match=words)


@pytest.mark.parametrize("model", [LSTM, DETECTOR], ids=["lstm", "detector"])
def test_it_runs_a_model(ort, model):
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
    session = ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    for [x], expected in data_sets(model):
        assert_close(session.run(None, {session.get_inputs()[0].name: x}), expected)


def test_outputs_come_in_the_order_asked_for(ort):
    session = session_for(ort, SCALE)
    assert_close(session.run(["z", "y"], {"x": X}), [-X, X * np.float32([1, 10, 100])])
    assert_close(session.run(["y"], {"x": X.tolist(), "w": np.ones(3, np.float32)}), [X])
    [y] = session.run_with_ort_values(["z"], {"x": ort.OrtValue.ortvalue_from_numpy(X)})
    assert_close([y.numpy()], [-X])


def test_metadata(ort):
    model = parse("""g (float[N, ?, 3] x, seq(int64[2]) s, string[1] t, double w) => (float[N, M, 3] y, int64 n)
                     <double w = {1}> { y = Neg(x) n = SequenceLength(s) }""")
    model.producer_name, model.domain, model.doc_string, model.model_version = "me", "org.me", "about", 7
    onnx.helper.set_model_props(model, {"names": "cat"})
    session = ort.InferenceSession(model.SerializeToString())
    ports = session.get_inputs() + session.get_outputs() + session.get_overridable_initializers()
    assert [(port.name, port.type, port.shape) for port in ports] == [
        ("x", "tensor(float)", ["N", None, 3]),
        ("s", "seq(tensor(int64))", []),
        ("t", "tensor(string)", [1]),
        ("y", "tensor(float)", ["N", "M", 3]),
        ("n", "tensor(int64)", []),
        ("w", "tensor(double)", []),
    ]
    meta = session.get_modelmeta()
    assert (meta.producer_name, meta.graph_name, meta.domain, meta.description) == ("me", "g", "org.me", "about")
    assert (meta.version, meta.custom_metadata_map) == (7, {"names": "cat"})


def test_maps(ort):
    model = parse(
        "g (float[N, 2] x) => (seq(map(int64, float[])) y) { y = ai.onnx.ml.ZipMap<classlabels_int64s = [4, 9]>(x) }"
    )
    model.opset_import.add(domain="ai.onnx.ml", version=1)
    session = ort.InferenceSession(model.SerializeToString())
    assert session.get_outputs()[0].type == "seq(map(int64,tensor(float)))"
    assert session.run(None, {"x": np.float32([[1, 2]])}) == [[{4: 1, 9: 2}]]


def test_a_free_dimension_can_be_fixed(ort):
    options = ort.SessionOptions()
    options.add_free_dimension_override_by_name("N", 2)
    session = session_for(ort, SCALE, options)
    assert session.get_inputs()[0].shape == session.get_outputs()[0].shape == [2, 3]
    with raises(ort, "InvalidArgument", "x"):
        session.run(None, {"x": X[:1]})


def test_an_unavailable_provider_only_warns(ort):
    if "CUDAExecutionProvider" in ort.get_available_providers():
        pytest.skip("this machine has a GPU")
    with pytest.warns(UserWarning, match="'CUDAExecutionProvider' is not in available provider names"):
        session = session_for(ort, SCALE, providers=[("CUDAExecutionProvider", {"device_id": 0})])
    assert session.get_providers() == ["CPUExecutionProvider"] and ort.get_device() == "CPU"


def test_errors(ort):
    with raises(ort, "NoSuchFile", r"^\[ONNXRuntimeError\] : 3 : NO_SUCHFILE : .*absent.onnx"):
        ort.InferenceSession("absent.onnx")
    with raises(ort, "InvalidProtobuf", "7 : INVALID_PROTOBUF"):
        ort.InferenceSession(b"this is no model")
    session = session_for(ort, SCALE)
    with pytest.raises(ValueError, match=r"Required inputs \(\['x'\]\) are missing"):
        session.run(None, {})
    for names, feed in [
        (["q"], {"x": X}),
        (None, {"x": X, "q": X}),
        (None, {"x": np.float64(X)}),
        (None, {"x": X[0]}),
        (None, {"x": X.T}),
    ]:
        with raises(ort, "InvalidArgument", r"^\[ONNXRuntimeError\] : 2 : INVALID_ARGUMENT : "):
            session.run(names, feed)
    with raises(ort, "Fail", "Add"):
        session_for(ort, "g (float[n] a, float[m] b) => (float[k] y) { y = Add(a, b) }").run(
            None, {"a": X[0], "b": X[0, :2]}
        )


def test_io_binding(ort):
    session = session_for(ort, SCALE)
    x, z = ort.OrtValue.ortvalue_from_numpy(X.copy()), np.zeros_like(X)
    w = np.float32([2, 2, 2])
    binding = session.io_binding()
    binding.bind_ortvalue_input("x", x)
    binding.bind_input("w", "cpu", 0, np.float32, w.shape, w.ctypes.data)
    binding.bind_output("z", "cpu", 0, onnx.TensorProto.FLOAT, z.shape, z.ctypes.data)
    binding.bind_output("y")
    for scale in 1, 3:
        x.update_inplace(X * scale)
        session.run_with_iobinding(binding)
        assert_close([z, *binding.copy_outputs_to_cpu()], [-X * scale, -X * scale, X * 2 * scale])
    assert [(each.shape(), each.data_type()) for each in binding.get_outputs()] == [([2, 3], "tensor(float)")] * 2
    assert binding.get_outputs()[0].data_ptr() == z.ctypes.data

    # Another binding must not write to the first one's buffer.
    other = session.io_binding()
    other.bind_cpu_input("x", X)
    other.bind_output("z")
    session.run_with_iobinding(other)
    assert_close([z, *other.copy_outputs_to_cpu()], [-X * 3, -X])

    for rows in 1, 3:
        binding.bind_cpu_input("x", np.ones((rows, 3), np.float32))
        with pytest.raises(RuntimeError, match="shape"):
            session.run_with_iobinding(binding)


def test_a_run_can_be_terminated(ort):
    session, options = session_for(ort, ENDLESS), ort.RunOptions()
    threading.Timer(0.1, setattr, (options, "terminate", True)).start()
    with raises(ort, "Fail", "cancel|terminate"):
        session.run(None, {"x": np.array(1, np.float32)}, options)


def test_a_run_in_the_background(ort):
    options = ort.SessionOptions()
    options.intra_op_num_threads = 2
    session, results = session_for(ort, SCALE, options), queue.Queue()
    session.run_async(["z"], {"x": X}, lambda *arguments: results.put(arguments), "mine")
    outputs, data, error = results.get(timeout=600)
    assert (outputs[0].tolist(), data, error) == ((-X).tolist(), "mine", "")


def test_profiling(ort, tmp_path):
    options = ort.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "p")
    session = session_for(ort, SCALE, options)
    session.run(None, {"x": X})
    events = json.loads(Path(session.end_profiling()).read_text())
    assert sum(event["cat"] == "Node" and event["name"].endswith("_kernel_time") for event in events) >= 2
