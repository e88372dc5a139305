"""What `make portable` left in DIST. qemu is given no libraries, and the processor of a Jetson Nano or a later one."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from exporter_cases import DETECTOR, LSTM, PERMUTE, assert_close, data_sets

PORTABLE = Path(os.environ.get("DIST", "dist")).resolve() / "portable"
MACHINES = {
    "x86_64": ("x86_64", []),
    "cortex-a57": ("aarch64", ["qemu-aarch64", "-cpu", "cortex-a57"]),
    "cortex-a76": ("aarch64", ["qemu-aarch64", "-cpu", "cortex-a76"]),
}


@pytest.fixture(params=MACHINES)
def run(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    processor, emulator = MACHINES[request.param]

    def run(name, *arguments):
        program = PORTABLE / processor / name
        assert b"INTERP" not in subprocess.check_output(["readelf", "--program-headers", program])
        return subprocess.run([*emulator, program, *arguments], capture_output=True, text=True)

    return run


@pytest.mark.parametrize("model", [LSTM, PERMUTE, DETECTOR], ids=["lstm", "permute", "detector"])
def test_an_engine_from_one_command_gives_the_right_numbers_in_the_other(run, model):
    assert run("ranvier", "build", model, "-o", "e").returncode == 0
    [x], expected = data_sets(model)[0]
    x.tofile("x.raw")
    shape = "x".join(map(str, x.shape))
    flags = f"--loadEngine=e --shapes=:{shape} --loadInputs=:x.raw --exportOutput=y.json --infStreams=2 --duration=0"
    done = run("ranvier-trtexec", *flags.split())
    assert done.returncode == 0 and "Selected Device: CPU" in done.stdout, done.stderr
    found = json.loads(Path("y.json").read_text())
    assert_close([np.float32(y["values"]).reshape(e.shape) for y, e in zip(found, expected)], expected)


def test_a_fault_is_reported(run):
    done = run("ranvier-trtexec", "--onnx=absent.onnx")
    assert done.returncode == 1 and "absent.onnx" in done.stderr
