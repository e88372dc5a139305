from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Protocol, runtime_checkable

from ranvier import _core
from ranvier._core import Engine, Error

Shape = Sequence[int]
Source = str | os.PathLike[str] | bytes | bytearray | memoryview


@runtime_checkable
class ModelProto(Protocol):
    """What Ranvier needs of `onnx.ModelProto`, which it does not import."""

    def SerializeToString(self) -> bytes: ...


def build(
    model: Source | ModelProto,
    *,
    device: str = "cpu",
    threads: int | None = None,
    precision: str = "fp32",
    shapes: Mapping[str, Shape | tuple[Shape, Shape, Shape]] | None = None,
    memory_limit: int | None = None,
) -> Engine:
    """Compile an ONNX model: a path, the bytes of a file, or a ModelProto. It is not needed afterwards.

    Args:
        device: "cpu".
        threads: by default, as many as the process's affinity and CPU quota allow.
        precision: the narrowest arithmetic permitted: "fp32", "tf32", "fp16" or "bf16". A CPU computes in float32.
        shapes: for an input, one shape, which fixes it, or (min, opt, max), which only guides tuning.
        memory_limit: the bytes that each context may hold, weights excluded.
    """
    if isinstance(model, ModelProto):
        try:
            model = model.SerializeToString()
        except Exception as error:
            raise Error(
                f"cannot serialise the model ({error}); save it with external data, and give its path"
            ) from error
    source = _source(model, "model", "a path, bytes or a ModelProto")
    return _core.build(source, _core.Settings(device, threads, precision, shapes, memory_limit))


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


def _source(source: object, name: str, expected: str) -> str | bytes:
    if isinstance(source, str | os.PathLike):
        return os.fsdecode(source)
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    raise Error(f"{name} has type {type(source).__name__}: expected {expected}")
