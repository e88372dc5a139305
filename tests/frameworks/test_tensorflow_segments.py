"""Segments, counts, and sparse and ragged tensors against TensorFlow, with every size of every input left open."""

import numpy as np
import pytest
import tensorflow as tf

from tensorflow_support import check, integers, normal

X = normal(3, 4, 5)
SPARSE = np.float32([[0, 1, 2], [0, 0, 0], [3, 0, 1], [0, 0, 0]])
RAW = tf.raw_ops


def fill_empty_rows(x):
    filled, was_empty = tf.sparse.fill_empty_rows(tf.sparse.from_dense(x), 7.0)
    return filled.indices, filled.values, was_empty


CASES = {
    "sorted": (
        lambda x, i: [getattr(tf.math, f"segment_{kind}")(x, i) for kind in ("sum", "mean", "max", "min", "prod")],
        X,
        np.int32([0, 0, 3]),
    ),
    "unsorted": (
        lambda x, i: [getattr(tf.math, f"unsorted_segment_{kind}")(x, i, 5) for kind in ("sum", "max", "min", "prod")],
        X,
        np.int32([[3, 0, -1, 0]] * 3),
    ),
    "of_chosen_rows": (
        lambda x, rows, i: [
            getattr(tf.sparse, f"segment_{kind}")(x, rows, i, num_segments=count)
            for kind in ("sum", "mean", "sqrt_n")
            for count in (None, 6)
        ],
        X,
        np.int32([2, 0, 2]),
        np.int32([0, 0, 3]),
    ),
    "counts": (
        lambda i, weights: (
            tf.math.bincount(i),
            tf.math.bincount(i, weights, minlength=7),
            tf.math.bincount(i, axis=-1, maxlength=3),
            tf.math.bincount(i, axis=-1, binary_output=True),
            RAW.Bincount(arr=i, size=3, weights=weights),
        ),
        integers(5, 4, 5),
        X[0],
    ),
    "to_dense": (
        lambda i: [
            RAW.SparseToDense(sparse_indices=each, output_shape=[6], sparse_values=1.0, default_value=-1.0)
            for each in (i, i[0], i[:, None])
        ],
        np.int32([1, 4]),
    ),
    "fill_empty_rows": (fill_empty_rows, SPARSE),
    "embedding_bags": (lambda i: tf.nn.safe_embedding_lookup_sparse(X[0], tf.sparse.from_dense(i)), np.int64(SPARSE)),
    "sparse_products": (
        lambda a, b: (
            tf.sparse.sparse_dense_matmul(tf.sparse.from_dense(a), b[:3]),
            tf.sparse.sparse_dense_matmul(tf.sparse.from_dense(a), tf.transpose(b), True, True),
        ),
        SPARSE,
        X[0],
    ),
    "ragged": (
        lambda x, lengths: (
            tf.gather(tf.RaggedTensor.from_row_lengths(x, lengths), [2, 0, 1]).to_tensor(),
            tf.sparse.to_dense(tf.RaggedTensor.from_row_lengths(x, lengths).to_sparse()),
            tf.ragged.range(lengths).to_tensor(-1),
        ),
        normal(5),
        np.int64([2, 0, 3]),
    ),
    "greedy_ctc": (
        lambda x, lengths: [
            RAW.CTCGreedyDecoder(inputs=x, sequence_length=lengths, merge_repeated=merges, blank_index=blank)
            for merges, blank in [(True, -1), (False, 0)]
        ],
        normal(9, 3, 3),
        np.int32([9, 4, 7]),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_operation(name):
    function, *inputs = CASES[name]
    check(function, inputs)
