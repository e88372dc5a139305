"""In place of TF-TRT: `from ranvier import tensorflow as trt`. Importing this does not import TensorFlow."""

from ranvier.tensorflow._converter import (
    DEFAULT_TRT_CONVERSION_PARAMS,
    TrtConversionParams,
    TrtGraphConverterV2,
    TrtPrecisionMode,
)

__all__ = ["DEFAULT_TRT_CONVERSION_PARAMS", "TrtConversionParams", "TrtGraphConverterV2", "TrtPrecisionMode"]
