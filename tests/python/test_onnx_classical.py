"""The operators of ai.onnx.ml, against ONNX Runtime, or `onnx.reference` where the two differ."""

from statistics import NormalDist

import numpy as np
import pytest
from onnx import numpy_helper

import ranvier
from onnx_support import assert_same, by_ranvier, by_reference, check_node, floats, ints, one_node


def strings(*values):
    return np.array(values, object)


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


def one_sided(weights, **attributes):
    """Trees that give one score for two classes, as the exporters of scikit-learn and XGBoost write them."""
    trees = {name: column for name, column in TREES.items() if name != "base_values"}
    leaves = {"class_treeids": [0, 0, 0, 1, 1], "class_nodeids": [2, 3, 4, 1, 2], "class_ids": [0] * 5}
    return {**trees, **leaves, "class_weights": weights, "classlabels_int64s": [3, 8], "outputs": 2, **attributes}


def random_forest(trees, depth):
    """Full trees with tests of every kind, and thresholds that the rows of SMALL_NUMBERS often equal."""
    rng = np.random.default_rng(0)
    forks, size = 2**depth - 1, 2 ** (depth + 1) - 1
    tree, place = np.divmod(np.arange(trees * size), size)
    is_leaf = place >= forks
    tests = rng.choice(["LEQ", "LT", "GTE", "GT", "EQ", "NEQ"], tree.size)
    columns = {
        "nodes_treeids": tree,
        "nodes_nodeids": place,
        "nodes_modes": np.where(is_leaf, "LEAF", np.char.add("BRANCH_", tests)),
        "nodes_featureids": rng.integers(0, 3, tree.size),
        "nodes_values": rng.integers(-2, 3, tree.size) * 1.0,
        "nodes_truenodeids": (2 * place + 1) * ~is_leaf,
        "nodes_falsenodeids": (2 * place + 2) * ~is_leaf,
        "nodes_missing_value_tracks_true": rng.integers(0, 2, tree.size),
        "target_treeids": tree[is_leaf],
        "target_nodeids": place[is_leaf],
        "target_ids": rng.integers(0, 2, is_leaf.sum()),
        "target_weights": rng.standard_normal(is_leaf.sum()),
    }
    return {"n_targets": 2} | {name: column.tolist() for name, column in columns.items()}


def machine(counts, kernel="RBF", **attributes):
    classes, total = len(counts), sum(counts)
    return {
        "classlabels_ints": [7 * i for i in range(classes)],
        "vectors_per_class": counts,
        "support_vectors": floats(total * 3).tolist(),
        "coefficients": floats((classes - 1) * total).tolist(),
        "rho": (floats(classes * (classes - 1) // 2) / 4).tolist(),
        "kernel_type": kernel,
        "kernel_params": [0.4, 0.2, 3.0],
        "outputs": 2,
        **attributes,
    }


SMALL_NUMBERS = np.where(floats(3, 300).T > 1, np.nan, floats(300, 3).round())
SUPPORTS = {"n_supports": 4, "support_vectors": floats(12).tolist(), "coefficients": floats(4).tolist(), "rho": [0.1]}
# So far apart that their squares hide a small distance in float32.
DISTANT = floats(4, 3) * 1000
SETS = {
    "n_targets": 2,
    "tree_roots": [0, 2],
    "nodes_modes": numpy_helper.from_array(np.uint8([6, 0, 6])),
    "nodes_featureids": [0, 1, 2],
    "nodes_splits": numpy_helper.from_array(np.float32([0, 0.5, 0])),
    "nodes_truenodeids": [1, 0, 2],
    "nodes_trueleafs": [0, 1, 1],
    "nodes_falsenodeids": [3, 1, 0],
    "nodes_falseleafs": [1, 1, 1],
    "membership_values": numpy_helper.from_array(np.float32([1, -1, np.nan, 0, np.nan])),
    "leaf_targetids": [0, 1, 1, 0],
    "leaf_weights": numpy_helper.from_array(floats(4)),
}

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
    ("TreeEnsembleClassifier", 1, [GAPS], one_sided([0.1, 0.45, 0.25, 0.25, 0.0])),
    *(
        ("TreeEnsembleClassifier", 1, [GAPS], one_sided([0.4, -1.0, 0.2, -0.3, 0.5], post_transform="LOGISTIC", **base))
        for base in ({}, {"base_values": [-0.25]})
    ),
    ("TreeEnsembleRegressor", 1, [SMALL_NUMBERS], random_forest(7, 4)),
    ("TreeEnsembleRegressor", 3, [ROWS], random_forest(2, 0)),
    *(("TreeEnsemble", 5, [SMALL_NUMBERS], {**SETS, "aggregate_function": kind}) for kind in range(4)),
    (
        "LinearClassifier",
        1,
        [ROWS],
        {
            "coefficients": [1.0, -2.0, 0.5],
            "intercepts": [0.2],
            "classlabels_ints": [0, 1],
            "post_transform": "LOGISTIC",
            "outputs": 2,
            "peer": by_reference,
        },
    ),
    *(
        ("SVMRegressor", 1, [ROWS], {**SUPPORTS, "kernel_type": kernel, "kernel_params": [0.4, 0.2, 3.0]})
        for kernel in ("LINEAR", "POLY", "RBF", "SIGMOID")
    ),
    (
        "SVMRegressor",
        1,
        [DISTANT + ROWS[:4]],
        {
            **SUPPORTS,
            "support_vectors": DISTANT.ravel().tolist(),
            "kernel_type": "RBF",
            "kernel_params": [0.4, 0.0, 0.0],
        },
    ),
    (
        "SVMRegressor",
        1,
        [ROWS],
        {"coefficients": [1.0, -2.0, 0.5], "rho": [0.3], "one_class": 1, "kernel_params": [0.0] * 3},
    ),
    ("SVMClassifier", 1, [ROWS], machine([2, 3])),
    ("SVMClassifier", 1, [ROWS], machine([2, 3], prob_a=[-2.0], prob_b=[0.1])),
    ("SVMClassifier", 1, [ints(1, 0, -2)], machine([2, 1, 3, 2], "POLY")),
    ("SVMClassifier", 1, [ROWS], machine([2, 1, 3, 2], prob_a=(floats(6) - 2).tolist(), prob_b=floats(6).tolist())),
    (
        "SVMClassifier",
        1,
        [ROWS],
        {
            "classlabels_strings": list("abc"),
            "coefficients": floats(9).tolist(),
            "rho": [0.3],
            "kernel_params": [0.0] * 3,
            "outputs": 2,
        },
    ),
]


@pytest.mark.parametrize("op_type, opset, inputs, options", CLASSICAL)
def test_classical(op_type, opset, inputs, options):
    check_node(op_type, opset, inputs, domain="ai.onnx.ml", **options)


def node(op_type, rows, opset=1, **attributes):
    return one_node(op_type, opset, [rows], domain="ai.onnx.ml", **attributes)


def test_probit_is_the_normal_quantile():
    """ONNX Runtime's is good to three digits only."""
    inner = np.float32([1e-7, 0.001, 0.3, 0.5, 0.5001, 0.9, 0.999999])
    rows = np.float32([0, *inner, 1])[:, None]
    wanted = np.float32([-np.inf, *(NormalDist().inv_cdf(float(p)) for p in inner), np.inf])[:, None]
    assert_same(
        by_ranvier(*node("LinearRegressor", rows, coefficients=[1.0], post_transform="PROBIT")), [wanted], 1e-6, 0
    )


def test_no_rows_give_no_results():
    assert by_ranvier(*node("TreeEnsembleRegressor", ROWS[:0], **REGRESSOR))[0].shape == (0, 3)
    assert [x.shape for x in by_ranvier(*node("SVMClassifier", ROWS[:0], **machine([1, 2, 1])))] == [(0,), (0, 3)]


def test_an_unknown_category_is_named():
    with pytest.raises(ranvier.Error, match="'z' is none of its categories"):
        by_ranvier(*node("OneHotEncoder", strings("b", "z"), cats_strings=["a", "b"], zeros=0))


@pytest.mark.parametrize(
    "op_type, attributes, message",
    [
        ("TreeEnsembleRegressor", {**REGRESSOR, "nodes_truenodeids": [1, 0, 0, 0, 0, 1, 0, 0]}, "cycle"),
        ("TreeEnsembleRegressor", {**REGRESSOR, "nodes_truenodeids": [9, 3, 0, 0, 0, 1, 0, 0]}, "has no node 9"),
        ("TreeEnsembleRegressor", {**REGRESSOR, "nodes_featureids": [3] * 8}, "read 4 features"),
        ("TreeEnsembleRegressor", {**REGRESSOR, "nodes_featureids": [-1] * 8}, "feature -1"),
        ("TreeEnsembleRegressor", {**REGRESSOR, "nodes_values": [0.0]}, "has 1 values"),
        ("TreeEnsembleRegressor", {**REGRESSOR, "n_targets": 2}, "target 2"),
        ("TreeEnsembleClassifier", one_sided([0.1] * 5, class_ids=[1] * 5), "only class 1"),
        ("TreeEnsemble", {**SETS, "opset": 5, "nodes_truenodeids": [4, 0, 2]}, "node 4"),
        ("SVMClassifier", machine([2, 3], vectors_per_class=[-1, 6]), "no count"),
        ("SVMClassifier", machine([2, 3], coefficients=[1.0]), "'coefficients' has 1 values"),
        ("SVMClassifier", machine([2, 3], prob_a=[1.0]), "'prob_b' has 0 values"),
        ("LinearRegressor", {"coefficients": [1.0, 2.0]}, "takes 2 features"),
        ("Scaler", {"scale": [1.0, 2.0]}, "scale must have the shape"),
        ("ZipMap", {"classlabels_int64s": [0, 1]}, "a column for each key"),
        ("ZipMap", {}, "needs one of"),
        ("CastMap", {}, "must be a map"),
    ],
)
def test_refusal(op_type, attributes, message):
    with pytest.raises(ranvier.Error, match=message):
        ranvier.build(node(op_type, ROWS, **attributes)[0])
