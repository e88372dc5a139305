import os
from collections.abc import Mapping, Sequence
from typing import Any, final

import numpy as np
import numpy.typing as npt

from ranvier._port import Port
from ranvier._step import Step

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
    @property
    def metadata(self) -> dict[str, str]:
        """The model's own metadata_props, with what `build` added."""
    @property
    def shapes(self) -> dict[str, tuple[tuple[int, ...], tuple[int, ...], tuple[int, ...]]]:
        """What `build` was given, as (min, opt, max)."""
    @property
    def steps(self) -> list[Step]:
        """In order, a loop or branch before the steps inside it."""
    def output_shapes(
        self, shapes: Mapping[str, Sequence[int]], *, values: Mapping[str, Any] | None = None
    ) -> dict[str, tuple[int | range, ...] | None]:
        """Give the shapes of the outputs, without a run. A size that data decides is the range that it lies in."""
    def run(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """Give the outputs by name, in the model's order. They are the caller's to keep."""
    def context(self) -> Context: ...
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file that needs no other. Whatever was at `path` stays whole if this fails."""
    def serialize(self) -> bytes:
        """Give the bytes that `save` would write."""

@final
class Context:
    """One caller's buffers. It serves one thread at a time; only `cancel` is for any thread."""

    def run(self, inputs: Mapping[str, Any], *, timeout: float | None = None, stream: object = None) -> dict[str, Any]:
        """As `Engine.run`, but fail after `timeout` seconds.

        On a GPU, `stream` is a CUDA stream or its handle. The work is then in that stream's order, and where the
        outputs stay on the GPU, the call does not wait for it.
        """
    def synchronize(self) -> None:
        """Wait for the runs on streams, and raise if one has failed."""
    def prepare(self, shapes: Mapping[str, Sequence[int]], *, strict: bool = False) -> int:
        """Compile and allocate for these shapes now, and give the bytes that the context then holds.

        From a strict call until one that is not, a run that would compile or allocate is refused.
        """
    def cancel(self) -> None:
        """Make the run in progress fail, if there is one."""
    def set_profiling(self, on: bool) -> None:
        """Time each step of later runs, which slows them."""
    def profile(self) -> list[Step]:
        """Give the steps that have been timed, with their totals."""

@final
class Model:
    def __init__(self, source: str | bytes, /) -> None: ...
    def inputs(self) -> list[Port]: ...
    def inputs_with_default(self) -> list[Port]: ...
    def outputs(self) -> list[Port]: ...
    def header(self) -> dict[str, Any]: ...
    def nodes(self) -> list[tuple[str, str, tuple[str, ...], tuple[str, ...]]]:
        """The name, operator, inputs and outputs of each node of the main graph."""

@final
class AddressContext:
    """A context for memory that is known only by its address."""

    def run(self, inputs: list[Any], outputs: list[Any], stream: int | None, /) -> None:
        """An input starts (address, name, shape). Each output in turn has (address, capacity), or 0 to stay here."""
    def shape(self, output: int, /) -> tuple[int, ...]: ...
    def copy(self, output: int, address: int, /) -> None: ...
    def cancel(self) -> None: ...
    def set_profiling(self, on: bool, /) -> None: ...
    def profile(self) -> list[Step]: ...

@final
class DeviceArray:
    """An output on a GPU, which a run gives where an input is there. It is the caller's to keep.

    `torch.from_dlpack` and `cupy.from_dlpack` take it without a copy, and `numpy.asarray` copies it to the host.
    """

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> npt.NDArray[Any]: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...
    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any: ...

@final
class GpuMemory:
    def __init__(self, device: str, /) -> None: ...
    def allocate(self, size: int, /) -> tuple[int, object]:
        """Give an address, and what keeps the memory there."""
    def copy(self, to: int, source: int, size: int, /) -> None: ...

@final
class Settings:
    def __init__(
        self, device: object, threads: object, precision: object, shapes: object, memory_limit: object, /
    ) -> None: ...

def load_plugin(path: str | os.PathLike[str]) -> None:
    """Open a library of operators, for every later `build` and `load` of this process."""

def register_operator(domain: str, name: str, version: int, body: object, /) -> None: ...
def address_context(engine: Engine, /) -> AddressContext: ...
def operator_names() -> list[str]: ...
def build(source: str | bytes | Model, settings: Settings, metadata: Mapping[str, str], /) -> Engine: ...
def load(source: str | bytes, settings: Settings, /) -> Engine: ...
def gpus() -> list[str]:
    """Give the name of each GPU, by its number in "cuda:N".

    It is empty where the driver or a library is missing, or every GPU is too old; asking for "cuda" then says why.
    """

def main(arguments: Sequence[bytes], /) -> int: ...
def trtexec(words: Sequence[bytes], /) -> int: ...

# The model tools. A report is JSON, and an array the bytes of a .npy file.
def check(source: str | bytes, settings: Settings, target: str, /) -> str: ...
def simplify(source: str | bytes, options: dict[str, Any], /) -> tuple[str, bytes | None]: ...
def edit(source: str | bytes, options: dict[str, Any], /) -> bytes | None: ...
def compare(source: str | bytes, settings: Settings, options: dict[str, Any], /) -> str: ...
def view(source: str | bytes, settings: Settings, options: dict[str, Any], /) -> str: ...
