"""Element types, shapes and enumerations, with TensorRT's names and numbers."""

from __future__ import annotations

import enum
import math
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import ml_dtypes
import numpy as np

from ranvier import Error, Port

T = TypeVar("T")


class NotOffered(Error, NotImplementedError, AttributeError):
    """A part of TensorRT that Ranvier does not have. To `hasattr` it is simply missing."""


class Resource:
    """Scripts hold TensorRT's objects in `with` blocks, at whose end nothing needs doing."""

    def __enter__(self: T) -> T:
        return self

    def __exit__(self, *exception: object) -> None:
        pass


class Choice(enum.IntEnum):
    """As in TensorRT, a member prints by name, and is true even where its number is 0."""

    def __str__(self) -> str:
        return f"{type(self).__name__}.{self.name}"

    def __format__(self, specification: str) -> str:
        return format(str(self), specification)

    def __bool__(self) -> bool:
        return True


class DataType(Choice):
    FLOAT, HALF, INT8, INT32, BOOL, UINT8, FP8, BF16, INT64, INT4, FP4, E8M0 = range(12)
    # TensorRT narrows or refuses these. Here an input or an output keeps the model's type.
    DOUBLE, INT16, UINT16, UINT32, UINT64 = range(100, 105)

    @property
    def itemsize(self) -> int:
        return np.dtype(ELEMENT_TYPES[self]).itemsize


ELEMENT_TYPES: dict[DataType, type] = {
    DataType.FLOAT: np.float32,
    DataType.HALF: np.float16,
    DataType.INT8: np.int8,
    DataType.INT32: np.int32,
    DataType.BOOL: np.bool_,
    DataType.UINT8: np.uint8,
    DataType.FP8: ml_dtypes.float8_e4m3fn,
    DataType.BF16: ml_dtypes.bfloat16,
    DataType.INT64: np.int64,
    DataType.E8M0: ml_dtypes.float8_e8m0fnu,
    DataType.DOUBLE: np.float64,
    DataType.INT16: np.int16,
    DataType.UINT16: np.uint16,
    DataType.UINT32: np.uint32,
    DataType.UINT64: np.uint64,
}
_DATA_TYPES = {np.dtype(element): dtype for dtype, element in ELEMENT_TYPES.items()}


def data_type_of(port: Port) -> DataType:
    dtype = None if port.dtype is None else _DATA_TYPES.get(port.dtype)
    if dtype is None or port.is_sequence or port.is_optional:
        raise Error(f"'{port.name}' is not a tensor of numbers that can be given by address; use ranvier.build")
    return dtype


def nptype(trt_type: DataType) -> type:
    element = ELEMENT_TYPES.get(trt_type)
    if element is None or element.__module__ != "numpy":
        raise TypeError(f"Could not resolve TensorRT datatype {trt_type} to an equivalent numpy datatype.")
    return element


def volume(iterable: Iterable[int]) -> int:
    return math.prod(iterable)


class Dims(list[int]):
    """A shape, with -1 for a size that varies. It can be changed, but prints, compares and slices as a tuple."""

    MAX_DIMS = 16

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and tuple(self) == tuple(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __getitem__(self, index: Any) -> Any:
        return tuple(self)[index]

    def __repr__(self) -> str:
        return repr(tuple(self))


class Dims2(Dims):
    """Also made from its sizes, as in `Dims4(1, 3, 224, 224)`."""

    def __init__(self, *sizes: Any) -> None:
        super().__init__(sizes[0] if len(sizes) == 1 else sizes)


Dims3 = Dims4 = DimsHW = Dims2


def dims_of(port: Port) -> Dims:
    """Where not even the rank is known, it is (-1,)."""
    return Dims([-1] if port.shape is None else [size if isinstance(size, int) else -1 for size in port.shape])


class IHostMemory(bytes, Resource):
    dtype = DataType.INT8

    @property
    def nbytes(self) -> int:
        return len(self)


class BuilderFlag(Choice):
    FP16, INT8, DEBUG, GPU_FALLBACK, REFIT, DISABLE_TIMING_CACHE, TF32, SPARSE_WEIGHTS, SAFETY_SCOPE = range(9)
    OBEY_PRECISION_CONSTRAINTS, PREFER_PRECISION_CONSTRAINTS, DIRECT_IO, REJECT_EMPTY_ALGORITHMS = range(9, 13)
    VERSION_COMPATIBLE, EXCLUDE_LEAN_RUNTIME, FP8, ERROR_ON_TIMING_CACHE_MISS, BF16 = range(13, 18)
    DISABLE_COMPILATION_CACHE, STRIP_PLAN, REFIT_IDENTICAL, WEIGHT_STREAMING, INT4, REFIT_INDIVIDUAL = range(18, 24)
    STRICT_NANS, MONITOR_MEMORY, FP4, EDITABLE_TIMING_CACHE, DISTRIBUTIVE_INDEPENDENCE = range(24, 29)
    STRICT_TYPES, ENABLE_TACTIC_HEURISTIC = range(30, 32)  # of 8.x alone


class NetworkDefinitionCreationFlag(Choice):
    EXPLICIT_BATCH, STRONGLY_TYPED, EXPLICIT_PRECISION = 0, 1, 8


class MemoryPoolType(Choice):
    WORKSPACE, DLA_MANAGED_SRAM, DLA_LOCAL_DRAM, DLA_GLOBAL_DRAM, TACTIC_DRAM, TACTIC_SHARED_MEMORY = range(6)


class TensorIOMode(Choice):
    NONE, INPUT, OUTPUT = range(3)


class TensorLocation(Choice):
    DEVICE, HOST = range(2)


class TensorFormat(Choice):
    LINEAR, CHW2, HWC8, CHW4, CHW16, CHW32, DHWC8, CDHW32, HWC, DLA_LINEAR, DLA_HWC4, HWC16, DHWC = range(13)


class ProfilingVerbosity(Choice):
    LAYER_NAMES_ONLY, NONE, DETAILED = range(3)
    DEFAULT, VERBOSE = 0, 2


class LayerInformationFormat(Choice):
    ONELINE, JSON = range(2)


class ErrorCode(Choice):
    SUCCESS, INTERNAL_ERROR, MEM_ALLOC_FAILED, MODEL_DESERIALIZE_FAILED, INVALID_VALUE = range(5)
    INVALID_GRAPH, INVALID_NODE, UNSUPPORTED_GRAPH, UNSUPPORTED_NODE = range(5, 9)


class OnnxParserFlag(Choice):
    NATIVE_INSTANCENORM = 0


class DeviceType(Choice):
    GPU, DLA = range(2)


class TacticSource(Choice):
    CUBLAS, CUBLAS_LT, CUDNN, EDGE_MASK_CONVOLUTIONS, JIT_CONVOLUTIONS = range(5)


class EngineCapability(Choice):
    STANDARD, SAFETY, DLA_STANDALONE = range(3)


class HardwareCompatibilityLevel(Choice):
    NONE, AMPERE_PLUS, SAME_COMPUTE_CAPABILITY = range(3)


class PreviewFeature(Choice):
    PROFILE_SHARING_0806, ALIASED_PLUGIN_IO_10_03, RUNTIME_ACTIVATION_RESIZE_10_10 = range(3)
    FASTER_DYNAMIC_SHAPES_0805, DISABLE_EXTERNAL_TACTIC_SOURCES_FOR_CORE_0805 = range(8, 10)


class ExecutionContextAllocationStrategy(Choice):
    STATIC, ON_PROFILE_CHANGE, USER_MANAGED = range(3)


class CalibrationAlgoType(Choice):
    LEGACY_CALIBRATION, ENTROPY_CALIBRATION, ENTROPY_CALIBRATION_2, MINMAX_CALIBRATION = range(4)


class LayerType(Choice):
    CONVOLUTION, CAST, ACTIVATION, POOLING, LRN, SCALE, SOFTMAX, DECONVOLUTION, CONCATENATION, ELEMENTWISE = range(10)
    PLUGIN, UNARY, PADDING, SHUFFLE, REDUCE, TOPK, GATHER, MATRIX_MULTIPLY, RAGGED_SOFTMAX, CONSTANT = range(10, 20)
    IDENTITY, PLUGIN_V2, SLICE, SHAPE, PARAMETRIC_RELU, RESIZE, TRIP_LIMIT, RECURRENCE, ITERATOR = range(20, 29)
    LOOP_OUTPUT, SELECT, FILL, QUANTIZE, DEQUANTIZE, CONDITION, CONDITIONAL_INPUT, CONDITIONAL_OUTPUT = range(29, 37)
    SCATTER, EINSUM, ASSERTION, ONE_HOT, NON_ZERO, GRID_SAMPLE, NMS, REVERSE_SEQUENCE, NORMALIZATION = range(37, 46)
