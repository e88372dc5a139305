"""The classes that a script extends, for a context to call."""

from typing import SupportsInt

from ranvier.tensorrt._types import Dims


class IOutputAllocator:
    """The base of allocators, which define `notify_shape` and one of the other two."""

    def reallocate_output(self, tensor_name: str, memory: int, size: int, alignment: int) -> SupportsInt | None:
        raise NotImplementedError(f"{type(self).__name__} must define reallocate_output")

    def reallocate_output_async(
        self, tensor_name: str, memory: int, size: int, alignment: int, stream: int
    ) -> SupportsInt | None:
        return self.reallocate_output(tensor_name, memory, size, alignment)

    def notify_shape(self, tensor_name: str, shape: Dims) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define notify_shape")


class IProfiler:
    def report_layer_time(self, layer_name: str, ms: float) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define report_layer_time")


class Profiler(IProfiler):
    def report_layer_time(self, layer_name: str, ms: float) -> None:
        print(f"{layer_name}: {ms:g}ms")
