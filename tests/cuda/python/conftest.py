"""These tests run the CUDA device against the driver's double, whose folder `make test-cuda-offline` names."""

import ctypes
import os
import sys
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
sys.path += [str(ROOT / "bench"), str(ROOT / "tests" / "python")]
os.environ["RANVIER_CUDA_PATH"] = os.environ["RANVIER_DOUBLE"]

COUNTERS = ("graph launches", "kernel launches", "waits", "device copies", "instantiations", "timings", "allocations")


class Double:
    def __init__(self):
        self.library = ctypes.CDLL(os.path.join(os.environ["RANVIER_DOUBLE"], "libcuda.so.1"))
        self.library.ranvier_double_get.restype = ctypes.c_int64

    def __getitem__(self, name):
        return self.library.ranvier_double_get(name.encode())

    @contextmanager
    def counting(self):
        """Gives a Counter that holds, afterwards, what the driver was asked to do."""
        before, counts = {name: self[name] for name in COUNTERS}, Counter()
        yield counts
        counts += {name: self[name] - before[name] for name in COUNTERS}

    @contextmanager
    def without_kernels(self):
        self.library.ranvier_double_set(b"runs kernels", ctypes.c_int64(0))
        try:
            yield
        finally:
            self.library.ranvier_double_set(b"runs kernels", ctypes.c_int64(1))


@pytest.fixture(scope="session")
def double():
    return Double()
