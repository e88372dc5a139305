"""The three drop-in front ends, with their tensors in the double's device memory."""

import json
import subprocess

import numpy as np
import pytest

import ranvier
import ranvier.onnxruntime as ort
import ranvier.tensorrt as trt
from onnx_support import parse
from test_trtexec import PROGRAM

MODEL = parse("g (float[n, 3] x) => (float[n, 3] y, int64[2, k] places) { y = Neg(x) places = NonZero(x) }")
X = np.float32([[1, 0, 3], [0, 5, 0]])
PLACES = np.array(np.nonzero(X))


def on_gpu(array):
    return ort.OrtValue.ortvalue_from_numpy(array, "cuda", 0)


@pytest.mark.parametrize("transfers", [True, False])
def test_trtexec_takes_the_gpu(tmp_path, transfers):
    (tmp_path / "m.onnx").write_bytes(MODEL.SerializeToString())
    X.tofile(tmp_path / "x")
    flags = "--onnx=m.onnx --shapes=x:2x3 --loadInputs=x:x --fp16 --infStreams=2 --duration=0 --warmUp=0 --useCudaGraph"
    flags += " --exportOutput=y --exportTimes=t --dumpProfile" + " --noDataTransfers" * (not transfers)
    done = subprocess.run([PROGRAM, *flags.split()], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and "ignored" not in done.stderr, done.stderr
    assert f"Selected Device: {ranvier.gpus()[0]} (cuda:0)" in done.stdout
    y, places = json.loads((tmp_path / "y").read_text())
    assert y["values"] == (-X).ravel().tolist() and places["values"] == PLACES.ravel().tolist()
    runs = json.loads((tmp_path / "t").read_text())
    assert {(run["h2dMs"] > 0, run["d2hMs"] > 0) for run in runs} == {(transfers, transfers)}


class Allocator(trt.IOutputAllocator):
    def reallocate_output(self, tensor_name, memory, size, alignment):
        self.memory = on_gpu(np.zeros(size // 8, np.int64))
        return self.memory.data_ptr()

    def notify_shape(self, tensor_name, shape):
        self.shape = shape


def test_tensorrt_takes_device_addresses(double):
    builder = trt.Builder(logger := trt.Logger())
    assert trt.OnnxParser(network := builder.create_network(), logger).parse(MODEL.SerializeToString())
    plan = builder.build_serialized_network(network, builder.create_builder_config())
    context = trt.Runtime(logger).deserialize_cuda_engine(plan).create_execution_context()
    x, y, allocator = on_gpu(X), on_gpu(np.zeros_like(X)), Allocator()
    context.set_input_shape("x", X.shape)
    context.set_output_allocator("places", allocator)
    with double.counting() as counts:
        assert context.execute_async_v2([x.data_ptr(), y.data_ptr(), 0], 0)
    assert counts["graph launches"] + counts["kernel launches"] > 0
    assert np.array_equal(y.numpy(), -X) and np.array_equal(allocator.memory.numpy().reshape(allocator.shape), PLACES)


def test_onnxruntime_binds_device_memory():
    session = ort.InferenceSession(MODEL.SerializeToString(), providers=["CUDAExecutionProvider"])
    assert session.get_providers() == ["CUDAExecutionProvider", "CPUExecutionProvider"] and ort.get_device() == "GPU"
    assert np.array_equal(session.run(["y"], {"x": X})[0], -X)

    binding = session.io_binding()
    binding.bind_ortvalue_input("x", x := on_gpu(np.ones_like(X)))
    binding.bind_output("y", "cuda")
    binding.bind_output("places")
    x.update_inplace(X)
    session.run_with_iobinding(binding)
    assert [value.device_name() for value in binding.get_outputs()] == ["cuda", "cpu"]
    y, places = binding.copy_outputs_to_cpu()
    assert np.array_equal(y, -X) and np.array_equal(places, PLACES)

    with pytest.raises(RuntimeError, match="bound on cuda:0, but the session runs on cpu"):
        ort.InferenceSession(MODEL.SerializeToString()).io_binding().bind_ortvalue_input("x", x)
