from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any, Protocol, runtime_checkable

from ranvier import _core
from ranvier._core import Engine, Error
from ranvier._port import Port

Shape = Sequence[int]
Source = str | os.PathLike[str] | bytes | bytearray | memoryview


@runtime_checkable
class ModelProto(Protocol):
    """What Ranvier needs of `onnx.ModelProto`, which it does not import."""

    def SerializeToString(self) -> bytes: ...


class Model:
    """An ONNX model that has been read but not compiled, for a caller that chooses its options from the inputs."""

    def __init__(self, model: Source | ModelProto) -> None:
        self._core = _core.Model(_model_source(model))

    @property
    def inputs(self) -> list[Port]:
        """As the model declares them, like `outputs`. A size that varies and has no name is an empty string."""
        return self._core.inputs()

    @property
    def outputs(self) -> list[Port]:
        return self._core.outputs()


def build(
    model: Source | ModelProto | Model,
    *,
    device: str = "cpu",
    threads: int | None = None,
    precision: str = "fp32",
    shapes: Mapping[str, Shape | tuple[Shape, Shape, Shape]] | None = None,
    memory_limit: int | None = None,
    metadata: Mapping[str, str] | None = None,
) -> Engine:
    """Compile an ONNX model: a path, the bytes of a file, a ModelProto or a Model. It is not needed afterwards.

    Args:
        device: "cpu", "cuda", or one such as "cuda:1".
        threads: by default, as many as the process's affinity and CPU quota allow.
        precision: the narrowest arithmetic permitted: "fp32", "tf32", "fp16" or "bf16". A CPU computes in float32.
        shapes: for an input, one shape, which fixes it, or (min, opt, max), which only guides tuning.
        memory_limit: the bytes that each context may hold, weights excluded.
        metadata: entries to add to `Engine.metadata`, which are saved with the engine.
    """
    source = model._core if isinstance(model, Model) else _model_source(model)
    return _core.build(source, _core.Settings(device, threads, precision, shapes, memory_limit), metadata or {})


def load(
    path_or_bytes: Source,
    *,
    device: str = "cpu",
    threads: int | None = None,
    precision: str | None = None,
    memory_limit: int | None = None,
) -> Engine:
    """Compile, for this machine, what `Engine.save` wrote. The file is not needed afterwards.

    The options are those of `build`. By default, the precision is the one that the engine was saved with.
    """
    source = _source(path_or_bytes, "path_or_bytes", "a path or bytes")
    return _core.load(source, _core.Settings(device, threads, precision, None, memory_limit))


def unpickle(file: bytes, options: dict[str, Any]) -> Engine:
    """Pickles name this function, so it keeps its name, its module and its arguments."""
    return load(file, **options)


def _model_source(model: Source | ModelProto) -> str | bytes:
    if isinstance(model, ModelProto):
        try:
            model = model.SerializeToString()
        except Exception as error:
            raise Error(
                f"cannot serialise the model ({error}); save it with external data, and give its path"
            ) from error
    return _source(model, "model", "a path, bytes or a ModelProto")


def _source(source: object, name: str, expected: str) -> str | bytes:
    if isinstance(source, str | os.PathLike):
        return os.fsdecode(source)
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    raise Error(f"{name} has type {type(source).__name__}: expected {expected}")
