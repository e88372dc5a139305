"""Write a starting corpus for each fuzzer into FOLDER/model, FOLDER/engine and FOLDER/npy."""

import contextlib
import struct
import sys
from pathlib import Path

import numpy as np
from onnx.backend.test.case.node import collect_testcases

import ranvier

CASES = Path(__file__).parents[1] / "cases"
MOST_BYTES = 32768


def models():
    for path in CASES.rglob("model.onnx"):
        yield path.parent.name, path.read_bytes()
    for test in collect_testcases(None):
        yield test.name, test.model.SerializeToString()


def joined_sections(engine):
    """The form in which the engine fuzzer gives a file new checksums."""
    (count,) = struct.unpack_from("<I", engine, 12)
    sections, end = [], 24 + 32 * count
    for index in range(count):
        (size,) = struct.unpack_from("<Q", engine, 32 + 32 * index)
        start = -(-end // 64) * 64
        end = start + size
        sections.append(engine[start:end])
    return b"<section>".join(sections)


def main(folder):
    for name in ("model", "engine", "npy"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for name, model in models():
        if len(model) > MOST_BYTES:
            continue
        (folder / "model" / name).write_bytes(model)
        engine = folder / "engine" / name
        with contextlib.suppress(ranvier.Error):
            ranvier.build(model).save(engine)
            engine.with_suffix(".sections").write_bytes(joined_sections(engine.read_bytes()))
    for index, dtype in enumerate(["<f4", ">f8", "<f2", "|u1", ">i2", "<i8", "|b1", "<c8", "<U3", "|S4", "|V2"]):
        for order, shape in [("C", ()), ("C", (0, 3)), ("F", (2, 3, 2))]:
            np.save(folder / "npy" / f"{index}_{len(shape)}.npy", np.zeros(shape, dtype, order))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
