"""Compares the models that export.py made with ONNX Runtime, in results and in time."""

import argparse
import statistics
import sys
import time
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

import ranvier

# Of the root mean square of the difference, over that of the output.
TOLERANCE = 1e-4

# Nodes at which one rounding in the input changes the output grossly, so that no two engines agree after them. Such a
# model is compared in pieces: the input of each of these is checked, and then replaced with ONNX Runtime's.
SENSITIVE = {
    # It rounds to 8 bits.
    "minilm_quantised": lambda node: node.op_type == "DynamicQuantizeLinear",
    # The sine of many thousand radians, and the phases of a spectrum that is almost 0.
    "kokoro": lambda node: node.name.endswith(("l_sin_gen/Sin", "generator/Transpose_3")),
}


def session_for(path, threads, optimised):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    # Its workers would otherwise spin through the start of Ranvier's turn.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    if not optimised:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(path, options)


def distance(got, wanted):
    """That of the worst output."""
    if [(y.dtype, y.shape) for y in got] != [(y.dtype, y.shape) for y in wanted]:
        return np.inf
    norm = np.linalg.norm
    return np.max([norm(np.float64(a) - b) / max(norm(np.float64(b)), 1e-30) for a, b in zip(got, wanted)])


def distance_in_pieces(path, is_sensitive, feeds, threads):
    model = onnx.load(path)
    nodes = list(filter(is_sensitive, model.graph.node))
    names = list(dict.fromkeys(node.input[0] for node in nodes))
    model.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, names))
    wanted = session_for(model.SerializeToString(), threads, optimised=False).run(None, feeds)
    given = {f"given {name}": value for name, value in zip(names, wanted[-len(names) :], strict=True)}
    for name, value in given.items():
        model.graph.input.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [None] * value.ndim))
    for node in nodes:
        node.input[0] = f"given {node.input[0]}"
    return distance(list(ranvier.build(model, threads=threads).run(feeds | given).values()), wanted)


def race(runs, seconds):
    """The median time of each, and the median ratio of the second to the first. They take turns."""
    rounds = []
    end = time.perf_counter() + seconds
    while len(rounds) < 3 or time.perf_counter() < end:
        rounds.append([])
        for run in runs:
            start = time.perf_counter()
            run()
            rounds[-1].append(time.perf_counter() - start)
    return *map(statistics.median, zip(*rounds)), statistics.median(theirs / ours for ours, theirs in rounds)


def compare(folder, threads, seconds):
    """Prints a row for each set of inputs, and says whether all agree."""
    path = folder / "model.onnx"
    engine = ranvier.build(path, threads=threads)
    plain = session_for(path, threads, optimised=False)
    optimised = session_for(path, threads, optimised=True)
    agrees = True
    for file in sorted(folder.glob("inputs_*.npz")):
        feeds = dict(np.load(file))
        wanted = plain.run(None, feeds)
        ours = distance(list(engine.run(feeds).values()), wanted)
        theirs = distance(optimised.run(None, feeds), wanted)
        good = ours <= TOLERANCE
        shown = f"{ours:.0e}"
        if folder.name in SENSITIVE:
            in_pieces = distance_in_pieces(path, SENSITIVE[folder.name], feeds, threads)
            good = in_pieces <= TOLERANCE and np.isfinite(ours)
            shown += f", in pieces {in_pieces:.0e}"
        agrees &= good
        shapes = dict.fromkeys(x.shape for x in list(feeds.values())[:2] if x.ndim > 1)
        cells = [
            folder.name,
            ", ".join("x".join(map(str, shape)) for shape in shapes),
            shown + " WRONG" * (not good),
            f"{theirs:.0e}",
        ]
        if seconds:
            *times, ratio = race([lambda x=feeds: engine.run(x), lambda x=feeds: optimised.run(None, x)], seconds)
            cells += [*(f"{1000 * each:.1f}" for each in times), f"{ratio:.2f}"]
        print(f"| {' | '.join(cells)} |", flush=True)
    return agrees


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    parser.add_argument("words", nargs="*", help="only the models whose names hold one of these")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=1, help="of timing for each input; 0 only compares results")
    arguments = parser.parse_args()
    folders = sorted(f for f in arguments.home.glob("[!.]*") if any(w in f.name for w in arguments.words or [""]))
    if not folders:
        parser.error("there is no such model")
    headings = ["Model", "Input", "Difference", "ONNX Runtime's own"]
    headings += ["Ranvier, ms", "ONNX Runtime, ms", "Speed-up"] * bool(arguments.seconds)
    print(f"| {' | '.join(headings)} |\n{'|---' * len(headings)}|")
    results = [compare(folder, arguments.threads, arguments.seconds) for folder in folders]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
