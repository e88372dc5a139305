"""Plugins and registered operators. A registration lasts for the process, so each test uses names of its own."""

import ctypes
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx.parser
import pytest

import ranvier

HERE = Path(__file__).parent
ROOT = HERE.parent.parent
FLAGS = ["-shared", "-fPIC", "-Wall", "-Wextra", "-Wpedantic", "-Werror", f"-I{ROOT / 'include'}"]


def model(text, version=1):
    imports = f'"" : 21, "test" : {version}, "com.example" : 1'
    return onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{imports}]> g {text}")


def plain(folder, name, version=1, interface=1):
    library = folder / f"lib{name}{version}.so"
    macros = [f'-DNAME="{name}"', f"-DVERSION={version}", f"-DINTERFACE={interface}"]
    subprocess.run(["cc", "-std=c99", *FLAGS, *macros, HERE / "plugins" / "plain.c", "-o", library], check=True)
    return library


def adds(name, version=1):
    return model(f"(int64[N] x) => (int64[N] y) {{ y = test.{name}(x) }}", version)


def result(engine, **inputs):
    return [output.tolist() for output in engine.run(inputs).values()]


def python(script, *arguments):
    return subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)


@pytest.fixture(scope="module", autouse=True)
def libraries(tmp_path_factory):
    for source in (HERE / "plugins" / "varied.cc", ROOT / "examples" / "plugin" / "soft_threshold.cc"):
        library = tmp_path_factory.mktemp("plugins") / f"lib{source.stem}.so"
        subprocess.run(["c++", "-std=c++17", *FLAGS, source, "-o", library], check=True)
        ranvier.load_plugin(library)


def test_the_example_gives_bools_for_any_shape_without_allocating():
    text = "(float[A, B] x) => (float[A, B] y, bool[A, B] m) { y, m = com.example.SoftThreshold<amount = 1.0>(x) }"
    engine = ranvier.build(model(text))
    assert [step.kernel for step in engine.steps] == ["lay_out_arena", "plugin"]
    assert result(engine, x=np.float32([[3, -0.5, -2]])) == [[[2, 0, -1]], [[True, False, True]]]
    assert engine.run({"x": np.zeros((0, 4), np.float32)})["m"].shape == (0, 4)
    context = engine.context()
    context.prepare({"x": (2, 1)}, strict=True)
    assert result(context, x=np.float32([[1], [5]])) == [[[0], [4]], [[False], [True]]]


def test_shapes_are_symbolic_and_checked():
    engine = ranvier.build(model("(float[N] x, float[M] y) => (float[K] z) { z = test.PairSums(x, y) }"))
    assert engine.output_shapes({"x": (9,), "y": (9,)}) == {"z": (4,)}
    assert result(engine, x=np.float32([1, 2, 3, 4, 5]), y=np.ones(5, np.float32)) == [[5, 9]]
    with pytest.raises(ranvier.Error, match=r"\(PairSums\).*x and y must be as long"):
        engine.run({"x": np.ones(4, np.float32), "y": np.ones(3, np.float32)})


def test_constant_inputs_and_inputs_of_unknown_rank():
    text = '() => (float[K] z) { x = Constant<value_floats = [1.0, 2.0]>() z = test.PairSums(x, "") }'
    assert result(ranvier.build(model(text))) == [[3]]
    engine = ranvier.build(model("(float[] x) => (float[K, 1] y) { y, m = test.Positives(x) }"))
    assert result(engine, x=np.float32([[1, -2], [3, 0]])) == result(engine, x=np.float32([1, 3])) == [[[1], [3]]]


def test_data_decides_sizes_inside_a_loop_and_a_branch():
    engine = ranvier.build(
        model("""(float[N] x, int64 turns, bool shrink) => (float[M] y) {
          y = Loop(turns, "", x) <body = b (int64 i, bool go, float[] now) => (bool go2, float[] next) {
            go2 = Identity(go)
            next = If(shrink) <
              then_branch = t () => (float[] flat) {
                one = Constant<value_float = 1.0>()
                less = Sub(now, one)
                kept, mask = test.Positives(less)
                any = Constant<value_ints = [-1]>()
                flat = Reshape(kept, any) },
              else_branch = e () => (float[] sums) { sums = test.PairSums(now) }> }> }""")
    )
    x = np.float32([1, 2, 3, 4, 5, 6, 7, 8, 9])
    assert result(engine, x=x, turns=np.int64(6), shrink=np.bool_(True)) == [[1, 2, 3]]
    assert result(engine, x=x, turns=np.int64(12), shrink=np.bool_(True)) == [[]]
    assert result(engine, x=x, turns=np.int64(2), shrink=np.bool_(False)) == [[10, 26]]


def test_strings_and_every_kind_of_attribute():
    attributes = 'numbers = [4, 5], words = ["a", "b"], table = int32[2, 2] {1, 2, 3, 9}'
    engine = ranvier.build(model(f"(string[N] x) => (string[N] y) {{ y = test.Describe<{attributes}>(x) }}"))
    assert result(engine, x=np.array(["é", ""], object)) == [["é 4 5 a b 9", " 4 5 a b 9"]]
    with pytest.raises(ranvier.Error, match="the attribute 'numbers' is required"):
        ranvier.build(model("(string[N] x) => (string[N] y) { y = test.Describe(x) }"))


def test_an_impure_operator_runs_on_every_turn():
    text = """(int64 n) => (int64[N] y) {
      y = Loop(n, "") <body = b (int64 i, bool go) => (bool go2, int64 c) { go2 = Identity(go) c = test.Count() }> }"""
    assert result(ranvier.build(model(text)), n=np.int64(3)) == [[0, 1, 2]]


@pytest.mark.parametrize(
    ("misuse", "words"),
    [
        ("untyped", "gives output 0 no element type"),
        ("arithmetic", "computes with a size that data decides"),
        ("unallocated", "did not allocate output 0"),
        ("reshaped", "against what it inferred for axis 1"),
    ],
)
def test_a_plugin_that_breaks_the_rules_is_told(misuse, words):
    text = f'(float[N] x) => (float[K, 1] y) {{ y, m = test.Positives<misuse = "{misuse}">(x) }}'
    with pytest.raises(ranvier.Error, match=words):
        ranvier.build(model(text)).run({"x": np.float32([1])})


def test_an_error_in_a_plugin_names_the_node_and_spoils_nothing():
    engine = ranvier.build(model("(float[N] x) => (float[K, 1] y) { [lucky] y, m = test.Positives(x) }"))
    with pytest.raises(ranvier.Error, match=r"node 'lucky' \(Positives\).*13 is unlucky"):
        engine.run({"x": np.float32([13])})
    assert result(engine, x=np.float32([12])) == [[[12]]]


def test_the_model_chooses_the_version(tmp_path):
    with pytest.raises(ranvier.Error, match="does not know the operator Versioned.*load_plugin"):
        ranvier.build(adds("Versioned"))
    ranvier.load_plugin(plain(tmp_path, "Versioned", 1))
    ctypes.cdll.LoadLibrary(str(plain(tmp_path, "Versioned", 3)))
    got = [result(ranvier.build(adds("Versioned", version)), x=np.int64([0])) for version in (1, 2, 3, 4)]
    assert got == [[[1]], [[1]], [[3]], [[3]]]


def test_an_engine_names_the_plugin_that_it_lacks_and_never_opens_it(tmp_path):
    library = plain(tmp_path, "Needed")
    ranvier.load_plugin(library)
    ranvier.build(adds("Needed")).save(tmp_path / "engine")
    script = "import ranvier, sys; print(ranvier.load(sys.argv[1]).run({'x': [1]})['y'])"
    refusal = python(f"import os; os.chdir({str(tmp_path)!r}); {script}", "engine").stderr
    assert "Needed (domain 'test', version 1), from the plugin libNeeded1.so" in refusal
    # It is opened before Ranvier is there to be told.
    opened = python(f"import ctypes, sys; ctypes.cdll.LoadLibrary(sys.argv[2]); {script}", tmp_path / "engine", library)
    assert opened.stdout == "[2]\n"


def test_what_is_not_a_plugin_is_refused(tmp_path):
    (tmp_path / "text.so").write_text("not a library")
    for path, words in [
        (tmp_path / "absent.so", "cannot load the plugin .*absent.so"),
        (tmp_path / "text.so", "cannot load the plugin .*text.so"),
        ("libm.so.6", "not a Ranvier plugin"),
        (plain(tmp_path, "Future", interface=99), "version 99 of the interface"),
        (None, "path"),
    ]:
        with pytest.raises(ranvier.Error, match=words):
            ranvier.load_plugin(path)


# ---- register_operator


def function(text):
    return onnx.parser.parse_function(f'<domain: "test", opset_import: ["" : 21, "test" : 1]> {text}')


def test_a_function_is_fused_and_saved_with_the_engine(tmp_path):
    ranvier.register_operator(function("Squared (x) => (y) { y = Mul(x, x) }"))
    ranvier.register_operator(
        function("Bump <by> (x) => (y) { b = Constant<value_float: float = @by>() s = test.Squared(x) y = Add(s, b) }")
    )
    engine = ranvier.build(model("(float[N] x) => (float[N] z) { y = test.Bump<by = -2.0>(x) z = Relu(y) }"))
    assert [step.kernel for step in engine.steps] == ["lay_out_arena", "formula"]
    assert result(engine, x=np.float32([1, 3])) == [[0, 7]]
    engine.save(tmp_path / "engine")
    script = "import ranvier, sys; print(ranvier.load(sys.argv[1]).run({'x': [2.0]})['z'])"
    assert python(script, tmp_path / "engine").stdout == "[2.]\n"


def test_a_callback_may_give_any_types_and_shapes():
    def Above(x, absent, *, limit, label):
        assert absent is None
        return x[x > limit], x > limit, np.array([label] * 2)

    ranvier.register_operator(Above, domain="test")
    engine = ranvier.build(
        model("""(float[N] x) => (float[K] y, bool[N] m, string[2] s) {
          a, m, s = test.Above<limit = 1.5, label = "big">(x, "") y = Neg(a) }""")
    )
    with ThreadPoolExecutor(4) as pool:
        got = list(pool.map(lambda n: result(engine, x=np.arange(n, dtype=np.float32)), range(5)))
    assert got == [[[-i for i in range(2, n)], [i > 1 for i in range(n)], ["big", "big"]] for n in range(5)]
    refusal = python("import ranvier, sys; ranvier.load(bytes.fromhex(sys.argv[1]))", engine.serialize().hex()).stderr
    assert "Above (domain 'test', version 1), a Python callback" in refusal


def test_a_callback_runs_inside_a_loop():
    ranvier.register_operator(lambda x: np.append(x, x.sum()), name="Extend", domain="test")
    text = """(int64[N] x, int64 n) => (int64[M] y) { y = Loop(n, "", x) <
      body = b (int64 i, bool go, int64[] a) => (bool go2, int64[] c) { go2 = Identity(go) c = test.Extend(a) }> }"""
    assert result(ranvier.build(model(text)), x=np.int64([1]), n=np.int64(3)) == [[1, 1, 2, 4]]


@pytest.mark.parametrize(
    ("callback", "words"),
    [
        (lambda x: 1 // 0, r"\(Faulty\).*raised ZeroDivisionError.*test_plugins.py, line"),
        (lambda x: None, "returned None"),
        (lambda x: (), "has 1 outputs, but its callback gave 0"),
        (lambda x: x.astype("datetime64[s]"), "ONNX has no type"),
    ],
)
def test_a_faulty_callback_is_reported(callback, words):
    ranvier.register_operator(callback, name="Faulty", domain="test")
    with pytest.raises(ranvier.Error, match=words):
        ranvier.build(adds("Faulty")).run({"x": np.int64([1])})


def test_bad_registrations():
    for definition, options, words in [
        (abs, {"name": "Relu"}, "has the operator Relu itself"),
        (lambda x: x, {}, "has no name"),
        ("text", {}, "definition has type str"),
        (abs, {"version": 0}, "version is 0"),
        (abs, {"name": 3}, "name is 3"),
    ]:
        with pytest.raises(ranvier.Error, match=words):
            ranvier.register_operator(definition, **options)
