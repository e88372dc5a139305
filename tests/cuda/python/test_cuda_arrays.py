"""Tensors on the GPU, and streams."""

import ctypes
import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import api_models
import ranvier
from gpu_kit.gpu_array import DlTensor, GpuArray, call, current, new_stream
from onnx_support import assert_same, floats, ints

X = floats(2, 3)
Y = 2 * X + np.float32([10, 20, 30])


def on_gpu(model):
    return ranvier.build(model, device="cuda")


def record_in(capsule):
    get = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    return DlTensor.from_address(get(capsule, b"dltensor"))


def read_on(stream, record):
    """As a consumer would, which knows nothing but its own stream."""
    array = np.empty(record.shape[: record.rank], np.float32)
    with current():
        where = ctypes.c_void_p(array.ctypes.data), ctypes.c_void_p(record.data)
        call("cuMemcpyDtoHAsync", 3020, *where, ctypes.c_size_t(array.nbytes), ctypes.c_void_p(stream))
        call("cuStreamSynchronize", 2000, ctypes.c_void_p(stream))
    return array


def test_tensors_pass_in_and_out_without_a_copy(double):
    engine, x = on_gpu(api_models.affine()), GpuArray(X)
    engine.run({"x": x})
    before = double["pinned copies"] + double["pageable copies"]
    with double.counting() as counts:
        y = engine.run({"x": x})["y"]
    assert (counts["device copies"], counts["allocations"]) == (0, 0)
    assert double["pinned copies"] + double["pageable copies"] == before
    assert (y.shape, y.dtype, y.__dlpack_device__()) == ((2, 3), np.float32, (2, 0))
    assert repr(y) == "<ranvier.DeviceArray float32[2, 3] on cuda:0>"
    assert_same(np.asarray(y), Y)


def test_host_arrays_go_through_pinned_memory(double):
    engine = on_gpu(api_models.affine())
    pinned, pageable = double["pinned copies"], double["pageable copies"]
    assert_same(engine.run({"x": X})["y"], Y)
    assert (double["pinned copies"] - pinned, double["pageable copies"] - pageable) == (2, 0)


def test_outputs_are_the_callers_to_keep_and_to_feed_back(double):
    gc.collect()
    before = double["device bytes"]
    engine = on_gpu(api_models.lstm())
    inputs = [floats(1, 3, 8) * scale for scale in range(16)]
    outputs = [engine.run({"x": GpuArray(x)})["y"] for x in inputs]
    with double.counting() as counts:
        more = [engine.run({"x": GpuArray(x)})["y"] for x in inputs]
    assert counts["instantiations"] == 0, "addresses that never come back must not each get a graph"
    del engine, more
    for x, y in zip(inputs, outputs):
        assert_same(np.asarray(y), api_models.lstm_model.in_numpy(x))

    affine = on_gpu(api_models.affine())
    y = affine.run({"x": affine.run({"x": GpuArray(X)})["y"]})["y"]
    assert_same(np.asarray(y), 2 * Y + np.float32([10, 20, 30]))
    del affine, outputs, y
    assert double["device bytes"] == before


def test_a_run_on_a_stream_does_not_wait_and_its_output_orders_a_consumer(double):
    context, x = on_gpu(api_models.affine()).context(), GpuArray(X)
    context.prepare({"x": X.shape})
    with double.counting() as counts:
        y = context.run({"x": x}, stream=new_stream())["y"]
    assert counts["waits"] == 0
    consumer = new_stream()
    capsule = y.__dlpack__(stream=consumer, max_version=(1, 0))
    del y
    record = record_in(capsule)
    assert (record.code, record.bits, record.strides[:2]) == (2, 32, [3, 1])
    assert_same(read_on(consumer, record), Y)


def test_the_producer_is_told_the_stream():
    class Producer(GpuArray):
        def __dlpack__(self, *, stream=None):
            told.append(stream)
            return super().__dlpack__()

    class CupyStream:
        ptr = new_stream()

    told, context, x = [], on_gpu(api_models.affine()).context(), Producer(X)
    for stream in (CupyStream(), 0, None):
        context.run({"x": x}, stream=stream)
    assert told[:2] == [CupyStream.ptr, 1] and told[2] > 2


def test_the_fault_of_a_run_that_did_not_wait_is_not_lost():
    model = api_models.parse("g (float[n] x, int64[m] i) => (float[m] y) { [pick] y = Gather (x, i) }")
    context, stream = on_gpu(model).context(), new_stream()
    x, good, bad = GpuArray(floats(3)), GpuArray(ints(1)), GpuArray(ints(9))
    context.run({"x": x, "i": bad}, stream=stream)
    with pytest.raises(ranvier.Error, match="'pick'.*9"):
        context.synchronize()

    np.asarray(context.run({"x": x, "i": bad}, stream=stream)["y"])
    with current():
        call("cuStreamSynchronize", 2000, ctypes.c_void_p(stream))
    with pytest.raises(ranvier.Error, match="an earlier run.*'pick'"):
        context.run({"x": x, "i": good})
    assert_same(np.asarray(context.run({"x": x, "i": good})["y"]), floats(3)[1:2])


@pytest.mark.parametrize(
    "make, inputs",
    [
        (api_models.nonzero, {"x": np.float32([0, 1, 0, 2])}),
        (api_models.nonzero, {"x": np.float32([])}),
        (lambda: api_models.identity(np.bool_), {"x": np.array([True, False])}),
        (lambda: api_models.identity(np.float32, None, outputs=("y", "z")), {"x": X}),
        (lambda: api_models.identity(np.float32, outputs=("y", "z")), {"x": X[0]}),
        (api_models.with_default, {"x": X[0], "gain": np.array(3, np.float32)}),
        (api_models.optional, {"x": X[0]}),
    ],
)
def test_every_tensor_output_follows_the_inputs(make, inputs):
    got = on_gpu(make()).run({name: GpuArray(array) for name, array in inputs.items()})
    assert all(isinstance(value, ranvier.DeviceArray) for value in got.values())
    assert_same(list(map(np.asarray, got.values())), list(ranvier.build(make()).run(inputs).values()))


def test_sequences_and_strings_are_on_the_host():
    more = on_gpu(api_models.sequence()).run({"items": [GpuArray(X[0]), X[1]], "x": GpuArray(X[0])})["more"]
    assert_same(more, [X[0], X[1], X[0]])
    assert on_gpu(api_models.strings()).run({"x": np.array(["a", "bc"], object)})["y"].tolist() == ["a", "bc"] * 2


def test_what_cannot_be_borrowed_is_refused():
    class Refusing(GpuArray):
        def __dlpack__(self, *, stream=None):
            raise BufferError("it needs a gradient")

    strided = GpuArray(X)
    strided.record.strides = (ctypes.c_int64 * 2)(1, 2)
    context = on_gpu(api_models.affine()).context()
    for x, words in (strided, "not contiguous"), (Refusing(X), "needs a gradient"), (GpuArray(X > 0), "type bool"):
        with pytest.raises(ranvier.Error, match=f"input 'x'.*{words}"):
            context.run({"x": x})
    with pytest.raises(ranvier.Error, match="stream is 'fast'"):
        context.run({"x": X}, stream="fast")
    with pytest.raises(BufferError):
        context.run({"x": GpuArray(X)})["y"].__dlpack__(dl_device=(1, 0))


def test_threads_share_an_engine():
    engine = on_gpu(api_models.lstm())
    inputs = [floats(1, 2 + index % 3, 8) for index in range(24)]
    with ThreadPoolExecutor(4) as pool:
        for x, outputs in zip(inputs, pool.map(lambda x: engine.run({"x": x}), inputs)):
            assert_same(outputs["y"], api_models.lstm_model.in_numpy(x))
