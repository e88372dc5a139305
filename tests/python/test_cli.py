"""The `ranvier` command, as a user runs it."""

import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest

import api_models as models
import ranvier

X = np.float32([[1, 2, 3], [4, 5, 6]])
Y = [[12, 24, 36], [18, 30, 42]]
QUICKLY = "--duration", "0", "--warmup", "0"
HOSTILE = 'a\x1b[2J\x9b"\\\n'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(ranvier.__file__).parents[1]))
    monkeypatch.chdir(tmp_path)
    onnx.save(models.affine(), "affine.onnx")
    np.save("x.npy", X)
    return tmp_path


def command(*arguments, status=0):
    done = subprocess.run([sys.executable, "-m", "ranvier", *arguments], capture_output=True, text=True, timeout=60)
    assert done.returncode == status, done.stderr
    return done


def saved(model):
    onnx.save(model, "model.onnx")
    return "model.onnx"


@pytest.mark.parametrize("words", [[], ["build"], ["run"], ["bench"], ["inspect"]])
def test_help_has_examples(words):
    assert f"Examples:\n  ranvier {' '.join(words)}" in command(*words, "--help").stdout


def test_version():
    assert command("--version").stdout == f"ranvier {ranvier.__version__}\n"


def test_an_engine_is_built_and_runs_without_its_model():
    assert command("build", "affine.onnx", "-o", "a.engine", "--shape", "x=2x3").stderr == ""
    os.remove("affine.onnx")
    assert "y: float32[2, 3] -> out/deep/y.npy" in command("run", "a.engine", "-i", "x=x.npy", "-o", "out/deep").stdout
    assert np.load("out/deep/y.npy").tolist() == Y
    assert ranvier.load("a.engine").inputs[0].shape == (2, 3)


def test_a_tensor_proto_is_an_input():
    onnx.save_tensor(onnx.numpy_helper.from_array(X), "x.pb")
    command("run", "--input", "x=x.pb", "affine.onnx", "--output", "out")
    assert np.load("out/y.npy").tolist() == Y


@pytest.mark.parametrize(
    "x",
    [
        np.asfortranarray(np.arange(24, dtype=">i4").reshape(2, 3, 4)),
        np.array([1 + 2j, 3], ">c8"),
        np.array(True),
        np.zeros((0, 3), np.float16),
        np.array([["né", ""], ["\U0001f600", "four"]]),
        np.array([1, 2.5], ml_dtypes.bfloat16),
        np.array([1, 2.5], ml_dtypes.float8_e5m2),
    ],
    ids=lambda x: str(x.dtype),
)
def test_npy_files_agree_with_numpys(x):
    np.save("x.npy", x)
    dtype = object if x.dtype.kind == "U" else x.dtype.newbyteorder("=")
    command("run", saved(models.identity(dtype, x.shape)), "-i", "x=x.npy", "-o", "out")
    y = np.load("out/y.npy")
    np.testing.assert_array_equal(y.view(x.dtype) if y.dtype.kind == "V" else y, x)
    assert y.shape == x.shape


def test_a_sequence_is_a_file_for_each_item():
    np.save("a.npy", X[0])
    np.save("b.npy", X[1, :2])
    command("run", saved(models.sequence()), "-i", "items=a.npy", "-i", "items=b.npy", "-i", "x=a.npy", "-o", "out")
    assert [np.load(f"out/more.{i}.npy").tolist() for i in range(3)] == [[1, 2, 3], [4, 5], [1, 2, 3]]


def test_names_never_lead_out_of_the_folder_or_collide(folder):
    outputs = "../escaped", str(folder / "absolute"), "a:0", "a/0", "a_0", "link", HOSTILE
    model = saved(models.identity(np.float32, X.shape, input="in/put=a:0", outputs=(*outputs, "a:0")))
    os.mkdir("out")
    os.symlink("../affine.onnx", "out/link.npy")
    before = {path: path.read_bytes() for path in folder.iterdir() if path.is_file()}
    printed = command("run", model, "-i", "in/put=a:0=x.npy", "-o", "out").stdout
    assert {path: path.read_bytes() for path in folder.iterdir() if path.is_file()} == before
    assert [np.load(path).tolist() for path in Path("out").iterdir()] == [X.tolist()] * len(outputs)
    assert len(printed.splitlines()) == len(outputs) and "\x1b" not in printed


def test_names_stay_text_on_a_terminal_and_in_json():
    model = models.affine()
    model.graph.input[0].name = model.graph.node[0].input[0] = model.graph.node[1].name = HOSTILE
    model = saved(model)
    for words in ["inspect", "--ir", "--plan"], ["bench", "--profile", *QUICKLY]:
        done = command(*words, model)
        assert "\\x1b" in done.stdout and not {"\x1b", "\x9b"} & set(done.stdout + done.stderr)
    assert "\x1b" not in command("run", model, "-o", "out", status=1).stderr
    assert json.loads(command("inspect", model, "--json").stdout)["inputs"][0]["name"] == HOSTILE


def test_bench_gives_percentiles_throughput_and_a_profile():
    words = (
        "bench",
        saved(models.lstm()),
        "--shape",
        "x=2,30,8",
        "--runs",
        "25",
        "--threads",
        "1",
        "--profile",
        *QUICKLY,
    )
    report = json.loads(command(*words, "--json").stdout)
    latency = [report["latency_ms"][key] for key in ("min", "p50", "p90", "p95", "p99", "max")]
    assert latency == sorted(latency) and latency[0] > 0
    assert report["runs_per_second"] == pytest.approx(1000 / report["latency_ms"]["mean"])
    assert (report["runs"], report["shapes"]) == (25, {"x": [2, 30, 8]})
    (step,) = (step for step in report["profile"] if any("recurrent_product" in node for node in step["nodes"]))
    assert step["calls"] == 30 and step["time_ms"] > 0
    text = command(*words).stdout
    assert all(word in text for word in ("p99", "runs/s", "recurrent_product"))


def test_bench_says_which_sizes_it_chose():
    assert "timed as [1, 3]" in command("bench", "affine.onnx", *QUICKLY).stderr
    ranvier.build("affine.onnx", shapes={"x": ((1, 3), (4, 3), (8, 3))}).save("a.engine")
    assert "float32[4, 3]" in command("bench", "a.engine", *QUICKLY).stdout
    assert "float32[2, 3]" in command("bench", "a.engine", "-i", "x=x.npy", *QUICKLY).stdout


def test_inspect_gives_ports_the_ir_and_the_plan():
    ports = "inputs:\n  x  float32[batch, 3]\noutputs:\n  y  float32[batch, 3]\n"
    assert command("inspect", "affine.onnx").stdout == ports
    report = json.loads(command("inspect", saved(models.lstm()), "--ir-after", "all", "--plan", "--json").stdout)
    first, *_, last = report["ir"]
    assert first["after"] == "import" and first["text"] != last["text"]
    assert "recurrent_product" in report["plan"]
    assert last["text"] in command("inspect", "model.onnx", "--ir-after", last["after"]).stdout


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("", 2, "subcommand"),
        ("compile affine.onnx", 2, "compile"),
        ("build affine.onnx", 2, "--output"),
        ("build absent.onnx -o out", 1, "absent.onnx"),
        ("build x.npy -o out", 1, "x.npy"),
        ("build affine.onnx -o ./affine.onnx", 1, "overwrite"),
        ("build affine.onnx -o absent/out", 1, "absent/out"),
        ("build affine.onnx -o out --device cuda:-1", 1, "unknown device"),
        ("build affine.onnx -o out --threads many", 2, "--threads"),
        ("build affine.onnx -o out --shape x=2x", 2, "x=2x"),
        ("build affine.onnx -o out --shape x=2x4", 1, "size 4"),
        ("run affine.onnx -o out", 1, "input 'x' is missing"),
        ("run affine.onnx -o out -i x.npy", 2, "NAME=FILE"),
        ("run affine.onnx -o out -i z=x.npy", 1, "no input 'z'"),
        ("run affine.onnx -o out -i x=absent.npy", 1, "absent.npy"),
        ("run affine.onnx -o out -i x=affine.onnx", 1, "expected a .npy file"),
        ("run affine.onnx -o out -i x=x.npy -i x=x.npy", 1, "twice"),
        ("run affine.onnx -o x.npy -i x=x.npy", 1, "cannot make the folder"),
        ("run affine.onnx -o out -i x=x.npy --memory-limit 1", 1, "limit"),
        ("bench affine.onnx --memory-limit -5", 2, "--memory-limit"),
        ("bench affine.onnx --duration nan", 2, "--duration"),
        ("bench affine.onnx --runs 0", 2, "--runs"),
        ("bench affine.onnx --shape x=1x3 -i x=x.npy", 2, "both"),
        ("inspect affine.onnx --ir-after nothing", 2, "import"),
    ],
)
def test_a_mistake_gets_one_message_and_writes_nothing(line, status, words):
    done = command(*line.split(), status=status)
    assert done.stdout == "" and done.stderr.count("ranvier: error: ") == 1 and words in done.stderr
    assert sorted(os.listdir()) == ["affine.onnx", "x.npy"]


def test_a_timeout_stops_an_endless_loop():
    np.save("zero.npy", np.int64(0))
    done = command("run", saved(models.collatz()), "-i", "start=zero.npy", "-o", "out", "--timeout", "0.05", status=1)
    assert "time" in done.stderr


def test_progress_shows_on_a_terminal_and_is_cleared():
    screen, terminal = pty.openpty()
    words = [sys.executable, "-m", "ranvier", "build", "affine.onnx", "-o", "a.engine"]
    subprocess.run(words, stdout=subprocess.DEVNULL, stderr=terminal, check=True, timeout=60)
    os.close(terminal)
    shown = os.read(screen, 1 << 16)
    os.close(screen)
    assert b"reading affine.onnx" in shown and shown.endswith(b"\r\x1b[K")
