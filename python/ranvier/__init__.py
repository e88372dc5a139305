"""An inference compiler and runtime for ONNX models.

>>> engine = ranvier.build("model.onnx")
>>> outputs = engine.run({"x": x})
"""

from ranvier._build import Model, build, load
from ranvier._core import Context, DeviceArray, Engine, Error, __version__, gpus, load_plugin
from ranvier._operators import register_operator
from ranvier._port import Port
from ranvier._step import Step

__all__ = [
    "Context",
    "DeviceArray",
    "Engine",
    "Error",
    "Model",
    "Port",
    "Step",
    "__version__",
    "build",
    "gpus",
    "load",
    "load_plugin",
    "register_operator",
]
