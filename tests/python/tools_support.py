"""What the tests of the model tools share."""

import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

import ranvier
from onnx_support import assert_same, by_onnxruntime, by_ranvier, parse
from test_onnx_cases import CASES, tensors

EXPORTERS = CASES / "exporters"
HOSTILE = '</script><img src=x onerror="window.pwned=1">\x1b[2J<!--'


def command(*arguments, status=0):
    environment = os.environ | {"PYTHONPATH": str(Path(ranvier.__file__).parents[1])}
    words = [sys.executable, "-m", "ranvier", *map(str, arguments)]
    done = subprocess.run(words, capture_output=True, text=True, timeout=120, env=environment)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def model_of(text, opset=17, **weights):
    """Each of `weights` is an array, or the shape of a random one. Nodes are named after their first outputs."""
    model = parse(text, opset)
    for name, value in weights.items():
        if isinstance(value, tuple):
            value = np.random.default_rng([*name.encode()]).uniform(-1, 1, value).astype(np.float32)
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
    return model


def saved(model, folder, name="model.onnx"):
    onnx.save(model, folder / name)
    return folder / name


def nodes(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from nodes(attribute.g)


def operators(model):
    return Counter(node.op_type for node in nodes(model.graph))


def shape_of(port):
    return [dim.dim_value if dim.HasField("dim_value") else dim.dim_param for dim in port.type.tensor_type.shape.dim]


def simplified(model, *all_feeds, **options):
    """The result, once it has passed the checker, and agreed in both engines with ONNX Runtime on the original."""
    result = onnx.load_from_string(ranvier.simplify(model, **options).model)
    onnx.checker.check_model(result, full_check=True)
    for feeds in all_feeds:
        wanted = by_onnxruntime(model, feeds)
        assert_same(by_onnxruntime(result, feeds), wanted)
        assert_same(by_ranvier(result, feeds), wanted)
    return result


def data_sets(case):
    """The inputs and outputs of each, and the case's tolerances."""
    spec = json.loads((case / "case.json").read_text())
    for folder in sorted(case.glob("test_data_set_*")):
        yield tensors(folder, "input"), list(tensors(folder, "output").values()), (spec["rtol"], spec["atol"])
