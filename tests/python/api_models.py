"""Small models for the tests of the engine and its front ends. As a program, it writes them into a folder."""

import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

import lstm_model


def parse(graph, opset=18, **initializers):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : {opset}]>\n{graph}')
    model.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in initializers.items())
    return model


def affine():
    return parse("""g (float[batch, 3] x) => (float[batch, 3] y) <float two = {2}, float[3] b = {10, 20, 30}> {
        [double] doubled = Mul (x, two)
        [shift] y = Add (doubled, b)
    }""")


def product():
    """Its weights, w[i][j] = 64 i + j, are large enough to be stored apart from the graph."""
    weights = np.arange(32 * 64, dtype=np.float32).reshape(32, 64)
    return parse("g (float[batch, 32] x) => (float[batch, 64] y) { y = MatMul (x, w) }", w=weights)


def with_default():
    return parse(
        "g (float[n] x, float gain) => (float[n] y) { y = Mul (x, gain) }",
        gain=np.array(2, np.float32),
    )


def convolutional():
    random = np.random.default_rng(0)
    shapes = {"dense": (16, 3, 3, 3), "depthwise": (16, 1, 3, 3), "head": (16, 10)}
    return parse(
        """g (float[batch, 3, height, width] image) => (float[batch, 10] scores) {
            a = Conv <pads = [1, 1, 1, 1]> (image, dense)
            b = Relu (a)
            c = Conv <pads = [1, 1, 1, 1], group = 16> (b, depthwise)
            d = Add (b, c)
            e = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (d)
            f = GlobalAveragePool (e)
            g = Flatten (f)
            h = MatMul (g, head)
            scores = Softmax (h)
        }""",
        **{name: random.normal(0, 0.3, shape).astype(np.float32) for name, shape in shapes.items()},
    )


def collatz():
    """It counts the steps from `start` to 1. From 0 it never ends."""
    return parse("""g (int64 start) => (int64 steps)
        <int64 zero = {0}, int64 one = {1}, int64 two = {2}, int64 three = {3}, bool yes = {1}> {
        end, steps = Loop ("", yes, start, zero) <body = body (int64 turn, bool going, int64 n, int64 count)
            => (bool more, int64 next, int64 counted) {
            remainder = Mod (n, two)
            even = Equal (remainder, zero)
            half = Div (n, two)
            tripled = Mul (n, three)
            raised = Add (tripled, one)
            next = Where (even, half, raised)
            counted = Add (count, one)
            finished = Equal (next, one)
            more = Not (finished)
        }>
    }""")


def outer_product():
    return parse("""g (float[n, 1] x) => (float[n, n] y) {
        row = Transpose (x)
        y = Mul (x, row)
    }""")


def any_rank():
    return parse("g (float[] x) => (float[] y) { turned = Transpose (x)  y = Add (x, turned) }")


def nonzero():
    return parse("g (float[n] x) => (int64[1, count] y) { y = NonZero (x) }")


def strings():
    return parse("g (string[n] x) => (string[m] y) { y = Concat <axis = 0> (x, x) }")


def sequence():
    return parse("g (seq(float[?]) items, float[n] x) => (seq(float[?]) more) { more = SequenceInsert (items, x) }")


def optional():
    return parse("""g (optional(float[n]) x) => (bool present, optional(float[n]) y) {
        present = OptionalHasElement (x)
        y = Identity (x)
    }""")


def maps():
    model = parse("""g (map(string, float) counts) => (seq(map(int64, float)) scores) {
        row = ai.onnx.ml.DictVectorizer <string_vocabulary = ["a", "b"]> (counts)
        scores = ai.onnx.ml.ZipMap <classlabels_int64s = [10, 20]> (row)
    }""")
    model.opset_import.add(domain="ai.onnx.ml", version=1)
    return model


def passthrough():
    return identity(np.float32)


def identity(dtype, shape=("n",), input="x", outputs=("y",)):
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    graph = helper.make_graph(
        [helper.make_node("Identity", [input], [name]) for name in dict.fromkeys(outputs)],
        "g",
        [helper.make_tensor_value_info(input, element, shape)],
        [helper.make_tensor_value_info(name, element, shape) for name in outputs],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)])


def lstm():
    return lstm_model.make_model()


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    makers = affine, collatz, convolutional, lstm, nonzero, optional, outer_product, product, sequence, strings
    for make in (*makers, any_rank, maps, passthrough, with_default):
        onnx.save(make(), folder / f"{make.__name__}.onnx")
