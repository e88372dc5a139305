"""An LSTM as tf2onnx writes a Keras one, as a Loop, and the same in NumPy."""

import numpy as np
import onnx
from numpy.typing import NDArray

Floats = NDArray[np.float32]
FEATURES, UNITS = 8, 64

# What makes it hard: the trip count is INT64_MAX while the real counter is carried and compared as a float, the weights
# are carried too, the whole input is transposed on every turn, and every state is stacked though only the last is read.
GRAPH = f"""
<ir_version: 8, opset_import: ["" : 13]>
lstm (float[batch, steps, {FEATURES}] x) => (float[batch, {UNITS}] y)
<int64 endless = {{9223372036854775807}}, bool yes = {{1}}, int64 zero = {{0}}, int64 one = {{1}},
 int64[1] first = {{0}}, int64[1] units = {{{UNITS}}}, int64 last = {{-1}}, float blank = {{0}}>
{{
    shape = Shape (x)
    batch = Gather (shape, first)
    steps = Gather (shape, one)
    state_shape = Concat <axis = 0> (batch, units)
    start = Expand (blank, state_shape)
    [cell] n_end, h_end, c_end, w_end, u_end, states = Loop (endless, yes, zero, start, start, w, u) <body = body (
        int64 turn, bool going, int64 n, float[?, ?] h, float[?, ?] c, float[?, ?] w_in, float[?, ?] u_in
    ) => (
        bool more, int64 n_next, float[?, ?] h_next, float[?, ?] c_next, float[?, ?] w_out, float[?, ?] u_out,
        float[?, ?] state
    ) {{
        n_next = Add (n, one)
        done = Cast <to = 1> (n_next)
        limit = Cast <to = 1> (steps)
        more = Less (done, limit)
        by_step = Transpose <perm = [1, 0, 2]> (x)
        frame = Gather (by_step, n)
        [input_product] from_x = MatMul (frame, w_in)
        [recurrent_product] from_h = MatMul (h, u_in)
        [sum] both = Add (from_x, from_h)
        [bias] gates = Add (both, b)
        i, f, g, o = Split <axis = 1> (gates)
        [input_gate] i_open = Sigmoid (i)
        [forget_gate] f_open = Sigmoid (f)
        [candidate] g_new = Tanh (g)
        [output_gate] o_open = Sigmoid (o)
        [keep] kept = Mul (f_open, c)
        [admit] admitted = Mul (i_open, g_new)
        [memory] c_next = Add (kept, admitted)
        [squash] squashed = Tanh (c_next)
        [emit] h_next = Mul (o_open, squashed)
        state = Identity (h_next)
        w_out = Identity (w_in)
        u_out = Identity (u_in)
    }}>
    [last_state] y = Gather (states, last)
}}
"""


def weights() -> dict[str, Floats]:
    random = np.random.default_rng(0)
    shapes = {"w": (FEATURES, 4 * UNITS), "u": (UNITS, 4 * UNITS), "b": (4 * UNITS,)}
    return {name: random.normal(0, 0.15, shape).astype(np.float32) for name, shape in shapes.items()}


def make_model() -> onnx.ModelProto:
    model = onnx.parser.parse_model(GRAPH)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(value, name) for name, value in weights().items())
    return model


def in_numpy(x: Floats) -> Floats:
    def sigmoid(z: Floats) -> Floats:
        return np.asarray(1 / (1 + np.exp(-z)), np.float32)

    w, u, b = weights().values()
    h = c = np.zeros((len(x), UNITS), np.float32)
    for frame in x.transpose(1, 0, 2):
        i, f, g, o = np.split(frame @ w + h @ u + b, 4, axis=1)
        c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
        h = sigmoid(o) * np.tanh(c)
    return h
