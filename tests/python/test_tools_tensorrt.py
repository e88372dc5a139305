"""`simplify --target tensorrt` and `check --target tensorrt`."""

import numpy as np
import onnx
import pytest

import lstm_model
import ranvier
from onnx_support import assert_same, by_onnxruntime, by_ranvier, floats, ints
from test_onnx_cases import cases_in
from tools_support import EXPORTERS, data_sets, model_of, operators, simplified

CELL = """g (float[B, T, 3] x, float[B, 4] h0, float[B, 4] c0) => (float[B, 4] h, float[T, B, 4] all) {{
    shape = Shape (x)  steps = Gather (shape, one)
    h, {c}all = Loop (steps, "", h0{c0}) <body = b (int64 t, bool go, float[B, 4] s{m})
            => (bool on, float[B, 4] s2{m2}, float[B, 4] row) {{
        on = Identity (go)  xt = Gather <axis = 1> (x, t)
        {}
        row = Identity (s2)
    }}>
}}"""
GRU_GATES = """a = Gemm <transB = 1> (xt, w3, b3)  ar, az, an = Split <axis = 1> (a)
    r3 = Gemm <transB = 1> (s, u3, c3)  rr, rz, rn = Split <axis = 1> (r3)
    pr = Add (ar, rr)  r = Sigmoid (pr)  pz = Add (az, rz)  z = Sigmoid (pz)
    gated = Mul (r, rn)  pn = Add (an, gated)  n = Tanh (pn)"""
LSTM_GATES = """both = Concat <axis = 1> (xt, s)  p = MatMul (both, w4)  q = Add (p, b4)
    i, j, f, o = Split <axis = 1> (q)
    f1 = Add (f, unit)  sf = Sigmoid (f1)  si = Sigmoid (i)  tj = Tanh (j)  kept = Mul (m, sf)  new = Mul (si, tj)
    m2 = Add (kept, new)  tm = Tanh (m2)"""
CELLS = {
    "pytorch": ("GRU", GRU_GATES + " d = Sub (s, n)  zd = Mul (d, z)  s2 = Add (zd, n)"),
    "exchanged": ("GRU", GRU_GATES + " k = Sub (unit, z)  old = Mul (k, s)  new = Mul (z, n)  s2 = Add (old, new)"),
    "reset_first": (
        "GRU",
        """both = Concat <axis = 1> (xt, s)  p = MatMul (both, w2)  g = Sigmoid (p)  r, z = Split <axis = 1> (g)
        rs = Mul (r, s)  again = Concat <axis = 1> (xt, rs)  pn = MatMul (again, w1)  n = Tanh (pn)
        k = Sub (unit, z)  old = Mul (z, s)  new = Mul (k, n)  s2 = Add (old, new)""",
    ),
    "forget_bias": ("LSTM", LSTM_GATES + " so = Sigmoid (o)  s2 = Mul (tm, so)"),
    "peephole": ("Loop", LSTM_GATES + " o2 = Add (o, m2)  so = Sigmoid (o2)  s2 = Mul (tm, so)"),
    "mixed_gates": ("Loop", LSTM_GATES + " so = Tanh (o)  s2 = Mul (tm, so)"),
    "other_share": ("Loop", GRU_GATES + " k = Sub (unit, r)  old = Mul (k, s)  new = Mul (z, n)  s2 = Add (old, new)"),
}


def adapted(case, **options):
    report = ranvier.simplify(case / "model.onnx", **{"target": "tensorrt"} | options)
    result = onnx.load_from_string(report.model)
    onnx.checker.check_model(result)
    return result, report


def assert_gives_expected_outputs(result, case, fits=lambda feeds: True, run=by_ranvier):
    types = {p.name: p.type.tensor_type.elem_type for p in [*result.graph.input, *result.graph.output]}

    def retyped(name, array):
        return array.astype(onnx.helper.tensor_dtype_to_np_dtype(types[name]))

    fitting = [each for each in data_sets(case) if fits(each[0])]
    assert fitting
    for feeds, wanted, tolerances in fitting:
        got = run(result, {name: retyped(name, array) for name, array in feeds.items()})
        assert_same(got, [retyped(port.name, array) for port, array in zip(result.graph.output, wanted)], *tolerances)


def element_types(model):
    graph = onnx.shape_inference.infer_shapes(model).graph
    ports = {port.type.tensor_type.elem_type for port in [*graph.input, *graph.output, *graph.value_info]}
    return ports | {each.data_type for each in graph.initializer}


# In float32, their expected outputs cannot hold.
NEED_FLOAT64 = "isinf_f64", "isinf_cast_chain", "float64_tensors"


@pytest.mark.parametrize("release", [6, 8])
@pytest.mark.parametrize(
    "case", [c for c in cases_in("exporters", "field") if not any(s in c.id for s in NEED_FLOAT64)]
)
def test_case(case, release):
    assert_gives_expected_outputs(adapted(case, target=f"tensorrt:{release}", checks=0)[0], case)


@pytest.mark.parametrize(
    "name, operator",
    [
        ("keras_lstm2_loop_opset11", "LSTM"),
        ("keras_lstm1_loop_opset9", "LSTM"),
        ("keras_video_cnn_lstm_loop", "LSTM"),
        ("keras_gru_sequences_loop", "GRU"),
    ],
)
def test_an_exported_cell_becomes_its_operator(name, operator):
    result, report = adapted(EXPORTERS / name)
    assert operators(result)[operator] == 1 and "Loop" not in operators(result) and not report.faults
    assert f"became one {operator}" in report.changes[-1].message and report.changes[-1].operator == "Loop"
    assert_gives_expected_outputs(result, EXPORTERS / name, run=by_onnxruntime)


def test_a_cell_in_a_loop_that_is_always_entered():
    result = simplified(lstm_model.make_model(), {"x": floats(2, 7, 8)}, {"x": floats(1, 1, 8)}, target="tensorrt")
    assert operators(result)["LSTM"] == 1 and "Loop" not in operators(result)


@pytest.mark.parametrize("name", CELLS)
def test_other_spellings_of_a_cell(name):
    operator, body = CELLS[name]
    states = {"c": "c, ", "c0": ", c0", "m": ", float[B, 4] m", "m2": ", float[B, 4] m2"}
    text = CELL.format(body, **(states if "m2" in body else dict.fromkeys(states, "")))
    shapes = {
        "w1": (7, 4),
        "w2": (7, 8),
        "w3": (12, 3),
        "u3": (12, 4),
        "b3": (12,),
        "c3": (12,),
        "w4": (7, 16),
        "b4": (16,),
    }
    model = model_of(text, one=np.array(1), unit=np.float32(1), **shapes)
    feeds = {"x": floats(2, 5, 3), "h0": floats(2, 4), "c0": floats(2, 4) ** 2}
    assert {"Loop", "LSTM", "GRU"} & set(operators(simplified(model, feeds, target="tensorrt"))) == {operator}


@pytest.mark.parametrize("name", ["keras_gru_masking_loop", "keras_bilstm_masking_loop", "tf1_recurrent_while"])
def test_an_exported_loop_gets_its_trip_count(name):
    result, report = adapted(EXPORTERS / name)
    assert report.changes[0].message == "its condition became a trip count" and "Less" not in operators(result)
    assert not [fault for fault in report.faults if fault.operator == "Loop"]
    assert_gives_expected_outputs(result, EXPORTERS / name, run=by_onnxruntime)


@pytest.mark.parametrize("opset, test", [(11, "Less (k2, n)"), (17, "LessOrEqual (k2, n)"), (17, "Greater (n, k)")])
def test_a_trip_count_heeds_the_limit_and_the_first_condition(opset, test):
    model = model_of(
        f"""g (float[2] x, int64 limit, bool enter, int32 n) => (int32 last, float[2] y, float[?, 2] rows) {{
            last, y, rows = Loop (limit, enter, start, x) <body = b (int64 i, bool c, int32 k, float[2] h)
                    => (bool go, int32 k2, float[2] h2, float[2] row) {{
                k2 = Add (k, step)  go = {test}  h2 = Add (h, x)  row = Neg (h)
            }}>
        }}""",
        opset, start=np.int32(2), step=np.int32(1),
    )  # fmt: skip
    runs = [(9, True, 6), (2, True, 6), (9, False, 6), (9, True, -3)]
    feeds = [
        {"x": floats(2), "limit": np.array(m), "enter": np.array(e), "n": np.array(n, np.int32)} for m, e, n in runs
    ]
    assert "scan output" in ranvier.check(model, target="tensorrt").faults[0].message
    assert not ranvier.check(simplified(model, *feeds, target="tensorrt"), target="tensorrt").faults


@pytest.mark.parametrize(
    "turns, step, loops", [(3, "Sin (h)", 0), (20, "Sin (h)", 1), (20, "Concat <axis = 0> (h, x)", 0)]
)
def test_a_loop_is_unrolled_if_it_is_short_or_would_be_refused(turns, step, loops):
    model = model_of(
        f"""g (float[2] x) => (float[?] y, float[?] rows) {{
            y, rows = Loop (n, "", x) <body = b (int64 i, bool c, float[?] h) => (bool c, float[?] next, float row) {{
                next = {step}  f = Cast <to = 1> (i)  total = ReduceSum <keepdims = 0> (h)  row = Mul (total, f)
            }}>
        }}""",
        n=np.array(turns),
    )
    assert operators(simplified(model, {"x": floats(2)}, target="tensorrt"))["Loop"] == loops


def test_is_inf_loses_its_float64():
    case = EXPORTERS / "torch_isinf_f32_opset13"
    result, report = adapted(case)
    assert operators(result) == {"Abs": 1, "Greater": 1} and onnx.TensorProto.DOUBLE not in element_types(result)
    assert not report.faults
    assert_gives_expected_outputs(result, case, run=by_onnxruntime)


@pytest.mark.parametrize(
    "release, opset, result, call",
    [
        (8, 13, "bool", "IsInf <detect_negative = 0> (x)"),
        (8, 13, "bool", "IsInf <detect_positive = 0> (x)"),
        (8, 17, "float", "LayerNormalization (x, w, w)"),
        (7, 11, "bool", "IsNaN (x)"),
        (7, 11, "float", "Reciprocal (x)"),
    ],
)
def test_a_missing_operator_is_spelled_out(release, opset, result, call):
    model = model_of(f"g (float[N, 3] x) => ({result}[N, 3] y) {{ y = {call} }}", opset, w=(3,))
    target = f"tensorrt:{release}"
    extremes = np.float32([[np.inf, -np.inf, np.nan], [3.4028235e38, -3.4028235e38, 1]])
    feeds = {"x": extremes if result == "bool" else floats(2, 3)}
    assert [fault.operator for fault in ranvier.check(model, target=target).faults] == [call.split()[0]]
    assert not ranvier.check(simplified(model, feeds, target=target), target=target).faults


@pytest.mark.parametrize(
    "other, branches", [("Neg (x)", 0), ("Gather (x, at)", 1), ("Div (x, x)", 1), ("Concat <axis = 0> (x, x)", 1)]
)
def test_only_safe_branches_become_a_selection(other, branches):
    model = model_of(
        f"""g (int32[3] x, bool[1] c, int64[3] at) => (int32[?] y) {{
            y = If (c) <then_branch = t () => (int32[?] a) {{ a = Add (x, x) }},
                        else_branch = e () => (int32[?] b) {{ b = {other} }}>
        }}"""
    )
    feeds = [{"x": np.int32([1, 2, 3]), "c": np.array([c]), "at": ints(2, 0, 1)} for c in (True, False)]
    assert operators(simplified(model, *feeds, target="tensorrt"))["If"] == branches


def test_uint8_is_retyped_only_where_its_values_hold():
    model = model_of(
        """g (uint8[4] a, uint8[4] b, float[4] f) => (float[4] y, uint8[4] sum, uint8[4] whole) {
            t = Transpose (a)  m = Max (t, a)  y = Cast <to = 1> (m)  sum = Add (b, b)  whole = Cast <to = 2> (f)
        }"""
    )
    report = ranvier.simplify(model, target="tensorrt", inputs={"f": np.float32([0.5, 1.9, 200.2, 255])})
    engine = ranvier.build(report.model)
    assert [port.dtype for port in engine.inputs + engine.outputs] == ["f4", "u1", "f4", "f4", "u1", "f4"]
    assert [fault.subject for fault in report.faults] == ["input 'b'", "output 'sum'"] and report.checks_passed == 1


def test_the_detector_for_release_7():
    case = EXPORTERS / "tf2_detector_resize_to_range"
    before = ranvier.check(case / "model.onnx", target="tensorrt:7").faults
    assert {"If", "Round"} <= {fault.operator for fault in before} and "uint8" in before[0].message
    assert next(fault for fault in before if fault.operator == "Round").within[0].operator == "If"
    for shape in {feeds["input_tensor:0"].shape for feeds, _, _ in data_sets(case)}:
        result, report = adapted(case, target="tensorrt:7", shapes={"input_tensor:0": shape})
        assert "If" not in operators(result) and onnx.TensorProto.UINT8 not in element_types(result)
        assert_gives_expected_outputs(result, case, lambda feeds, shape=shape: feeds["input_tensor:0"].shape == shape)
        lacking = ranvier.check(result, target="tensorrt:7").faults
        assert {"NonMaxSuppression", "NonZero", "Resize", "TopK"} <= {fault.operator for fault in lacking}
        assert len(lacking) == len(report.faults)


def test_releases_differ():
    def refused(target):
        return {fault.operator for fault in ranvier.check(model, target=target).faults}

    model = model_of(
        """g (float[4] x) => (bool[4] a, float[4] b, bool[4] c, float[?] d) {
            a = IsInf (x)  b = Round (x)  c = Less (x, x)  d = Unique (x)
        }""",
        11,
    )
    assert refused("tensorrt:10") == {"Unique"}
    assert refused("tensorrt:8") == refused("tensorrt") == {"Unique", "IsInf"}
    assert refused("tensorrt:7") == {"Unique", "IsInf", "Round"}
    assert refused("tensorrt:6") == {"Unique", "IsInf", "Round", "Less", None}
    with pytest.raises(ranvier.Error, match="6, 7, 8 or 10"):
        refused("tensorrt:9")
