"""What `make wheel` left in DIST, in an environment that has nothing else."""

import os
import re
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from exporter_cases import DETECTOR, LSTM

DIST = Path(os.environ.get("DIST", "dist")).resolve()
# What every Linux has, so that a wheel may rely on it.
SYSTEM = r"(ld-linux.*|lib(c|m|dl|rt|z|pthread|gcc_s|stdc\+\+))\.so"

SCRIPT = """
import pickle, sys, numpy as np
def libraries():
    return {line.split()[-1] for line in open("/proc/self/maps") if ".so" in line}
before = libraries()
import ranvier
print(*libraries() - before)

import ranvier.onnxruntime as ort, ranvier.tensorrt as trt
feed = {"args_0": np.ones((2, 60, 8), np.float32)}
engine = pickle.loads(pickle.dumps(ranvier.build(sys.argv[1])))
assert np.array_equal(engine.run(feed)["lstm"], ort.InferenceSession(sys.argv[1]).run(None, feed)[0])
assert list(trt.Runtime(trt.Logger()).deserialize_cuda_engine(engine.serialize())) == ["args_0", "lstm"]
"""


def newest(pattern):
    return max(DIST.glob(pattern), key=lambda path: path.stat().st_mtime)


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    install = ["pip", "--python", folder / "bin" / "python", "install", "--quiet", "--no-compile"]
    wheel = newest(f"*-cp3{sys.version_info.minor}-manylinux*.whl")
    subprocess.run([sys.executable, "-m", *install, wheel], check=True)
    return folder


def run(environment, program, *arguments):
    command = [environment / "bin" / program, *arguments]
    return subprocess.run(command, env={}, cwd=environment, stdout=subprocess.PIPE, text=True, check=True).stdout


def test_it_brings_its_own_libraries(environment):
    loaded = [Path(each) for each in run(environment, "python", "-c", SCRIPT, LSTM).splitlines()[0].split()]
    assert any(path.name.startswith("libprotobuf") for path in loaded)
    outside = [path for path in loaded if not path.is_relative_to(environment) and "lib-dynload" not in path.parts]
    assert [path for path in outside if not re.match(SYSTEM, path.name)] == []


def test_it_has_both_commands(environment):
    log = run(environment, "ranvier-trtexec", f"--onnx={DETECTOR}", "--duration=0", "--saveEngine=e")
    assert log.splitlines()[-1].startswith("&&&& PASSED")
    assert "detection_boxes" in run(environment, "ranvier", "inspect", "e")


def test_the_sdist_has_all_that_a_build_reads():
    with tarfile.open(newest("*.tar.gz")) as archive:
        names = {name.partition("/")[2] for name in archive.getnames()}
    sources = "CMakeLists.txt", "pyproject.toml", "README.md", "cmake", "include", "python", "scripts", "src"
    tracked = subprocess.run(["git", "ls-files", *sources], stdout=subprocess.PIPE, text=True, check=True).stdout
    assert set(tracked.split()) - names == set()
    assert [name for name in names if name.startswith(("build", ".venv", "dist"))] == []
