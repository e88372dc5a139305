"""TensorRT's Python API, from an ONNX file to inference, in the styles of both 8.x and 10.x.

>>> import ranvier.tensorrt as trt

docs/migrating.md says what takes effect, what is ignored and what is refused.
"""

from typing import NoReturn

from ranvier.tensorrt._builder import Builder
from ranvier.tensorrt._callbacks import IOutputAllocator, IProfiler, Profiler
from ranvier.tensorrt._config import IBuilderConfig, ITimingCache
from ranvier.tensorrt._context import IExecutionContext
from ranvier.tensorrt._engine import EngineInspector, ICudaEngine, IStreamReader, Runtime
from ranvier.tensorrt._extras import (
    IInt8Calibrator,
    IInt8EntropyCalibrator,
    IInt8EntropyCalibrator2,
    IInt8LegacyCalibrator,
    IInt8MinMaxCalibrator,
    IPluginRegistry,
    get_plugin_registry,
    init_libnvinfer_plugins,
)
from ranvier.tensorrt._logger import ILogger, Logger
from ranvier.tensorrt._network import NO_LAYERS, ILayer, INetworkDefinition, ITensor
from ranvier.tensorrt._parser import OnnxParser, ParserError
from ranvier.tensorrt._profiles import IOptimizationProfile
from ranvier.tensorrt._types import (
    BuilderFlag,
    CalibrationAlgoType,
    DataType,
    DeviceType,
    Dims,
    Dims2,
    Dims3,
    Dims4,
    DimsHW,
    EngineCapability,
    ErrorCode,
    ExecutionContextAllocationStrategy,
    HardwareCompatibilityLevel,
    IHostMemory,
    LayerInformationFormat,
    LayerType,
    MemoryPoolType,
    NetworkDefinitionCreationFlag,
    NotOffered,
    OnnxParserFlag,
    PreviewFeature,
    ProfilingVerbosity,
    TacticSource,
    TensorFormat,
    TensorIOMode,
    TensorLocation,
    nptype,
    volume,
)

# The release of TensorRT that scripts should take this for. Ranvier's own is `ranvier.__version__`.
__version__ = "10.16.0"

float32 = DataType.FLOAT
float16 = DataType.HALF
bfloat16 = DataType.BF16
fp8 = DataType.FP8
int4 = DataType.INT4
int8 = DataType.INT8
int32 = DataType.INT32
int64 = DataType.INT64
uint8 = DataType.UINT8
bool = DataType.BOOL

__all__ = [
    "Builder", "BuilderFlag", "CalibrationAlgoType", "DataType", "DeviceType", "Dims", "Dims2", "Dims3", "Dims4",
    "DimsHW", "EngineCapability", "EngineInspector", "ErrorCode", "ExecutionContextAllocationStrategy",
    "HardwareCompatibilityLevel", "IBuilderConfig", "ICudaEngine", "IExecutionContext", "IHostMemory",
    "IInt8Calibrator", "IInt8EntropyCalibrator", "IInt8EntropyCalibrator2", "IInt8LegacyCalibrator",
    "IInt8MinMaxCalibrator", "ILayer", "ILogger", "INetworkDefinition", "IOptimizationProfile", "IOutputAllocator",
    "IPluginRegistry", "IProfiler", "IStreamReader", "ITensor", "ITimingCache", "LayerInformationFormat", "LayerType",
    "Logger", "MemoryPoolType", "NetworkDefinitionCreationFlag", "OnnxParser", "OnnxParserFlag", "ParserError",
    "PreviewFeature", "Profiler", "ProfilingVerbosity", "Runtime", "TacticSource", "TensorFormat", "TensorIOMode",
    "TensorLocation", "bfloat16", "bool", "float16", "float32", "fp8", "get_plugin_registry", "init_libnvinfer_plugins",
    "int32", "int4", "int64", "int8", "nptype", "uint8", "volume",
]  # fmt: skip


def __getattr__(name: str) -> NoReturn:
    if name in ("UffParser", "CaffeParser"):
        raise NotOffered(f"{name}: UFF and Caffe are not supported; convert the model to ONNX, and use OnnxParser")
    if name == "Refitter":
        raise NotOffered(f"{name}: an engine's weights cannot be replaced; build it again, which takes seconds")
    if "Plugin" in name:
        raise NotOffered(f"{name}: TensorRT's plugin classes are not offered; see ranvier.register_operator")
    if name in ("Weights", "Permutation") or name.endswith(("Layer", "Operation", "Type", "Mode")):
        raise NotOffered(f"{name}: {NO_LAYERS}")
    raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
