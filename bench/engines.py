"""Each engine behind one interface. As a program, it measures one cold start, in a process that does nothing else."""

import importlib
import json
import re
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Run = Callable[[dict[str, NDArray[Any]]], Sequence[NDArray[Any]]]


def open_ranvier(path: Path, threads: int) -> Run:
    import ranvier

    engine = ranvier.build(path, threads=threads)
    return lambda inputs: list(engine.run(inputs).values())


def open_onnxruntime(path: Path, threads: int, optimise: bool = True) -> Run:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    if not optimise:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return lambda inputs: session.run(None, inputs)


def open_openvino(path: Path, threads: int) -> Run:
    import openvino

    config = {"INFERENCE_NUM_THREADS": threads, "PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "f32"}
    request = openvino.Core().compile_model(str(path), "CPU", config).create_infer_request()
    return lambda inputs: list(request.infer(inputs).to_tuple())


ENGINES: dict[str, Callable[[Path, int], Run]] = {
    "ranvier": open_ranvier,
    "onnxruntime": open_onnxruntime,
    "openvino": open_openvino,
}


def cold_start(engine: str, model: Path, inputs_file: Path, threads: int) -> dict[str, float]:
    """The time leaves out importing the engine. The memory is the whole process's, Python and NumPy included."""
    inputs = dict(np.load(inputs_file))
    importlib.import_module(engine)
    start = time.perf_counter()
    run = ENGINES[engine](model, threads)
    run(inputs)
    seconds = time.perf_counter() - start
    # getrusage would report the parent's peak where that is higher.
    (kib,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return {"seconds": seconds, "peak_mib": int(kib) / 1024}


if __name__ == "__main__":
    print(json.dumps(cold_start(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]), int(sys.argv[4]))))
