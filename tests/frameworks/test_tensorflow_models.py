"""The kinds of source, the names, the errors, the command and the TF-TRT converter."""

import json
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import onnx
import pytest
import tensorflow as tf

import ranvier
from ranvier import tensorflow as trt
from tensorflow_support import assert_same, check, integers, normal

CASES = Path(__file__).parent / "cases"
layers = keras.layers


def tensors(folder, kind):
    files = map(onnx.load_tensor, sorted(folder.glob(f"{kind}_*.pb")))
    return {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in files}


@pytest.mark.parametrize("case", sorted(CASES.iterdir()), ids=lambda case: case.name)
def test_recorded_case(case):
    spec = json.loads((case / "case.json").read_text())
    source = case / "model.pb" if (case / "model.pb").exists() else case / "saved_model"
    engine = ranvier.load(ranvier.from_tensorflow(source, inputs=spec["inputs"], outputs=spec["outputs"]).serialize())
    for data in case.glob("test_data_set_*"):
        got, wanted = engine.run(tensors(data, "input")), tensors(data, "output")
        assert list(got) == list(wanted)
        assert_same(got, list(wanted.values()))


def test_keras_video_classifier():
    keras.utils.set_random_seed(0)
    frame = keras.Sequential(
        [
            layers.Conv2D(8, 3, strides=2, padding="same", activation="relu"),
            layers.BatchNormalization(),
            layers.MaxPooling2D(),
            layers.SeparableConv2D(16, 3, activation="relu"),
            layers.GlobalAveragePooling2D(),
        ]
    )
    video = keras.Input((None, None, None, 3), name="video")
    state = layers.Dropout(0.5)(layers.LSTM(16)(layers.TimeDistributed(frame)(video)))
    model = keras.Model(video, layers.Dense(5, activation="softmax", name="scores")(state))
    engine = ranvier.from_tensorflow(model)
    assert [port.name for port in engine.outputs] == ["scores"]
    for shape in [(2, 5, 32, 32, 3), (1, 9, 24, 41, 3)]:
        assert_same(engine.run({"video": normal(*shape)}), model(normal(*shape)))


def test_keras_text_model_from_a_file(tmp_path):
    keras.utils.set_random_seed(0)
    tokens, extra = keras.Input((None,), dtype="int32", name="tokens"), keras.Input((3,), name="extra")
    x = layers.Bidirectional(layers.GRU(6, return_sequences=True))(layers.Embedding(9, 8, mask_zero=True)(tokens))
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(2, 4)(x, x))
    outputs = {"each": x, "whole": layers.Concatenate()([layers.LSTM(4)(x), extra])}
    model = keras.Model({"tokens": tokens, "extra": extra}, outputs)
    model.save(tmp_path / "model.keras")
    engine = ranvier.from_tensorflow(tmp_path / "model.keras")
    for batch, length in [(2, 7), (3, 2)]:
        inputs = {"tokens": integers(9, batch, length), "extra": normal(batch, 3)}
        got = engine.run(inputs)
        assert list(got) == ["each", "whole"]
        assert_same(got, model(inputs))


class Scorer(tf.Module):
    def __init__(self):
        self.rows = tf.Variable(normal(3, 4))
        self.table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a", "b"], [1, 2]), 0)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string), tf.TensorSpec([], tf.float32)])
    def __call__(self, words, scale):
        return {"vectors": tf.gather(self.rows, self.table.lookup(words)) * scale, "count": tf.size(words)}


WORDS = {"words": np.array(["b", "?", "a"], object), "scale": np.float32(2)}
SCORED = [np.int32(3), normal(3, 4)[[2, 0, 1]] * 2]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder, scorer = tmp_path_factory.mktemp("saved"), Scorer()
    tf.saved_model.save(scorer, str(folder), scorer.__call__)
    return folder


def test_variables_and_tables_of_a_live_or_a_saved_model(saved):
    scorer, loaded = Scorer(), tf.saved_model.load(str(saved))
    for source in (scorer, scorer.__call__.get_concrete_function(), saved, str(saved / "saved_model.pb"), loaded):
        got = ranvier.from_tensorflow(source, threads=1).run(WORDS)
        assert list(got) == ["count", "vectors"]
        assert_same(got, SCORED)
    assert [port.name for port in ranvier.from_tensorflow(saved, outputs=["vectors"]).outputs] == ["vectors"]


def test_a_function_without_a_signature():
    function = tf.function(lambda a, b: (a + b, a * b))
    with pytest.raises(ranvier.Error, match="give `inputs` as a list of tf.TensorSpec"):
        ranvier.from_tensorflow(function)
    engine = ranvier.from_tensorflow(function, inputs=[tf.TensorSpec([None]), tf.TensorSpec([], name="by")])
    got = engine.run({"a": np.float32([1, 2]), "by": np.float32(3)})
    assert {name: value.tolist() for name, value in got.items()} == {"output_0": [4, 5], "output_1": [3, 6]}


def test_a_graph_is_cut_at_any_tensor_and_keeps_its_defaults():
    with tf.Graph().as_default() as graph:
        image = tf.identity(tf.io.decode_jpeg(tf.compat.v1.placeholder(tf.string, [], "file"), 3), "image")
        training = tf.compat.v1.placeholder_with_default(False, [], "training")
        pixels = tf.cast(image, tf.float32)
        tf.identity(tf.cond(training, lambda: tf.random.gamma([1], pixels)[0], lambda: pixels / 2), "y")
    engine = ranvier.from_tensorflow(graph.as_graph_def(), inputs=["image"], outputs=["y"])
    assert engine.run({"image": np.full((1, 1, 3), 8, np.uint8)})["y"].tolist() == [[[4, 4, 4]]]


def test_shapes_give_an_input_its_rank():
    function = tf.function(lambda x: tf.one_hot(x, 2, axis=0), input_signature=[tf.TensorSpec(None, tf.int32)])
    with pytest.raises(ranvier.Error, match="rank of an input is not known"):
        ranvier.from_tensorflow(function)
    x = np.int32([1, 0, 1])
    assert_same(ranvier.from_tensorflow(function, shapes={"x": (3,)}).run({"x": x}), function(x))


def test_every_node_that_cannot_be_converted_is_named():
    total = tf.Variable(0.0)

    def function(x):
        inverse = tf.linalg.inv(x, name="first")
        total.assign_add(1.0, name="counting")
        return tf.map_fn(lambda row: tf.math.zeta(row, row, name="second"), tf.linalg.cholesky(inverse, name="third"))

    with pytest.raises(ranvier.Error) as refusal:
        check(function, [normal(2, 2)])
    for words in ["first' (MatrixInverse)", "second' (Zeta)", "third' (Cholesky)", "(AssignAddVariableOp)"]:
        assert words in str(refusal.value)


def test_operations_that_tensorflow_lacks_are_named_too():
    graph = tf.compat.v1.GraphDef()
    graph.node.add(name="x", op="Placeholder").attr["dtype"].type = tf.float32.as_datatype_enum
    graph.node.add(name="a", op="Mystery", input=["x"])
    graph.node.add(name="b", op="Enigma", input=["a:1"])
    with pytest.raises(ranvier.Error, match=r"(?s)'a' \(Mystery\).*'b' \(Enigma\)"):
        ranvier.from_tensorflow(graph)


def test_bad_sources_and_names(saved, tmp_path):
    (tmp_path / "noise.pb").write_bytes(b"\xff" * 64)
    for source, options, words in [
        (tmp_path / "absent.pb", {}, "cannot read .*absent.pb"),
        (tmp_path / "noise.pb", {}, "noise.pb: this is not a GraphDef"),
        (tmp_path, {}, "no saved_model.pb"),
        (7, {}, "source has type int"),
        (saved, {"outputs": ["scores"]}, "no tensor 'scores'; its own outputs are 'count', 'vectors'"),
        (saved, {"inputs": ["words"]}, "serving_default_scale.*not among `inputs`"),
        (saved, {"signature": "other"}, "its signatures are 'serving_default'"),
        (saved, {"tags": ["gpu"]}, "its tags are 'serve'"),
    ]:
        with pytest.raises(ranvier.Error, match=words):
            ranvier.from_tensorflow(source, **options)


def test_the_converter_of_tf_trt(saved, tmp_path):
    converter = trt.TrtGraphConverterV2(input_saved_model_dir=saved, precision_mode=trt.TrtPrecisionMode.FP32)
    with pytest.raises(ranvier.Error, match="call convert"):
        converter.save(tmp_path)
    function = converter.convert()
    assert_same(function(words=tf.constant(["b", "?", "a"]), scale=tf.constant(2.0)), SCORED)
    converter.build(lambda: iter([WORDS, (WORDS["scale"], WORDS["words"])]))
    converter.save(tmp_path / "converted")
    assert_same(ranvier.load(tmp_path / "converted" / "model.engine").run(WORDS), SCORED)
    with pytest.raises(ranvier.Error, match="INT8"):
        trt.TrtGraphConverterV2(saved, conversion_params=trt.TrtConversionParams(precision_mode="INT8"))


def test_the_command_builds_a_saved_model_and_a_frozen_graph(saved, tmp_path):
    build = [sys.executable, "-m", "ranvier", "build", "-o", tmp_path / "engine"]
    subprocess.run([*build, saved], check=True)
    assert_same(ranvier.load(tmp_path / "engine").run(WORDS), SCORED)
    subprocess.run([*build, CASES / "tf1_recurrent_while" / "model.pb", "--outputs", "state:0"], check=True)
    assert [port.name for port in ranvier.load(tmp_path / "engine").outputs] == ["state:0"]
