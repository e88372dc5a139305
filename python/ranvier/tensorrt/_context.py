from __future__ import annotations

import ctypes
import math
import sys
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, SupportsInt

import numpy as np

import ranvier
from ranvier import _core
from ranvier.tensorrt._callbacks import IOutputAllocator, IProfiler
from ranvier.tensorrt._logger import Log
from ranvier.tensorrt._profiles import Sizes, check_shape, lies_in, to_sizes
from ranvier.tensorrt._types import Dims, Resource, dims_of

if TYPE_CHECKING:
    from ranvier.tensorrt._engine import ICudaEngine

Bounds = dict[str, tuple[int | range, ...] | None]

_ALIGNMENT = 256  # that TensorRT asks an allocator for
_KEPT_SHAPES = 256
_UNBOUNDED = 2**31 - 1  # the bound of a size of which nothing is known


def layer_name(step: ranvier.Step) -> str:
    return " + ".join(step.nodes) or step.kernel


class IExecutionContext(Resource):
    """With no GPU, addresses are host pointers, and a run has ended when its call returns."""

    def __init__(self, engine: ICudaEngine) -> None:
        self.engine = engine
        self.name = ""
        self.active_optimization_profile = 0
        self.profiler: IProfiler | None = None
        self._log = Log(engine._log.logger)
        self._core = _core.address_context(engine._engine)

        # The slots that `_core.run` reads. Each starts with an address; the caller answers for what lies there.
        self._inputs: list[list[Any]] = [[0, name, _fixed_shape(port)] for name, port in engine._inputs.items()]
        self._outputs: list[list[Any]] = [[0, sys.maxsize] for _ in engine._outputs]
        self._slots = dict(zip(engine._names, self._inputs + self._outputs))
        self._allocators: dict[str, IOutputAllocator] = {}
        self._shape_values: dict[str, np.ndarray[Any, Any]] = {}  # set in the way of 8.x
        self._bounds: dict[object, Bounds] = {}

    # Shapes

    def set_input_shape(self, name: str, shape: Sequence[int]) -> bool:
        port = self.engine._inputs.get(name)
        sizes = to_sizes(shape)
        if port is not None and self._slots[name][2] == sizes:
            return True
        try:
            if port is None:
                raise ranvier.Error(f"the engine has no input '{name}'; its inputs are {list(self.engine._inputs)}")
            check_shape(name, sizes, None if port.shape is None else dims_of(port))
        except ranvier.Error as error:
            self._log.error("IExecutionContext.set_input_shape", error)
            return False
        bounds = self.engine._profiles[self.active_optimization_profile]._shapes.get(name)
        if bounds is not None and not lies_in(sizes, bounds):
            place = f"Input '{name}' is {sizes}, which lies outside its profile of {bounds[0]} to {bounds[2]}"
            self._log.warn(
                f"{place}. It runs, but was not tuned for; see that the buffers are large enough.", topic=name
            )
        self._slots[name][2] = sizes
        return True

    def get_tensor_shape(self, name: str) -> Dims:
        call = "IExecutionContext.get_tensor_shape"
        if name in self.engine._inputs and self._slots[name][2] is not None:
            return Dims(self._slots[name][2])
        if name not in self.engine._outputs or self._unspecified():
            return self.engine.get_tensor_shape(name)
        try:
            shape = self._output_bounds()[name]
        except ranvier.Error as error:
            self._log.error(call, error)
            return Dims()
        return Dims([-1] if shape is None else [size if isinstance(size, int) else -1 for size in shape])

    def get_tensor_strides(self, name: str) -> Dims:
        shape = self.get_tensor_shape(name)
        return Dims(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))

    def get_max_output_size(self, name: str) -> int:
        """In bytes: for the input shapes that are set, and for the profile's largest where it has them."""
        try:
            if name not in self.engine._outputs:
                raise ranvier.Error(f"the engine has no output '{name}'; its outputs are {list(self.engine._outputs)}")
            profile = self.engine._profiles[self.active_optimization_profile]
            counts = [] if self._unspecified() else [_most_elements(name, self._output_bounds()[name])]
            if profile._shapes or not counts:
                shapes = self._shapes() | {each: bounds[2] for each, bounds in profile._shapes.items()}
                values = {each: self._as_input(each, bounds[2]) for each, bounds in profile._values.items()}
                counts.append(_most_elements(name, self.engine._engine.output_shapes(shapes, values=values)[name]))
        except ranvier.Error as error:
            self._log.error("IExecutionContext.get_max_output_size", error)
            return -1
        return max(counts) * self.engine._dtypes[name].itemsize

    def infer_shapes(self) -> list[str]:
        """Gives the inputs that are still unspecified."""
        missing = self._unspecified()
        try:
            if not missing:
                self._output_bounds()
        except ranvier.Error as error:
            self._log.error("IExecutionContext.infer_shapes", error)
            raise RuntimeError(f"infer_shapes error code: -1: {error}") from error
        return missing

    @property
    def all_binding_shapes_specified(self) -> bool:
        return len(self._shapes()) == len(self._inputs)

    @property
    def all_shape_inputs_specified(self) -> bool:
        return not any(map(self.engine.is_shape_inference_io, self._unspecified()))

    def set_optimization_profile_async(self, profile_index: int, stream_handle: int) -> bool:
        known = self.engine._has_profile(profile_index, "IExecutionContext.set_optimization_profile_async")
        if known:
            self.active_optimization_profile = profile_index
        return known

    def set_binding_shape(self, binding: int, shape: Sequence[int]) -> bool:
        return self.set_input_shape(self.engine._name_of(binding), shape)

    def get_binding_shape(self, binding: int) -> Dims:
        return self.get_tensor_shape(self.engine._name_of(binding))

    def get_strides(self, binding: int) -> Dims:
        return self.get_tensor_strides(self.engine._name_of(binding))

    def set_shape_input(self, binding: int, shape: Sequence[int]) -> bool:
        name = self.engine._name_of(binding)
        try:
            self._shape_values[name] = self._as_input(name, shape)
        except ranvier.Error as error:
            self._log.error("IExecutionContext.set_shape_input", error)
            return False
        self._slots[name][0] = self._shape_values[name].ctypes.data
        return True

    def _shapes(self) -> dict[str, Sizes]:
        return {name: shape for _, name, shape in self._inputs if shape is not None}

    def _unspecified(self) -> list[str]:
        needs_values = self.engine.is_shape_inference_io
        return [name for address, name, shape in self._inputs if shape is None or (needs_values(name) and not address)]

    def _as_input(self, name: str, values: Sequence[int]) -> np.ndarray[Any, Any]:
        port = self.engine._inputs.get(name)
        shape = None if port is None else self._slots[name][2]
        if port is None or shape is None or math.prod(shape) != len(values):
            raise ranvier.Error(f"'{name}' is not an input of {len(values)} elements")
        return np.array(values, port.dtype).reshape(shape)

    def _output_bounds(self) -> Bounds:
        values = {}
        for address, name, shape in self._inputs:
            if self.engine.is_shape_inference_io(name):
                contents = ctypes.string_at(address, math.prod(shape) * self.engine._dtypes[name].itemsize)
                values[name] = np.frombuffer(contents, self.engine._inputs[name].dtype).reshape(shape)
        key = *(slot[2] for slot in self._inputs), *(array.tobytes() for array in values.values())
        if key not in self._bounds:
            if len(self._bounds) == _KEPT_SHAPES:
                del self._bounds[next(iter(self._bounds))]
            self._bounds[key] = self.engine._engine.output_shapes(self._shapes(), values=values)
        return self._bounds[key]

    # Memory

    def set_tensor_address(self, name: str, memory: SupportsInt | None) -> bool:
        if name not in self._slots:
            return self.engine._knows(name, "IExecutionContext.set_tensor_address")
        self._slots[name][0] = int(memory or 0)
        return True

    def get_tensor_address(self, name: str) -> int:
        return int(self._slots[name][0]) if self.engine._knows(name, "IExecutionContext.get_tensor_address") else 0

    def set_output_allocator(self, name: str, output_allocator: IOutputAllocator | None) -> bool:
        if name not in self.engine._outputs:
            cause = f"the engine has no output '{name}'; its outputs are {list(self.engine._outputs)}"
            self._log.error("IExecutionContext.set_output_allocator", cause)
            return False
        if output_allocator is None:
            self._allocators.pop(name, None)
        else:
            self._allocators[name] = output_allocator
        return True

    def get_output_allocator(self, name: str) -> IOutputAllocator | None:
        return self._allocators.get(name)

    def update_device_memory_size_for_shapes(self) -> int:
        return 0

    def set_device_memory(self, memory: int, size: int) -> None:
        self._log.ignore("The caller's scratch memory", "a context has its own")

    # Running

    def execute_async_v3(self, stream_handle: SupportsInt | None) -> bool:
        return self._execute(int(stream_handle or 0))

    def execute_v2(self, bindings: Sequence[SupportsInt | None]) -> bool:
        return self._bind(bindings) and self._execute(None)

    def execute_async_v2(
        self, bindings: Sequence[SupportsInt | None], stream_handle: SupportsInt | None, input_consumed: object = None
    ) -> bool:
        return self._bind(bindings) and self._execute(int(stream_handle or 0))

    def execute(self, batch_size: int = 1, bindings: Sequence[SupportsInt | None] = ()) -> bool:
        self._ignore_batch(batch_size)
        return self.execute_v2(bindings)

    def execute_async(
        self, batch_size: int = 1, bindings: Sequence[SupportsInt | None] = (), stream_handle: SupportsInt | None = 0
    ) -> bool:
        self._ignore_batch(batch_size)
        return self.execute_async_v2(bindings, stream_handle)

    def _ignore_batch(self, batch_size: int) -> None:
        if batch_size != 1:
            self._log.ignore("batch_size", "the batch is an ordinary axis, which set_binding_shape sets")

    def _bind(self, bindings: Sequence[SupportsInt | None]) -> bool:
        count = len(self._slots)
        if len(bindings) != count:
            if len(bindings) != self.engine.num_bindings:
                cause = f"{len(bindings)} bindings were given, but the engine's tensors are {list(self._slots)}"
                self._log.error("IExecutionContext.execute", cause)
                return False
            bindings = bindings[self.active_optimization_profile * count :]
        for (name, slot), address in zip(self._slots.items(), bindings):
            if name not in self._shape_values:
                slot[0] = int(address or 0)
        return True

    def _execute(self, stream: int | None) -> bool:
        try:
            outputs = self._outputs
            if self._allocators or not all([slot[0] for slot in outputs]):
                outputs = [self._destination(name) for name in self.engine._outputs]
            if self.profiler is None:
                self._core.run(self._inputs, outputs, stream)
            else:
                self._run_profiled(self.profiler, outputs, stream)
            if self._allocators:
                self._deliver(stream or 0)
        except ranvier.Error as error:
            self._log.error("IExecutionContext.execute", error)
            return False
        return True

    def _destination(self, name: str) -> list[Any]:
        if name in self._allocators:
            return [0, 0]
        if not self._slots[name][0] and 0 not in self.get_tensor_shape(name):
            raise ranvier.Error(f"output '{name}' has neither an address nor an allocator")
        return self._slots[name]

    def _deliver(self, stream: int) -> None:
        for index, name in enumerate(self.engine._outputs):
            if (allocator := self._allocators.get(name)) is None:
                continue
            shape = self._core.shape(index)
            size = max(math.prod(shape) * self.engine._dtypes[name].itemsize, 1)
            address = int(allocator.reallocate_output_async(name, self._slots[name][0], size, _ALIGNMENT, stream) or 0)
            if address == 0:
                raise ranvier.Error(f"the allocator of output '{name}' gave no memory when asked for {size} bytes")
            self._core.copy(index, address)
            allocator.notify_shape(name, Dims(shape))

    def _run_profiled(self, profiler: IProfiler, outputs: list[list[Any]], stream: int | None) -> None:
        seconds: dict[str, float] = defaultdict(float)
        before = self._core.profile()
        self._core.set_profiling(True)
        try:
            self._core.run(self._inputs, outputs, stream)
        finally:
            self._core.set_profiling(False)
        for sign, steps in ((1, self._core.profile()), (-1, before)):
            for step in steps:
                seconds[layer_name(step)] += sign * step.seconds
        for name, total in seconds.items():
            profiler.report_layer_time(name, 1000 * total)


def _fixed_shape(port: ranvier.Port) -> Sizes | None:
    return None if -1 in dims_of(port) else tuple(dims_of(port))


def _most_elements(name: str, shape: tuple[int | range, ...] | None) -> int:
    if shape is None or any(isinstance(size, range) and size[-1] >= _UNBOUNDED for size in shape):
        raise ranvier.Error(f"nothing bounds the size of output '{name}'; give it an output allocator")
    return math.prod(size if isinstance(size, int) else size[-1] for size in shape)
