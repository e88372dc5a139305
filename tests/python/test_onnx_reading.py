"""The ways in which a file can hold its tensors, and files that are damaged."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import ranvier
from onnx_support import assert_same, by_ranvier, floats, ints, one_node

DTYPES = [np.bool_, np.int8, np.uint16, np.int32, np.uint32, np.int64, np.uint64, np.float16, np.float32, np.float64]
NARROW_DTYPES = [ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.int4, ml_dtypes.uint2, ml_dtypes.float6_e2m3fn]


def model_of(nodes=(), **initializers):
    graph = helper.make_graph(nodes, "g", [], [helper.make_empty_tensor_value_info("w")], **initializers)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)])


@pytest.mark.parametrize("count", [7, 9001])
@pytest.mark.parametrize("dtype", DTYPES + NARROW_DTYPES)
def test_raw_and_typed_data(dtype, count):
    values = np.random.default_rng(0).integers(0, 4, count).astype(dtype)
    typed = helper.make_tensor("w", helper.np_dtype_to_tensor_dtype(values.dtype), [count], values)
    for tensor in (typed, numpy_helper.from_array(values, "w")):
        assert_same(by_ranvier(model_of(initializer=[tensor]), {}), [values], 0, 0)
        assert_same(by_ranvier(model_of([helper.make_node("Constant", [], ["w"], value=tensor)]), {}), [values], 0, 0)


@pytest.mark.parametrize("indices", [ints(1, 5), ints(0, 1, 1, 2).reshape(2, 2)])
def test_sparse_initializer(indices):
    values = numpy_helper.from_array(np.float32([3, 4]), "w")
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(indices), [2, 3])
    assert_same(by_ranvier(model_of(sparse_initializer=[sparse]), {}), [np.float32([[0, 3, 0], [0, 0, 4]])])


def save_with_external_data(folder, values):
    folder.mkdir(parents=True)
    model = model_of(initializer=[numpy_helper.from_array(values, "w")])
    onnx.save(model, folder / "model.onnx", save_as_external_data=True, location="weights.bin", size_threshold=0)
    return folder / "model.onnx"


def test_weights_too_large_for_memory_outlive_their_file(tmp_path):
    values = floats(3_000_000)
    path = save_with_external_data(tmp_path / "model", values)
    engine = ranvier.build(path)
    (path.parent / "weights.bin").write_bytes(b"")
    assert_same(engine.run({})["w"], values, 0, 0)


def test_a_hugging_face_cache_loads(tmp_path):
    blobs = save_with_external_data(tmp_path / "blobs", floats(4)).parent
    snapshot = tmp_path / "snapshots" / "main"
    snapshot.mkdir(parents=True)
    for name, blob in [("model.onnx", "0a"), ("weights.bin", "1b")]:
        (blobs / name).rename(blobs / blob)
        (snapshot / name).symlink_to(f"../../blobs/{blob}")
    assert_same(ranvier.build(snapshot / "model.onnx").run({})["w"], floats(4))


def test_external_data_never_comes_from_outside_the_folder(tmp_path):
    path = save_with_external_data(tmp_path / "model", floats(4))
    outside = (path.parent / "weights.bin").rename(tmp_path / "weights.bin")
    (path.parent / "link.bin").symlink_to(outside)
    (path.parent / "up").symlink_to(tmp_path)
    model = onnx.load(path, load_external_data=False)
    for location in ["../weights.bin", "a/../../weights.bin", str(outside), "link.bin", "up/weights.bin"]:
        model.graph.initializer[0].external_data[0].value = location
        path.write_bytes(model.SerializeToString())
        with pytest.raises(ranvier.Error, match="'w'.*the model's folder"):
            ranvier.build(path)


def test_bytes_have_no_folder_for_external_data(tmp_path):
    with pytest.raises(ranvier.Error, match="weights.bin.*by its path"):
        ranvier.build(save_with_external_data(tmp_path / "model", floats(4)).read_bytes())


def small_model():
    return one_node("Conv", 13, [floats(1, 4, 6, 6), floats(8, 4, 3, 3), floats(8)], pads=[1] * 4, strides=[2, 1])[0]


def test_a_model_cut_anywhere_is_refused():
    data = small_model().SerializeToString()
    for size in range(len(data)):
        with pytest.raises(ranvier.Error):
            ranvier.build(data[:size], threads=1)


def test_a_damaged_model_builds_or_is_refused():
    data = np.frombuffer(small_model().SerializeToString(), np.uint8)
    random = np.random.default_rng(0)
    refused = 0
    for _ in range(1000):
        damaged = data.copy()
        damaged[random.integers(-160, 160, 2)] = random.integers(0, 256, 2)
        try:
            ranvier.build(damaged.tobytes(), threads=1)
        except ranvier.Error:
            refused += 1
    assert 0 < refused < 1000
