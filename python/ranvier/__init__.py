"""An inference compiler and runtime for ONNX models.

>>> engine = ranvier.build("model.onnx")
>>> outputs = engine.run({"x": x})
"""

from ranvier._build import build, load
from ranvier._core import Context, Engine, Error, __version__
from ranvier._port import Port

__all__ = ["Context", "Engine", "Error", "Port", "__version__", "build", "load"]
