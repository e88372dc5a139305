"""`simplify`, and the stand-in for onnxsim."""

import inspect
import json

import numpy as np
import onnx
import onnxruntime
import pytest

import ranvier
from onnx_support import assert_same, by_ranvier, floats, ints
from ranvier import onnxsim
from test_onnx_cases import CASES, cases_in
from tools_support import EXPORTERS, command, data_sets, model_of, nodes, operators, saved, shape_of, simplified

CONV_BN = """g (float[N, 4, 5, 5] x) => (float[N, ?, ?, ?] y) {{
    c = {} (x, w)
    y = BatchNormalization (c, gain, bias, mean, variance)
}}"""


def normalised(layer="Conv", w=(6, 4, 3, 3)):
    return model_of(CONV_BN.format(layer), w=w, gain=(6,), bias=(6,), mean=(6,), variance=floats(6) ** 2 + 0.1)


def onnxruntime_passes(path, case):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    try:
        session = onnxruntime.InferenceSession(path, options)
        for feeds, wanted, tolerances in data_sets(case):
            assert_same(session.run(None, feeds), wanted, *tolerances)
    except Exception as error:
        return error
    return True


@pytest.mark.parametrize("case", cases_in("exporters", "field"))
def test_case(case, tmp_path):
    source, result = case / "model.onnx", tmp_path / "simple.onnx"
    report = ranvier.simplify(source, result)
    onnx.checker.check_model(result)
    before, after = (onnx.load(path, load_external_data=False) for path in (source, result))
    assert report.nodes_after == sum(operators(after).values()) <= report.nodes_before
    assert result.stat().st_size <= source.stat().st_size * 1.05 + 100
    assert after.opset_import == before.opset_import
    assert after.graph.input == before.graph.input
    assert after.graph.output == before.graph.output
    engine = ranvier.build(result)
    for feeds, wanted, tolerances in data_sets(case):
        assert_same(list(engine.run(feeds).values()), wanted, *tolerances)
    assert onnxruntime_passes(result, case) is True or onnxruntime_passes(source, case) is not True
    assert ranvier.simplify(result, checks=0).nodes_after == report.nodes_after


def test_a_fixed_shape_leaves_one_reshape_and_one_transpose(tmp_path):
    source = EXPORTERS / "torch_view_permute_opset9" / "model.onnx"
    command("simplify", source, tmp_path / "out.onnx", "--overwrite-input-shape", "x:2,64,4")
    result = onnx.load(tmp_path / "out.onnx")
    assert [node.op_type for node in result.graph.node] == ["Reshape", "Transpose"]
    assert (shape_of(result.graph.input[0]), shape_of(result.graph.output[0])) == ([2, 64, 4], [2, 4, 8, 8])


def test_a_first_state_of_zeros_is_left_out():
    result = simplified(onnx.load(EXPORTERS / "keras_lstm2_fused" / "model.onnx"), {"args_0": floats(2, 60, 8)})
    assert "Expand" not in operators(result)


def test_a_computed_shape_becomes_a_constant_that_still_fits_an_empty_batch():
    model = model_of(
        """g (float[N, S, 6] x) => (float[N, S, 2, 3] y, float[?, ?] z) {
            n = Shape <end = 1> (x)  s = Shape <start = 1, end = 2> (x)
            target = Concat <axis = 0> (n, s, tail)
            y = Reshape (x, target)
            six = Constant <value_ints = [6]> ()  wide = Mul (s, six)
            flat = Concat <axis = 0> (n, wide)
            z = Reshape <allowzero = 1> (x, flat)
        }""",
        tail=ints(2, 3),
    )
    result = simplified(model, {"x": floats(2, 5, 6)}, {"x": floats(0, 5, 6)})
    constants = {each.name: onnx.numpy_helper.to_array(each).tolist() for each in result.graph.initializer}
    assert [constants.get(node.input[1]) for node in result.graph.node if node.op_type == "Reshape"] == [
        [0, 0, 2, 3],
        None,
    ]


@pytest.mark.parametrize(
    "layer, w",
    [("Conv", (6, 4, 3, 3)), ("Conv <group = 2>", (6, 2, 3, 3)), ("ConvTranspose <group = 2>", (4, 3, 2, 2))],
)
def test_batch_normalisation_is_folded(layer, w):
    assert list(operators(simplified(normalised(layer, w), {"x": floats(2, 4, 5, 5)}))) == [layer.split()[0]]


@pytest.mark.parametrize("product, w", [("MatMul", (4, 6)), ("Gemm <transB = 1, alpha = 0.5>", (6, 4))])
def test_a_product_takes_in_what_follows(product, w):
    model = model_of(
        f"""g (float[N, 4] x) => (float[N, 6] y) {{
            p = {product} (x, w)  q = Add (p, bias)
            n = BatchNormalization (q, gain, bias, gain, variance)  y = Mul (gain, n)
        }}""",
        w=w, gain=(6,), bias=(6,), variance=floats(6) ** 2 + 0.1,
    )  # fmt: skip
    assert operators(simplified(model, {"x": floats(3, 4)})) == {"Gemm": 1}


def test_what_only_looks_foldable_stays():
    model = model_of(
        """g (float[1, 3, 3, 3] x) => (float[1, 3, 3, 3] a, float[1, 3, 3, 3] b, float[1, 3, 3, 3] c,
                float[?, ?, ?, ?] d) {
            rows = Conv (x, w1)  a = Mul (rows, three)
            b = Conv (x, w2)  c = Mul (b, channels)
            ones = Pad (x, pads, one)  d = Conv (ones, w1)
        }""",
        w1=(3, 3, 1, 1), w2=(3, 3, 1, 1), three=(3,), channels=(3, 1, 1), one=np.float32(1),
        pads=ints(0, 0, 1, 1, 0, 0, 1, 1),
    )  # fmt: skip
    assert operators(simplified(model, {"x": floats(1, 3, 3, 3)})) == operators(model)


def test_movements_merge():
    model = model_of(
        """g (float[N, 3, 6, 6] x) => (float[?, ?, ?, ?] y) {
            t = Transpose <perm = [0, 2, 3, 1]> (x)  u = Transpose <perm = [0, 3, 2, 1]> (t)
            a = Slice (u, one, five, two)  b = Slice (a, one, five, last)
            p = Pad (b, pads)  c = Conv <pads = [1, 0, 0, 0]> (p, w)
            inner = Concat <axis = 1> (c, c)  y = Concat <axis = 1> (c, inner)
        }""",
        one=ints(1), five=ints(5), two=ints(2), last=ints(-1), pads=ints(0, 0, 1, 2, 0, 0, 0, 1), w=(2, 3, 3, 3),
    )  # fmt: skip
    assert operators(simplified(model, {"x": floats(2, 3, 6, 6)})) == {
        "Transpose": 1,
        "Slice": 1,
        "Conv": 1,
        "Concat": 1,
    }


def test_subgraphs_are_simplified_and_inlined_names_stay_unique():
    model = model_of(
        """g (float[N, 4] x, int64 n) => (float[N, 4] y) {
            y, scale_after, junk = Loop (n, "", x, w, x) <body = b (
                    int64 i, bool c, float[N, 4] h, float[4] s, float[N, 4] j)
                    => (bool go, float[N, 4] next, float[4] s2, float[N, 4] j2) {
                go = Identity (c)  s2 = Identity (s)  j2 = Cos (j)
                rank = Size (s)  four = Constant <value_int = 4> ()  known = Equal (rank, four)
                a = If (known) <then_branch = t () => (float[N, 4] r) { e = Exp (s)  r = Mul (h, e) },
                                else_branch = e () => (float[N, 4] r) { r = Neg (h) }>
                b = If (known) <then_branch = t () => (float[N, 4] r) { e = Tanh (a)  f = Tanh (a)  r = Add (e, f) },
                                else_branch = e () => (float[N, 4] r) { r = Neg (a) }>
                next = Identity (b)
            }>
        }""",
        w=(4,),
    )
    result = simplified(model, *({"x": floats(2, 4), "n": np.array(n)} for n in (0, 3)))
    assert operators(result) == {"Loop": 1, "Constant": 1, "Mul": 1, "Tanh": 1, "Add": 1}


def test_what_holds_only_on_the_first_turn_is_not_folded():
    model = model_of(
        """g (float[1] x, int64 n) => (float[?] y, int64[?] sizes) {
            y, sizes = Loop (n, "", x) <body = b (int64 i, bool c, float[?] h) => (bool go, float[?] next, int64 size) {
                go = Identity (c)  size = Size (h)  next = Concat <axis = 0> (h, x)
            }>
        }"""
    )
    assert operators(simplified(model, {"x": floats(1), "n": np.array(4)}))["Size"] == 1


def test_folding_never_inflates():
    model = model_of(
        """g (float[64, 64] x) => (float[64, 64] y) {
            big = Expand (row, shape)  a = Add (x, big)
            tied = Transpose (w)  b = MatMul (a, tied)  c = MatMul (b, w)
            real = DequantizeLinear (small, step)  d = Mul (c, real)
            first, second = Split (joined)  e = Sub (d, first)  y = Max (e, second)
        }""",
        row=(64,), shape=ints(64, 64), w=(64, 64), small=np.int8([3]), step=np.float32(0.5), joined=(128, 64),
    )  # fmt: skip
    result = simplified(model)
    assert set(operators(result)) >= {"Expand", "Transpose", "DequantizeLinear"} and "Split" not in operators(result)
    assert result.ByteSize() <= model.ByteSize() + 16


def test_a_model_without_the_standard_domain_gains_no_standard_node():
    model = onnx.parser.parse_model(
        """<ir_version: 8, opset_import: ["ai.onnx.ml": 1]>
        g (float[2] x) => (float[2] y, float[2] a, float[2] b) <float[2] w = {-1, 1}> {
            y = ai.onnx.ml.Binarizer (w)  a = ai.onnx.ml.Binarizer (x)  b = ai.onnx.ml.Binarizer (x)
        }"""
    )
    assert operators(simplified(model, {"x": floats(2)})) == {"Binarizer": 2}


def test_random_numbers_are_neither_folded_nor_merged():
    model = model_of(
        "g () => (float[4] y) { a = RandomNormal <shape = [4]> ()  b = RandomNormal <shape = [4]> ()  y = Sub (a, b) }"
    )
    report = ranvier.simplify(model)
    assert report.nodes_after == 3 and "not checked" in report.notes[0].message


def test_unknown_operators_and_metadata_are_kept():
    model = model_of(
        """g (float[N, 4] x, int64 n) => (float[N, 4] y) <float[N, 4] p> {
            k = Neg (w)  p = local.Plugin <mode = "fast", sizes = [1, 2]> (x, k)
            a = Relu (p)  b = Relu (p)  s = Add (a, b)
            y = Loop (n, "", s) <body = b (int64 i, bool c, float[N, 4] h) => (bool c, float[N, 4] next) {
                e = Exp (w)  next = local.Plugin (h, e)
            }>
        }""",
        w=(4,),
    )
    model.doc_string, model.graph.doc_string, model.producer_name, model.model_version = "about", "graph", "me", 7
    onnx.helper.set_model_props(model, {"labels": "cat,dog"})
    plugin = model.graph.node[1]
    plugin.name, plugin.doc_string = "mine", "kept"
    plugin.attribute.append(onnx.helper.make_attribute("tables", [onnx.numpy_helper.from_array(floats(600))]))
    report = ranvier.simplify(model)
    result = onnx.load_from_string(report.model)
    assert operators(result) == {"Plugin": 2, "Relu": 1, "Add": 1, "Loop": 1}
    assert result.graph.node[0] == plugin and result.graph.value_info == model.graph.value_info
    assert result.graph.doc_string == "graph"
    result.ClearField("graph"), model.ClearField("graph")
    assert result == model
    assert [note.message for note in report.notes][-1] == "the result was not checked: unknown operators cannot be run"


def test_external_data_stays_external_and_is_never_overwritten(tmp_path):
    model = model_of("g (float[N, 32] x) => (float[N, 32] y) { t = Transpose (w)  y = MatMul (x, t) }", w=(32, 32))
    wanted = by_ranvier(model, {"x": floats(2, 32)})
    onnx.save(model, tmp_path / "in.onnx", save_as_external_data=True, location="taken.onnx.data")
    with pytest.raises(ranvier.Error, match="would overwrite"):
        ranvier.simplify(tmp_path / "in.onnx", tmp_path / "taken.onnx")
    ranvier.simplify(tmp_path / "in.onnx", tmp_path / "out.onnx")
    (tmp_path / "taken.onnx.data").unlink()
    assert (tmp_path / "out.onnx.data").stat().st_size == 4096 > (tmp_path / "out.onnx").stat().st_size
    assert_same(by_ranvier(onnx.load(tmp_path / "out.onnx"), {"x": floats(2, 32)}), wanted)


def test_the_input_is_replaced_only_when_asked(tmp_path):
    path = saved(normalised(), tmp_path)
    (tmp_path / "link.onnx").symlink_to(path)
    assert "--overwrite" in command("simplify", tmp_path / "link.onnx", path, status=1).stderr
    assert "BatchNormalization" in operators(onnx.load(path))
    command("simplify", path, path, "--overwrite")
    assert operators(onnx.load(path)) == {"Conv": 1}


def test_a_result_that_disagrees_is_not_written(tmp_path):
    model = model_of(
        "g (double[4] x) => (double[4] y) { a = Add (x, big)  y = Sub (a, big) }", big=np.float64(1e12)
    )  # In float32 nothing is left of x.
    done = command("simplify", saved(model, tmp_path), tmp_path / "out.onnx", "--target", "tensorrt", status=1)
    assert "does not agree" in done.stderr and [file.name for file in tmp_path.iterdir()] == ["model.onnx"]


@pytest.mark.parametrize("case", cases_in("invalid"))
def test_an_invalid_model_is_refused(case, tmp_path):
    if case.name in ("custom_domain_operator", "unknown_operator"):
        assert "is not known" in ranvier.simplify(case / "model.onnx").notes[0].message
        return
    with pytest.raises(ranvier.Error):
        ranvier.simplify(case / "model.onnx", tmp_path / "out.onnx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "flags, left",
    [
        (["3", "--include-subgraph", "--no-large-tensor", "--test-input-shape", "2,4,5,5"], 1),
        (["--no-large-tensor", "2MB", "--dynamic-input-shape", "--input-shape", "x:1,4,5,5"], 1),
        (["--skip-fuse-bn"], 2),
        (["--skip-optimization"], 2),
        (["--skip-optimization", "fuse_bn_into_conv"], 2),
        (["--skip-optimization", "fuse_pad_into_conv"], 1),
    ],
)
def test_flags_of_onnxsim(flags, left, tmp_path):
    done = command("simplify", "--json", saved(normalised(), tmp_path), tmp_path / "out.onnx", *flags)
    report = json.loads(done.stdout)
    assert (report["nodes_after"], report["checks_passed"]) == (left, 3 if flags[0] == "3" else 1)


def test_the_stand_in_for_onnxsim():
    assert list(inspect.signature(onnxsim.simplify).parameters)[:5] == [
        "model", "check_n", "perform_optimization", "skip_fuse_bn", "overwrite_input_shapes",
    ]  # fmt: skip
    result, agrees = onnxsim.simplify(normalised(), 2, overwrite_input_shapes={None: [2, 4, 5, 5]})
    assert agrees and operators(result) == {"Conv": 1} and shape_of(result.graph.output[0]) == [2, 6, 3, 3]

    old = str(CASES / "field" / "old_export_weights_listed_as_inputs" / "model.onnx")
    assert [port.name for port in onnxsim.simplify(old)[0].graph.input] == ["x"]
    assert len(onnxsim.simplify(old, mutable_initializer=True)[0].graph.input) == 3
    assert "Mul" in [node.op_type for node in nodes(onnxsim.simplify(old, skip_constant_folding=True)[0].graph)]
