"""ONNX Runtime's Python API for inference.

>>> import ranvier.onnxruntime as ort

docs/migrating.md says what takes effect, what is ignored and what is refused.
"""

from ranvier.onnxruntime import capi
from ranvier.onnxruntime._binding import IOBinding
from ranvier.onnxruntime._metadata import ModelMetadata, NodeArg
from ranvier.onnxruntime._options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
    disable_telemetry_events,
    get_all_providers,
    get_available_providers,
    get_device,
    preload_dlls,
    set_default_logger_severity,
    set_default_logger_verbosity,
)
from ranvier.onnxruntime._session import InferenceSession
from ranvier.onnxruntime._values import OrtValue

# The release of ONNX Runtime that scripts should take this for. Ranvier's own is `ranvier.__version__`.
__version__ = "1.26.0"

__all__ = [
    "ExecutionMode", "ExecutionOrder", "GraphOptimizationLevel", "IOBinding", "InferenceSession", "ModelMetadata",
    "NodeArg", "OrtValue", "RunOptions", "SessionOptions", "capi", "disable_telemetry_events", "get_all_providers",
    "get_available_providers", "get_device", "preload_dlls", "set_default_logger_severity",
    "set_default_logger_verbosity",
]  # fmt: skip
