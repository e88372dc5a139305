from __future__ import annotations

import ctypes
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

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


def check_device(device_type: str) -> None:
    if device_type != "cpu":
        raise BindingError(f"there is no usable device '{device_type}'")


class OrtValue:
    """A tensor at an address."""

    def __init__(self, dtype: np.dtype[Any], shape: Sequence[int], address: int, device: str, owner: object) -> None:
        self._dtype = dtype
        self._shape = tuple(map(int, shape))
        self._address = address
        self._device = device
        self._owner = owner

    @staticmethod
    def ortvalue_from_numpy(numpy_obj: Array, device_type: str = "cpu", device_id: int = 0) -> OrtValue:
        """On the CPU, it shares the memory of a dense array."""
        check_device(device_type)
        array = np.require(numpy_obj, requirements=("C", "A"))
        return OrtValue(array.dtype, array.shape, array.ctypes.data, "cpu", array)

    @staticmethod
    def ortvalue_from_shape_and_type(
        shape: Sequence[int], element_type: Any, device_type: str = "cpu", device_id: int = 0
    ) -> OrtValue:
        return OrtValue.ortvalue_from_numpy(np.zeros(shape, to_dtype(element_type)), device_type, device_id)

    def numpy(self) -> Array:
        if isinstance(self._owner, np.ndarray):
            return self._owner
        return self._view().copy()

    def __array__(self, dtype: object = None, copy: object = None) -> Array:
        return self.numpy()

    def update_inplace(self, data: Array) -> None:
        if data.dtype != self._dtype or data.size != math.prod(self._shape):
            raise BindingError(f"cannot update {self._dtype}{self.shape()} from {data.dtype}{list(data.shape)}")
        self._view()[...] = data.reshape(self._shape)

    def shape(self) -> list[int]:
        return list(self._shape)

    def data_ptr(self) -> int:
        return self._address

    def data_type(self) -> str:
        return f"tensor({element_name(self._dtype)})"

    def element_type(self) -> int:
        return _ELEMENT_TYPES.index(self._dtype.name)

    def device_name(self) -> str:
        return self._device

    def tensor_size_in_bytes(self) -> int:
        return math.prod(self._shape) * self._dtype.itemsize

    def is_tensor(self) -> bool:
        return True

    def has_value(self) -> bool:
        return True

    def _view(self) -> Array:
        if isinstance(self._owner, np.ndarray):
            return self._owner
        memory = (ctypes.c_char * self.tensor_size_in_bytes()).from_address(self._address)
        return np.ndarray(self._shape, self._dtype, memoryview(memory))
