"""The operators of ai.onnx.ml and com.microsoft, against ONNX Runtime."""

import numpy as np
import pytest

import ranvier
from onnx_support import by_reference, check_node, floats, ints, one_node


def codes(*shape, dtype=np.uint8):
    return np.random.default_rng(shape).integers(0, 256, shape).astype(dtype)


def i32(*values):
    return np.array(values, np.int32)


def strings(*values):
    return np.array(values, object)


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
]


@pytest.mark.parametrize("op_type, inputs, options", MICROSOFT)
def test_microsoft(op_type, inputs, options):
    check_node(op_type, 1, inputs, domain="com.microsoft", **options)


def test_an_attribute_that_would_change_the_result_is_refused():
    model, _ = one_node("Attention", 1, PROJECTION, domain="com.microsoft", num_heads=2, do_rotary=1)
    with pytest.raises(ranvier.Error, match="'do_rotary' is not supported"):
        ranvier.build(model)


ROWS = floats(8, 3)
GAPS = np.where(ROWS > 0.8, np.nan, ROWS)
LINEAR = {"coefficients": floats(9).tolist(), "intercepts": [0.5, -1.0, 0.0]}
TREES = {
    "nodes_treeids": [0, 0, 0, 0, 0, 1, 1, 1],
    "nodes_nodeids": [0, 1, 2, 3, 4, 0, 1, 2],
    "nodes_modes": ["BRANCH_LEQ", "BRANCH_GT", "LEAF", "LEAF", "LEAF", "BRANCH_LT", "LEAF", "LEAF"],
    "nodes_featureids": [0, 2, 0, 0, 0, 1, 0, 0],
    "nodes_values": [0.3, -0.2, 0.0, 0.0, 0.0, 0.1, 0.0, 0.0],
    "nodes_truenodeids": [1, 3, 0, 0, 0, 1, 0, 0],
    "nodes_falsenodeids": [2, 4, 0, 0, 0, 2, 0, 0],
    "nodes_missing_value_tracks_true": [1, 0, 0, 0, 0, 0, 0, 0],
    "base_values": [0.1, 0.2, -0.3],
}


def votes(prefix):
    columns = {"treeids": [0, 0, 0, 0, 1, 1], "nodeids": [2, 3, 3, 4, 1, 2], "ids": [0, 1, 2, 0, 2, 1]}
    return {f"{prefix}_{name}": column for name, column in {**columns, "weights": floats(6).tolist()}.items()}


# ONNX Runtime leaves the base value out of a target that no leaf votes for; the standard's reference adds it.
REGRESSOR = {**TREES, **votes("target"), "n_targets": 3, "base_values": None}

CLASSICAL = [
    ("ArrayFeatureExtractor", 1, [floats(5), ints(4, 0)], {}),
    ("Binarizer", 1, [ROWS], {"threshold": 0.3}),
    ("CategoryMapper", 1, [strings("b", "z")], {"cats_strings": ["a", "b"], "cats_int64s": [7, 9]}),
    ("CategoryMapper", 1, [ints(9, 1)], {"cats_strings": ["a", "b"], "cats_int64s": [7, 9], "default_string": "?"}),
    ("FeatureVectorizer", 1, [ROWS, floats(8, 2)], {"inputdimensions": [2, 4]}),
    ("Imputer", 1, [GAPS], {"imputed_value_floats": [1.0, 2.0, 3.0], "replaced_value_float": np.nan}),
    ("Imputer", 1, [ints(1, 5, 2)], {"imputed_value_int64s": [8], "replaced_value_int64": 5}),
    ("LabelEncoder", 1, [strings("b", "z")], {"classes_strings": ["a", "b"]}),
    ("LabelEncoder", 2, [np.float32([1.5, 2, -0.0])], {"keys_floats": [0.0, 1.5], "values_strings": ["no", "yes"]}),
    *(("Normalizer", 1, [np.vstack([ROWS, ROWS[:1] * 0])], {"norm": norm}) for norm in ("MAX", "L1", "L2")),
    ("OneHotEncoder", 1, [strings("b", "z", "a")], {"cats_strings": ["a", "b"]}),
    ("OneHotEncoder", 1, [np.float32([4, 2])], {"cats_int64s": [2, 3, 4], "zeros": 0}),
    ("Scaler", 1, [ROWS], {"offset": [1.0, 2.0, 3.0], "scale": [0.5, 2.0, -1.0]}),
    ("LinearRegressor", 1, [ROWS], {**LINEAR, "targets": 3}),
    *(
        ("LinearClassifier", 1, [ROWS], {**LINEAR, "classlabels_ints": [4, 5, 6], "post_transform": name, "outputs": 2})
        for name in ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO")
    ),
    *(
        ("TreeEnsembleRegressor", 3, [GAPS], {**REGRESSOR, "aggregate_function": name})
        for name in ("SUM", "AVERAGE", "MIN", "MAX")
    ),
    ("TreeEnsembleRegressor", 3, [GAPS], {**REGRESSOR, "base_values": TREES["base_values"], "peer": by_reference}),
    (
        "TreeEnsembleClassifier",
        3,
        [GAPS],
        {**TREES, **votes("class"), "classlabels_strings": ["a", "b", "c"], "post_transform": "SOFTMAX", "outputs": 2},
    ),
]


@pytest.mark.parametrize("op_type, opset, inputs, options", CLASSICAL)
def test_classical(op_type, opset, inputs, options):
    check_node(op_type, opset, inputs, domain="ai.onnx.ml", **options)


def test_a_tree_with_a_cycle_is_refused():
    attributes = {**TREES, **votes("target"), "n_targets": 3, "nodes_truenodeids": [1, 0, 0, 0, 0, 1, 0, 0]}
    with pytest.raises(ranvier.Error, match="cycle"):
        ranvier.build(one_node("TreeEnsembleRegressor", 3, [ROWS], domain="ai.onnx.ml", **attributes)[0])
