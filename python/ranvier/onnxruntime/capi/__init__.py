"""Where scripts import ONNX Runtime's exceptions from."""

from ranvier.onnxruntime.capi import onnxruntime_pybind11_state

__all__ = ["onnxruntime_pybind11_state"]
