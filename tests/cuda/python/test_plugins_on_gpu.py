import subprocess
from pathlib import Path

import numpy as np
import pytest

import ranvier
from onnx_support import floats, parse

HERE = Path(__file__).parent


@pytest.fixture(scope="module", autouse=True)
def plugin(tmp_path_factory):
    library = tmp_path_factory.mktemp("plugin") / "libtwice.so"
    flags = ["-std=c++17", "-shared", "-fPIC", f"-I{HERE.parents[2] / 'include'}"]
    subprocess.run(["c++", *flags, HERE / "twice_plugin.cc", "-o", library], check=True)
    ranvier.load_plugin(library)
    ranvier.register_operator(lambda x: np.tile(x, 2), name="InPython", domain="local")


@pytest.mark.parametrize("operator", ["OnBoth", "OnBoth<decides = 1>", "OnHost", "OnHost<decides = 1>", "InPython"])
def test_a_custom_operator_reads_a_moving_row_in_a_loop(operator):
    text = f"""g (float[T, N] x) => (float[T, M] y) {{
      y = Scan<num_scan_inputs = 1, body = b (float[N] row) => (float[M] out) {{
        out = local.{operator}(row) }}>(x) }}"""
    engine = ranvier.build(parse(text), device="cuda")
    for x in [floats(3, 4), -floats(3, 4), floats(3, 4) * 2, floats(5, 2)]:
        np.testing.assert_array_equal(engine.run({"x": x})["y"], np.tile(x, 2))
