"""`edit`."""

import numpy as np
import onnx
import pytest

import ranvier
from onnx_support import assert_same, by_onnxruntime, floats, ints
from tools_support import command, model_of, operators, saved, shape_of

X = floats(2, 3)
N = np.array(3)


def chain():
    return model_of(
        """g (float[batch, 3] x, int64 n) => (float[batch, 3] y, float[batch, 3] side) {
            a = Relu (x)  b = Mul (two, a)  side = Neg (a)
            y = Loop (n, "", b) <body = body (int64 i, bool c, float[batch, 3] h) => (bool c, float[batch, 3] next) {
                inner = Abs (h)  minus = Neg (inner)  next = Add (minus, two)
            }>
        }""",
        two=np.float32(2),
    )


def edited(model, **edits):
    result = onnx.load_from_string(ranvier.edit(model, **edits))
    onnx.checker.check_model(result, full_check=True)
    return result


def names(ports):
    return [port.name for port in ports]


def test_retyping_adds_casts_and_keeps_the_names():
    result = edited(chain(), retype={"x": np.float16, "side": "float64"})
    half = X.astype(np.float16)
    y, side = by_onnxruntime(chain(), {"x": half.astype(np.float32), "n": N})
    assert_same(by_onnxruntime(result, {"x": half, "n": N}), [y, side.astype(np.float64)])
    assert names(result.graph.output) == ["y", "side"] and operators(result)["Cast"] == 2


def test_an_image_that_becomes_float_does_not_pass_through_uint8():
    model = model_of("g (uint8[3] x) => (float[3] y) { f = Cast <to = 1> (x)  y = Neg (f) }")
    result = edited(model, retype={"x": "float32"})
    assert "Cast" not in operators(result)
    assert_same(by_onnxruntime(result, {"x": np.float32([0.5, 2, 300])}), [np.float32([-0.5, -2, -300])])


def test_fixing_a_dimension_reaches_the_outputs():
    for edits in ({"dims": {"batch": 2}}, {"shapes": {"x": (2, 3)}}):
        assert shape_of(edited(chain(), **edits).graph.output[0]) == [2, 3]


def test_freeing_the_batch_mends_the_reshapes_that_fixed_it():
    model = model_of(
        """g (float[1, 6] x) => (float[3, 2] y) <float[1, 2, 3] a> {
            a = Reshape (x, first)  b = Relu (a)  y = Reshape (b, rows)
        }""",
        first=ints(1, 2, 3), rows=ints(3, 2),
    )  # fmt: skip
    result = edited(model, shapes={"x": ("batch", 6)})
    assert shape_of(result.graph.input[0]) == shape_of(result.graph.value_info[0])[:1] + [6] == ["batch", 6]
    assert_same(by_onnxruntime(result, {"x": floats(4, 6)}), [np.maximum(floats(4, 6), 0).reshape(12, 2)])


def test_renaming_reaches_into_subgraphs_and_can_swap():
    result = edited(chain(), rename={"y": "side", "side": "y", "x": "image", "two": "gain", "inner": "size"})
    assert names(result.graph.output) == ["side", "y"]
    assert_same(by_onnxruntime(result, {"image": X, "n": N}), by_onnxruntime(chain(), {"x": X, "n": N}))


def test_an_output_from_a_loop_has_a_row_for_each_turn():
    result = edited(chain(), add_outputs=["b", "inner"], drop_outputs=["side"])
    _, b, inner = by_onnxruntime(result, {"x": X, "n": N})
    assert names(result.graph.output) == ["y", "b", "inner"] and operators(result)["Neg"] == 1
    assert_same(inner, np.stack([b, abs(2 - b), abs(2 - abs(2 - b))]))


def test_cutting_out_a_part():
    result = edited(chain(), inputs=["a"], outputs=["b"])
    assert operators(result) == {"Mul": 1} and names(result.graph.input) == ["a"]
    assert shape_of(result.graph.input[0]) == ["batch", 3]


def test_an_unknown_operator_can_be_cut_off_or_bypassed():
    model = model_of("g (float[2] x) => (float[2] y) <float[2] p> { a = Relu (x)  p = local.Plugin (a)  y = Neg (p) }")
    assert operators(edited(model, outputs=["a"])) == {"Relu": 1}
    assert operators(edited(model, inputs=["p"])) == {"Neg": 1}
    assert operators(edited(model, bypass=["p"])) == {"Relu": 1, "Neg": 1}


def test_bypassing_takes_the_input_that_is_not_a_constant():
    result = edited(chain(), bypass=["b", "minus", "side"])
    a = np.maximum(X, 0)
    assert_same(by_onnxruntime(result, {"x": X, "n": N}), [a + 6, a])


@pytest.mark.parametrize(
    "edits, words",
    [
        ({"retype": {"a": "float16"}}, "the inputs are 'x' and 'n'"),
        ({"retype": {"x": "real"}}, "not an element type"),
        ({"shapes": {"x": (1, 2, 3)}}, "has 2 axes"),
        ({"dims": {"time": 1}}, "no input has a dimension called 'time'"),
        ({"rename": {"x": "inner"}}, "taken"),
        ({"rename": {"absent": "z"}}, "no tensor 'absent'"),
        ({"drop_outputs": ["y", "side"]}, "no output left"),
        ({"inputs": ["inner"]}, "the main graph has no tensor 'inner'"),
        ({"add_outputs": ["absent"]}, "no tensor 'absent'"),
        ({"bypass": ["absent"]}, "no node 'absent'"),
    ],
)
def test_what_cannot_be_done_is_refused(edits, words, tmp_path):
    with pytest.raises(ranvier.Error, match=words):
        ranvier.edit(chain(), tmp_path / "out.onnx", **edits)
    assert not list(tmp_path.iterdir())


def test_an_edit_that_breaks_the_model_is_refused():
    model = model_of("g (float[N, 3] x) => (float[N, 2] y) { y = MatMul (x, w) }", w=(3, 2))
    with pytest.raises(ranvier.Error, match="would not be valid.*MatMul"):
        ranvier.edit(model, shapes={"x": (1, 4)})


def test_the_command(tmp_path):
    path, output = saved(chain(), tmp_path), tmp_path / "out.onnx"
    flags = "--retype x=float64 --shape x=max,3 --rename x=in:0 --outputs b side --bypass a".split()
    command("edit", path, "-o", output, *flags)
    result = onnx.load(output)
    assert shape_of(result.graph.input[0]) == ["max", 3]
    assert_same(by_onnxruntime(result, {"in:0": X.astype(np.float64)}), [2 * X, -X])
    assert "would overwrite" in command("edit", path, "-o", path, "--dim", "batch=1", status=1).stderr
    assert onnx.load(path) == chain()
