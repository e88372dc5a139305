"""Write a looped LSTM, build it, run it at two shapes, and check it against NumPy.

Usage: python demo.py MODEL.onnx
"""

import sys
import time

import numpy as np
import onnx

import ranvier
from lstm_model import FEATURES, in_numpy, make_model


def main(path: str) -> None:
    onnx.save(make_model(), path)
    start = time.perf_counter()
    engine = ranvier.build(path)
    print(f"built {path} in {1e3 * (time.perf_counter() - start):.1f} ms")
    for port in engine.inputs + engine.outputs:
        print(f"  {port.name}: {port.dtype} {port.shape}")

    for batch, steps in (1, 60), (4, 250):
        x = np.random.default_rng(1).standard_normal((batch, steps, FEATURES), np.float32)
        y = engine.run({"x": x})["y"]
        np.testing.assert_allclose(y, in_numpy(x), rtol=1e-4, atol=1e-5)
        print(f"x {x.shape} -> y {y.shape}, which agrees with NumPy")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
