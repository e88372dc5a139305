"""`compare`."""

import json

import numpy as np
import onnx
import pytest

import ranvier
from onnx_support import by_onnxruntime, floats
from test_onnx_cases import cases_in
from tools_support import EXPORTERS, command, model_of, operators, saved

ONES = {"x": np.ones(2, np.float32)}


def overflowing(tail="Identity (last)"):
    """The state is 10^(turn + 1), and float16 ends at 65504."""
    return model_of(
        f"""g (float[2] x) => (float[2] y) {{
            start = Abs (x)
            last = Loop (n, "", start) <body = b (int64 i, bool c, float[2] h) => (bool c, float[2] next) {{
                grown = Mul (h, ten)  half = Cast <to = 10> (grown)  back = Cast <to = 1> (half)  next = Relu (back)
            }}>
            y = {tail}
        }}""",
        n=np.array(8), ten=np.float32(10),
    )  # fmt: skip


@pytest.mark.parametrize("against", ["reference", "onnxruntime"])
def test_an_overflow_is_found_on_its_turn_and_reduced(against, tmp_path):
    result = ranvier.compare(overflowing(), ONES, against=against, reduce=tmp_path / "small.onnx")
    culprit = result.culprit
    assert not result.passed and (culprit.kind, culprit.node, culprit.operator) == ("infinity", "half", "Cast")
    assert culprit.within == (ranvier.Place(node="last", operator="Loop", turn=4),)

    small = onnx.load(tmp_path / "small.onnx")
    onnx.checker.check_model(small, full_check=True)
    assert operators(small) == {"Cast": 1} and result.reduced_nodes == 1
    assert np.isinf(by_onnxruntime(small, {})[0]).all()
    assert ranvier.compare(small).culprit.node == "half"


def test_an_overflow_that_does_not_reach_the_outputs_is_only_noted():
    result = ranvier.compare(overflowing("Sigmoid (last)"), ONES)
    assert result.passed and result.culprit.node == "half"


def test_a_mask_of_minus_infinity_is_no_fault():
    model = model_of(
        "g (float[4] x, bool[4] keep) => (float[4] y) { y = Where (keep, x, low) }", low=np.float32(-np.inf)
    )
    result = ranvier.compare(model, {"keep": np.array([True, False, True, False])})
    assert result.passed and result.culprit is None


def test_nan_in_a_branch_in_a_scan_in_a_loop_that_grows():
    model = model_of(
        """g (float[1] x) => (float[?] y) {
            y = Loop (n, "", x) <body = b (int64 i, bool c, float[?] h) => (bool c, float[?] next) {
                rows = Scan (h) <num_scan_inputs = 1, body = s (float item) => (float row) {
                    go = Less (item, limit)
                    row = If (go) <then_branch = t () => (float root) { root = Sqrt (item) },
                                   else_branch = e () => (float same) { same = Identity (item) }>
                }>
                f = Cast <to = 1> (i)  lower = Sub (x, f)  next = Concat <axis = 0> (rows, lower)
            }>
        }""",
        n=np.array(6), limit=np.float32(0),
    )  # fmt: skip
    culprit = ranvier.compare(model, {"x": np.float32([1.5])}).culprit
    assert (culprit.kind, culprit.node) == ("nan", "root")
    assert [(place.operator, place.turn) for place in culprit.within] == [("Loop", 3), ("Scan", 3), ("If", None)]


def test_the_first_node_that_diverges_is_named(tmp_path):
    # With no tolerance, the fast kernel's rounding is a difference.
    model = model_of("g (float[999] x) => (float[999] y) { a = Neg (x)  b = Erf (a)  y = Abs (b) }")
    exact = {"rtol": 0, "atol": 0}
    assert ranvier.compare(model).passed
    result = ranvier.compare(model, reduce=tmp_path / "small.onnx", **exact)
    assert list(result.differences) == ["y"] and (result.culprit.kind, result.culprit.node) == ("diverges", "b")
    assert result.reduced_nodes == 1 and not ranvier.compare(tmp_path / "small.onnx", **exact).passed


def test_a_nan_that_both_sides_have_does_not_hide_a_divergence():
    model = model_of("g (float[999] x) => (bool[999] n, float[999] y) { r = Sqrt (x)  n = IsNaN (r)  y = Erf (x) }")
    assert ranvier.compare(model).culprit.node == "r"
    assert ranvier.compare(model, rtol=0, atol=0).culprit.node == "y"


@pytest.mark.parametrize("case", [case for case in cases_in("exporters", "field") if "unrolled" not in case.id])
def test_a_case_agrees_with_its_data_set(case):
    result = ranvier.compare(case / "model.onnx", against=case / "test_data_set_0", rtol=1e-2, atol=1e-2)
    assert not result.differences


def test_outputs_that_were_saved_by_run(tmp_path):
    path = saved(model_of("g (float[N] x) => (float[N] a, float[N] b) { a = Neg (x)  b = Abs (x) }"), tmp_path)
    np.save(tmp_path / "x.npy", floats(3))
    flags = "--input", f"x={tmp_path / 'x.npy'}"
    command("run", path, *flags, "--output", tmp_path / "saved")
    assert command("compare", path, *flags, "--against", tmp_path / "saved").stdout.endswith("passed\n")
    np.save(tmp_path / "saved" / "b.npy", floats(3) + 5)
    report = json.loads(command("compare", path, *flags, "--against", tmp_path / "saved", "--json", status=1).stdout)
    assert report["culprit"]["node"] == "b" and report["outputs"][0]["difference"] is None
    assert "'x' is not given" in command("compare", path, "--against", tmp_path / "saved", status=1).stderr


def test_the_command(tmp_path):
    path = saved(overflowing(), tmp_path)
    np.save(tmp_path / "x.npy", ONES["x"])
    text = command("compare", path, "-i", f"x={tmp_path / 'x.npy'}", "--against", "cpu:fp16", status=1).stdout
    assert "node 'half' (Cast): 'half' turns into infinity" in text and "on turn 4 of node 'last' (Loop)" in text
    assert "would overwrite" in command("compare", path, "--reduce", path, status=1).stderr
    assert "tpu" in command("compare", path, "--against", "tpu", status=1).stderr
    lstm = EXPORTERS / "keras_lstm2_loop_opset11" / "model.onnx"
    assert command("compare", lstm, "--against", "onnxruntime", "--shape", "args_0=2x60x8").stdout.endswith("passed\n")
