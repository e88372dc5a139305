"""Measure what a change of shape costs each engine: a stream of changing lengths, and ten times the work.

Each figure is the median of the ratios of two timings taken in turn.
"""

import statistics
import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

import engines
import race
import zoo

LENGTHS = range(9, 129, 13)
REPEATS = 3
ROW = "{:56}"

# A workload, the axis of its inputs that grows, and what that axis counts.
TENFOLD = [
    ("keras_lstm2", 0, "batch"),
    ("mobilenet_v2", 0, "batch"),
    ("resnet50", 0, "batch"),
    ("minilm_128", 0, "batch"),
    ("keras_bilstm", 1, "turns"),
    ("tf_while", 0, "turns"),
    ("bilstm", 0, "turns"),
]


def resized(workload: zoo.Workload, axis: int, size: int) -> zoo.Inputs:
    specs = {
        name: spec | {"shape": [size if index == axis else old for index, old in enumerate(spec["shape"])]}
        for name, spec in workload.specs.items()
    }
    return replace(workload, specs=specs).inputs()


def seconds(run: engines.Run, stream: Sequence[zoo.Inputs]) -> float:
    run(stream[-1])
    start = time.perf_counter()
    for inputs in stream:
        run(inputs)
    return time.perf_counter() - start


def changing_lengths(run: engines.Run, workload: zoo.Workload, rounds: int) -> float:
    inputs = [resized(workload, 1, length) for length in np.random.default_rng(0).permutation(LENGTHS)]
    repeated = [each for each in inputs for _ in range(REPEATS)]
    seconds(run, inputs)
    return statistics.median(seconds(run, inputs * REPEATS) / seconds(run, repeated) for _ in range(rounds))


def tenfold(run: engines.Run, workload: zoo.Workload, axis: int, rounds: int) -> float:
    small = workload.inputs()
    large = resized(workload, axis, 10 * next(iter(small.values())).shape[axis])
    return statistics.median(race.one_round(run, large) / race.one_round(run, small) for _ in range(rounds))


def main() -> None:
    args = race.parse_arguments(__doc__, rounds=5)
    workloads = {workload.name: workload for workload in args.workloads}
    print(ROW.format(""), *(f"{name:>12}" for name in args.engines))
    for name, axis, what in [("minilm_128", 1, "stream"), *TENFOLD]:
        if name not in workloads:
            continue
        workload, cells = workloads[name], []
        for engine in args.engines:
            try:
                run = engines.ENGINES[engine](workload.model(args.cache), args.threads)
                if what == "stream":
                    cells.append(f"{changing_lengths(run, workload, args.rounds):.3f}x")
                else:
                    cells.append(f"{tenfold(run, workload, axis, args.rounds):.2f}x")
            except Exception:
                if engine == "ranvier":
                    raise
                cells.append("FAILS")
        title = "changing lengths, against repeated ones" if what == "stream" else f"ten times the {what}"
        print(ROW.format(f"{name}: {title}"), *(f"{cell:>12}" for cell in cells), flush=True)


if __name__ == "__main__":
    main()
