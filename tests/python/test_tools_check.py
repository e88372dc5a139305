"""`check`."""

import json

import pytest

import ranvier
from test_onnx_cases import cases_in
from tools_support import HOSTILE, command, model_of, saved


def faulty():
    return model_of(
        """g (float[2, 3] x, int64 n) => (float[?, ?] a, float[?, ?] b, float[?, ?] y) {
            a = MatMul (x, x)  b = Softmax <axis = 5> (x)
            y = Loop (n, "", x) <body = b (int64 i, bool c, float[2, 3] h) => (bool c, float[2, 3] next) {
                next = Mystery (h)
            }>
        }"""
    )


def test_every_fault_is_listed_with_its_place():
    faults = {fault.node: fault for fault in ranvier.check(faulty()).faults}
    assert set(faults) == {"a", "b", "next"} and all(fault.remedy for fault in faults.values())
    assert faults["next"].operator == "Mystery" and faults["next"].within == (ranvier.Place(node="y", operator="Loop"),)


@pytest.mark.parametrize("case", cases_in("invalid"))
def test_invalid_model(case):
    faults = ranvier.check(case / "model.onnx").faults
    assert faults and all(fault.remedy for fault in faults)
    said = repr(faults).replace(case.name, "").lower()
    words = set(json.loads((case / "case.json").read_text())["mentions"]) - {"model.onnx"}
    assert all(word.lower() in said for word in words)


def test_what_is_slow_is_noted():
    model = model_of(
        """g (double[N, 64] x, float[N, 64] f, int64[1] axes) => (double[N, N] y, float[N, 64] fast, float[?, ?] late) {
            t = Transpose (x)  y = MatMul (x, t)  fast = Relu (f)  late = ReduceSum (f, axes)
        }"""
    )
    found = ranvier.check(model)
    notes = {note.node: note.message for note in found.notes}
    assert not found.faults and set(notes) == {"y", "late"}
    assert "slow kernel" in notes["y"] and "compiled on first use" in notes["late"]


def test_a_shape_can_bring_out_a_fault():
    model = model_of("g (float[N, K] x) => (float[N, 2] y) { y = MatMul (x, w) }", w=(3, 2))
    assert not ranvier.check(model).faults
    assert ranvier.check(model, shapes={"x": (1, 4)}).faults[0].node == "y"


def test_the_command(tmp_path):
    model = faulty()
    model.graph.node[0].name = HOSTILE
    path = saved(model, tmp_path)
    text = command("check", path, status=1).stdout
    assert "in node 'y' (Loop)" in text and "  remedy: " in text and "3 faults" in text and "\x1b" not in text
    assert HOSTILE in [
        fault["node"] for fault in json.loads(command("check", path, "--json", status=1).stdout)["faults"]
    ]
    sound = saved(model_of("g (float[2] x) => (float[2] y) { y = Relu (x) }"), tmp_path)
    assert command("check", sound).stdout.endswith("no faults, no notes\n")
    assert "cannot open" in command("check", tmp_path / "absent.onnx", status=1).stderr
