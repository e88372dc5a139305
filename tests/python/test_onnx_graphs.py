"""Control flow, functions, and the parts of a graph that are lowered only once it runs."""

import numpy as np
import pytest

import ranvier
from onnx_support import assert_same, by_ranvier, by_reference, check_model, floats, ints, parse


def test_nodes_may_come_in_any_order():
    model = parse("""
        g (float[n] x, bool c) => (float[n] y) {
            y = If (c) <then_branch = t () => (r) { r = Neg (late) }, else_branch = e () => (r) { r = Abs (x) }>
            late = Add (early, early)
            early = Relu (x)
        }""")
    x = floats(4)
    assert_same(by_ranvier(model, {"x": x, "c": np.array(True)}), [-2 * np.maximum(x, 0)])


def test_one_name_for_two_sizes_proves_nothing():
    model = parse("g (float[n] a, float[n] b) => (float[n] y) { y = Concat <axis = 0> (a, b) }")
    check_model(model, {"a": floats(2), "b": floats(5)}, peer=by_reference)


def test_a_size_that_is_zero_only_at_run_time_copies():
    model = parse("""
        g (float[a, b] x, float[n] like) => (y) <int64[1] rest = {-1}> {
            n = Shape (like)
            shape = Concat <axis = 0> (n, rest)
            y = Reshape (x, shape)
        }""")
    check_model(model, *({"x": floats(2, 6), "like": floats(n)} for n in (3, 0, 12)))


def test_axes_that_change_from_run_to_run():
    model = parse("""
        g (float[2, 3, 4] x, int64[k] axes) => (y, z) <float[4, 2] w = {1, 2, 3, 4, 5, 6, 7, 8}, int64 one = {1}> {
            sums = ReduceSum (x, axes)
            wide = Add (sums, x)
            y = MatMul (wide, w)
            next = Add (axes, one)
            z = Unsqueeze (y, next)
        }""")
    check_model(model, *({"x": floats(2, 3, 4), "axes": ints(*axes)} for axes in [(0,), (2,), (1, 2), (0,)]))


def test_squeeze_without_axes_follows_the_sizes():
    model = parse("g (float[a, b] x) => (y) { s = Squeeze (x)  y = Shape (s) }")
    check_model(model, *({"x": floats(*shape)} for shape in [(1, 3), (2, 3), (1, 1), (4, 1)]))


def test_a_loop_whose_state_changes_rank():
    model = parse("""
        g (float[2] x, int64 n) => (y, ranks) <int64[1] front = {0}> {
            y, ranks = Loop (n, "", x) <body = b (int64 i, bool c, s) => (bool go, next, int64 rank) {
                go = Identity (c)
                next = Unsqueeze (s, front)
                shape = Shape (next)
                rank = Size (shape)
            }>
        }""")
    y, ranks = by_ranvier(model, {"x": floats(2), "n": np.array(3)})
    assert_same([y, ranks], [floats(2).reshape(1, 1, 1, 2), ints(2, 3, 4)])


def test_a_loop_of_no_turns_whose_rows_have_no_known_rank():
    model = parse("""
        g (int32[] x, int64 n) => (rows) {
            rows = Loop (n, "") <body = b (int64 i, bool c) => (bool go, int32[] row) {
                go = Identity (c)
                row = Transpose (x)
            }>
        }""")
    check_model(model, *({"x": floats(2, 3, dtype=np.int32), "n": np.array(n)} for n in (0, 2, 0)))


def test_a_branch_that_cannot_fit_fails_only_when_entered():
    model = parse("""
        g (float[2, 3] x, bool c) => (y) {
            [choose] y = If (c) <then_branch = t () => (r) { [square] r = MatMul (x, x) },
                                 else_branch = e () => (r) { r = Neg (x) }>
        }""")
    engine = ranvier.build(model)
    with pytest.raises(ranvier.Error, match=r"'square' \(MatMul\) in node 'choose' \(If\).*\[2, 3\]"):
        engine.run({"x": floats(2, 3), "c": np.array(True)})
    assert_same(engine.run({"x": floats(2, 3), "c": np.array(False)})["y"], -floats(2, 3))


def test_a_loop_body_that_cannot_fit_fails_only_when_entered():
    model = parse("""
        g (float[2, 3] x, int64 n) => (y, rows) {
            y, rows = Loop (n, "", x) <body = b (int64 i, bool c, s) => (bool go, next, float[3] row) {
                go = Identity (c)
                [square] next = MatMul (s, s)
                row = Identity (next)
            }>
        }""")
    engine = ranvier.build(model)
    with pytest.raises(ranvier.Error, match="square"):
        engine.run({"x": floats(2, 3), "n": np.array(1)})
    assert_same(list(engine.run({"x": floats(2, 3), "n": np.array(0)}).values()), [floats(2, 3), floats(0, 3)])


@pytest.mark.parametrize("opset", [9, 11, 16, 21])
def test_scan_in_any_direction_on_any_axis(opset):
    text = """
        g (float[2] start, float[2, n] a, float[n, 2] b) => (float[2] last, float[2, n] all) {
            last, all = Scan <num_scan_inputs = 2, scan_input_axes = [1, 0], scan_input_directions = [0, 1],
                              scan_output_axes = [1], scan_output_directions = [1],
                              body = step (float[2] s, float[2] p, float[2] q) => (float[2] next, float[2] row) {
                scaled = Mul (s, p)
                next = Add (scaled, q)
                row = Neg (next)
            }> (start, a, b)
        }"""
    check_model(parse(text, opset), *({"start": floats(2), "a": floats(2, n), "b": floats(n, 2)} for n in (4, 1)))


def test_scan_of_opset_8_takes_a_length_for_each_sequence():
    text = """
        g (int64[2] lengths, float[2, 3] start, float[2, 4, 3] x) => (float[2, 3] last, float[2, 4, 3] all) {
            last, all = Scan <num_scan_inputs = 1, directions = [1],
                              body = step (float[3] s, float[3] p) => (float[3] next, float[3] row) {
                next = Add (s, p)
                row = Neg (next)
            }> (lengths, start, x)
        }"""
    check_model(parse(text, 8), {"lengths": ints(4, 2), "start": floats(2, 3), "x": floats(2, 4, 3)})


def test_a_function_keeps_its_attributes_and_its_opset_when_lowered_late():
    model = parse("""
        g (float[] x) => (a, b) {
            a = local.Leak <slope = 0.5> (x)
            b = local.Leak (x)
        }
        <domain: "local", opset_import: ["": 11]>
        Leak <slope: float = 3.0> (x) => (y) {
            leaked = LeakyRelu <alpha: float = @slope> (x)
            y = Softmax (leaked)
        }""")
    x = floats(2, 3, 2)
    powers = [np.exp(np.where(x < 0, x * slope, x)) for slope in (0.5, 3)]
    assert_same(by_ranvier(model, {"x": x}), [power / power.sum((1, 2), keepdims=True) for power in powers])
