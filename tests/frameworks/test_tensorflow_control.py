"""Loops, branches and lists, in each of the three ways that TensorFlow writes them down."""

from contextlib import contextmanager

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

import ranvier
from tensorflow_support import assert_same, feed, normal, specs_for

W = normal(3, 3)


def count(limit, body, *initial, **options):
    step = lambda i, *values: (i + 1, *body(i, *values))  # noqa: E731
    return tf.while_loop(lambda i, *_: i < limit, step, (0, *initial), **options)[1:]


def recurrent(x):
    return tf.scan(lambda h, row: tf.tanh(tf.linalg.matvec(W, h) + row), x, tf.zeros(3))


def backwards(x):
    return tf.scan(lambda total, row: total * 0.5 + row, x, tf.zeros(3), reverse=True)


def nested_loops(x):
    def outer(i, total):
        return count(i, lambda j, inner: [inner * 0.9 + x[j] * x[i]], total)

    return count(tf.shape(x)[0], outer, tf.ones(3))


def nested_maps(x):
    return tf.map_fn(lambda row: tf.map_fn(lambda each: each * row, row), x)


def branches_in_a_loop(x):
    def turn(i, a, b):
        inner = lambda: tf.cond(x[i, 1] > 0, lambda: (a + x[i], b), lambda: (b, a))  # noqa: E731
        return tf.cond(x[i, 0] > 0, inner, lambda: (tf.constant([1.0, 2, 3]), b * 2))

    return count(
        tf.shape(x)[0],
        turn,
        tf.zeros(3),
        tf.ones(3),
        shape_invariants=(tf.TensorShape([]), *[tf.TensorShape([None])] * 2),
    )


def loop_in_a_branch(x):
    return tf.cond(tf.shape(x)[0] > 2, lambda: recurrent(x)[2], lambda: tf.reduce_sum(x, 0))


def one_predicate_thrice(x):
    chosen = tf.reduce_sum(x) > 0
    first = tf.cond(chosen, lambda: tf.cond(chosen, lambda: x + 1, lambda: x - 1), lambda: x * 2)
    return tf.cond(chosen, lambda: first * 3, lambda: -first)


def cases(x):
    return tf.switch_case(tf.shape(x)[0] - 1, [lambda: x + 1, lambda: x[:1], lambda: x * x])


def growing_tensor(x):
    grow = lambda i, rows: [tf.concat([rows, x[i : i + 1] + tf.reduce_sum(rows)], 0)]  # noqa: E731
    return count(
        tf.shape(x)[0], grow, tf.zeros([0, 3]), shape_invariants=(tf.TensorShape([]), tf.TensorShape([None, 3]))
    )


def early_stop(x):
    rows = tf.TensorArray(tf.float32, 0, dynamic_size=True, element_shape=[3])
    return tf.while_loop(
        lambda i, total, _: tf.logical_and(i < tf.shape(x)[0], total < 4),
        lambda i, total, rows: (i + 1, total + tf.reduce_sum(tf.abs(x[i])), rows.write(i, x[i] + total)),
        (0, 0.0, rows),
    )[2].stack()


def reads_what_it_wrote(x):
    rows = tf.TensorArray(tf.float32, tf.shape(x)[0] + 1, clear_after_read=False).write(0, tf.ones(3))
    return count(tf.shape(x)[0], lambda i, rows: [rows.write(i + 1, rows.read(i // 2) + x[i])], rows)[0].stack()


def writes_some_turns(x):
    def turn(i, n, rows):
        return tf.cond(x[i, 0] > 0, lambda: (n + 1, rows.write(n, x[i])), lambda: (n, rows))

    rows = count(tf.shape(x)[0], turn, 0, tf.TensorArray(tf.float32, 0, dynamic_size=True, element_shape=[3]))[1]
    return rows.stack(), rows.size()


def leaves_gaps(x):
    rows = tf.TensorArray(tf.float32, 2 * tf.shape(x)[0] + 1, element_shape=[3])
    return count(tf.shape(x)[0], lambda i, rows: [rows.write(2 * i + 1, x[i])], rows)[0].stack()


def ragged_items(x):
    parts = tf.TensorArray(tf.float32, tf.shape(x)[0] + 1, infer_shape=False)
    return count(tf.shape(x)[0] + 1, lambda i, parts: [parts.write(i, x[:i])], parts)[0].concat()


def inner_loop_writes(x):
    def outer(i, rows):
        return count(3, lambda j, rows: [rows.write(3 * i + j, x[i, j] * 2)], rows)

    return count(tf.shape(x)[0], outer, tf.TensorArray(tf.float32, tf.size(x), element_shape=[]))[0].stack()


def scatter_and_gather(x):
    order = tf.range(tf.shape(x)[0])[::-1]
    rows = tf.TensorArray(tf.float32, tf.shape(x)[0] + 1, clear_after_read=False, element_shape=[3]).scatter(order, x)
    rows = rows.write(tf.shape(x)[0], tf.ones(3))
    return rows.gather(order // 2), rows.read(0)


FUNCTIONS = [
    *(recurrent, backwards, nested_loops, nested_maps, branches_in_a_loop, loop_in_a_branch, one_predicate_thrice),
    *(cases, growing_tensor, early_stop, reads_what_it_wrote, writes_some_turns, leaves_gaps, ragged_items),
    *(inner_loop_writes, scatter_and_gather),
]
RUNS = [[normal(7, 3)], [normal(2, 3)], [-normal(7, 3)], [normal(1, 3)], [normal(0, 3)]]
SPECS = specs_for(RUNS[0], [[None, 3]])


@contextmanager
def first_generation():
    tf.compat.v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default() as graph:
            yield graph
    finally:
        tf.compat.v1.enable_control_flow_v2()


@pytest.mark.parametrize("form", ["functional", "lowered", "first generation"])
@pytest.mark.parametrize("function", FUNCTIONS)
def test_control_flow(function, form):
    traced = tf.function(function, input_signature=SPECS, autograph=False)
    if form == "functional":
        engine = ranvier.from_tensorflow(traced)
    else:
        if form == "lowered":
            frozen = convert_variables_to_constants_v2(traced.get_concrete_function())
            graph, outputs = frozen.graph, frozen.outputs
        else:
            with first_generation() as graph:
                results = tf.nest.flatten(function(tf.compat.v1.placeholder(tf.float32, [None, 3])))
                outputs = [tf.identity(result) for result in results]
        assert not any("While" in op.type for op in graph.get_operations())
        engine = ranvier.from_tensorflow(graph.as_graph_def(), outputs=[output.name for output in outputs])
    for arrays in RUNS:
        assert_same(engine.run(feed(engine, arrays)), traced(*arrays))


def test_a_loop_that_only_writes_needs_no_list():
    engine = ranvier.from_tensorflow(tf.function(recurrent, input_signature=SPECS))
    kernels = " ".join(step.kernel for step in engine.steps)
    assert "loop" in kernels and "list" not in kernels


def test_push_and_pop():
    @tf.function(input_signature=SPECS)
    def function(x):
        items = tf.raw_ops.EmptyTensorList(element_shape=[3], max_num_elements=-1, element_dtype=tf.float32)
        push = lambda i, items: [tf.raw_ops.TensorListPushBack(input_handle=items, tensor=x[i])]  # noqa: E731
        (items,) = count(tf.shape(x)[0], push, items)
        items, last = tf.raw_ops.TensorListPopBack(input_handle=items, element_shape=[3], element_dtype=tf.float32)
        return last, tf.raw_ops.TensorListStack(input_handle=items, element_shape=[3], element_dtype=tf.float32)

    x = normal(4, 3)
    assert_same(ranvier.from_tensorflow(function).run({"x0": x}), [x[-1], x[:-1]])


def test_a_graph_may_be_deeper_than_the_stack_of_python():
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, [], "x")
        for _ in range(1100):
            x = tf.identity(x)
    assert list(ranvier.from_tensorflow(graph).run({"x:0": np.float32(2)}).values()) == [2]
