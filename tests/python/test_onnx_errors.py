"""An invalid model is refused with a message that names the cause."""

import numpy as np
import pytest

import ranvier
from onnx_support import floats, ints, one_node, parse


def refusal(model):
    with pytest.raises(ranvier.Error) as raised:
        ranvier.build(model)
    return str(raised.value)


def test_all_faults_are_listed_and_their_consequences_are_not():
    message = refusal(
        parse("""
        g (float[2, 3] x, int64[2] i) => (c, d) {
            [square] a = MatMul (x, x)
            [after] c = Relu (a)
            [mix] d = Add (x, i)
        }""")
    )
    assert "2 faults" in message and "'square' (MatMul)" in message and "'mix' (Add)" in message
    assert "after" not in message


def test_an_unknown_operator_is_found_in_a_branch_that_is_never_taken():
    message = refusal(
        parse("""
        g (float[2] x) => (y) <bool c = {0}> {
            [choose] y = If (c) <then_branch = t () => (r) { [odd] r = Mystery (x) },
                                 else_branch = e () => (r) { r = Neg (x) }>
        }""")
    )
    assert "node 'odd' (Mystery) in node 'choose' (If)" in message


def test_a_name_inside_a_branch_is_not_seen_outside():
    message = refusal(
        parse("""
        g (float[2] x, bool c) => (z) {
            y = If (c) <then_branch = t () => (inner) { inner = Abs (x) }, else_branch = e () => (r) { r = Neg (x) }>
            z = Add (y, inner)
        }""")
    )
    assert "nothing defines its input 'inner'" in message


def chain_of_functions(count, calls_each, last_callee="Neg"):
    text = "g (float[2] x) => (y) { y = local.F0 (x) }"
    for i in range(count):
        callee = f"local.F{i + 1}" if i + 1 < count else last_callee
        body = " ".join(f"v{k + 1} = {callee} (v{k})" for k in range(calls_each))
        text += f'\n<domain: "local", opset_import: ["": 21, "local": 1]> F{i} (v0) => (v{calls_each}) {{ {body} }}'
    return parse(text)


def test_functions_that_never_end_are_refused_quickly():
    assert "calls itself" in refusal(chain_of_functions(3, 1, "local.F0"))
    assert "expand to more than" in refusal(chain_of_functions(60, 2))
    assert "nest more than" in refusal(chain_of_functions(2000, 1))


@pytest.mark.parametrize(
    "op_type, opset, inputs, attributes, expected",
    [
        ("Add", 6, [floats(2), floats(2)], {}, "supported from opset 7"),
        ("Add", 13, [floats(2)], {}, "input 1 is required"),
        ("Add", 13, [floats(2)] * 3, {}, "input 2, 'in2', is not one"),
        ("Relu", 13, [floats(2)], {"outputs": 2}, "no output 1"),
        ("Concat", 13, [floats(2)], {}, "'axis' is required"),
        ("Cast", 13, [floats(2)], {"to": 99}, "no element type"),
        ("Pad", 13, [floats(2), ints(1, 1)], {"mode": "mirror"}, "'mirror', but it must be one of"),
        ("Pad", 13, [floats(2), ints(2**63 - 1, 2**63 - 1)], {}, "must be from"),
        ("Reshape", 13, [floats(4), ints(-1, -1)], {}, "only one size"),
        ("Reshape", 13, [floats(4), ints(3, -1)], {}, "cannot reshape"),
        ("Slice", 13, [floats(4), ints(0), ints(4), ints(0), ints(0)], {}, "step on axis 0 is 0"),
        ("Split", 13, [floats(4), ints(1, 2)], {"outputs": 2}, "add up to 3"),
        ("Unsqueeze", 13, [floats(4), ints(0, -3)], {}, "given twice"),
        ("MaxPool", 13, [floats(1, 1, 4)], {"kernel_shape": [2], "strides": [0]}, "'strides'"),
        ("Conv", 13, [floats(1, 1, 4), floats(2, 1, 2), floats(3)], {}, "the bias must have the shape [2]"),
        ("LSTM", 14, [floats(1, 1, 2), floats(1, 6, 2), floats(1, 8, 2)], {}, "W must have the shape [1, 8, 2]"),
        ("Resize", 13, [floats(2), None, np.float32([-1])], {}, "must be positive"),
        ("Einsum", 13, [floats(2, 2)], {"equation": "ij->k"}, "'k'"),
    ],
)
def test_a_faulty_node_is_named(op_type, opset, inputs, attributes, expected):
    message = refusal(one_node(op_type, opset, inputs, **attributes)[0])
    assert f"node 'subject' ({op_type})" in message and expected in message


def test_a_fault_that_shows_only_in_a_run_names_its_node_and_leaves_the_engine_working():
    model, feeds = one_node("ReduceSum", 13, [floats(2, 3), ints(1)], fed=2)
    engine = ranvier.build(model)
    with pytest.raises(ranvier.Error, match=r"'subject' \(ReduceSum\).*axis 5"):
        engine.run({**feeds, "in1": ints(5)})
    assert engine.run(feeds)["out0"].shape == (2, 1)
