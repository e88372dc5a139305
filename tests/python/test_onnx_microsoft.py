"""The operators of com.microsoft, against ONNX Runtime."""

import numpy as np
import pytest
from ml_dtypes import int4
from onnx import helper

import ranvier
from onnx_support import assert_same, by_onnxruntime, by_ranvier, check_model, check_node, floats, ints, one_node


def codes(*shape, dtype=np.uint8):
    return np.random.default_rng(shape).integers(0, 256, shape).astype(dtype)


def i32(*values):
    return np.array(values, np.int32)


X = floats(2, 3, 16)
GAIN = floats(16)
MASK = i32(1, 1, 1, 1, 1, 0).reshape(2, 3)
ANGLES = [np.cos(floats(9, 8)), np.sin(floats(9, 8))]
PROJECTION = [X, floats(16, 48) / 4, floats(48)]
EMBEDDINGS = [floats(5, 16), floats(4, 16), floats(2, 16), GAIN, GAIN + 1]
GROUPED = {"num_heads": 4, "kv_num_heads": 2, "outputs": 3}
PROMPT = [floats(2, 3, 64), floats(2, 3, 32), floats(2, 3, 32) + 1]
TOKEN = [floats(2, 1, 64), floats(2, 1, 32), floats(2, 1, 32) + 1]
CACHE = [floats(2, 2, 4, 16), floats(2, 2, 4, 16) - 1]
IMAGE = floats(2, 4, 5, 6)
CONV = [IMAGE, floats(3, 4, 3, 3), floats(3)]
GEMM = [floats(3, 16), floats(5, 16), floats(5)]
SCALE, ZERO = np.float32(0.0123), np.uint8(120)
BLOCKS = {"K": 48, "N": 5, "block_size": 16}
# The int8 weights keep to 7 bits, because without VNNI the sums of ONNX Runtime saturate beyond that.
QUANTIZED_PROJECTION = [codes(2, 3, 16), codes(16, 48, dtype=np.int8) // 2, floats(48), SCALE]
QGEMM = [
    codes(3, 16),
    SCALE,
    ZERO,
    codes(5, 16, dtype=np.int8) // 2,
    floats(5) / 99,
    np.zeros(5, np.int8),
    i32(*range(5)) * 99,
]
QUANTIZED_EMBEDDINGS = [codes(5, 16), codes(4, 16), codes(2, 16), codes(16), codes(16)[::-1], MASK]


def quantized(*shape, dtype=np.uint8):
    """The codes, the scale and the zero point."""
    return [codes(*shape, dtype=dtype), np.float32(0.0031 * sum(shape)), dtype(100 if dtype == np.uint8 else -9)]


MICROSOFT = [
    ("Gelu", [X], {}),
    ("BiasGelu", [X, GAIN], {}),
    ("FastGelu", [X, GAIN], {}),
    ("QuickGelu", [X], {}),
    ("FusedMatMul", [X, floats(2, 5, 16)], {"transB": 1, "alpha": 0.5}),
    ("FusedMatMul", [floats(4, 2, 3), floats(4, 2, 5)], {"transBatchA": 1, "transBatchB": 1, "transA": 1}),
    ("SkipLayerNormalization", [X, floats(3, 16), GAIN, GAIN + 1, GAIN * 2], {"epsilon": 0.1}),
    ("SkipSimplifiedLayerNormalization", [X, X * X, GAIN, GAIN + 1], {}),
    ("EmbedLayerNormalization", [MASK * 4, 1 - MASK, *EMBEDDINGS, MASK], {"outputs": 3}),
    ("DynamicQuantizeMatMul", [X, codes(16, 4), floats(4) / 99, codes(4), floats(4)], {}),
    ("MatMulIntegerToFloat", [codes(3, 16), codes(16, 4), np.float32(0.01), floats(4) / 99, np.uint8(9)], {}),
    ("MatMulNBits", [floats(3, 40), codes(5, 3, 8), floats(5, 3)], {"K": 40, "N": 5, "block_size": 16, "bits": 4}),
    (
        "MatMulNBits",
        [floats(3, 48), codes(5, 3, 8), floats(5, 3), codes(5, 2), None, floats(5)],
        {"K": 48, "N": 5, "block_size": 16, "bits": 4},
    ),
    ("Attention", PROJECTION, {"num_heads": 2}),
    ("Attention", [*PROJECTION, MASK, None, floats(1, 2, 3, 3)], {"num_heads": 2, "scale": 0.2}),
    ("Attention", [*PROJECTION, i32(3, 2)], {"num_heads": 4, "qkv_hidden_sizes": [12, 12, 24]}),
    ("Attention", [*PROJECTION, i32(3, 2, 1, 0)], {"num_heads": 2}),
    ("Attention", [*PROJECTION, None, floats(2, 2, 2, 5, 8)], {"num_heads": 2, "unidirectional": 1, "outputs": 2}),
    ("MultiHeadAttention", [X, X + 1, X * X, floats(48), MASK], {"num_heads": 2}),
    ("MultiHeadAttention", [X, floats(2, 2, 5, 8), floats(2, 2, 5, 8) + 1, floats(48)], {"num_heads": 2}),
    (
        "MultiHeadAttention",
        [X, X + 1, X * X, None, None, floats(2, 1, 3, 8), floats(2, 2, 5, 8), floats(2, 2, 5, 8) * 2],
        {"num_heads": 2, "unidirectional": 1, "outputs": 3},
    ),
    ("RotaryEmbedding", [floats(2, 3, 32), ints(4), *ANGLES], {}),
    (
        "RotaryEmbedding",
        [floats(2, 2, 3, 20), ints(0, 8, 2, 3, 1, 1).reshape(2, 3), *ANGLES],
        {"interleaved": 1, "rotary_embedding_dim": 16, "num_heads": 2},
    ),
    ("GroupQueryAttention", [*PROMPT, None, None, i32(2, 2), i32(3)], GROUPED),
    ("GroupQueryAttention", [floats(2, 3, 128), None, None, None, None, i32(2, 2), i32(3)], GROUPED),
    ("GroupQueryAttention", [*TOKEN, *CACHE, i32(4, 4), i32(5), *ANGLES], {**GROUPED, "do_rotary": 1}),
    ("GroupQueryAttention", [*TOKEN, *CACHE, i32(4, 4), i32(5)], {**GROUPED, "local_window_size": 2}),
    ("GroupQueryAttention", [*TOKEN, *CACHE, i32(4, 4), i32(5)], {**GROUPED, "softcap": 0.7, "k_quant_type": "NONE"}),
    ("GroupQueryAttention", [*PROMPT, None, None, i32(2, 2), i32(3)], {**GROUPED, "smooth_softmax": 1}),
    ("GroupQueryAttention", [*PROMPT, None, None, i32(2, 2), i32(3)], {**GROUPED, "causal": 0}),
    (
        "GroupQueryAttention",
        [*TOKEN, *CACHE, i32(4, 4), i32(5), *ANGLES, ints(7, 2).reshape(2, 1), floats(2, 1, 1, 5), floats(4)],
        {**GROUPED, "do_rotary": 1, "rotary_interleaved": 1},
    ),
    ("MultiHeadAttention", [X, floats(2, 5, 16), floats(2, 5, 8), None, i32(5, 2)], {"num_heads": 2}),
    ("MultiHeadAttention", [X[:, :1], floats(2, 2, 5, 8), floats(2, 2, 5, 8)], {"num_heads": 2, "unidirectional": 1}),
    ("Attention", [*PROJECTION, i32(*codes(18) % 2).reshape(2, 3, 3) | np.eye(3, dtype=np.int32)], {"num_heads": 2}),
    ("QAttention", [*QUANTIZED_PROJECTION, SCALE / 4, MASK, ZERO, np.int8(3)], {"num_heads": 2}),
    (
        "QAttention",
        [*QUANTIZED_PROJECTION, floats(48) / 300, None, ZERO, np.zeros(48, np.int8), floats(2, 2, 2, 5, 8)],
        {"num_heads": 2, "unidirectional": 1, "outputs": 2},
    ),
    (
        "QEmbedLayerNormalization",
        [MASK * 4, 1 - MASK, *QUANTIZED_EMBEDDINGS, *(SCALE * np.arange(1, 6, dtype=np.float32)), *codes(5)],
        {"outputs": 2},
    ),
    ("QuickGelu", [X], {"alpha": 1.0}),
    ("TransposeMatMul", [X, floats(5, 16)], {"transB": 1}),
    ("FusedConv", CONV, {"activation": "Relu", "pads": [1, 0, 1, 0]}),
    ("FusedConv", CONV[:2], {"activation": "Clip", "activation_params": [-1.0, 2.0]}),
    ("FusedConv", [*CONV, floats(2, 3, 3, 4)], {"activation": "HardSigmoid", "activation_params": [0.1, 0.4]}),
    *(("FusedGemm", GEMM, {"transB": 1, "activation": name}) for name in ("Sigmoid", "Softplus", "Softsign", "Tanh")),
    *(
        ("FusedGemm", GEMM, {"transB": 1, "alpha": 0.5, "activation": name, "activation_alpha": 0.3})
        for name in ("Elu", "LeakyRelu", "ThresholdedRelu")
    ),
    ("FusedGemm", GEMM, {"transB": 1, "activation": "Selu", "activation_alpha": 0.3, "activation_gamma": 2.0}),
    *(
        ("MatMulNBits", [floats(2, 3, 48), codes(5, 3, 2 * bits), floats(15) / 9, *zero], {**BLOCKS, "bits": bits})
        for bits in (2, 4, 8)
        for zero in ([], [codes(5, -(-3 * bits // 8))])
    ),
    ("MatMulNBits", [floats(3, 48), codes(5, 3, 8), floats(5, 3), floats(5, 3) + 8], {**BLOCKS, "bits": 4}),
    (
        "MatMulNBits",
        [floats(3, 48), codes(5, 3, 8), floats(5, 3), floats(5, 3) + 8, i32(*codes(48) % 3)],
        {**BLOCKS, "bits": 4},
    ),
    *(
        ("MatMulBnb4", [floats(3, 21), codes(53), floats(7)], {"K": 21, "N": 5, "block_size": 16, "quant_type": kind})
        for kind in (0, 1)
    ),
    ("GatherBlockQuantized", [codes(5, 24), ints(4, 0, -1, 2).reshape(2, 2), floats(5, 3)], {"block_size": 16}),
    ("GatherBlockQuantized", [codes(5, 24), ints(3), floats(5, 3), codes(5, 2)], {"block_size": 16}),
    ("GatherBlockQuantized", [codes(5, 40), ints(3), floats(5, 3), codes(5, 3)], {"block_size": 16, "bits": 8}),
    ("QuantizeLinear", [X, SCALE, ZERO], {}),
    ("DequantizeLinear", [codes(2, 3), floats(3), codes(3)], {"axis": 1}),
    ("QGemm", QGEMM, {"transB": 1, "alpha": 0.5}),
    ("QGemm", [*QGEMM, SCALE * 4, ZERO], {"transB": 1}),
    ("QLinearAdd", [*quantized(3, 8), *quantized(8), SCALE * 3, ZERO], {}),
    ("QLinearMul", [*quantized(3, 8, dtype=np.int8), *quantized(3, 1, dtype=np.int8), SCALE * 3, np.int8(5)], {}),
    ("QLinearSigmoid", [*quantized(3, 8), SCALE / 3, None], {}),
    ("QLinearLeakyRelu", [*quantized(3, 8), SCALE * 3, ZERO], {"alpha": 0.2}),
    ("QLinearConcat", [SCALE, ZERO, *quantized(2, 3), *quantized(2, 5)], {"axis": 1}),
    ("QLinearWhere", [floats(8) > 0, *quantized(3, 8), *quantized(8), SCALE, ZERO], {}),
    ("QLinearGlobalAveragePool", [*quantized(2, 3, 4, 5), SCALE, ZERO], {"channels_last": 1}),
    ("QLinearAveragePool", [*quantized(2, 3, 4, 5), SCALE * 3, ZERO], {"kernel_shape": [2, 3], "pads": [0, 1, 0, 1]}),
]


@pytest.mark.parametrize("op_type, inputs, options", MICROSOFT)
def test_microsoft(op_type, inputs, options):
    check_node(op_type, 1, inputs, domain="com.microsoft", **options)


def node(op_type, inputs, fed=1, **options):
    return one_node(op_type, 1, inputs, fed=fed, domain="com.microsoft", **options)


@pytest.mark.parametrize("opset", [11, 13])
def test_quantized_softmax(opset):
    model, feeds = node("QLinearSoftmax", [*quantized(2, 3, 4), np.float32(1 / 256), np.uint8(0)], axis=1)
    model.graph.node[0].attribute.append(helper.make_attribute("opset", opset))
    check_model(model, feeds)


@pytest.mark.parametrize("axis", [0, 1])
def test_gather_from_int4_blocks(axis):
    inputs = [codes(20, 3, dtype=int4), ints(2, 0), floats(2, 3), codes(2, 3, dtype=int4)]
    check_model(*node("GatherBlockQuantized", inputs, fed=0, block_size=16, quantize_axis=0, gather_axis=axis))


@pytest.mark.parametrize("inputs, lengths", [([*PROMPT, None, None], (1, 2)), ([*TOKEN, *CACHE], (1, 4))])
def test_grouped_attention_over_sequences_of_different_lengths(inputs, lengths):
    model, feeds = node(
        "GroupQueryAttention", [*inputs, i32(*lengths), i32(lengths[1] + 1), *ANGLES], do_rotary=1, **GROUPED
    )
    (y, *cache), (wanted_y, *wanted_cache) = by_ranvier(model, feeds), by_onnxruntime(model, feeds)
    # What lies beyond a sequence's length is not specified.
    for row, last in enumerate(lengths):
        assert_same(y[row, : last + 1], wanted_y[row, : last + 1])
        assert_same([x[row, :, : last + 1] for x in cache], [x[row, :, : last + 1] for x in wanted_cache])


def test_one_engine_takes_a_prompt_and_then_decodes():
    cache = [floats(2, 2, 0, 16)] * 2
    model, _ = node(
        "GroupQueryAttention", [*PROMPT, *cache, i32(2, 2), i32(3), *ANGLES], 7, declared="rank", do_rotary=1, **GROUPED
    )
    all_feeds = []
    for total, step in enumerate([PROMPT, TOKEN, TOKEN], 3):
        all_feeds.append(
            {f"in{i}": x for i, x in enumerate([*step, *cache, i32(total, total) - 1, np.array(i32(total))])}
        )
        cache = by_onnxruntime(model, all_feeds[-1])[1:]
    check_model(model, *all_feeds)


# ONNX Runtime runs the next operators only on a GPU, so they are compared with what it gives for their parts.


def standard(op_type, *inputs, **attributes):
    return by_onnxruntime(*one_node(op_type, 21, inputs, **attributes))[0]


def test_gelu_layers():
    a, b = np.split(X + GAIN, 2, axis=-1)
    assert_same(by_ranvier(*node("BiasSplitGelu", [X, GAIN])), [a * standard("Gelu", b)])
    assert_same(by_ranvier(*node("BiasAdd", [X, GAIN, X * X])), [X + GAIN + X * X])
    wanted = standard("Gelu", X @ PROJECTION[1] + PROJECTION[2], approximate="tanh")
    assert_same(by_ranvier(*node("GemmFastGelu", PROJECTION)), [wanted])


def test_image_layers():
    def last(x):
        return np.moveaxis(x, 1, -1)

    wanted = standard("Conv", *CONV, strides=[2, 1])
    assert_same(by_ranvier(*node("NhwcConv", [last(IMAGE), last(CONV[1]), CONV[2]], strides=[2, 1])), [last(wanted)])

    gain, bias, skip = floats(4), floats(4) + 1, floats(2, 4)
    wanted = standard("GroupNormalization", IMAGE, gain, bias, num_groups=2)
    assert_same(by_ranvier(*node("GroupNorm", [IMAGE, gain, bias], groups=2, activation=0, channels_last=0)), [wanted])

    total = IMAGE + (skip + gain)[:, :, None, None]
    y = standard("GroupNormalization", total, gain, bias, num_groups=2)
    got = by_ranvier(*node("SkipGroupNorm", [last(IMAGE), gain, bias, skip, gain], groups=2, activation=1, outputs=2))
    assert_same(got, [last(y * standard("Sigmoid", y)), last(total)])


@pytest.mark.parametrize("first_packed", [0, 1])
def test_packed_attention_inputs(first_packed):
    parts = [X, X + 1, X * X]
    packed = np.stack([x.reshape(2, 3, 2, 8) for x in parts[first_packed:]], axis=3)
    got = by_ranvier(*node("MultiHeadAttention", [*parts[:first_packed], packed], num_heads=2))
    assert_same(got, by_onnxruntime(*node("MultiHeadAttention", parts, num_heads=2)))


@pytest.mark.parametrize(
    "op_type, inputs, options, message",
    [
        ("Attention", PROJECTION, {"num_heads": 2, "do_rotary": 1}, "'do_rotary' is not supported"),
        ("Attention", PROJECTION, {"num_heads": 2, "qkv_hidden_sizes": [-2, 2, 48]}, "a width of -2"),
        ("Attention", [*PROJECTION, i32(1, 2, 3)], {"num_heads": 2}, "a mask of 3 values"),
        ("FusedConv", CONV, {"activation": "Round"}, "'Round' is not supported"),
        ("FusedConv", CONV, {"activation": "Clip"}, "needs at least . parameters"),
        ("GroupQueryAttention", [*TOKEN, *CACHE, i32(4, 4), i32(5), *[None] * 5, SCALE], GROUPED, "input 12"),
        ("MatMulNBits", [floats(3, 48), codes(5, 3, 6), floats(15)], {**BLOCKS, "bits": 3}, "2, 4 or 8"),
        ("MatMulNBits", [floats(3, 48), codes(5, 3, 8), floats(15)], {**BLOCKS, "K": -48}, "'K' is -48"),
        ("MatMulBnb4", [floats(3, 48), codes(99), floats(15)], {**BLOCKS, "quant_type": 0}, "needs 240 values"),
    ],
)
def test_refusal(op_type, inputs, options, message):
    with pytest.raises(ranvier.Error, match=message):
        ranvier.build(node(op_type, inputs, **options)[0])
