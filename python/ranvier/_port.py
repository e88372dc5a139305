from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np


@dataclass(frozen=True, kw_only=True)
class Port:
    """An input or an output of an engine. For a sequence, `dtype` and `shape` are those of its items."""

    name: str
    dtype: np.dtype[Any] | None
    """`object` for strings, and None where only a run can tell."""
    shape: tuple[int | str, ...] | None
    """A size that varies is a name or an expression, such as "2*batch". None where the rank is not known."""
    is_sequence: bool
    is_optional: bool
    key_dtype: np.dtype[Any] | None = None
    """None unless it is a map or a sequence of maps, where `dtype` is that of the values."""
