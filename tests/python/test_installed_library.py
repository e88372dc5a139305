"""Installs the library, and builds the C++ example outside the tree against that alone."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import ranvier
from exporter_cases import DETECTOR, assert_close, data_sets

BUILD = Path(ranvier.__file__).parents[2]
EXAMPLES = Path(__file__).parents[2] / "examples"


def run(*command, **options):
    return subprocess.run(command, stdout=subprocess.PIPE, check=True, **options).stdout.decode()


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", BUILD, "--prefix", folder, "--component", "library")
    return folder


def test_it_exports_what_its_headers_mark_and_nothing_else(prefix):
    headers = "".join(path.read_text() for path in prefix.glob("include/ranvier/*.h"))
    marked = re.findall(r"^class RANVIER_API (\w+)|^RANVIER_API .*?(\w+)\(", headers, re.MULTILINE)
    symbols = run("nm", "--dynamic", "--defined-only", "--demangle", next(prefix.rglob("libranvier.so")))
    exported = {re.sub(r"\w+ . (?:[a-z ]+ for )?ranvier::(\w+).*", r"\1", line) for line in symbols.splitlines()}
    assert exported == {"".join(names) for names in marked}


def with_cmake(prefix, folder):
    run("cmake", "-S", folder, "-B", folder, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", folder, "--target", "frame_loop")


def with_pkg_config(prefix, folder):
    package = next(prefix.rglob("ranvier.pc"))
    flags = run(
        "pkg-config", "--cflags", "--libs", "ranvier", env=os.environ | {"PKG_CONFIG_PATH": str(package.parent)}
    )
    run(
        "g++",
        "-std=c++17",
        "frame_loop.cc",
        "-o",
        "frame_loop",
        *flags.split(),
        f"-Wl,-rpath,{package.parents[1]}",
        cwd=folder,
    )


@pytest.mark.parametrize("build", [with_cmake, with_pkg_config])
def test_the_example_detects(prefix, tmp_path, build):
    build(prefix, shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True))
    [image], (boxes, _, scores, _) = data_sets(DETECTOR)[0]
    frames = image.tobytes() + np.flip(image).tobytes() + image.tobytes()
    printed = run(tmp_path / "frame_loop", DETECTOR, str(image.shape[2]), str(image.shape[1]), input=frames)
    rows = np.float32([re.findall(r"-?[\d.]+", line) for line in printed.splitlines()])
    for frame in 0, 2:
        assert_close([rows[rows[:, 0] == frame, 1], rows[rows[:, 0] == frame, 2:]], [scores[0], boxes[0]])
