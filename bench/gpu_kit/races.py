"""The benchmark: latency against the peers, and the time to build and to load.

Engines take turns in short rounds, and a speed-up is the median of the rounds' ratios. Inputs and outputs are on the
GPU, and every run is waited for. Ranvier's outputs are first held against ONNX Runtime's on the CPU.
"""

import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx

import engines
import lstm_model
import ranvier
import zoo
from gpu_kit.checks import relative_error
from gpu_kit.gpu_array import GpuArray, primary_context

ROUNDS, ROUND_SECONDS = 9, 0.1
# Of a whole network's output, relative to its size.
TOLERANCES = {"fp32": 2e-4, "fp16": 2e-2}
FASTEST = "the fastest peer"
# The least speed-up over each.
TARGETS = {"lstm": {"PyTorch eager": 5.0, "cuDNN LSTM": 1.0}, "resnet50": {FASTEST: 1.0}, "bert_base": {FASTEST: 1.0}}
MOST_SECONDS = {"build": 10.0, "load": 1.0}


def model_and_inputs(network: str, batch: int, work: Path) -> tuple[Path, zoo.Inputs]:
    tokens = {"shape": [batch, 128], "dtype": "int64"}
    specs: dict[str, dict[str, dict[str, Any]]] = {
        "lstm": {"x": {"shape": [batch, 60, lstm_model.FEATURES]}},
        "resnet50": {"image": {"shape": [batch, 3, 224, 224]}},
        "bert_base": {"input_ids": tokens | {"below": 30000}, "attention_mask": tokens | {"fill": 1}},
    }
    source = zoo.MODELS / f"{network}.graph"
    if network == "lstm":
        source = work / "lstm.onnx"
        onnx.save(lstm_model.make_model(), source)
    workload = zoo.Workload(network, "gpu", source, specs[network])
    return workload.model(work), workload.inputs()


def one_round(run: Callable[[], object]) -> float:
    times: list[float] = []
    end = time.perf_counter() + ROUND_SECONDS
    while not times or time.perf_counter() < end:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def verdict(met: bool, target: str) -> str:
    return f"(target {target}: {'met' if met else 'MISSED'})"


def race(network: str, precision: str, batch: int, work: Path, rehearsal: bool) -> str:
    from gpu_kit.peers import Entry, peers_of

    model, inputs = model_and_inputs(network, batch, work)
    shapes = {name: array.shape for name, array in inputs.items()}
    context = ranvier.build(model, device="cuda", precision=precision, shapes=shapes).context()
    on_gpu = {name: GpuArray(array) for name, array in inputs.items()}
    for _ in range(4):
        (got,) = map(np.asarray, context.run(on_gpu).values())
    notes = []
    if not rehearsal or network == "lstm":  # the double runs only the small network's kernels
        error = relative_error(got, engines.open_onnxruntime(model, 0)(inputs)[0])
        assert error <= TOLERANCES[precision], f"the error is {error:.1e}"
        notes.append(f"error {error:.0e}")

    runs: dict[str, Callable[[], object]] = {"Ranvier": lambda: context.run(on_gpu)}
    for name, start in peers_of(Entry(network, model, inputs, precision, rehearsal)).items():
        try:
            run = start()
            for _ in range(1 if rehearsal else 5):
                run()
            runs[name] = run
        except Exception as failure:
            notes.append(f"{name} FAILS: {' '.join(str(failure).split())[:200]}")
    rounds = [{name: one_round(run) for name, run in runs.items()} for _ in range(1 if rehearsal else ROUNDS)]

    times = {name: statistics.median(each[name] for each in rounds) for name in runs}
    speed_ups = {name: statistics.median(each[name] / each["Ranvier"] for each in rounds) for name in list(runs)[1:]}
    lines = [f"Ranvier {times['Ranvier'] * 1e3:.3f} ms"]
    lines += [f"{name} {times[name] * 1e3:.3f} ms, {speed_up:.2f}x" for name, speed_up in speed_ups.items()]
    if speed_ups:
        speed_ups[FASTEST] = min(speed_ups.values())
    for peer, target in TARGETS[network].items():
        if peer in speed_ups:
            lines.append(f"{speed_ups[peer]:.2f}x {peer} {verdict(speed_ups[peer] >= target, f'{target}x')}")

    context.set_profiling(True)
    context.run(on_gpu)
    shares: dict[str, float] = {}
    for step in context.profile():
        shares[step.kernel] = shares.get(step.kernel, 0) + step.seconds
    slowest = sorted(shares, key=shares.__getitem__, reverse=True)[:4]
    notes.append("step by step: " + ", ".join(f"{name} {shares[name] / sum(shares.values()):.0%}" for name in slowest))
    return "; ".join(lines + notes)


def time_start(how: str, work: Path) -> str:
    """In a new process that has started the GPU, which no engine can hasten, and has opened none of the libraries."""
    model, inputs = model_and_inputs("resnet50", 1, work)
    saved = work / "resnet50.engine"
    primary_context()
    start = time.perf_counter()
    if how == "build":
        engine = ranvier.build(model, device="cuda", precision="fp16", shapes={"image": inputs["image"].shape})
    else:
        engine = ranvier.load(saved, device="cuda")
    ready = time.perf_counter() - start
    engine.run(inputs)
    first_run = time.perf_counter() - start - ready
    engine.save(saved)
    most = MOST_SECONDS[how]
    return f"{ready:.2f} s {verdict(ready < most, f'{most:.0f} s')}; the first run takes {first_run:.2f} s more"
