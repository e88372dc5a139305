"""The layers of networks."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ranvier.tensorflow._scope import (
    Handlers,
    Scope,
    Unconvertible,
    Value,
    like,
    plain,
)


def _product(s: Scope, op: Any, a: Value, b: Value) -> str:
    factors = [s.as_output(op, a), s.as_output(op, b)]
    for side, name in enumerate(("adj_x", "adj_y")):
        if op.get_attr(name):
            factors[side] = s("Einsum", factors[side], equation="...ij->...ji")
    return s("MatMul", *factors)


def _transposed_convolution(s: Scope, op: Any, sizes: Value, kernel: Value, x: Value) -> str:
    layout = op.get_attr("data_format").decode()
    rank, channels = len(layout), layout.index("C")
    spatial = [axis for axis in range(1, rank) if axis != channels]
    strides, dilations = ([op.get_attr(name)[axis] for axis in spatial] for name in ("strides", "dilations"))
    if None in (window := kernel.shape.as_list()):
        raise Unconvertible("the shape of its filter must be fixed")
    options: dict[str, Any] = {"strides": strides, "dilations": dilations}
    weights = kernel.name
    if op.type.startswith("Depthwise"):
        weights, options["group"] = s.reshape(kernel, window[:-2], 1, -1), window[-2]
    weights = s("Transpose", weights, perm=[rank - 1, rank - 2, *range(rank - 2)])

    # Without padding, the result would be `whole`. The convolution that this undoes had `before` and `after` more.
    padding, wanted = op.get_attr("padding"), op.outputs[0].shape
    is_fixed = all(shape.rank and shape[axis] is not None for shape in (x.shape, wanted) for axis in spatial)
    befores, afters = [], []
    for i, axis in enumerate(spatial):
        span = (window[i] - 1) * dilations[i] + 1
        before = op.get_attr("explicit_paddings")[2 * axis] if padding == b"EXPLICIT" else 0
        if is_fixed:
            excess = (x.shape[axis] - 1) * strides[i] + span - wanted[axis]
            befores.append(max(excess, 0) // 2 if padding == b"SAME" else before)
            afters.append(excess - befores[-1])
        else:
            whole = s("Add", s("Mul", s.size(x, axis), strides[i]), span - strides[i])
            size = s("Gather", s.index(sizes), axis if sizes.shape[0] != 2 else i)
            excess = s("Sub", whole, size)
            befores.append(s("Div", s("Max", excess, 0), 2) if padding == b"SAME" else before)
            afters.append(s("Sub", excess, befores[-1]))
    if is_fixed:
        options["pads"] = befores + [max(after, 0) for after in afters]
        options["output_padding"] = [max(-after, 0) for after in afters]
    order = [0, channels, *spatial]
    result = s("ConvTranspose", s("Transpose", x, perm=order), weights, **options)
    result = s("Transpose", result, perm=np.argsort(order).tolist())
    return result if is_fixed else s("Pad", result, s("Neg", s.vector(*befores, *afters)), None, spatial)


def _max_pool(s: Scope, op: Any, x: Value, *window: Value) -> str | None:
    sizes = window[0].known("ksize") if window else op.get_attr("ksize")
    if op.get_attr("data_format") != b"NHWC" or sizes[3] == 1:
        return None
    return s(
        "ReduceMax", s.reshape(x, s("Shape", x, end=3), s("Div", s.size(x, 3), sizes[3]), sizes[3]), [4], keepdims=0
    )


def _fused_batch_norm(s: Scope, op: Any, x: Value, scale: Value, offset: Value, mean: Any, variance: Any) -> list[str]:
    rank = len(op.get_attr("data_format"))
    axis = op.get_attr("data_format").index(b"C")
    wide = s.cast(x, scale.dtype)

    def along(vector: Any) -> Any:
        return vector if axis == rank - 1 else s("Unsqueeze", vector, list(range(1, rank - axis)))

    if op.get_attr("is_training"):
        others = [each for each in range(rank) if each != axis]
        mean = s("ReduceMean", wide, others, keepdims=0)
        deviation = s("Sub", wide, along(mean))
        variance = s("ReduceMean", s("Mul", deviation, deviation), others, keepdims=0)
    factor = s("Div", scale, s("Sqrt", s("Add", variance, like(scale, op.get_attr("epsilon")))))
    shift = s("Sub", offset, s("Mul", mean, factor))
    return [s.as_output(op, s("Add", s("Mul", wide, along(factor)), along(shift)))]


def _sparse_cross_entropy(s: Scope, op: Any, logits: Value, labels: Value) -> str:
    chosen = s("GatherElements", s("LogSoftmax", logits, axis=1), s("Unsqueeze", labels, [1]), axis=1)
    return s("Neg", s("Squeeze", chosen, [1]))


def _gru_cell(s: Scope, op: Any, x: Value, h: Value, *weights: Value) -> list[str]:
    gate_weights, new_weights, gate_bias, new_bias = weights
    gates = s("Sigmoid", s("Gemm", s("Concat", x, h, axis=1), gate_weights, gate_bias))
    reset, update = s.multiple("Split", 2, gates, axis=1, num_outputs=2)
    new = s("Tanh", s("Gemm", s("Concat", x, s("Mul", h, reset), axis=1), new_weights, new_bias))
    return [reset, update, new, s("Add", s("Mul", update, s("Sub", h, new)), new)]


def _block_lstm(s: Scope, op: Any, length: Value, x: Value, c: Value, h: Value, w: Value, *rest: Value) -> list[str]:
    (*peepholes, bias), is_new = rest, op.type == "BlockLSTMV2"
    forget_bias, clip = 0 if is_new else op.get_attr("forget_bias"), op.get_attr("cell_clip")

    def turn(body: Scope, c: str, h: str, row: str) -> list[str]:
        def gate(total: str, cell: str, peephole: Value) -> str:
            seen = body("Add", total, body("Mul", cell, peephole)) if op.get_attr("use_peephole") else total
            return body("Sigmoid", seen)

        totals = body("Gemm", body("Concat", row, h, axis=1), w, bias)
        i, second, third, o = body.multiple("Split", 4, totals, axis=1, num_outputs=4)
        f, new = (second, third) if is_new else (third, second)
        i, f = gate(i, c, peepholes[0]), gate(body("Add", f, like(x, forget_bias)), c, peepholes[1])
        new = body("Tanh", new)
        c = body("Add", body("Mul", new, i), body("Mul", c, f))
        c = body("Clip", c, like(x, -clip), like(x, clip)) if clip > 0 else c
        o, shown = gate(o, c, peepholes[2]), body("Tanh", c)
        h = body("Mul", shown, o)
        return [c, h, i, c, f, o, new, shown, h]

    stacks = s.scan([c, h], [s("Slice", x, [0], s.vector(length))], turn)[2:]
    return [s("Pad", each, s.vector(0, s("Sub", s.size(x, 0), length)), None, [0]) for each in stacks]


def _quantize_and_dequantize(s: Scope, op: Any, x: Value, low: Value, high: Value) -> str:
    if not op.get_attr("range_given") or op.get_attr("round_mode") != b"HALF_TO_EVEN":
        raise Unconvertible("it must have range_given, and round halves to even")
    bits, axis = op.get_attr("num_bits"), op.get_attr("axis")
    least, most = (0, 2**bits - 1)
    if op.get_attr("signed_input"):
        least, most = -(2 ** (bits - 1)) + op.get_attr("narrow_range"), 2 ** (bits - 1) - 1
    ranges = [np.asarray(end.known("range"), x.dtype.as_numpy_dtype) for end in (low, high)]
    steps = [np.where(end * limit > 0, end / (limit or math.inf), 0) for end, limit in zip(ranges, (least, most))]
    step = np.maximum(*steps).astype(ranges[0].dtype)
    step = step.reshape([-1] + [1] * (x.rank - axis - 1)) if axis >= 0 else step
    return s("Mul", s("Clip", s("Round", s("Div", x, step)), like(x, least), like(x, most)), step)


def _fake_quantize(s: Scope, op: Any, x: Value, *ends: Value) -> str:
    low, high = ends or (np.float32(op.get_attr(name)) for name in ("min", "max"))
    least, most = like(x, op.get_attr("narrow_range")), like(x, 2 ** op.get_attr("num_bits") - 1)

    def rounded(value: str) -> str:
        return s("Floor", s("Add", value, like(x, 0.5)))

    # The range moves a little, so that zero is one of its steps.
    width = s("Sub", high, low)
    step = s("Div", width, most - least)
    zero = rounded(s("Clip", s("Sub", least, s("Div", low, step)), least, most))
    start, stop = (s("Mul", s("Sub", end, zero), step) for end in (least, most))
    steps = rounded(s("Mul", s("Sub", s("Max", s("Min", x, stop), start), start), s("Div", most - least, width)))
    return s("Where", s("Equal", width, like(x, 0)), like(x, 0), s("Add", s("Mul", steps, step), start))


LAYERS: Handlers = {
    "BatchMatMulV3": _product,
    "Conv2DBackpropInput": _transposed_convolution,
    "Conv3DBackpropInputV2": _transposed_convolution,
    "DepthwiseConv2dNativeBackpropInput": _transposed_convolution,
    "MaxPool": _max_pool,
    "MaxPoolV2": _max_pool,
    **{"FusedBatchNorm" + version: _fused_batch_norm for version in ("", "V2", "V3")},
    "Softmax": plain("Softmax", axis=-1),
    "LogSoftmax": plain("LogSoftmax", axis=-1),
    "SparseSoftmaxCrossEntropyWithLogits": _sparse_cross_entropy,
    "L2Loss": lambda s, op, x: s("Mul", s("ReduceSumSquare", x, keepdims=0), like(x, 0.5)),
    "GRUBlockCell": _gru_cell,
    "BlockLSTM": _block_lstm,
    "BlockLSTMV2": _block_lstm,
    "QuantizeAndDequantizeV2": _quantize_and_dequantize,
    "QuantizeAndDequantizeV4": _quantize_and_dequantize,
    **{"FakeQuantWithMinMax" + form: _fake_quantize for form in ("Args", "Vars", "VarsPerChannel")},
}
