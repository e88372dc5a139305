"""Making a concrete function of a Keras model, or of anything else that can be called."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any
from unittest import mock

import keras
import tensorflow as tf

from ranvier._core import Error


def load_keras(path: Path) -> Any:
    try:
        return keras.models.load_model(path, compile=False)
    except (ValueError, TypeError, OSError) as error:
        raise Error(f"{path}: Keras cannot load it: {error}") from error


def _spec(example: Any, name: str | None = None) -> Any:
    if isinstance(example, tf.TensorSpec):
        return tf.TensorSpec(example.shape, example.dtype, example.name or name)
    return tf.TensorSpec(example.shape, example.dtype, name)


def _over_all_steps(self: Any, inputs: Any, training: Any = None, mask: Any = None) -> Any:
    """TimeDistributed as one batch. Keras's own graph has a copy of the layer for each step, or where the number of
    steps is free takes the batch size for it."""

    def merged(x: Any) -> Any:
        sizes = keras.ops.shape(x)
        return tf.reshape(x, [sizes[0] * sizes[1], *sizes[2:]])

    options = {"training": training} if self.layer._call_has_training_arg else {}
    if self.layer._call_has_mask_arg and mask is not None:
        options["mask"] = merged(mask)
    outputs = self.layer.call(merged(inputs), **options)
    return tf.reshape(outputs, [*keras.ops.shape(inputs)[:2], *keras.ops.shape(outputs)[1:]])


def _trace_keras(label: str, model: Any, inputs: Any) -> tuple[Any, list[str]]:
    own = getattr(model, "inputs", None) or []
    names = [tensor.name.partition(":")[0] for tensor in own]
    if inputs is None and not own:
        raise Error(f"{label}: it has no inputs of its own; give `inputs` as a list of tf.TensorSpec")
    if isinstance(inputs, Mapping):
        specs: Any = {name: _spec(example, name) for name, example in inputs.items()}
    else:
        given = own if inputs is None else inputs
        specs = [_spec(each, names[i] if i < len(names) else f"input_{i}") for i, each in enumerate(given)]
        structure = getattr(model, "_inputs_struct", getattr(model, "_nested_inputs", None))
        if tf.nest.is_nested(structure) and len(tf.nest.flatten(structure)) == len(specs):
            specs = tf.nest.pack_sequence_as(structure, specs)
        elif len(specs) == 1:
            specs = specs[0]
    function = tf.function(lambda x: model(x, training=False), autograph=not own)
    with mock.patch.object(keras.layers.TimeDistributed, "call", _over_all_steps):
        return function.get_concrete_function(specs), list(getattr(model, "output_names", None) or [])


def trace(label: str, source: Any, inputs: Any) -> tuple[Any, list[str]]:
    """A concrete function, and any names for its outputs."""
    if isinstance(inputs, tf.TensorSpec):
        inputs = [inputs]
    if isinstance(source, tf.types.experimental.ConcreteFunction):
        return source, []
    if hasattr(source, "layers") and callable(source):
        return _trace_keras(label, source, inputs)
    if hasattr(source, "signatures") and "serving_default" in source.signatures:
        return source.signatures["serving_default"], []
    if not callable(source):
        expected = "a SavedModel's folder, a GraphDef or its file, a Keras model or a tf.function"
        raise Error(f"source has type {type(source).__name__}: expected {expected}")
    traceable = (each for each in (source, source.__call__) if hasattr(each, "get_concrete_function"))
    function = next(traceable, None) or tf.function(source)
    if isinstance(inputs, Mapping):
        return function.get_concrete_function(**{name: _spec(each, name) for name, each in inputs.items()}), []
    if inputs is not None:
        return function.get_concrete_function(*map(_spec, inputs)), []
    if function.input_signature is not None:
        return function.get_concrete_function(), []
    if len(traced := function._list_all_concrete_functions()) != 1:
        raise Error(f"{label}: it has no input_signature; give `inputs` as a list of tf.TensorSpec")
    return traced[0], []
