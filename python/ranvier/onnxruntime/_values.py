from __future__ import annotations

import ctypes
import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

import ranvier
from ranvier import _core
from ranvier.onnxruntime._errors import BindingError
from ranvier.onnxruntime._metadata import element_name

Array = np.ndarray[Any, Any]

# By ONNX's numbers, which callers may give in place of a NumPy type.
_ELEMENT_TYPES = (
    "void float32 uint8 int8 uint16 int16 int32 int64 object bool float16 float64 uint32 uint64 complex64 complex128 "
    "bfloat16"
).split()


def to_dtype(element_type: Any) -> np.dtype[Any]:
    import ml_dtypes  # noqa: F401 (it teaches NumPy the name bfloat16)

    return np.dtype(_ELEMENT_TYPES[element_type] if isinstance(element_type, int) else element_type)


def device_named(device_type: str, device_id: int) -> str:
    if device_type == "cpu":
        return "cpu"
    if device_type not in ("cuda", "gpu") or not 0 <= device_id < len(_gpus()):
        raise BindingError(f"there is no usable device '{device_type}' with the number {device_id}")
    return f"cuda:{device_id}"


_gpus = functools.cache(ranvier.gpus)
_memory_of = functools.cache(_core.GpuMemory)


class OrtValue:
    """A tensor at an address, on the host or a GPU."""

    def __init__(self, dtype: np.dtype[Any], shape: Sequence[int], address: int, device: str, owner: object) -> None:
        self._dtype = dtype
        self._shape = tuple(map(int, shape))
        self._address = address
        self._device = device
        self._owner = owner

    @staticmethod
    def ortvalue_from_numpy(numpy_obj: Array, device_type: str = "cpu", device_id: int = 0) -> OrtValue:
        """On the CPU, it shares the memory of a dense array."""
        array = np.require(numpy_obj, requirements=("C", "A"))
        if device_type == "cpu":
            return OrtValue(array.dtype, array.shape, array.ctypes.data, "cpu", array)
        value = OrtValue.ortvalue_from_shape_and_type(array.shape, array.dtype, device_type, device_id)
        value.update_inplace(array)
        return value

    @staticmethod
    def ortvalue_from_shape_and_type(
        shape: Sequence[int], element_type: Any, device_type: str = "cpu", device_id: int = 0
    ) -> OrtValue:
        return allocate(to_dtype(element_type), shape, device_named(device_type, device_id))

    def numpy(self) -> Array:
        if isinstance(self._owner, np.ndarray):
            return self._owner
        array = np.empty(self._shape, self._dtype)
        self._copy(array.ctypes.data, self._address)
        return array

    def __array__(self, dtype: object = None, copy: object = None) -> Array:
        return self.numpy()

    def update_inplace(self, data: Array) -> None:
        if data.dtype != self._dtype or data.size != math.prod(self._shape):
            raise BindingError(f"cannot update {self._dtype}{self.shape()} from {data.dtype}{list(data.shape)}")
        if isinstance(self._owner, np.ndarray):
            self._owner[...] = data.reshape(self._shape)
        else:
            dense = np.ascontiguousarray(data)
            self._copy(self._address, dense.ctypes.data)

    def shape(self) -> list[int]:
        return list(self._shape)

    def data_ptr(self) -> int:
        return self._address

    def data_type(self) -> str:
        return f"tensor({element_name(self._dtype)})"

    def element_type(self) -> int:
        return _ELEMENT_TYPES.index(self._dtype.name)

    def device_name(self) -> str:
        return self._device.partition(":")[0]

    def tensor_size_in_bytes(self) -> int:
        return math.prod(self._shape) * self._dtype.itemsize

    def is_tensor(self) -> bool:
        return True

    def has_value(self) -> bool:
        return True

    def _copy(self, to: int, source: int) -> None:
        copy = ctypes.memmove if self._device == "cpu" else _memory_of(self._device).copy
        copy(to, source, self.tensor_size_in_bytes())


def allocate(dtype: np.dtype[Any], shape: Sequence[int], device: str) -> OrtValue:
    if device == "cpu":
        array = np.empty(shape, dtype)
        return OrtValue(dtype, shape, array.ctypes.data, device, array)
    if dtype.hasobject:
        raise BindingError("strings cannot go to a GPU")
    address, owner = _memory_of(device).allocate(max(math.prod(shape) * dtype.itemsize, 1))
    return OrtValue(dtype, shape, address, device, owner)
