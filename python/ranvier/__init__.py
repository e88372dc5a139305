"""An inference compiler and runtime for ONNX models.

>>> engine = ranvier.build("model.onnx")
>>> outputs = engine.run({"x": x})
"""

from ranvier._build import Model, build, load
from ranvier._core import Context, DeviceArray, Engine, Error, __version__, gpus, load_plugin
from ranvier._operators import register_operator
from ranvier._port import Port
from ranvier._reports import Comparison, Culprit, Finding, Findings, Place, Simplification
from ranvier._step import Step
from ranvier._tools import check, compare, edit, simplify, view
from ranvier._torch import from_torch
from ranvier.tensorflow._convert import from_tensorflow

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
    "from_tensorflow",
    "from_torch",
    "gpus",
    "load",
    "load_plugin",
    "register_operator",
]
__all__ += ["check", "compare", "edit", "simplify", "view"]
__all__ += ["Comparison", "Culprit", "Finding", "Findings", "Place", "Simplification"]
