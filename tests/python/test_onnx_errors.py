"""An invalid model is refused with a message that names the cause."""

import numpy as np
import onnx
import pytest

import ranvier
from onnx_support import assert_same, by_ranvier, floats, ints, one_node, parse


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


def test_faults_of_every_stage_are_listed_together(tmp_path):
    model = parse("""
        g (float[2, 3] x, int64[2] i, bool c) => (y, absent) <float[2] short = {1, 2}, float[2] away = {1, 2}> {
            [uses_short] a = Add (x, short)
            [uses_away] b = Add (x, away)
            [dangling] d = Relu (nowhere)
            [after_dangling] e = Relu (d)
            [first] f = Relu (g)
            [second] g = Relu (f)
            [odd] h = Mystery (x)
            [after_odd] j = MatMul (h, h)
            [typo] k = Softmax <axes = 0> (x)
            [square] m = MatMul (x, x)
            [choose] y = If (c) <then_branch = t () => (r) { [left] r = Add (x, i) },
                                 else_branch = u () => (r) { [right] r = Sub (x, i) }>
        }""")
    short, away = model.graph.initializer
    short.float_data.pop()
    away.data_location = onnx.TensorProto.EXTERNAL
    away.external_data.add(key="location", value="lost.bin")
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    heading, *lines = refusal(tmp_path / "model.onnx").splitlines()
    causes = [
        "lost.bin",
        "'short'",
        "'nowhere'",
        "'absent'",
        "cycle",
        "Mystery",
        "'axes'",
        "'square'",
        "'left'",
        "'right'",
    ]
    assert heading.endswith("10 faults:") and [cause in line for cause, line in zip(causes, lines)] == [True] * 10


def test_a_missing_file_of_weights_is_one_fault(tmp_path):
    model = parse("g (float[2] x) => (y) { y = Sum (x, a, b) }")
    model.graph.initializer.extend(onnx.numpy_helper.from_array(floats(2), name) for name in "ab")
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, location="weights.bin", size_threshold=0)
    (tmp_path / "weights.bin").unlink()
    assert refusal(tmp_path / "model.onnx").count("weights.bin") == 1


def test_a_tools_own_attribute_is_allowed_and_a_repeated_one_is_not():
    model, feeds = one_node("LeakyRelu", 16, [floats(4)], alpha=0.0, __note="kept")
    assert_same(by_ranvier(model, feeds), [np.maximum(floats(4), 0)])
    model.graph.node[0].attribute.append(onnx.helper.make_attribute("alpha", 0.5))
    assert "'alpha' twice" in refusal(model)


def retyped(body):
    model = parse(f"g (uint8[2, 2] x) => (y) <uint8 zero = {{3}}, float scale = {{0.5}}> {{ {body} }}")
    ranvier.build(model)
    model.graph.input[0].type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    model.graph.value_info.append(onnx.helper.make_tensor_value_info("moved", onnx.TensorProto.UINT8, [2, 2]))
    return model


def test_a_uint8_input_retyped_to_float_runs_where_it_is_well_typed():
    model = retyped("moved = Transpose (x)  real = Cast <to = 1> (moved)  y = Mul (real, scale)")
    assert_same(by_ranvier(model, {"x": floats(2, 2)}), [floats(2, 2).T / 2])


@pytest.mark.parametrize(
    "node",
    [
        "Equal (moved, zero)",
        "Pad (moved, pads, zero)",
        "BitwiseNot (moved)",
        "DequantizeLinear (moved, scale)",
        "DequantizeLinear (moved, scale, zero)",
        "MatMulInteger (moved, moved)",
        "QLinearMatMul (moved, scale, zero, moved, scale, zero, scale, zero)",
    ],
)
def test_a_uint8_input_retyped_to_float_names_the_node_that_needs_uint8(node):
    message = refusal(
        retyped(f"pads = Constant <value_ints = [1, 1, 1, 1]> ()  moved = Transpose (x)  [needs] y = {node}")
    )
    assert "node 'needs'" in message and "float32" in message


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
        ("MaxPool", 13, [floats(1, 1, 4)], {"kernel_shape": [2], "stride": [2]}, "no attribute 'stride' in opset 13"),
        ("Squeeze", 13, [floats(1, 1, 4)], {"axes": [0]}, "belongs to another opset"),
        ("Relu", 13, [floats(4)], {"alpha": 0.1}, "no attribute 'alpha'"),
        ("RegexFullMatch", 20, [np.array(["a"], object)], {"pattern": "(a"}, "not valid RE2 syntax: missing )"),
        ("DequantizePacked", 29, [np.zeros(18, np.uint8)], {"format": "q4", "shape": [32]}, "its format 'q4'"),
        ("DequantizePacked", 29, [np.zeros(18, np.uint8)], {"format": "gguf:q4_0", "shape": [64]}, "shape [36]"),
        ("DequantizePacked", 29, [np.zeros(18, np.uint8)], {"format": "gguf:q4_0", "shape": [2, 16]}, "multiple"),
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
