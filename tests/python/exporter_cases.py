"""The three models that TensorRT's users reported, for the tests of the front ends."""

from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

EXPORTERS = Path(__file__).parents[1] / "cases" / "exporters"
LSTM = EXPORTERS / "keras_lstm1_loop_opset11" / "model.onnx"
PERMUTE = EXPORTERS / "torch_view_permute_opset9" / "model.onnx"
DETECTOR = EXPORTERS / "tf2_detector_resize_to_range" / "model.onnx"


def data_sets(model):
    """The inputs and the expected outputs of each, as lists."""

    def read(folder, kind):
        return [numpy_helper.to_array(onnx.load_tensor(path)) for path in sorted(folder.glob(f"{kind}_*.pb"))]

    return [(read(each, "input"), read(each, "output")) for each in sorted(model.parent.glob("test_data_set_*"))]


def assert_close(found, expected):
    for a, b in zip(found, expected, strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-3, atol=1e-4, strict=True)
