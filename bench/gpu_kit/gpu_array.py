"""Arrays and streams on GPU 0 through the driver alone, so that they work without PyTorch and against the double."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import POINTER, byref, c_int, c_int32, c_int64, c_size_t, c_uint8, c_uint16, c_uint64, c_void_p
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

CUDA = 2  # DLPack's number for the device
TYPE_CODES = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}
CAPSULE = b"dltensor"

new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, ctypes.c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)


class DlTensor(ctypes.Structure):
    _fields_ = [
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("rank", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
        ("manager", c_void_p),
        ("deleter", c_void_p),
    ]


@cache
def driver() -> ctypes.CDLL:
    return ctypes.CDLL(os.path.join(os.environ.get("RANVIER_DOUBLE", ""), "libcuda.so.1"))


def call(name: str, since: int, *arguments: object) -> None:
    """Call a function of the driver, with the signature that it has had since a version."""
    address = c_void_p()
    driver().cuGetProcAddress_v2(name.encode(), byref(address), since, c_uint64(0), None)
    if result := ctypes.CFUNCTYPE(c_int)(address.value or 0)(*arguments):
        raise RuntimeError(f"{name} gave error {result}")


@cache
def primary_context() -> c_void_p:
    context = c_void_p()
    call("cuInit", 2000, 0)
    call("cuDevicePrimaryCtxRetain", 7000, byref(context), 0)
    return context


@contextmanager
def current() -> Iterator[None]:
    call("cuCtxPushCurrent", 4000, primary_context())
    try:
        yield
    finally:
        call("cuCtxPopCurrent", 4000, byref(c_void_p()))


def free_bytes() -> int:
    free = c_size_t()
    with current():
        call("cuMemGetInfo", 3020, byref(free), byref(c_size_t()))
    return free.value


def new_stream() -> int:
    stream = c_void_p()
    with current():
        call("cuStreamCreate", 2000, byref(stream), 1)
    return stream.value or 0


class GpuArray:
    """A copy of an array on the GPU, which it lends by DLPack."""

    def __init__(self, array: NDArray[Any]) -> None:
        dense = np.array(array, order="C")
        self.address = c_void_p()
        with current():
            call("cuMemAlloc", 3020, byref(self.address), c_size_t(max(dense.nbytes, 1)))
            call("cuMemcpyHtoDAsync", 3020, self.address, c_void_p(dense.ctypes.data), c_size_t(dense.nbytes), None)
            call("cuStreamSynchronize", 2000, None)
        shape = (c_int64 * dense.ndim)(*dense.shape)
        code = TYPE_CODES[dense.dtype.kind]
        self.record = DlTensor(self.address, CUDA, 0, dense.ndim, code, 8 * dense.itemsize, 1, shape)

    def __del__(self) -> None:
        with current():
            call("cuMemFree", 3020, self.address)

    def __dlpack_device__(self) -> tuple[int, int]:
        return CUDA, 0

    def __dlpack__(self, *, stream: int | None = None) -> object:
        """The capsule is good only while this object lives."""
        return new_capsule(ctypes.addressof(self.record), CAPSULE, None)
