from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ranvier._build import build
from ranvier._core import Engine
from ranvier._optional import require


def from_tensorflow(
    source: Any,
    *,
    inputs: Any = None,
    outputs: Sequence[str] | None = None,
    signature: str | None = None,
    tags: Sequence[str] | None = None,
    **options: Any,
) -> Engine:
    """Compile a whole TensorFlow model, loops included. The engine needs no TensorFlow.

    Args:
        source: the folder of a SavedModel, a frozen GraphDef or its file, a Keras model or a `tf.function`.
        inputs: the names of tensors ("x:0") or of a signature's inputs; the engine keeps them as they are given. For a
            Keras model or a function, a `tf.TensorSpec` for each argument. By default, the model's own.
        outputs: names, likewise.
        signature: of a SavedModel; by default its only one, or "serving_default".
        tags: of a SavedModel's graph; by default its only one, or "serve".
        options: those of `build`.
    """
    return build(to_onnx(source, inputs, outputs, signature, tags, _ranks(options.get("shapes"))), **options)


def to_onnx(source: Any, inputs: Any, outputs: Any, signature: str | None, tags: Any, ranks: Mapping[str, int]) -> Any:
    require("tensorflow", "tensorflow", "tf2onnx")
    from ranvier.tensorflow import _sources, _translate

    with _sources.opened(source, inputs, outputs, signature, tags) as graph:
        return _translate.to_onnx(graph, ranks)


def _ranks(shapes: Any) -> dict[str, int]:
    """Shapes that are malformed are left for `build` to refuse."""
    ranks = {}
    for name, shape in shapes.items() if isinstance(shapes, Mapping) else ():
        if isinstance(shape, Sequence):
            ranks[name] = len(shape[0] if shape and isinstance(shape[0], Sequence) else shape)
    return ranks
