import numpy as np
import tensorflow as tf

import ranvier


def normal(*shape):
    return np.random.default_rng(sum(shape)).normal(size=shape).astype(np.float32)


def integers(limit, *shape):
    return np.random.default_rng(sum(shape)).integers(limit, size=shape, dtype=np.int32)


def assert_same(got, wanted):
    got, wanted = list(got.values()), [np.asarray(each) for each in tf.nest.flatten(wanted)]
    assert len(got) == len(wanted)
    for index, (value, want) in enumerate(zip(got, wanted)):
        np.testing.assert_allclose(value, want, rtol=1e-4, atol=1e-5, strict=True, err_msg=f"output {index}")


def specs_for(arrays, shapes=None):
    shapes = shapes or [[None] * np.ndim(array) for array in arrays]
    return [tf.TensorSpec(shape, array.dtype, f"x{i}") for i, (array, shape) in enumerate(zip(arrays, shapes))]


def feed(engine, arrays):
    return {port.name: array for port, array in zip(engine.inputs, arrays, strict=True)}


def check(function, *runs, shapes=None):
    """One engine must agree with TensorFlow on each list of inputs."""
    traced = tf.function(function, input_signature=specs_for(runs[0], shapes), autograph=False)
    engine = ranvier.from_tensorflow(traced)
    for arrays in runs:
        assert_same(engine.run(feed(engine, arrays)), traced(*arrays))
    return engine
