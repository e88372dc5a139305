"""Makes small models, and compares what Ranvier gives for them with what a peer does."""

import numpy as np
import onnx
import onnx.parser
import onnxruntime
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import ranvier

NEWEST_OPSET = 29
# How much a model says of its inputs' shapes: the sizes, the rank alone, or nothing.
DECLARATIONS = ("sizes", "rank", "nothing")


def floats(*shape, dtype=np.float32):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def ints(*values):
    return np.array(values, np.int64)


def parse(text, opset=21):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}, "local": 1]>\n{text}')


def versions_of(op_type, first=7, last=NEWEST_OPSET):
    """The opsets from `first` to `last` in which the operator appears or changes."""
    schemas = [s for s in onnx.defs.get_all_schemas_with_history() if s.name == op_type and not s.domain]
    return sorted({max(s.since_version, first) for s in schemas if s.since_version <= last and not s.deprecated})


def port(name, value, declared="sizes"):
    shape = {"sizes": value.shape, "rank": [None] * value.ndim, "nothing": None}[declared]
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), shape)


def one_node(op_type, opset, inputs, *, fed=1, declared="sizes", outputs=1, domain="", **attributes):
    """A model of one node, and its feeds. The first `fed` inputs are fed, the others constant, and None is left out."""
    given = {f"in{i}": np.asarray(value) for i, value in enumerate(inputs) if value is not None}
    feeds = {name: value for name, value in given.items() if int(name[2:]) < fed}
    names = [f"out{i}" for i in range(outputs)]
    operands = [f"in{i}" if value is not None else "" for i, value in enumerate(inputs)]
    graph = helper.make_graph(
        [helper.make_node(op_type, operands, names, "subject", domain=domain, **attributes)],
        "one_node",
        [port(name, value, declared) for name, value in feeds.items()],
        [helper.make_empty_tensor_value_info(name) for name in names],
        [numpy_helper.from_array(value, name) for name, value in given.items() if name not in feeds],
    )
    sets = [helper.make_opsetid(domain, opset)] + ([helper.make_opsetid("", 21)] if domain else [])
    return helper.make_model(graph, opset_imports=sets, ir_version=10), feeds


def onnxruntime_session(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def by_onnxruntime(model, feeds):
    return onnxruntime_session(model).run(None, feeds)


def by_reference(model, feeds):
    return ReferenceEvaluator(model).run(None, feeds)


def by_ranvier(model, feeds):
    return list(ranvier.build(model, threads=1).run(feeds).values())


def assert_same(got, wanted, rtol=1e-4, atol=1e-5):
    if wanted is None or got is None:
        assert got is wanted
    elif isinstance(wanted, list | tuple):
        assert isinstance(got, list) and len(got) == len(wanted)
        for got_item, wanted_item in zip(got, wanted):
            assert_same(got_item, wanted_item, rtol, atol)
    else:
        wanted = np.asarray(wanted)
        wanted = wanted.astype(object) if wanted.dtype.kind == "U" else wanted
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        if "float" in wanted.dtype.name:
            np.testing.assert_allclose(got.astype(np.float64), wanted.astype(np.float64), rtol, atol)
        else:
            np.testing.assert_array_equal(got, wanted)


def check_node(op_type, opset, inputs, *, peer=by_onnxruntime, rtol=1e-4, atol=1e-5, **options):
    """One node agrees with the peer, however much is known of its inputs when it is built."""
    wanted = peer(*one_node(op_type, opset, inputs, fed=len(inputs), **options))
    for declared, fed in [("sizes", 1), ("rank", 1), ("rank", len(inputs)), ("nothing", len(inputs))]:
        model, feeds = one_node(op_type, opset, inputs, fed=fed, declared=declared, **options)
        assert_same(by_ranvier(model, feeds), wanted, rtol, atol)


def check_model(model, *all_feeds, peer=by_onnxruntime):
    """One engine agrees with the peer on each of the feeds in turn."""
    engine = ranvier.build(model, threads=1)
    for feeds in all_feeds:
        assert_same(list(engine.run(feeds).values()), peer(model, feeds))
