"""Seeded ONNX graphs with nested loops and branches, broadcasts, empty tensors and changing shapes."""

import numpy as np

from random_graphs import operations, regions  # noqa: F401 - importing them registers their rules
from random_graphs.scope import Dim, Scope, Value, fixed

DTYPES = {"float": np.float32, "int64": np.int64, "int32": np.int32}


def generate(seed, runs=3):
    """The text of a valid graph, and inputs for it."""
    scope = Scope(seed)
    random = scope.random
    symbols = [Dim(name, random.choice((0, 0, 1)), 5) for name in "nmk"]
    inputs = []
    for index in range(random.randint(2, 3)):
        shape = tuple(random.choice([*symbols, fixed(random.randint(1, 5))]) for _ in range(random.randint(1, 3)))
        inputs.append(Value(f"x{index}", random.choice(("float", "float", *DTYPES)), shape, 4))
    # Each of its sizes is 1 on some runs, so only a run can tell what broadcasts.
    partner = Value("partner", inputs[0].dtype, tuple(Dim(f"p{i}", 0, 5) for i in range(inputs[0].rank)), 4)
    scope.values += inputs
    scope.values.append(scope.add("Sub", [inputs[0], partner], inputs[0], bound=8))
    scope.grow(random.randint(5, 14))

    outputs = [scope.node("Identity", [value]) for value in scope.unread()]
    # An input that has no shape makes the nodes after it wait for a run.
    ports = [value.declared(random.random() < 0.95) for value in (*inputs, partner)]
    text = f"g ({', '.join(ports)}) => ({', '.join(outputs)}) {scope.text()}"

    numbers = np.random.default_rng(seed)
    feeds = []
    for _ in range(runs):
        sizes = {dim.name: max(dim.least, random.choice((0, 1, 2, 2, 3, 3, 4, 5))) for dim in symbols}
        shapes = {value: [sizes.get(dim.name, dim.least) for dim in value.shape] for value in inputs}
        shapes[partner] = [random.choice((1, size)) for size in shapes[inputs[0]]]
        feeds.append({x.name: numbers.integers(-4, 5, shape).astype(DTYPES[x.dtype]) for x, shape in shapes.items()})
    return text, feeds
