"""Layers against TensorFlow, with every size of every input left open."""

import numpy as np
import pytest
import tensorflow as tf

from tensorflow_support import check, integers, normal

X = normal(3, 4, 5)
IMAGE = normal(2, 7, 9, 4)
KERNEL, DEPTHWISE = normal(3, 3, 4, 6), normal(3, 3, 4, 2)
LSTM = {"w": normal(9, 16), "wci": X[0, :, 0], "wcf": X[1, :, 0], "wco": X[2, :, 0], "b": normal(16)}

CASES = {
    "convolutions": (
        lambda x: [
            tf.nn.conv2d(x, KERNEL, stride, padding, dilations=dilation)
            for stride, padding, dilation in [
                (2, "SAME", 1),
                (1, "SAME", 2),
                (2, "VALID", 1),
                (1, [[0, 0], [2, 0], [1, 3], [0, 0]], 1),
            ]
        ],
        IMAGE,
    ),
    "grouped_convolution": (
        lambda x: tf.nn.conv2d(tf.ensure_shape(x, [None, None, None, 4]), KERNEL[:, :, :2], 1, "SAME"),
        IMAGE,
    ),
    "depthwise": (lambda x: [tf.nn.depthwise_conv2d(x, DEPTHWISE, [1, s, s, 1], "SAME") for s in (1, 2)], IMAGE),
    "atrous": (lambda x: tf.nn.atrous_conv2d(x, KERNEL, 2, "SAME"), IMAGE),
    "pools": (
        lambda x: [
            pool(x, 3, 2, padding) for pool in (tf.nn.max_pool2d, tf.nn.avg_pool2d) for padding in ("SAME", "VALID")
        ],
        IMAGE[:, :6],
    ),
    "batch_norm": (
        lambda x: [
            tf.compat.v1.nn.fused_batch_norm(x, X[0, :, 0], X[1, :, 0], X[2, :, 0], X[0, :, 1] ** 2, is_training=mode)[
                0
            ]
            for mode in (False, True)
        ],
        IMAGE,
    ),
    "bias": (lambda x: (tf.nn.bias_add(x, X[0, :, 0]), tf.nn.lrn(x, 1), tf.nn.l2_normalize(x, -1)), IMAGE),
    "blocks": (lambda x: (tf.nn.depth_to_space(x, 2), tf.nn.space_to_depth(x[:, :6, :8], 2)), IMAGE),
    "lines_and_volumes": (
        lambda x: (
            tf.nn.conv1d(x[0], KERNEL[0], 2, "SAME"),
            tf.nn.conv3d(x[None], np.stack([KERNEL] * 2), [1, 1, 2, 2, 1], "SAME"),
            tf.nn.max_pool3d(x[None], 2, 2, "SAME"),
            tf.nn.avg_pool3d(x[None], 2, 2, "SAME"),
        ),
        IMAGE,
    ),
    "even_windows": (
        lambda x: (
            tf.nn.conv2d(x, KERNEL[:2, :2], 3, "SAME"),
            tf.nn.max_pool2d(x, 2, 3, "SAME"),
            tf.nn.conv2d(x, KERNEL[:1, :1], 2, "SAME"),
        ),
        IMAGE[:, :6],
    ),
    "pool_over_channels": (lambda x: tf.nn.max_pool(x, [1, 1, 1, 2], [1, 1, 1, 2], "VALID"), IMAGE),
    "other_transposed_convolutions": (
        lambda x: (
            tf.nn.conv2d_transpose(x, normal(3, 3, 3, 4), [2, 13, 17, 3], 2, [[0, 0], [1, 1], [0, 2], [0, 0]]),
            tf.nn.conv3d_transpose(x[None], normal(3, 2, 3, 3, 4), [1, 4, 13, 18, 3], 2, "SAME"),
            tf.nn.depthwise_conv2d_backprop_input([2, 14, 18, 2], normal(3, 3, 2, 2), x, [1, 2, 2, 1], "SAME"),
        ),
        IMAGE,
    ),
    "widening_product": (
        lambda x: tf.matmul(x, x, transpose_a=True, output_type=tf.int32),
        integers(100, 2, 3, 4).astype(np.int8),
    ),
    "cross_entropy": (lambda x: tf.nn.sparse_softmax_cross_entropy_with_logits([1, 0, 4, 1], x[0] * 100), X),
    "block_cells": (
        lambda x, h: (
            *tf.raw_ops.GRUBlockCell(x=x[0], h_prev=h, w_ru=normal(9, 8), w_c=normal(9, 4), b_ru=normal(8), b_c=h[0]),
            *tf.raw_ops.BlockLSTM(seq_len_max=3, x=x, cs_prev=h, h_prev=-h, **LSTM, use_peephole=True, cell_clip=0.8),
            *tf.raw_ops.BlockLSTMV2(seq_len_max=2, x=x, cs_prev=h, h_prev=-h, **LSTM)[1::5],
        ),
        X,
        normal(4, 4),
    ),
    "quantization": (
        lambda x: (
            tf.quantization.quantize_and_dequantize_v2(x, -1, 1.5, range_given=True),
            tf.quantization.fake_quant_with_min_max_args(x, -1, 2),
            tf.quantization.fake_quant_with_min_max_args(x, -0.93, 1.3, num_bits=4, narrow_range=True),
            tf.quantization.fake_quant_with_min_max_vars(x, 0.2, tf.reduce_max(x)),
            tf.quantization.fake_quant_with_min_max_vars(x, 0, 0),
            tf.quantization.fake_quant_with_min_max_vars_per_channel(x, -tf.ones(5), tf.range(1.0, 6)),
        ),
        X,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_operation(name):
    function, *inputs = CASES[name]
    check(function, inputs)


@pytest.mark.parametrize("shapes", [None, [IMAGE.shape]], ids=["free", "fixed"])
@pytest.mark.parametrize("padding", ["SAME", "VALID"])
def test_transposed_convolution(padding, shapes):
    def transposed(x, width, stride, extra):
        height, breadth = (
            size * stride - extra if padding == "SAME" else (size - 1) * stride + width + extra
            for size in (tf.shape(x)[1], tf.shape(x)[2])
        )
        return tf.nn.conv2d_transpose(x, normal(width, width, 3, 4), [2, height, breadth, 3], stride, padding)

    windows = [(width, stride, extra) for width in (1, 2, 4) for stride in (1, 2, 3) for extra in range(stride)]
    check(lambda x: [transposed(x, *window) for window in windows], [IMAGE], shapes=shapes)
