"""The benchmark's workloads: graphs as real exporters wrote them, with seeded weights filled in on demand.

A `NAME.graph` file is an ONNX model whose large float initializers hold only "mean std", in their doc_string.
`workloads.json` gives each workload's group, model and inputs. One that names no model is run only when given a path.
"""

import json
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

MODELS = Path(__file__).resolve().parent / "models"

Inputs = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Workload:
    name: str
    group: str
    source: Path
    specs: dict[str, dict[str, Any]]

    def model(self, cache: Path) -> Path:
        """Return a runnable ONNX file, written once into `cache`."""
        if self.source.suffix != ".graph":
            return self.source
        data = self.source.read_bytes()
        target = cache / f"{self.source.stem}-{zlib.crc32(data):08x}.onnx"
        if not target.exists():
            model = onnx.load_from_string(data)
            _fill_weights(model)
            cache.mkdir(parents=True, exist_ok=True)
            partial = target.with_suffix(".part")
            partial.write_bytes(model.SerializeToString())
            partial.replace(target)
        return target

    def inputs(self, seed: str = "") -> Inputs:
        """Each spec has "shape", "dtype" (float32 by default), and "fill", "below" or "scale"."""
        inputs = {}
        for name, spec in self.specs.items():
            shape, random = spec["shape"], _random(name + seed)
            if "fill" in spec:
                values = np.full(shape, spec["fill"])
            elif "below" in spec:
                values = random.uniform(0, spec["below"], shape)
            else:
                values = random.standard_normal(shape) * spec.get("scale", 1.0)
            inputs[name] = np.asarray(values).astype(spec.get("dtype", "float32"))
        return inputs


def workloads(given_paths: dict[str, Path | None]) -> Iterator[Workload]:
    for name, entry in json.loads((MODELS / "workloads.json").read_text()).items():
        if source := MODELS / entry["model"] if "model" in entry else given_paths[name]:
            yield Workload(name, entry["group"], source, entry["inputs"])


def _random(name: str) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(name.encode()))


def _graphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _graphs(attribute.g)


def _fill_weights(model: onnx.ModelProto) -> None:
    for graph in _graphs(model.graph):
        for tensor in graph.initializer:
            if tensor.doc_string:
                mean, std = map(float, tensor.doc_string.split())
                values = _random(tensor.name).standard_normal(tuple(tensor.dims), np.float32)
                tensor.raw_data, tensor.doc_string = (values * std + mean).tobytes(), ""
