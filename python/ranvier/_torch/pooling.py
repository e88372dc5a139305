"""PyTorch exports adaptive pooling with the windows of the example's size, even where that size is to vary."""

from __future__ import annotations

from typing import Any

import torch

_POOLS = {f"adaptive_{kind}_pool{rank}d": (kind, rank) for kind in ("avg", "max") for rank in (1, 2, 3)}


class PoolingAnySize(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(function, "__name__", ""), kwargs or {}
        if name not in _POOLS:
            return function(*args, **kwargs)
        (kind, rank), given = _POOLS[name], dict(zip(("input", "output_size"), args)) | kwargs
        x, sizes = given["input"], given["output_size"]
        sizes = list(sizes) if isinstance(sizes, list | tuple) else [sizes] * rank
        is_global = all(isinstance(size, int) and size == 1 for size in sizes)
        if is_global or not any(isinstance(size, torch.SymInt) for size in [*x.shape[-rank:], *sizes]):
            return function(*args, **kwargs)
        for axis, size in zip(range(x.dim() - rank, x.dim()), sizes):
            x = x if size is None else _pool_along(x, axis, size, kind)
        return x


def _pool_along(x: Any, axis: int, count: Any, kind: str) -> Any:
    size, windows = x.size(axis), torch.arange(count, device=x.device)[:, None]
    starts, ends = windows * size // count, ((windows + 1) * size + count - 1) // count
    taps = starts + torch.arange(size // count + 2, device=x.device)
    # A tap beyond its window reads the last of it again, which changes no maximum.
    values = x.index_select(axis, torch.minimum(taps, ends - 1).flatten()).unflatten(axis, taps.shape)
    if kind == "max":
        return values.amax(axis + 1)
    later = [1] * (x.dim() - axis - 1)
    totals = torch.where((taps < ends).view(*taps.shape, *later), values, 0).sum(axis + 1)
    return totals / (ends - starts).view(count, *later)
