"""Race Ranvier against TensorFlow on frozen graphs with loops, on the CPU, in one run.

TensorFlow runs each graph as a callable of a session, its fastest way. The two take turns in short rounds, and a
speed-up is the median of the rounds' ratios. Outputs that differ from TensorFlow's fail the race.
"""

import argparse
import json
import os
import statistics
from pathlib import Path
from typing import Any

import onnx
import tensorflow as tf
from tensorflow.core.protobuf import config_pb2

import engines
import race
import ranvier

CASES = Path(__file__).parent.parent / "tests" / "frameworks" / "cases"
ROW = "{:22} {:28} {:>15} {:>13} {:>9}"


def open_tensorflow(graph: Path, inputs: list[str], outputs: list[str], threads: int) -> engines.Run:
    with tf.Graph().as_default():
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(graph.read_bytes()), name="")
        config = tf.compat.v1.ConfigProto(
            intra_op_parallelism_threads=threads, inter_op_parallelism_threads=threads, device_count={"GPU": 0}
        )
        session = tf.compat.v1.Session(config=config)
    call = session._make_callable_from_options(config_pb2.CallableOptions(feed=inputs, fetch=outputs))
    return lambda arrays: call(*(arrays[name] for name in inputs))


def race_case(case: Path, threads: int, rounds: int) -> None:
    spec = json.loads((case / "case.json").read_text())
    theirs = open_tensorflow(case / "model.pb", spec["inputs"], spec["outputs"], threads)
    engine = ranvier.from_tensorflow(case / "model.pb", inputs=spec["inputs"], outputs=spec["outputs"], threads=threads)

    def ours(arrays: dict[str, Any]) -> list[Any]:
        return list(engine.run(arrays).values())

    for data in sorted(case.glob("test_data_set_*")):
        tensors = map(onnx.load_tensor, sorted(data.glob("input_*.pb")))
        inputs = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in tensors}
        if not race.agrees(ours, theirs, inputs):
            raise SystemExit(f"{data}: the outputs differ from TensorFlow's")
        times = [(race.one_round(theirs, inputs), race.one_round(ours, inputs)) for _ in range(rounds)]
        shapes = ", ".join("x".join(map(str, array.shape)) for array in inputs.values())
        medians = (f"{statistics.median(side) * 1e6:.1f}" for side in zip(*times))
        print(ROW.format(case.name, shapes, *medians, f"{statistics.median(a / b for a, b in times):.1f}x"), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=["tf1_recurrent_while", "tf1_ssd_postprocess"])
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()
    print(f"TensorFlow {tf.__version__}, {args.threads} threads")
    print(ROW.format("graph", "inputs", "TensorFlow, µs", "Ranvier, µs", "speed-up"))
    for name in args.cases:
        race_case(CASES / name, args.threads, args.rounds)


if __name__ == "__main__":
    main()
