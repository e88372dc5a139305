"""Race Ranvier against ONNX Runtime and OpenVINO (where it is installed) on the same models, in one run.

Engines take turns in short rounds, and a speed-up is the median of the rounds' ratios, so a noisy machine slows all
alike. An engine whose outputs differ from those of unoptimised ONNX Runtime, before the timing or on other inputs after
it, is shown as WRONG and does not count. If that engine is Ranvier, the race fails.
"""

import argparse
import importlib.util
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

import engines
import operations
import zoo

ROUND_SECONDS = 0.08
TOLERANCE = 2e-4
ROW = "{:16} {:12} {:>11} {:>8} {:>13} {:>12} {:>9}"


@dataclass
class Result:
    failure: str = ""
    rounds: list[float] = field(default_factory=list)


def agrees(run: engines.Run, oracle: engines.Run, inputs: zoo.Inputs) -> bool:
    got, want = run(inputs), oracle(inputs)
    return len(got) == len(want) and all(
        g.shape == w.shape
        and (np.linalg.norm(g - w) <= TOLERANCE * np.linalg.norm(w) if w.dtype.kind == "f" else np.array_equal(g, w))
        for g, w in zip(got, want)
    )


def one_round(run: engines.Run, inputs: zoo.Inputs) -> float:
    time.sleep(0.1)  # the last engine's workers stop spinning
    run(inputs)
    times: list[float] = []
    end = time.perf_counter() + ROUND_SECONDS
    while len(times) < 2 or time.perf_counter() < end:
        start = time.perf_counter()
        run(inputs)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def race(workload: zoo.Workload, model: Path, names: list[str], threads: int, rounds: int) -> dict[str, Result]:
    oracle = engines.open_onnxruntime(model, threads, optimise=False)
    inputs, other_inputs = workload.inputs(), workload.inputs(seed="other")
    results = {name: Result() for name in names}
    runs = {}
    for name in names:
        try:
            run = engines.ENGINES[name](model, threads)
            if agrees(run, oracle, inputs):
                runs[name] = run
            else:
                results[name].failure = "WRONG"
        except Exception as error:
            results[name].failure = f"FAILS: {' '.join(str(error).split())[:60]}"
    for _ in range(rounds):
        for name, run in runs.items():
            results[name].rounds.append(one_round(run, inputs))
    for name, run in runs.items():
        if not (agrees(run, oracle, other_inputs) and agrees(run, oracle, inputs)):
            results[name].failure = "WRONG"
    return results


def cold_start(name: str, workload: zoo.Workload, model: Path, threads: int) -> tuple[float, float]:
    """Return the seconds to the first result, and the peak memory in MiB."""
    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        np.savez(file.name, allow_pickle=False, **workload.inputs())
        command = [sys.executable, engines.__file__, name, str(model), file.name, str(threads)]
        measured = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.splitlines()[-1])
    return measured["seconds"], measured["peak_mib"]


def report(workload: zoo.Workload, model: Path, results: dict[str, Result], threads: int, peak: float) -> float | None:
    """Print a row for each engine, and return Ranvier's speed-up over the fastest peer."""
    ours, speedups = results["ranvier"], []
    least_seconds = operations.count(model, workload.inputs()) / peak
    for name, result in results.items():
        label = workload.name if result is ours else ""
        if result.failure:
            print(f"{label:16} {name:12} {result.failure}", flush=True)
            continue
        speedup = ""
        if result is not ours and not ours.failure:
            speedups.append(statistics.median(peer / own for peer, own in zip(result.rounds, ours.rounds)))
            speedup = f"{speedups[-1]:.2f}x"
        latency = statistics.median(result.rounds)
        first, memory = cold_start(name, workload, model, threads)
        cells = (
            f"{1e3 * latency:.3f} ms",
            f"{least_seconds / latency:.0%}",
            f"{1e3 * first:.1f} ms",
            f"{memory:.0f} MiB",
        )
        print(ROW.format(label, name, *cells, speedup), flush=True)
    return min(speedups, default=None)


def parse_arguments(description: str | None, rounds: int) -> argparse.Namespace:
    """Besides the flags, the result has the chosen `workloads` and `engines`, and the `cache` of models."""
    peers = [name for name in engines.ENGINES if name != "ranvier"]
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("names", nargs="*", help="workloads or groups (default: all)")
    parser.add_argument("--peer", choices=peers, help="race this one alone")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=rounds)
    parser.add_argument("--silero-vad", type=Path, metavar="MODEL", help="race Silero VAD too, from this file")
    parser.add_argument("--build", type=Path, default=Path(__file__).parents[1] / "build", help="the build folder")
    args = parser.parse_args()

    workloads = list(zoo.workloads({"silero_vad": args.silero_vad}))
    known = {name for workload in workloads for name in (workload.name, workload.group)}
    if unknown := set(args.names) - known:
        parser.error(f"unknown: {', '.join(sorted(unknown))}; choose from {', '.join(sorted(known))}")
    args.workloads = [each for each in workloads if {each.name, each.group} & set(args.names or known)]
    args.engines = ["ranvier", *([args.peer] if args.peer else filter(importlib.util.find_spec, peers))]
    args.cache = args.build / "zoo"
    return args


def main() -> int:
    args = parse_arguments(__doc__, rounds=11)
    peak = float(subprocess.check_output([args.build / "bench" / "fma_peak", str(args.threads)]))
    print(f"the FMA peak of {args.threads} threads is {peak / 1e9:.0f} GFLOP/s")
    print(ROW.format("workload", "engine", "latency", "of peak", "first result", "peak memory", "speed-up"))
    speedups = defaultdict(list)
    failed = False
    for workload in args.workloads:
        model = workload.model(args.cache)
        results = race(workload, model, args.engines, args.threads, args.rounds)
        failed |= bool(results["ranvier"].failure)
        if speedup := report(workload, model, results, args.threads, peak):
            speedups[workload.group].append(speedup)
    means = ", ".join(f"{group} {statistics.geometric_mean(values):.2f}x" for group, values in speedups.items())
    print(f"speed-up over the fastest of {', '.join(args.engines[1:])} (geometric mean): {means}")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
