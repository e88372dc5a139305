"""The nesting of a module's arguments and results, in a form that JSON can hold."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

import torch

# "tensor", {"value": plain}, {"tuple": [...]}, {"list": [...]} or {"dict": [[key, ...], ...]}
Structure = Any


def _entries(value: Any) -> list[tuple[Any, Any]] | None:
    if isinstance(value, Mapping):
        return list(value.items())
    if dataclasses.is_dataclass(value):
        return [(field.name, getattr(value, field.name)) for field in dataclasses.fields(value)]
    return list(enumerate(value)) if isinstance(value, list | tuple) else None


def leaves(value: Any, path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """Each tensor, with the keys and positions that lead to it."""
    if isinstance(value, torch.Tensor):
        yield path, value
    for key, item in _entries(value) or ():
        yield from leaves(item, (*path, key))


def tensors_in(value: Any) -> list[Any]:
    return [tensor for _, tensor in leaves(value)]


def structure_of(value: Any) -> Structure:
    entries = _entries(value)
    if entries is None:
        return "tensor" if isinstance(value, torch.Tensor) else {"value": value}
    if isinstance(value, list | tuple):
        return {"list" if isinstance(value, list) else "tuple": [structure_of(item) for item in value]}
    return {"dict": [[key, structure_of(item)] for key, item in entries]}


def fill(structure: Structure, tensors: Iterator[Any]) -> Any:
    if structure == "tensor":
        return next(tensors)
    ((kind, contents),) = structure.items()
    if kind == "dict":
        return {key: fill(item, tensors) for key, item in contents}
    if kind == "value":
        return contents
    items = [fill(item, tensors) for item in contents]
    return items if kind == "list" else tuple(items)


def replace_tensors(value: Any, tensors: Iterator[Any]) -> Any:
    """Unlike `fill`, it keeps the very classes."""
    found = {id(tensor) for tensor in tensors_in(value)}
    return torch.utils._pytree.tree_map(lambda leaf: next(tensors) if id(leaf) in found else leaf, value)
