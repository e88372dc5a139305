from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ranvier import Port

# The rest are named as NumPy names them, without the underscores.
_TYPE_NAMES = {"float32": "float", "float64": "double", "object": "string", "float4_e2m1fn": "float4e2m1"}


@dataclass
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None]


@dataclass
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


def element_name(dtype: np.dtype[Any] | None) -> str:
    name = "undefined" if dtype is None else dtype.name
    return _TYPE_NAMES.get(name, name.replace("_", ""))


def describe(declared: Port, compiled: Port, free_dimensions: Mapping[str, int]) -> NodeArg:
    """A size is the number that the compiler found, or else the name in the file, since callers look for those."""
    kind = f"tensor({element_name(compiled.dtype)})"
    if compiled.key_dtype is not None:
        kind = f"map({element_name(compiled.key_dtype)},{kind})"
    if compiled.is_sequence:
        kind = f"seq({kind})"
    if compiled.is_optional:
        kind = f"optional({kind})"

    sizes = compiled.shape if compiled.shape is not None else declared.shape or ()
    names = declared.shape if declared.shape is not None and len(declared.shape) == len(sizes) else [""] * len(sizes)
    shape: list[int | str | None] = [
        size if isinstance(size, int) else free_dimensions.get(name, name or None) if isinstance(name, str) else name
        for size, name in zip(sizes, names)
    ]
    return NodeArg(compiled.name, kind, shape if kind.startswith("tensor") else [])
