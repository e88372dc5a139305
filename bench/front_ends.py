"""Measure what each front end adds to a call, on a model so small that the call is all there is.

Each figure is the median over rounds, in which the ways of calling take turns.
"""

import argparse
import re
import statistics
import subprocess
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import onnx.parser

import ranvier
import ranvier.onnxruntime as ort
import ranvier.tensorrt as trt

MODEL = """<ir_version: 8, opset_import: ["": 18]>
tiny (float[n, 8] a, float[n, 8] b) => (float[n, 8] sum, float[n, 8] product) { sum = Add(a, b) product = Mul(a, b) }"""
ROUNDS = 15
CALLS = 5000
BASELINE = "engine.run"


def ways_to_call(model: Path) -> dict[str, Callable[[], object]]:
    arrays = {name: np.ones((1, 8), np.float32) for name in ("a", "b", "sum", "product")}
    feed = {name: arrays[name] for name in "ab"}
    addresses = {name: array.ctypes.data for name, array in arrays.items()}
    bindings = list(addresses.values())

    engine = ranvier.build(model)
    session = ort.InferenceSession(model)
    binding = session.io_binding()
    for name, array in arrays.items():
        bind = binding.bind_ortvalue_input if name in feed else binding.bind_ortvalue_output
        bind(name, ort.OrtValue.ortvalue_from_numpy(array))
    plan = trt.Runtime(trt.Logger()).deserialize_cuda_engine(engine.serialize())
    assert plan is not None
    context = plan.create_execution_context()

    def set_all_and_execute() -> bool:
        for name in feed:
            context.set_input_shape(name, (1, 8))
        for name, address in addresses.items():
            context.set_tensor_address(name, address)
        return context.execute_async_v3(0)

    assert set_all_and_execute() and arrays["sum"].sum() == 16
    return {
        BASELINE: lambda: engine.run(feed),
        "ort: run": lambda: session.run(None, feed),
        "ort: run_with_iobinding": lambda: session.run_with_iobinding(binding),
        "trt: execute_v2": lambda: context.execute_v2(bindings),
        "trt: execute_async_v3": lambda: context.execute_async_v3(0),
        "trt: the same, setting each shape and address": set_all_and_execute,
    }


def trtexec_microseconds(program: Path, model: Path) -> float:
    """The wall time for each run, its own bookkeeping included."""
    command = [str(program), f"--onnx={model}", "--device=cpu", "--duration=0.5"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return 1e6 / float(re.findall(r"Throughput: (\S+) qps", log)[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder) / "tiny.onnx"
        onnx.save(onnx.parser.parse_model(MODEL), model)
        ways = ways_to_call(model)
        rounds = [{name: timeit.timeit(call, number=CALLS) for name, call in ways.items()} for _ in range(ROUNDS)]
        times = {name: statistics.median(each[name] for each in rounds) / CALLS * 1e6 for name in ways}
        times["ranvier-trtexec"] = trtexec_microseconds(parser.parse_args().build / "bin" / "ranvier-trtexec", model)

    print(f"{'front end':48}{'µs a call':>12}{'added':>10}")
    for name, time in times.items():
        print(f"{name:48}{time:12.2f}{time - times[BASELINE]:+10.2f}")


if __name__ == "__main__":
    main()
