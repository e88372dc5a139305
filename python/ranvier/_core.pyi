import os
from collections.abc import Mapping, Sequence
from typing import Any, final

from ranvier._port import Port

__version__: str

class Error(Exception):
    """The base of all that Ranvier raises. An engine and its contexts stay usable afterwards."""

@final
class Engine:
    """A compiled model, made by `build` or `load`. It is immutable, and any number of threads may share it."""

    @property
    def inputs(self) -> list[Port]:
        """Inputs that have a default are not listed, but may be fed."""
    @property
    def outputs(self) -> list[Port]: ...
    def run(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """Give the outputs by name, in the model's order. They are the caller's to keep."""
    def context(self) -> Context: ...
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file that needs no other. Whatever was at `path` stays whole if this fails."""

@final
class Context:
    """One caller's buffers. It serves one thread at a time; only `cancel` is for any thread."""

    def run(
        self, inputs: Mapping[str, Any], *, timeout: float | None = None, stream: int | None = None
    ) -> dict[str, Any]:
        """As `Engine.run`, but fail after `timeout` seconds. A CPU has no streams."""
    def prepare(self, shapes: Mapping[str, Sequence[int]], *, strict: bool = False) -> int:
        """Compile and allocate for these shapes now, and give the bytes that the context then holds.

        From a strict call until one that is not, a run that would compile or allocate is refused.
        """
    def cancel(self) -> None:
        """Make the run in progress fail, if there is one."""

@final
class Settings:
    def __init__(
        self, device: object, threads: object, precision: object, shapes: object, memory_limit: object, /
    ) -> None: ...

def build(source: str | bytes, settings: Settings, /) -> Engine: ...
def load(source: str | bytes, settings: Settings, /) -> Engine: ...
def main(arguments: Sequence[bytes], /) -> int: ...
