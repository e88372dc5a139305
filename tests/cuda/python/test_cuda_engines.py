"""Opening the device, tuning, and what an engine file keeps."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import api_models
import ranvier
from onnx_support import assert_same, floats

DOUBLE = Path(os.environ["RANVIER_DOUBLE"])
IMAGE = {"image": floats(1, 3, 8, 8)}
SHAPES = {"image": ((1, 3, 4, 4), (1, 3, 8, 8), (2, 3, 16, 16))}


def command(*arguments, **environment):
    environment = os.environ | {name: str(value) for name, value in environment.items()}
    done = subprocess.run(
        [sys.executable, "-m", "ranvier", *arguments], env=environment, capture_output=True, text=True
    )
    return done.returncode, done.stdout + done.stderr


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for make in (api_models.collatz, api_models.sequence, api_models.affine):
        onnx.save(make(), folder / f"{make.__name__}.onnx")
    return folder


@pytest.mark.parametrize(
    "environment, words",
    [
        ({"RANVIER_DOUBLE_GPUS": 0}, "no CUDA-capable device"),
        ({"RANVIER_DOUBLE_DRIVER_VERSION": 11080}, "supports CUDA 11.8, and Ranvier needs 12 or later"),
        ({"RANVIER_DOUBLE_ARCHITECTURE": 72}, "compute capability 7.2, and Ranvier needs 7.5 (Turing) or later"),
        ({"RANVIER_DOUBLE_MEMORY": 0}, "out of memory on the GPU"),
        ({"RANVIER_CUDA_GRAPHS": "yes"}, "RANVIER_CUDA_GRAPHS is 'yes'"),
        ({"RANVIER_CUDA_TUNING_SECONDS": "-1"}, "RANVIER_CUDA_TUNING_SECONDS is '-1'"),
    ],
)
def test_a_device_that_cannot_be_used_says_why(models, environment, words):
    status, output = command("inspect", models / "affine.onnx", "--device", "cuda", **environment)
    assert status == 1 and words in output


@pytest.mark.skipif(Path("/dev/nvidiactl").exists(), reason="this machine has a driver")
def test_without_a_driver_the_cpu_works_and_cuda_is_an_error(models):
    assert command("inspect", models / "affine.onnx", RANVIER_CUDA_PATH="")[0] == 0
    status, output = command("inspect", models / "affine.onnx", "--device", "cuda", RANVIER_CUDA_PATH="")
    assert status == 1 and "libcuda.so.1 was not found" in output


def test_libraries_are_found_in_wheels_for_the_drivers_cuda(models, tmp_path):
    """The driver knows only CUDA 12, so whichever CUDA 13 this machine has is passed over."""
    (tmp_path / "driver").mkdir()
    (tmp_path / "driver" / "libcuda.so.1").symlink_to(DOUBLE / "libcuda.so.1")
    environment = {
        "RANVIER_CUDA_PATH": tmp_path / "driver",
        "RANVIER_DOUBLE_DRIVER_VERSION": 12060,
        "PYTHONPATH": f"{os.environ['PYTHONPATH']}:{tmp_path}",
    }
    arguments = "inspect", models / "affine.onnx", "--device", "cuda"
    for wheel, name in ("cuda_nvrtc", "libnvrtc.so.12"), ("cublas", "libcublasLt.so.12"), ("cudnn", "libcudnn.so.9"):
        status, output = command(*arguments, **environment)
        # A toolkit on this machine may stand in for what the wheels lack.
        assert status == 0 or (f"{name} was not found" in output and "ranvier[cuda12]" in output)
        (tmp_path / "nvidia" / wheel / "lib").mkdir(parents=True)
        (tmp_path / "nvidia" / wheel / "lib" / name).symlink_to(DOUBLE / "libcuda.so.1")
    status, output = command(*arguments, **environment, RANVIER_CUDA_LOG=1)
    assert status == 0 and output.count(f"opened {tmp_path}") == 4


def test_an_older_driver_has_the_host_lead_a_loop(models):
    arguments = "inspect", models / "collatz.onnx", "--device", "cuda", "--plan"
    assert "loop.conditional" in command(*arguments)[1]
    assert "loop.waiting" in command(*arguments, RANVIER_DOUBLE_DRIVER_VERSION=12020, RANVIER_CUDA_PATH=f"{DOUBLE}")[1]


def test_inspect_and_the_profile_name_the_hosts_steps(models):
    assert "host.list_insert" in command("inspect", models / "sequence.onnx", "--device", "cuda:1", "--plan")[1]
    context = ranvier.build(api_models.sequence(), device="cuda").context()
    context.set_profiling(True)
    context.run({"items": [], "x": floats(2)})
    assert "host.list_insert" in [step.kernel for step in context.profile()]


def test_the_command_benchmarks_and_profiles(models):
    status, output = command("bench", models / "affine.onnx", "--device", "cuda", "--duration", "0.05", "--profile")
    assert status == 0 and "shift" in output


def test_a_saved_engine_keeps_its_kernels_and_choices(double, tmp_path, monkeypatch):
    def compiled(work):
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        folder.mkdir()
        with monkeypatch.context() as patch, double.counting() as counts:
            patch.setenv("RANVIER_DOUBLE_SOURCES", str(folder))
            engine = work()
            engine.context().prepare({"image": (1, 3, 8, 8)})
        return engine, len(list(folder.iterdir())) > 0, counts["timings"] > 0

    built, *work = compiled(lambda: ranvier.build(api_models.convolutional(), device="cuda", shapes=SHAPES))
    assert work == [True, True]
    saved = built.serialize()
    loaded, *work = compiled(lambda: ranvier.load(saved, device="cuda"))
    assert work == [False, False]
    assert_same(loaded.run(IMAGE)["scores"], built.run(IMAGE)["scores"])
    assert compiled(lambda: ranvier.load(saved, device="cuda:1"))[1:] == (True, True), "its name is another"


def test_build_tunes_within_its_budget(double, monkeypatch):
    with double.counting() as counts:
        ranvier.build(api_models.convolutional(), device="cuda", shapes=SHAPES)
    assert counts["timings"] > 1
    monkeypatch.setenv("RANVIER_CUDA_TUNING_SECONDS", "1e-9")
    with double.counting() as counts:
        engine = ranvier.build(api_models.convolutional(), device="cuda", shapes=SHAPES)
    assert counts["timings"] == 0
    assert_same(engine.run(IMAGE)["scores"], ranvier.build(api_models.convolutional()).run(IMAGE)["scores"])


@pytest.mark.parametrize("saved_on, loaded_on", [("cpu", "cuda"), ("cuda", "cpu")])
def test_an_engine_opens_on_the_other_device(saved_on, loaded_on):
    engine = ranvier.build(api_models.convolutional(), device=saved_on)
    assert_same(ranvier.load(engine.serialize(), device=loaded_on).run(IMAGE)["scores"], engine.run(IMAGE)["scores"])


def test_the_memory_limit_counts_the_gpus_memory():
    context = ranvier.build(api_models.outer_product(), device="cuda", memory_limit=10_000).context()
    with pytest.raises(ranvier.Error, match="memory limit is 10000"):
        context.run({"x": floats(100, 1)})
    assert 400 <= context.prepare({"x": (10, 1)}) <= 10_000
    assert_same(context.run({"x": floats(10, 1)})["y"], np.outer(floats(10, 1), floats(10, 1)))
