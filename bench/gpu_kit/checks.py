"""The first things to try on a GPU, from the simplest. Each runs in a process of its own, against Ranvier's CPU."""

import ctypes
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

import lstm_model
import ranvier
from gpu_kit.gpu_array import GpuArray, current, free_bytes

# Of the error as a whole, relative to the result as a whole.
TOLERANCES = {"fp32": 1e-4, "tf32": 5e-3, "fp16": 1e-2, "bf16": 5e-2}

CHECKS: dict[str, Callable[[], str | None]] = {}


class Skipped(Exception):
    """The job needs something that this machine lacks."""


def check(function: Callable[[], str | None]) -> Callable[[], str | None]:
    CHECKS[function.__name__] = function
    return function


def floats(*shape: int, scale: float = 1) -> NDArray[np.float32]:
    return np.random.default_rng(shape).normal(0, scale, shape).astype(np.float32)


def parse(graph: str, **weights: NDArray[Any]) -> onnx.ModelProto:
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 18]>\n{graph}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(value, name) for name, value in weights.items())
    return model


def relative_error(got: Any, wanted: NDArray[Any]) -> float:
    assert got.shape == wanted.shape, f"the shape is {got.shape}, not {wanted.shape}"
    return float(np.linalg.norm(np.asarray(got, np.float64) - wanted) / np.linalg.norm(wanted))


def compare(model: onnx.ModelProto, step: str, precisions: str = "fp32", **inputs: NDArray[Any]) -> str:
    """Runs step by step, then as a graph, and then tuned. The plan must have the step."""
    (wanted,) = ranvier.build(model).run(inputs).values()
    errors = {}
    for precision in precisions.split():
        engine = ranvier.build(model, device="cuda", precision=precision)
        kernels = [each.kernel for each in engine.steps]
        assert any(kernel.startswith(step) for kernel in kernels), f"no step is {step}: {kernels}"
        context = engine.context()
        results = [context.run(inputs) for _ in range(3)]
        context.prepare({name: array.shape for name, array in inputs.items()})
        results.append(context.run(inputs))
        errors[precision] = np.max([relative_error(got, wanted) for result in results for got in result.values()])
        assert errors[precision] <= TOLERANCES[precision], f"in {precision} the error is {errors[precision]:.1e}"
    return ", ".join(f"{precision} {error:.0e}" for precision, error in errors.items())


def expect_error(action: Callable[[], object], words: str) -> None:
    try:
        action()
    except ranvier.Error as error:
        assert words in str(error), error
    else:
        raise AssertionError(f"there was no error about '{words}'")


def affine() -> onnx.ModelProto:
    return parse("g (float[n] x) => (float[n] y) { a = Mul (x, x) y = Add (a, x) }")


def until_large(body: str, shape: str, **weights: NDArray[Any]) -> onnx.ModelProto:
    """A loop that makes `next` from `state` while a count, which the compiler cannot follow, is below 100."""
    return parse(
        f"""g (float[{shape}] x, float start) => (float[{shape}] y) <bool yes = {{1}}, float bound = {{100}}> {{
            y, end = Loop ("", yes, x, start) <body = body (int64 turn, bool going, float[{shape}] state, float count)
                => (bool more, float[{shape}] next, float doubled) {{
                {body}
                doubled = Add (count, count)
                more = Less (doubled, bound)
            }}>
        }}""",
        **weights,
    )


@check
def libraries() -> str:
    ranvier.build(affine(), device="cuda")
    paths = set(re.findall(r"/\S+/lib(?:cuda|nvrtc|cublasLt|cudnn)[._]\S+", Path("/proc/self/maps").read_text()))
    return f"{ranvier.gpus()}; {', '.join(sorted(paths))}"


@check
def kernel() -> str:
    return compare(affine(), "", x=floats(1001))


@check
def nested_loop_and_branch() -> str:
    inner = """
        sum = ReduceSum <keepdims = 0> (state)
        small = Less (sum, bound)
        next = If (small) <then_branch = grow () => (float[n] grown) {
            grown = Loop (turn, yes, state) <body = inner (int64 i, bool on, float[n] s) => (bool again, float[n] t) {
                again = Identity (on)
                wave = Cos (s)
                shifted = Add (s, count)
                t = Add (shifted, wave)
            }>
        }, else_branch = shrink () => (float[n] shrunk) { shrunk = Sqrt (state) }>"""
    return compare(until_large(inner, "n"), "branch.conditional", x=np.abs(floats(8)), start=np.array(1, np.float32))


@check
def product_with_bias() -> str:
    model = parse(
        "g (float[n, 96] x) => (float[n, 80] y) { z = Gemm (x, w, b) y = Relu (z) }", w=floats(96, 80), b=floats(80)
    )
    return compare(model, "mat", "fp32 tf32 fp16 bf16", x=floats(600, 96))  # fewer rows would not go to cuBLASLt


@check
def small_product() -> str:
    model = parse("g (float[n, 96] x) => (float[n, 80] y) { y = Gemm (x, w, b) }", w=floats(96, 80), b=floats(80))
    return compare(model, "mat", "fp32 fp16", x=floats(7, 96))


@check
def convolution() -> str:
    model = parse(
        """g (float[n, 16, 14, 14] x) => (float[n, 24, 7, 7] y) {
            z = Conv <pads = [0, 1, 1, 0], strides = [2, 2]> (x, w, b)
            y = Relu (z)
        }""",
        w=floats(24, 16, 3, 3),
        b=floats(24),
    )
    return compare(model, "conv", "fp32 tf32 fp16 bf16", x=floats(2, 16, 14, 14))


@check
def attention() -> str:
    model = parse("""g (float[2, 2, 70, 64] q, float[2, 2, 70, 64] k, float[2, 2, 70, 64] v, float[2, 1, 1, 70] mask)
        => (float[2, 2, 70, 64] y) <float scale = {0.125}> {
        across = Transpose <perm = [0, 1, 3, 2]> (k)
        scores = MatMul (q, across)
        scaled = Mul (scores, scale)
        masked = Add (scaled, mask)
        weights = Softmax (masked)
        y = MatMul (weights, v)
    }""")
    q, k, v = floats(3, 2, 2, 70, 64)
    mask = np.where(floats(2, 1, 1, 70) > 1, np.finfo(np.float32).min, np.float32(0))
    return compare(model, "attention", "fp32 fp16 bf16", q=q, k=k, v=v, mask=mask)


@check
def product_in_a_loop() -> str:
    model = until_large(
        "z = Gemm (state, w, b) next = Tanh (z)", "n, 128", w=floats(128, 128, scale=0.05), b=floats(128)
    )
    return compare(model, "loop.conditional", "fp32 fp16", x=floats(288, 128), start=np.array(8, np.float32))


@check
def convolution_in_a_loop() -> str:
    body = "z = Conv <pads = [1, 1, 1, 1]> (state, w) next = Tanh (z)"
    model = until_large(body, "n, 16, 8, 8", w=floats(16, 16, 3, 3, scale=0.08))
    return compare(model, "loop.conditional", "fp32 fp16", x=floats(2, 16, 8, 8), start=np.array(8, np.float32))


@check
def growing_cache() -> str:
    body = """
        last = Slice (state, back, far, rows)
        keys = Transpose <perm = [0, 2, 1]> (state)
        scores = MatMul (last, keys)
        weights = Softmax (scores)
        mixed = MatMul (weights, state)
        new = Cos (mixed)
        next = Concat <axis = 1> (state, new)"""
    model = until_large(body, "2, ?, 16", back=np.array([-1]), far=np.array([1 << 40]), rows=np.array([1]))
    # From this start it takes more turns than one stretch has.
    return compare(model, "loop.growing", x=floats(2, 3, 16), start=np.array(2.0**-125, np.float32))


@check
def persistent_loop() -> str:
    return compare(lstm_model.make_model(), "loop.persistent", "fp32 fp16", x=floats(3, 20, lstm_model.FEATURES))


@check
def errors_leave_the_engine_working() -> None:
    gather = ranvier.build(parse("g (float[n] x, int64[m] i) => (float[m] y) { y = Gather (x, i) }"), device="cuda")
    expect_error(lambda: gather.run({"x": floats(3), "i": np.array([1 << 40])}), str(1 << 40))
    assert gather.run({"x": floats(3), "i": np.array([2])})["y"] == floats(3)[2]

    loop = ranvier.build(until_large("next = Cos (state)", "n"), device="cuda").context()
    expect_error(lambda: loop.run({"x": floats(4), "start": np.float32(0)}, timeout=0.2), "timeout")
    assert relative_error(loop.run({"x": floats(4), "start": np.float32(64)})["y"], np.cos(floats(4))) < 1e-6

    outer = parse("g (float[n, 1] x) => (float[n, n] y) { row = Transpose (x) y = Mul (x, row) }")
    square = ranvier.build(outer, device="cuda")
    expect_error(lambda: square.run({"x": floats(1 << 20, 1)}), "out of memory")
    assert relative_error(square.run({"x": floats(3, 1)})["y"], floats(3, 1) * floats(3, 1).T) < 1e-6


@check
def memory_is_returned() -> str:
    def use_an_engine() -> int:
        ranvier.build(lstm_model.make_model(), device="cuda").run({"x": GpuArray(floats(2, 5, lstm_model.FEATURES))})
        ranvier.build(affine(), device="cuda").context().prepare({"x": (1 << 24,)})
        return free_bytes()

    # NVIDIA's libraries keep what they load on first use.
    first, *_, last = (use_an_engine() for _ in range(6))
    assert first - last < 16 << 20, f"{first - last} bytes were lost, or another process took them"
    return f"{first - last} bytes fewer are free"


@check
def pytorch_tensors_and_streams() -> None:
    import torch

    if not torch.cuda.is_available():
        raise Skipped("PyTorch finds no GPU")
    context = ranvier.build(affine(), device="cuda").context()
    with torch.cuda.stream(torch.cuda.Stream()):
        for stream in (torch.cuda.current_stream(), None) * 3:
            torch.cuda._sleep(20_000_000)  # a run that ignored the stream would read x too soon
            x = torch.rand(1 << 20, device="cuda")
            y = torch.from_dlpack(context.run({"x": x}, stream=stream)["y"])
            assert y.is_cuda and torch.allclose(y, x * x + x)


@check
def cudnn_device_properties() -> str:
    """What cuDNN knows of the GPU, in the form that lets the offline tests plan for it."""
    descriptor_type, device_id, representation, int32, char = 38, 2700, 2702, 23, 24
    ranvier.build(affine(), device="cuda")
    loaded = re.search(r"/\S+/libcudnn\.so\S*", Path("/proc/self/maps").read_text())
    if not loaded:
        raise Skipped("NVIDIA's cuDNN is not loaded")
    cudnn = ctypes.CDLL(loaded[0])
    descriptor, text, length = ctypes.c_void_p(), ctypes.create_string_buffer(1 << 16), ctypes.c_int64()
    one, room = ctypes.c_int64(1), ctypes.c_int64(len(text))
    with current():
        status = (
            cudnn.cudnnBackendCreateDescriptor(descriptor_type, ctypes.byref(descriptor))
            or cudnn.cudnnBackendSetAttribute(descriptor, device_id, int32, one, ctypes.byref(ctypes.c_int32(0)))
            or cudnn.cudnnBackendFinalize(descriptor)
            or cudnn.cudnnBackendGetAttribute(descriptor, representation, char, room, ctypes.byref(length), text)
        )
    if status:
        raise Skipped(f"cuDNN gave status {status}; it needs release 9.8")
    return text.value.decode()
