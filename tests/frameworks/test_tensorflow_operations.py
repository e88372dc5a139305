"""Single operations against TensorFlow, with every size of every input left open."""

import numpy as np
import pytest
import tensorflow as tf

from tensorflow_support import check, integers, normal

X = normal(3, 4, 5)
SPECIAL = np.float32([0, -0.0, 1e-9, -1e-9, 0.3, -0.7, 2.5, -3.5, 80, np.inf, -np.inf, np.nan])
WHOLE = np.int32([7, -7, 7, -7, 0, 2**30 + 1]), np.int32([2, 2, -2, -2, 5, 3])
i32 = np.int32

CASES = {
    "where_keeps_nan_out": (lambda x: tf.where(x > 0, tf.math.log(x), x), SPECIAL),
    "select_rows": (lambda c, x: tf.compat.v1.where(c, x, -x), np.array([True, False, True]), X),
    "floor_division": (lambda a, b: (a // b, a % b, tf.truncatediv(a, b), tf.truncatemod(a, b)), *WHOLE),
    "floor_division_of_floats": (lambda a, b: (a // b, a % b), np.float32([7.5, -7.5, 4]), np.float32([-2, 2, -2])),
    "integer_extremes": (lambda a, b: (tf.maximum(a, b), tf.minimum(a, b), tf.reduce_max(a), tf.abs(a), -a), *WHOLE),
    "integer_arithmetic": (lambda a, b: (a * b, a + b, tf.square(b), tf.sign(a), tf.reduce_sum(a), a > b), *WHOLE),
    "near_zero": (lambda x: (tf.math.log1p(x) * 1e9, tf.math.expm1(x) * 1e2, tf.math.erfc(x)), SPECIAL),
    "tests": (lambda x: (tf.math.is_nan(x), tf.math.is_inf(x), tf.math.is_finite(x), x != x, x >= 0, x <= 0), SPECIAL),
    "rounding": (lambda x: (tf.round(x), tf.math.rint(x), tf.floor(x), tf.math.ceil(x)), SPECIAL),
    "no_nan": (
        lambda a, b: (
            tf.math.divide_no_nan(a, b),
            tf.math.multiply_no_nan(a, b),
            tf.math.xlogy(b, a),
            tf.math.xdivy(b, a),
        ),
        np.float32([np.inf, 0, 2]),
        np.float32([0, 0, 3]),
    ),
    "activations": (
        lambda x: [
            f(x) for f in (tf.nn.relu6, tf.nn.elu, tf.nn.selu, tf.nn.gelu, tf.nn.silu, tf.nn.softplus, tf.nn.leaky_relu)
        ],
        X * 4,
    ),
    "softmax": (lambda x: (tf.nn.softmax(x), tf.nn.log_softmax(x), tf.nn.softmax(x, 1), tf.nn.l2_loss(x)), X),
    "clip": (lambda x: tf.raw_ops.ClipByValue(t=x, clip_value_min=-0.5, clip_value_max=0.25), X),
    "atan2": (lambda x: tf.atan2(x[:, None], x), SPECIAL),
    "reductions": (
        lambda x: [
            f(x, axis, keep)
            for f in (tf.reduce_sum, tf.reduce_mean, tf.reduce_max, tf.reduce_prod, tf.reduce_logsumexp)
            for axis, keep in [(None, False), ([0, -1], True), ([], False)]
        ],
        X,
    ),
    "any_and_all": (lambda x: (tf.reduce_any(x > 1, 1), tf.reduce_all(x > -1, 0), tf.reduce_all(x[:0] > 0)), X),
    "arg_extremes": (lambda x: (tf.argmax(x, 1), tf.argmin(x, -1, tf.int32), tf.argsort(x), tf.sort(x, 0)), X),
    "cumulative": (
        lambda x: (tf.cumsum(x, 1, True, True), tf.math.cumprod(x, 2), tf.math.cumprod(x, -2, True, True)),
        X,
    ),
    "slices": (
        lambda x: (
            x[1],
            x[-1, ::-1],
            x[..., None, 1:-1:2],
            x[None, :, 2, None],
            x[:, -9:9],
            x[1, ..., 2],
            x[3:0:-2, 1, 4],
        ),
        X,
    ),
    "slices_from_data": (
        lambda x, i, step: (x[i], x[:, i:], x[..., :i], x[i - 2, None, ::step], x[i::step], x[:, i, i]),
        X,
        i32(1),
        i32(-2),
    ),
    "slice": (lambda x, begin, size: tf.slice(x, begin, size), X, i32([1, 0, 2]), i32([-1, 2, 0])),
    "split": (lambda x: (*tf.split(x, [2, -1, 1], -1), *tf.split(x, 2, 1), *tf.unstack(x, 3)), X),
    "join": (lambda x: (tf.concat([x, x[:, :0], x], 1), tf.stack([x, x], -1), tf.tile(x, [2, 1, 2])), X),
    "shapes": (lambda x: (tf.shape(x), tf.size(x), tf.rank(x), *tf.shape_n([x, x[0]]), tf.reshape(x[:0], [5, 0])), X),
    "squeeze": (lambda x: (tf.squeeze(x[:1, :, :1], [0, -1]), tf.expand_dims(x, -2), tf.transpose(x)), X),
    "fills": (
        lambda x: (tf.zeros_like(x / 0), tf.ones_like(x), tf.fill(tf.shape(x), x[0, 0, 0]), tf.eye(tf.shape(x)[1])),
        X,
    ),
    "broadcast": (lambda x: tf.broadcast_to(x[:, :1], tf.broadcast_dynamic_shape(tf.shape(x), [2, 1, 1, 1])), X),
    "ranges": (lambda n: (tf.range(n), tf.range(n, 0, -2), tf.range(0.0, tf.cast(n, tf.float32), 0.7)), i32(5)),
    "pads": (
        lambda x, p: (
            [tf.pad(x, p, mode) for mode in ("CONSTANT", "REFLECT", "SYMMETRIC")] + [tf.pad(x, p, constant_values=2.0)]
        ),
        X,
        i32([[0, 2], [3, 0], [1, 1]]),
    ),
    "gathers": (
        lambda x, i: (
            tf.gather(x, i, axis=1),
            tf.gather(x, i, batch_dims=1),
            tf.gather(x, i, axis=2, batch_dims=1),
            tf.gather(x, i, axis=-1, batch_dims=-1),
            tf.gather_nd(x, i),
        ),
        X,
        integers(3, 3, 2),
    ),
    "scatters": (
        lambda x, i: (
            tf.scatter_nd(i, x, tf.shape(x)),
            tf.tensor_scatter_nd_add(x, i, x),
            tf.tensor_scatter_nd_max(x, i, -x),
            tf.tensor_scatter_nd_update(x, i[:2], x[:2]),
        ),
        X,
        i32([[2], [0], [2]]),
    ),
    "masks": (
        lambda x: (tf.where(x > 0), tf.boolean_mask(x, x[:, 0, 0] > 0), tf.sequence_mask([1, 3], tf.shape(x)[1])),
        X,
    ),
    "one_hot": (lambda i: (tf.one_hot(i, 3), tf.one_hot(i, 4, 5, -1, axis=1)), i32([[0, -1], [2, 7]])),
    "top_k": (lambda x, k: tf.math.top_k(x, k), X, i32(3)),
    "unique": (lambda i: tf.unique(i), i32([4, 1, 4, 9, 1])),
    "reverse": (
        lambda x, n: (
            tf.reverse(x, [0, -1]),
            tf.roll(x, 2, 1),
            tf.reverse_sequence(x, n, 1, 0),
            tf.reverse_sequence(x, n, 2, 0),
        ),
        X,
        i32([1, 4, 2]),
    ),
    "products": (
        lambda x: (
            tf.matmul(x, x, transpose_b=True),
            tf.matmul(x[0], x[1], True),
            tf.einsum("abc,adc->bd", x, x),
            tf.tensordot(x, x, [[2], [2]]),
        ),
        X,
    ),
    "band": (lambda x, n: [tf.linalg.band_part(x / 0, *widths) for widths in [(-1, 0), (1, 2), (n, -n)]], X, i32(1)),
    "casts": (lambda x: [tf.cast(x, to) for to in (tf.int32, tf.bool, tf.float16, tf.float64)], X * 3),
    "powers": (
        lambda x: (tf.abs(x) ** 1.5, tf.math.rsqrt(x), tf.math.squared_difference(x, 1), tf.add_n([x, x, x]), 1 / x),
        X,
    ),
    "logic": (
        lambda a, b: (tf.equal(a > 0, b > 0), (a > 0) ^ (b > 0), a & b, a | b, ~a, tf.bitwise.right_shift(a, 1)),
        *WHOLE,
    ),
    "stitch": (
        lambda x, i: (
            *tf.dynamic_partition(x, i, 2),
            tf.dynamic_stitch([i, i[:1] + 1], [x, -x[:1]]),
            *tf.dynamic_partition(x, tf.cast(x[..., 0] > 0, tf.int32), 3),
        ),
        X,
        i32([1, 0, 1]),
    ),
    "search": (
        lambda x: (
            tf.searchsorted(tf.sort(x[0]), x[1]),
            tf.searchsorted(tf.sort(x[0]), x[0], "right"),
            tf.math.in_top_k([1, 0, 4, 2], x[0], 2),
        ),
        X,
    ),
    "repeat": (
        lambda x: (tf.repeat(x, [2, 0, 1], 0), *tf.meshgrid(x[0, 0], x[0, :, 0]), tf.linspace(0.0, x[0, 0, 0], 4)),
        X,
    ),
    "diagonals": (lambda x: (tf.linalg.diag(x), tf.linalg.diag_part(x), tf.linalg.det(x[:, :3, :3])), X),
    "more_diagonals": (
        lambda x: (
            tf.linalg.set_diag(x, x[..., 0]),
            tf.linalg.set_diag(x, x[:, :3, 0], k=2),
            tf.linalg.set_diag(x, x[:, :3, 0], k=-1),
            tf.linalg.tensor_diag(x[0]),
            tf.linalg.tensor_diag_part(tf.tensordot(x[0], x[1], 0)),
        ),
        X,
    ),
    "shifts": (
        lambda a, b: [
            shift(tf.cast(a, dtype), tf.cast(b * 7, dtype))
            for shift in (tf.bitwise.left_shift, tf.bitwise.right_shift)
            for dtype in (tf.int32, tf.int64, tf.uint8)
        ],
        *WHOLE,
    ),
    "vectors": (lambda x: (tf.linalg.cross(x[..., :3], x[..., 2:]), tf.truncatediv(x, 0.3)), X),
    "buckets": (lambda x: tf.raw_ops.Bucketize(input=x, boundaries=[-1, 0, 2.5]), SPECIAL),
    "strings_of_numbers": (lambda a, _: tf.strings.to_number(tf.strings.as_string(a), tf.float64), *WHOLE),
    "positions": (
        lambda i: (
            tf.math.invert_permutation(i),
            tf.unravel_index(i * 3, [2, 3, 2]),
            *tf.raw_ops.ListDiff(x=i, y=i[1:3]),
            *tf.raw_ops.UniqueWithCountsV2(x=tf.stack([i, -i, i]), axis=[0]),
        ),
        i32([2, 0, 3, 1]),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_operation(name):
    function, *inputs = CASES[name]
    check(function, inputs)
