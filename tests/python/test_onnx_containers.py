"""Maps and optionals."""

import numpy as np
import onnx.parser
import pytest

import ranvier
from onnx_support import assert_same, by_onnxruntime, by_ranvier, floats, parse


def classical(graph):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 18, "ai.onnx.ml": 1]>\n{graph}')


def zipping(keys, labels, shape="n, 3"):
    return classical(f"""g (float[{shape}] x) => (seq(map({keys}, float)) y) {{
        doubled = Add (x, x)
        y = ai.onnx.ml.ZipMap <classlabels_{keys}s = {labels}> (doubled)
    }}""")


def from_map(keys, values, result, node):
    return classical(f"g (map({keys}, {values}) x) => ({result}[?, ?] y) {{ y = ai.onnx.ml.{node} (x) }}")


@pytest.mark.parametrize(
    "keys, labels, dtype", [("int64", "[7, -1, 3]", np.int64), ("string", '["b", "é", ""]', object)]
)
def test_zip_map_gives_a_dict_for_each_row(keys, labels, dtype, tmp_path):
    model = zipping(keys, labels)
    ranvier.build(model).save(tmp_path / "engine")
    engine = ranvier.load(tmp_path / "engine")
    assert engine.outputs == [
        ranvier.Port(name="y", dtype=np.float32, shape=None, is_sequence=True, is_optional=False, key_dtype=dtype)
    ]
    assert engine.inputs[0].key_dtype is None
    for rows in (4, 1, 0):
        assert list(engine.run({"x": floats(rows, 3)}).values()) == by_onnxruntime(model, {"x": floats(rows, 3)})


@pytest.mark.parametrize("shape", ["3", ""])
def test_zip_map_takes_one_row(shape):
    assert by_ranvier(zipping("int64", "[0, 1, 2]", shape), {"x": [1, 2, 3]}) == [[{0: 2.0, 1: 4.0, 2: 6.0}]]


WORDS = 'DictVectorizer <string_vocabulary = ["a", "c", "b", "z", "a"]>'
NUMBERS = "DictVectorizer <int64_vocabulary = [5, -2, 9]>"


@pytest.mark.parametrize(
    "keys, values, result, node, entries",
    [
        ("string", "float", "float", WORDS, {"c": 8.5, "a": 4.0, "unknown": 1.0}),
        ("int64", "float", "float", NUMBERS, {9: 1.5, -2: 3.0, 0: 7.0}),
        ("int64", "float", "float", "CastMap", {4: 0.5, -1: 2.0, 2: 7.0}),
        ("int64", "float", "int64", 'CastMap <cast_to = "TO_INT64">', {4: 1.75, 1: -2.5}),
        ("int64", "float", "float", 'CastMap <map_form = "SPARSE", max_map = 5>', {4: 0.5, 1: 2.0, 8: 1.0}),
    ],
)
def test_a_map_becomes_a_tensor(keys, values, result, node, entries):
    model = from_map(keys, values, result, node)
    assert_same(by_ranvier(model, {"x": entries}), by_onnxruntime(model, {"x": entries}), 0, 0)


@pytest.mark.parametrize(
    "keys, values, result, node, entries, wanted",
    [
        ("string", "double", "double", WORDS, {"z": 0.1}, np.float64([0, 0, 0, 0.1, 0])),
        ("string", "int64", "int64", WORDS, {"b": 2**60 + 1}, np.int64([0, 0, 2**60 + 1, 0, 0])),
        ("int64", "string", "string", NUMBERS, {9: "nine"}, np.array(["", "", "nine"])),
        ("int64", "string", "float", "CastMap", {4: "0.5", 1: "-2"}, np.float32([-2, 0.5])),
        ("int64", "string", "string", 'CastMap <cast_to = "TO_STRING">', {4: "d", 1: "a"}, np.array(["a", "d"])),
    ],
)
def test_maps_that_onnx_runtime_cannot_be_fed(keys, values, result, node, entries, wanted):
    assert_same(by_ranvier(from_map(keys, values, result, node), {"x": entries}), [wanted[None]], 0, 0)


def test_a_map_may_be_empty_and_may_be_an_output():
    assert_same(by_ranvier(from_map("string", "float", "float", WORDS), {"x": {}}), [np.zeros((1, 5), np.float32)])
    assert_same(by_ranvier(from_map("int64", "float", "float", "CastMap"), {"x": {}}), [floats(1, 0)])
    passing = classical("g (map(string, double) x) => (map(string, double) y) { y = Identity (x) }")
    assert by_ranvier(passing, {"x": {"b": 0.1, "a": 2}}) == [{"b": 0.1, "a": 2.0}]


@pytest.mark.parametrize(
    "given, words",
    [
        (floats(3), "expected a dict"),
        (None, "empty .* expects map from int64 to float32"),
        ({"a": 1.0}, "a key of input 'x' is 'a'"),
        ({1: "one"}, "expects float32"),
        ({1: [1.0, 2.0]}, "one number or string for each key"),
        ({2**70: 1.0}, "input 'x'"),
    ],
)
def test_what_is_no_such_map_is_refused(given, words):
    with pytest.raises(ranvier.Error, match=words):
        by_ranvier(from_map("int64", "float", "float", NUMBERS), {"x": given})


def test_a_map_with_other_keys_than_the_vocabulary_is_refused():
    with pytest.raises(ranvier.Error, match="DictVectorizer.*must have string keys"):
        by_ranvier(from_map("int64", "float", "float", WORDS), {"x": {1: 1.0}})


@pytest.mark.parametrize("count", [0, 1, 2])
def test_a_sequence_of_any_length_is_not_taken_for_an_optional(count):
    model = parse("""
        g (float[] x) => (has, items) {
            parts = local.Rows (x)
            has = OptionalHasElement (parts)
            items = OptionalGetElement (parts)
        }
        <domain: "local", opset_import: ["": 21]> Rows (x) => (y) { y = SplitToSequence <keepdims = 0> (x) }""")
    assert_same(by_ranvier(model, {"x": floats(count, 3)}), [np.array(True), list(floats(count, 3))])


@pytest.mark.parametrize("opset", [16, 21])
def test_an_optional_sequence_tells_empty_from_none(opset):
    model = parse(
        """g (optional(seq(float[2])) x, bool keep) => (bool has, optional(seq(float[2])) y) {
            y = If (keep) <then_branch = t () => (r) { r = Identity (x) },
                           else_branch = e () => (r) { r = Optional () }>
            has = OptionalHasElement (y)
        }""",
        opset,
    )
    engine = ranvier.build(model)
    for x in (None, [], [floats(2)]):
        assert_same(list(engine.run({"x": x, "keep": True}).values()), [np.array(x is not None), x])
        assert_same(list(engine.run({"x": x, "keep": False}).values()), [np.array(False), None])


def test_taking_from_an_empty_optional_names_the_node():
    engine = ranvier.build(parse("g (optional(float[2]) x) => (y) { [take] a = OptionalGetElement (x)  y = Neg (a) }"))
    with pytest.raises(ranvier.Error, match="'take'.*optional is empty"):
        engine.run({})
    assert_same(engine.run({"x": floats(2)})["y"], -floats(2))
