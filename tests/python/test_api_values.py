"""What `run` takes and gives."""

import sys
from types import MappingProxyType

import ml_dtypes
import numpy as np
import pytest

import api_models as models
import ranvier

X = np.float32([[1, 2, 3], [4, 5, 6]])
Y = [[12, 24, 36], [18, 30, 42]]


@pytest.fixture(scope="module")
def affine():
    return ranvier.build(models.affine())


class ArrayLike:
    def __array__(self, dtype=None, copy=None):
        return X


FORMS = {
    "read-only": np.frombuffer(X.tobytes(), np.float32).reshape(2, 3),
    "fortran": np.asfortranarray(X),
    "strided": np.repeat(X, 2, axis=1)[:, ::2],
    "reversed": X[::-1].copy()[::-1],
    "misaligned": np.frombuffer(b"." + X.tobytes(), np.float32, offset=1).reshape(2, 3),
    "byte-swapped": X.astype(X.dtype.newbyteorder()),
    "list": [[1, 2, 3], [4.0, 5, 6]],
    "array-like": ArrayLike(),
}


@pytest.mark.parametrize("form", FORMS)
def test_any_layout_is_read_and_never_written(affine, form):
    assert affine.run({"x": FORMS[form]})["y"].tolist() == Y
    np.testing.assert_array_equal(FORMS[form], [[1, 2, 3], [4, 5, 6]])


def test_any_mapping_holds_the_inputs(affine):
    assert affine.run(MappingProxyType({"x": X}))["y"].tolist() == Y


@pytest.mark.parametrize("start", [np.int64(27), np.array(27), np.longlong(27), 27])
def test_scalars_go_in_and_come_out_with_rank_0(start):
    steps = ranvier.build(models.collatz()).run({"start": start})["steps"]
    assert isinstance(steps, np.ndarray) and steps.shape == () and steps == 111


def test_a_python_number_is_never_truncated():
    engine = ranvier.build(models.identity(np.int8, ()))
    for value, words in (1.5, "float64"), (300, "300"):
        with pytest.raises(ranvier.Error, match=words):
            engine.run({"x": value})


def test_outputs_are_the_callers_own():
    engine = ranvier.build(models.identity(np.float32, outputs=("b", "a", "b")))
    x = X[0].copy()
    first = engine.run({"x": x})
    assert list(first) == ["b", "a"]
    first["b"] += 1
    engine.run({"x": X[1]})
    del engine
    assert (x.tolist(), first["a"].tolist(), first["b"].tolist()) == ([1, 2, 3], [1, 2, 3], [2, 3, 4])


def test_runs_leak_no_references(affine):
    x = X.copy()
    before = sys.getrefcount(x), sys.getrefcount(x.dtype)
    for _ in range(100):
        affine.run({"x": x})
    assert (sys.getrefcount(x), sys.getrefcount(x.dtype)) == before


@pytest.mark.parametrize(
    "dtype",
    [bool, "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]
    + [ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2, ml_dtypes.int4, ml_dtypes.uint4],
)
def test_every_element_type_crosses(dtype):
    engine = ranvier.build(models.identity(dtype))
    x = np.array([0, 1, 3]).astype(dtype)
    y = engine.run({"x": x})["y"]
    assert y.dtype == x.dtype == engine.inputs[0].dtype and y.tobytes() == x.tobytes()


@pytest.mark.parametrize(
    "texts", [np.array(["né", ""], object), np.array(["né", ""]), np.array(["né".encode(), b""]), ["né", ""]]
)
def test_strings_cross(texts):
    y = ranvier.build(models.strings()).run({"x": texts})["y"]
    assert y.dtype == object and y.tolist() == ["né", "", "né", ""]


@pytest.mark.parametrize("position", [3, 10])
def test_any_byte_but_zero_is_true(position):
    engine = ranvier.build(models.parse("g (bool[n] x) => (int32[n] y) { y = Cast <to = 6> (x) }"))
    raw = np.zeros(11, np.uint8)
    raw[position] = 254
    assert engine.run({"x": raw.view(bool)})["y"].tolist() == (raw // 254).tolist()


def test_an_object_that_is_no_string_is_refused():
    with pytest.raises(ranvier.Error, match="an element of input 'x' is 3"):
        ranvier.build(models.strings()).run({"x": np.array(["a", 3], object)})


def test_a_sequence_is_a_list():
    engine = ranvier.build(models.sequence())
    assert engine.inputs[0].is_sequence and engine.outputs[0].is_sequence
    for items in [], [X[0], X[0, :1]]:
        longer = engine.run({"items": items, "x": X[1]})["more"]
        assert [item.tolist() for item in longer] == [item.tolist() for item in [*items, X[1]]]
    for items, words in (X, "a list of arrays"), ([X[0].astype(int)], "int64"), ([None], "an item of input 'items'"):
        with pytest.raises(ranvier.Error, match=words):
            engine.run({"items": items, "x": X[1]})


def test_an_empty_optional_is_none():
    engine = ranvier.build(models.optional())
    assert engine.run({"x": X[0]})["y"].tolist() == [1, 2, 3]
    assert engine.run({"x": None}) == engine.run({}) == {"present": False, "y": None}


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ({}, "input 'x' is missing"),
        ({"x": X, "extra": X}, "no input 'extra'"),
        ({"x": X.astype(np.float64)}, "input 'x' has element type float64, but the model expects float32"),
        ({"x": X.astype(object)}, "element type object"),
        ({"x": X.astype("datetime64[s]")}, "element type datetime64"),
        ({"x": X[0]}, "input 'x' has rank 1"),
        ({"x": X.reshape((1,) * 20 + (6,))}, "input 'x' has rank 21"),
        ({"x": X.T}, "input 'x' has size 2 on axis 1"),
        ({"x": None}, "input 'x' is empty"),
        ({"x": "text"}, "input 'x' has element type str"),
        ({"x": [[1, 2, 3], [4]]}, "input 'x' cannot be made into an array"),
        ({0: X}, "the name of an input is 0"),
        ([X], "a dict of arrays"),
        (X, "a dict of arrays"),
        (None, "a dict of arrays"),
    ],
)
def test_a_wrong_input_is_named_and_the_engine_goes_on(affine, inputs, words):
    for runner in affine, affine.context():
        with pytest.raises(ranvier.Error, match=words):
            runner.run(inputs)
        assert runner.run({"x": X})["y"].tolist() == Y
