"""Race `simplify` against onnxsim, with its subgraphs included and the checks off on both sides.

Each reads a file and writes a file, in this process, and the two take turns. A time is the best of the rounds.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import onnx
import onnxsim

import ranvier
import zoo

CASES = Path(__file__).resolve().parents[1] / "tests" / "cases"
ROW = "| {:22} | {:>6} | {:>13} | {:>13} | {:>14} | {:>14} | {:>8} |"


def by_onnxsim(model: Path, output: Path) -> None:
    onnx.save(onnxsim.simplify(str(model), check_n=0, include_subgraph=True)[0], output)


def by_ranvier(model: Path, output: Path) -> None:
    ranvier.simplify(model, output, checks=0)


SIMPLIFIERS: list[Callable[[Path, Path], None]] = [by_onnxsim, by_ranvier]


def count_nodes(graph: onnx.GraphProto) -> int:
    return sum(1 + sum(count_nodes(each.g) for each in node.attribute if each.HasField("g")) for node in graph.node)


def nodes_in(path: Path) -> int:
    return count_nodes(onnx.load(path, load_external_data=False).graph)


def race(model: Path, folder: Path, rounds: int) -> list[float]:
    """The nodes before and after each simplifier, and then the seconds that each took."""
    outputs = [folder / f"{simplifier.__name__}.onnx" for simplifier in SIMPLIFIERS]
    seconds = [float("inf")] * len(SIMPLIFIERS)
    for _ in range(rounds):
        for i, (simplifier, output) in enumerate(zip(SIMPLIFIERS, outputs)):
            start = time.perf_counter()
            simplifier(model, output)
            seconds[i] = min(seconds[i], time.perf_counter() - start)
    return [nodes_in(model), *map(nodes_in, outputs), *seconds]


def show(name: str, results: list[list[float]]) -> None:
    *nodes, theirs, ours = map(sum, zip(*results))
    times = f"{theirs:.3f} s", f"{ours:.3f} s", f"{theirs / ours:.1f}x"
    print(ROW.format(name, *(f"{count:.0f}" for count in nodes), *times), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--cache", type=Path, default=Path("build/zoo"), help="for the generated models")
    parser.add_argument("--each", action="store_true", help="give each case a row of its own")
    arguments = parser.parse_args()

    groups = {f"{kind} cases": sorted((CASES / kind).glob("*/model.onnx")) for kind in ("exporters", "field")}
    if arguments.each:
        groups = {model.parent.name: [model] for models in groups.values() for model in models}
    for source in sorted(zoo.MODELS.glob("*.graph")):
        groups[source.stem] = [zoo.Workload(source.stem, "", source, {}).model(arguments.cache)]

    print(
        ROW.format("Models", "Nodes", "After onnxsim", "After Ranvier", "onnxsim's time", "Ranvier's time", "Speed-up")
    )
    print("|---|" + "--:|" * 6)
    everything = []
    with tempfile.TemporaryDirectory() as folder:
        for name, models in groups.items():
            results = [race(model, Path(folder), arguments.rounds) for model in models]
            show(name, results)
            everything += results
    show("All", everything)


if __name__ == "__main__":
    main()
