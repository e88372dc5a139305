"""Operators in each of their versions. The standard's own tests cover only the newest."""

import itertools
import re
import runpy
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.reference.ops.op_dequantize_packed import GGUF_BLOCK_SIZES, GGUF_FORMATS

import ranvier
from onnx_support import (
    assert_same,
    by_ranvier,
    by_reference,
    check_node,
    floats,
    ints,
    one_node,
    versions_of,
)

# The newest that ONNX Runtime implements.
PEER_OPSET = 23
INT64 = np.iinfo(np.int64)
IMAGE = floats(2, 4, 7, 6)
BLOCK = floats(2, 3, 4)


def case(op_type, *inputs, first=7, last=PEER_OPSET, **options):
    return [
        pytest.param(op_type, opset, inputs, options, id=f"{op_type}-{opset}")
        for opset in versions_of(op_type, first, last)
    ]


def f32(*values):
    return np.array(values, np.float32)


UNARY = "Abs Atan Ceil Cos Elu Erf Exp Floor HardSigmoid LeakyRelu Neg Relu Round Selu Sigmoid Sign Softplus Softsign"
REDUCTIONS = "ReduceL1 ReduceL2 ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSumSquare"

CASES = [
    *(case(name, BLOCK, last=21) for name in UNARY.split()),
    *(case(name, BLOCK, floats(3, 1)) for name in "Add Sub Mul Div Less Greater PRelu".split()),
    *(case(name, BLOCK, floats(4), floats(3, 1), first=8) for name in "Sum Mean Min Max".split()),
    *(case(name, BLOCK, axis=axis) for name in ("Softmax", "LogSoftmax", "Hardmax") for axis in (None, 0, 2)),
    *(case(name, BLOCK, axes=[2, 0], keepdims=0, last=17) for name in REDUCTIONS.split()),
    *(case(name, BLOCK, ints(-1, 1), first=18) for name in REDUCTIONS.split()),
    case("ReduceSum", BLOCK, axes=[1], last=12),
    case("ReduceSum", BLOCK, ints(), noop_with_empty_axes=1, first=13),
    case("ArgMax", BLOCK, axis=1, keepdims=0),
    case("Pow", f32(1.5, -2, 3), ints(2, 3, 0), first=12),
    case("Pow", ints(2, 3, 4), f32(0.5, 2, 3), first=12),
    case("Clip", BLOCK, min=-0.5, last=10),
    case("Clip", BLOCK, None, np.float32(0.5), first=11),
    case("IsInf", f32(np.inf, -np.inf, np.nan, 1), detect_negative=0),
    case("IsInf", np.array([np.inf, -np.inf, 1e300]), detect_positive=0),
    case("Dropout", BLOCK),
    case("Flatten", BLOCK, axis=3),
    case("Shape", BLOCK, start=-2, end=9, first=15),
    case("Reshape", BLOCK, ints(0, -1, 2)),
    case("Reshape", floats(0, 3), ints(3, 0), allowzero=1, first=14),
    case("Squeeze", floats(1, 3, 1)),
    case("Squeeze", floats(1, 3, 1), axes=[2], last=12),
    case("Squeeze", floats(1, 3, 1), ints(-1), first=13),
    case("Unsqueeze", BLOCK, axes=[4, 0], last=12),
    case("Unsqueeze", BLOCK, ints(-1, 1), first=13),
    case("Expand", floats(3, 1), ints(2, 1, 4)),
    case("Tile", floats(2, 1, 3), ints(2, 3, 1)),
    case("Slice", BLOCK, starts=[1, -3], ends=[99, -1], axes=[0, 2], last=9),
    case("Slice", BLOCK, ints(-1, 0), ints(-99, 3), ints(2, 1), ints(-2, 2), first=10),
    case("Split", BLOCK, axis=2, split=[1, 3], outputs=2, last=12),
    case("Split", BLOCK, axis=2, outputs=2, last=17),
    case("Split", BLOCK, ints(0, 3), axis=1, outputs=2, first=13),
    case("Split", floats(7), num_outputs=3, outputs=3, first=18),
    case("Concat", BLOCK, floats(2, 0, 4), floats(2, 1, 4), axis=1),
    case("Pad", BLOCK, pads=[0, 1, 2, 0, 0, -1], value=2.5, last=10),
    *(case("Pad", BLOCK, ints(0, 1, 2, 0, 2, 1), mode=mode, first=11) for mode in ("constant", "reflect", "edge")),
    case("Gather", BLOCK, ints(2, 0, 1).reshape(3, 1), axis=1),
    case("GatherND", BLOCK, ints(1, 2, 0, -1).reshape(2, 2)),
    case("Scatter", floats(3, 3), ints(1, 0, 2).reshape(1, 3), floats(1, 3), last=10),
    case("ReverseSequence", BLOCK, ints(1, 3), batch_axis=0, time_axis=1),
    case("ReverseSequence", BLOCK, ints(2, 1, 2)),
    case("OneHot", ints(0, 2, -1, 7), np.int64(3), f32(0, 5), axis=0, first=11),
    case("EyeLike", floats(3, 4), k=-1, dtype=7),
    case("Range", np.int64(9), np.int64(-2), np.int64(-3)),
    case("Range", np.int32(3), np.int32(1), np.int32(5)),
    case("Range", np.float32(0.5), np.float32(2), np.float32(0.4)),
    case("TopK", BLOCK, k=2, axis=1, outputs=2, last=9),
    case("TopK", BLOCK, ints(3), outputs=2, first=10),
    case("NonZero", BLOCK > 0),
    case("CumSum", BLOCK, np.int32(-2), exclusive=1, reverse=1),
    case("MatMul", floats(4), floats(2, 4, 3)),
    case("MatMul", floats(2, 1, 3, 4), floats(5, 4, 2)),
    case("Gemm", floats(4, 3), floats(5, 4), floats(3, 1), transA=1, transB=1, alpha=0.5, beta=2.0),
    case("Einsum", floats(2, 3, 3), floats(3, 4), floats(4, 2), equation="bii,ij,jb->jb", peer=by_reference),
    case("Einsum", floats(1, 2, 3), floats(5, 3, 4), equation="...ab,...bC", peer=by_reference),
    case("Conv", IMAGE, floats(6, 2, 3, 2), floats(6), group=2, pads=[1, 0, 2, 1], dilations=[2, 1], strides=[1, 2]),
    case("Conv", IMAGE, floats(3, 4, 2, 3), auto_pad="SAME_LOWER", strides=[2, 2]),
    case("Conv", floats(1, 2, 5, 4, 3), floats(3, 2, 2, 2, 2), auto_pad="VALID"),
    case("ConvTranspose", IMAGE, floats(4, 3, 3, 2), floats(6), group=2, strides=[2, 3], output_padding=[1, 0]),
    case("ConvTranspose", IMAGE, floats(4, 1, 3, 3), strides=[2, 2], auto_pad="SAME_UPPER"),
    case("MaxPool", IMAGE, kernel_shape=[3, 2], strides=[2, 2], auto_pad="SAME_UPPER"),
    case("MaxPool", IMAGE, kernel_shape=[2, 2], strides=[2, 2], outputs=2, storage_order=1, first=8),
    case("MaxPool", IMAGE, kernel_shape=[2, 3], strides=[2, 2], pads=[0, 1, 1, 0], ceil_mode=1, first=10),
    case("AveragePool", IMAGE, kernel_shape=[3, 3], pads=[1, 2, 0, 1], count_include_pad=1),
    case("LpPool", IMAGE, kernel_shape=[2, 2], p=3),
    case("GlobalLpPool", IMAGE, last=21),
    case("GlobalAveragePool", IMAGE),
    case("BatchNormalization", IMAGE, floats(4), floats(4) * 2, floats(4) + 1, floats(4) ** 2),
    case("BatchNormalization", BLOCK, *[floats(3, 4) ** 2] * 4, spatial=0, last=8),
    case("InstanceNormalization", IMAGE, floats(4), floats(4) + 1),
    case("LayerNormalization", BLOCK, floats(3, 4), floats(3, 4), axis=1, outputs=3),
    case("LayerNormalization", BLOCK, floats(4), axis=1, peer=by_reference),
    case("LRN", IMAGE, size=3, alpha=0.1),
    case("DepthToSpace", IMAGE, blocksize=2),
    *(case("Upsample", IMAGE, scales=[1.0, 1.0, 2.0, 1.5], mode=mode, last=8) for mode in ("nearest", "linear")),
    *(case("Upsample", IMAGE, f32(1, 1, 3, 1.7), mode=mode, first=9, last=9) for mode in ("nearest", "linear")),
    *(case("Resize", IMAGE, f32(1, 1, 0.6, 2), mode=mode, last=10) for mode in ("nearest", "linear")),
    *(case("Resize", IMAGE, f32(), f32(1, 1, 0.5, 1.3), mode=mode, first=11) for mode in ("nearest", "linear")),
    case("Resize", IMAGE, f32(), f32(), ints(2, 4, 3, 11), mode="cubic", first=11, last=12),
    case("Resize", IMAGE, None, None, ints(2, 4, 3, 11), mode="cubic", first=13),
    case("GridSample", IMAGE, floats(2, 3, 5, 2), padding_mode="reflection"),
    case("RoiAlign", IMAGE, f32(0, 1, 5, 6, 2, 2, 2.5, 9).reshape(2, 4), ints(1, 0), output_height=2, last=21),
    case(
        "MaxRoiPool",
        IMAGE,
        f32(1, 0, 1, 9, 11, 0, 5, 7, 30, 8).reshape(2, 5),
        pooled_shape=[2, 3],
        spatial_scale=0.5,
        last=21,
    ),
    case("QuantizeLinear", BLOCK, np.float32(0.01), np.int8(-3)),
    case("DequantizeLinear", np.arange(6, dtype=np.uint8).reshape(2, 3), f32(1, 2, 3), np.uint8([1, 0, 9]), first=13),
    case("DFT", floats(2, 30, 2), np.int64(35), atol=1e-4),
    case("Unique", ints(3, 1, 3, 7, 1), sorted=0, outputs=4),
    case("SplitToSequence", BLOCK, np.int64(3), axis=2),
]


@pytest.mark.parametrize("op_type, opset, inputs, options", list(itertools.chain(*CASES)))
def test_operator(op_type, opset, inputs, options):
    check_node(op_type, opset, inputs, **options)


@pytest.mark.parametrize("domain, left_out", [("", {"ImageDecoder"}), ("ai.onnx.ml", set())])
def test_every_standard_operator_is_covered_from_its_first_version(domain, left_out):
    manual = (Path(__file__).parents[2] / "docs" / "operators.md").read_text()
    table = manual.partition(f"### {domain or 'ai.onnx'}\n")[2].partition("###")[0]
    covered = {
        name: int(since) for since, names in re.findall(r"\| (\d+) \| (.*) \|", table) for name in names.split(", ")
    }
    schemas = [s for s in onnx.defs.get_all_schemas_with_history() if s.domain == domain]
    assert {s.name for s in schemas if covered.get(s.name, 99) > max(s.since_version, 1 if domain else 7)} == left_out
    newest = max(s.since_version for s in schemas)
    subject = ("Binarizer", newest, [floats(2)]) if domain else ("Neg", newest, [floats(2)])
    ranvier.build(one_node(*subject, domain=domain)[0])


def test_the_tables_taken_from_the_standard_are_up_to_date():
    tables = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "standard_tables.py"))["tables"]()
    assert {path: path.read_text() for path in tables} == tables


@pytest.mark.parametrize("name, kind", GGUF_FORMATS.items())
def test_packed_blocks_of_any_bytes(name, kind):
    elements, size = GGUF_BLOCK_SIZES[kind]
    packed = np.random.default_rng(0).integers(0, 256, 48 * size, np.uint8)
    with np.errstate(all="ignore"):
        options = {"format": name, "shape": [24, 2 * elements], "peer": by_reference, "rtol": 1e-6, "atol": 0}
        check_node("DequantizePacked", 29, [packed], **options)


def test_a_regular_expression_takes_time_in_proportion_to_its_text():
    texts = np.array(["a" * 1_000_000, "a" * 1_000_000 + "!", "", "αβγ"], object)
    model, feeds = one_node("RegexFullMatch", 20, [texts], pattern=r"(a*)*(a|aa)+|\p{Greek}{3}")
    assert ranvier.build(model).run(feeds)["out0"].tolist() == [True, False, False, True]


def sliced_by_the_standard(x, start, end, step):
    """As Python's slices, except that a backward start before the first element means the first."""
    return x[max(start, -len(x)) if step < 0 and len(x) else start : end : step]


@pytest.mark.parametrize("fed", [1, 5])
def test_slice_clamps_any_bounds(fed):
    bounds = [INT64.min, -(2**32) - 1, -6, -2, 0, 3, 5, 2**32 + 1, INT64.max]
    engine = None
    for start, end, step in itertools.product(bounds, bounds, [INT64.min, -2, -1, 1, 3, INT64.max]):
        inputs = [floats(5), ints(start), ints(end), ints(0), ints(step)]
        model, feeds = one_node("Slice", 13, inputs, fed=fed, declared="rank")
        engine = engine if engine and fed == 5 else ranvier.build(model, threads=1)
        for x in (floats(5), floats(1), floats(0)):
            assert_same(engine.run({**feeds, "in0": x})["out0"], sliced_by_the_standard(x, start, end, step))


RECURRENT = {"RNN": (1, 1), "GRU": (3, 1), "LSTM": (4, 2)}


def recurrent_inputs(op_type, direction, lengths=None):
    gates, states = RECURRENT[op_type]
    count = 2 if direction == "bidirectional" else 1
    weights = [floats(count, gates * 5, 4) / 2, floats(count, gates * 5, 5) / 2, floats(count, gates * 10)]
    return [floats(6, 3, 4), *weights, lengths, *[floats(count, 3, 5) * (i + 1) for i in range(states)]]


@pytest.mark.parametrize("lengths", [None, np.int32([6, 0, 2])], ids=["whole", "ragged"])
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize("op_type", RECURRENT)
def test_recurrent(op_type, direction, lengths):
    inputs = recurrent_inputs(op_type, direction, lengths)
    for opset in versions_of(op_type):
        check_node(op_type, opset, inputs, outputs=1 + RECURRENT[op_type][1], hidden_size=5, direction=direction)


@pytest.mark.parametrize(
    "op_type, attributes",
    [
        ("GRU", {"linear_before_reset": 1}),
        ("GRU", {"clip": 0.5}),
        ("LSTM", {"clip": 0.5}),
        ("LSTM", {"input_forget": 1}),
        ("LSTM", {"activations": ["HardSigmoid", "Softsign", "Elu"] * 2, "activation_alpha": [0.3, 0.5, 0.1, 0.7]}),
        (
            "RNN",
            {"activations": ["Affine", "ScaledTanh"], "activation_alpha": [0.5, 2.0], "activation_beta": [1.0, 0.5]},
        ),
    ],
)
def test_recurrent_attributes(op_type, attributes):
    inputs = recurrent_inputs(op_type, "bidirectional") + [floats(2, 15)] * (op_type == "LSTM")
    check_node(op_type, 14, inputs, outputs=2, hidden_size=5, direction="bidirectional", **attributes)


@pytest.mark.parametrize(
    "op_type, attributes, mean, deviation",
    [
        ("RandomNormalLike", {"mean": 3.0, "scale": 2.0}, 3, 2),
        ("RandomUniformLike", {"low": 1.0, "high": 4.0}, 2.5, 3 / 12**0.5),
        ("Bernoulli", {}, 0.2, 0.4),
    ],
)
def test_random_numbers_follow_their_law_and_seed(op_type, attributes, mean, deviation):
    model, feeds = one_node(op_type, 22, [np.full((200, 200), 0.2, np.float32)], seed=5.0, **attributes)
    engine = ranvier.build(model)
    first, second = engine.run(feeds)["out0"], engine.run(feeds)["out0"]
    # Four standard errors of 40,000 draws.
    assert_same(np.float64([first.mean(), first.std()]), np.float64([mean, deviation]), 0, deviation / 50)
    assert not np.array_equal(first, second)
    assert_same(by_ranvier(model, feeds)[0], first)


def test_multinomial_follows_its_weights():
    logits = f32(0, -np.inf, np.log(3)).reshape(1, 3)
    (draws,) = by_ranvier(*one_node("Multinomial", 22, [logits], sample_size=10000, seed=1.0))
    assert_same(np.bincount(draws[0]) / 10000, np.array([0.25, 0, 0.75]), 0.07, 0)


def test_dropout_in_training_scales_what_it_keeps():
    x = floats(100, 100)
    y, mask = by_ranvier(*one_node("Dropout", 22, [x, np.float32(0.75), np.True_], outputs=2, seed=1))
    assert_same(y, x * mask * 4)
    assert 0.23 < mask.mean() < 0.27


@pytest.mark.parametrize("name, attributes", [("RandomNormal", {"scale": 2.0}), ("RandomUniform", {"low": -3.0})])
def test_a_random_operator_with_a_shape_draws_as_the_one_with_an_input(name, attributes):
    wanted = by_ranvier(*one_node(f"{name}Like", 22, [floats(5, 3)], seed=1.0, **attributes))
    assert_same(by_ranvier(*one_node(name, 22, [], shape=[5, 3], seed=1.0, **attributes)), wanted, 0, 0)


def test_simplified_layer_normalization():
    check_node("SimplifiedLayerNormalization", 17, [floats(2, 3, 8), floats(8)], axis=-1, epsilon=0.01)
