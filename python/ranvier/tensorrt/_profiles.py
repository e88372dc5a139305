"""Optimisation profiles, and how they lie in an engine's metadata, where ranvier-trtexec reads and writes them too."""

from __future__ import annotations

import json
import operator
from collections.abc import Iterable, Sequence

from ranvier import Engine, Error
from ranvier.tensorrt._types import Dims, Resource

METADATA_KEY = "tensorrt.profiles"

Sizes = tuple[int, ...]
Range = tuple[Sizes, Sizes, Sizes]


def to_sizes(shape: Iterable[int]) -> Sizes:
    return tuple(map(operator.index, shape))


def lies_in(sizes: Sizes, bounds: Range) -> bool:
    least, _, most = bounds
    return len(least) == len(sizes) == len(most) and all(a <= b <= c for a, b, c in zip(least, sizes, most))


def check_shape(name: str, shape: Sizes, declared: Sequence[int] | None) -> None:
    """`declared` has -1 for a size that varies, and is None where the rank is not known."""
    expected = [-1] * len(shape) if declared is None else declared
    if len(shape) != len(expected) or any(size < 0 or fixed not in (-1, size) for size, fixed in zip(shape, expected)):
        raise Error(f"input '{name}' cannot have the shape {shape}: the model declares {tuple(expected)}")


class IOptimizationProfile(Resource):
    """The shapes to tune for. Others still run, with a warning."""

    def __init__(self) -> None:
        self.extra_memory_target = 1.0
        self._shapes: dict[str, Range] = {}
        self._values: dict[str, Range] = {}

    def set_shape(self, input: str, min: Sequence[int], opt: Sequence[int], max: Sequence[int]) -> None:
        bounds = _checked(input, min, opt, max)
        if any(size < 0 for size in bounds[0]):
            raise RuntimeError(f"Shape provided for min is inconsistent: '{input}' has a negative size in {bounds[0]}")
        self._shapes[input] = bounds

    def get_shape(self, input: str) -> list[Dims]:
        return [Dims(shape) for shape in self._shapes.get(input, ())]

    def set_shape_input(self, input: str, min: Sequence[int], opt: Sequence[int], max: Sequence[int]) -> None:
        self._values[input] = _checked(input, min, opt, max)

    def get_shape_input(self, input: str) -> list[list[int]]:
        return [list(values) for values in self._values.get(input, ())]


def _checked(name: str, least: Sequence[int], best: Sequence[int], most: Sequence[int]) -> Range:
    bounds = to_sizes(least), to_sizes(best), to_sizes(most)
    if not lies_in(bounds[1], bounds):
        raise RuntimeError(f"Shapes are inconsistent: '{name}' needs min <= opt <= max on every axis, but has {bounds}")
    return bounds


def to_metadata(profiles: Sequence[IOptimizationProfile]) -> dict[str, str]:
    return {METADATA_KEY: json.dumps([{"shapes": each._shapes, "values": each._values} for each in profiles])}


def profiles_of(engine: Engine) -> list[IOptimizationProfile]:
    """There is at least one: an engine that was built in another way has that of its own shapes."""
    profiles = []
    try:
        for saved in json.loads(engine.metadata.get(METADATA_KEY, "[]")) or [{"shapes": engine.shapes, "values": {}}]:
            profiles.append(profile := IOptimizationProfile())
            for name, bounds in saved["shapes"].items():
                profile.set_shape(name, *bounds)
            for name, bounds in saved["values"].items():
                profile.set_shape_input(name, *bounds)
    except (ValueError, TypeError, KeyError, AttributeError, RuntimeError) as error:
        raise Error(f"the engine's metadata '{METADATA_KEY}' holds no list of profiles: {error!r}") from error
    return profiles
