import contextlib
import os
import pickle
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

import ranvier
import ranvier.ray
from exporter_cases import LSTM
from onnx_support import floats, parse


def run_on_a_cluster(folder):
    environment = os.environ | {
        "HOME": str(folder),
        "RAY_TMPDIR": str(folder),
        "PYTHONPATH": str(Path(ranvier.__file__).parents[1]),
        "RAY_USAGE_STATS_ENABLED": "0",
        # On any system, this makes Ray take the loopback address without probing for another.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        # A busy machine is not a dead one.
        "RAY_health_check_failure_threshold": "100",
        "RAY_raylet_start_wait_time_s": "300",
        "RAY_worker_register_timeout_seconds": "300",
        "RAY_agent_register_timeout_ms": "300000",
        "RAY_py_gcs_connect_timeout_s": "300",
        "RAY_gcs_rpc_server_connect_timeout_s": "300",
        "RAY_memory_monitor_refresh_ms": "0",
    }
    command = [sys.executable, Path(__file__).with_name("ray_cluster.py"), folder]
    with subprocess.Popen(command, env=environment, start_new_session=True) as driver:
        try:
            assert driver.wait(timeout=900) == 0
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(driver.pid, signal.SIGKILL)


def test_two_nodes_give_what_one_process_does_though_a_worker_is_killed():
    engine = ranvier.build(LSTM, threads=1)
    windows = floats(256, 60, 8)
    # Not tmp_path, which is too long for Ray's sockets.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        folder = Path(name)
        (folder / "job").write_bytes(pickle.dumps((engine, [{"id": i, "window": x} for i, x in enumerate(windows)])))
        run_on_a_cluster(folder)
        rows = sorted(pickle.loads((folder / "results").read_bytes()), key=lambda row: row["id"])
        processes, nodes = zip(*map(str.split, (folder / "loads").read_text().splitlines()))
        assert (folder / "killed").exists()

    assert [row["id"] for row in rows] == list(range(256))
    expected = np.concatenate([engine.run({"args_0": batch})["lstm"] for batch in np.split(windows, 32)])
    np.testing.assert_array_equal(np.stack([row["lstm"] for row in rows]), expected)
    assert len(set(nodes)) == 2 and len(set(processes)) == len(processes) == 3


@pytest.fixture
def work(monkeypatch):
    """What one worker makes of one batch."""
    monkeypatch.setattr(ranvier.ray.ray, "get", lambda file: file)

    def run(model, **batch):
        file = np.frombuffer(ranvier.build(parse(model)).serialize(), np.uint8)
        return ranvier.ray._Worker([file], "cpu", 1, {"x": "x"})(batch)

    return run


def test_a_fixed_batch_takes_any_number_of_rows(work):
    x = np.arange(10.0).reshape(5, 2)
    result = work("g (float[2, 2] x) => (float[2, 2] y) { y = Neg(x) }", x=x, id=np.arange(5))
    assert list(result) == ["x", "id", "y"] and result["y"].dtype == np.float32 and np.array_equal(result["y"], -x)


def test_rows_may_differ_in_shape(work):
    x = np.fromiter((np.arange(length) for length in (1, 3, 2)), object)
    result = work("g (int32[n, k] x) => (int32[n, k] y) { y = Neg(x) }", x=x)
    assert [row.tolist() for row in result["y"]] == [[0], [0, -1, -2], [0, -1]]


def test_what_would_lose_or_mix_rows_is_refused(work):
    negate = "g (int32[n] x) => (int32[n] y) { y = Neg(x) }"
    with pytest.raises(ranvier.Error, match="numbers that do not fit"):
        work(negate, x=np.int64([1 << 40]))
    with pytest.raises(ranvier.Error, match=r"needs the column 'x', but the dataset has \['data'\]"):
        work(negate, data=np.int32([1]))
    with pytest.raises(ranvier.Error, match=r"output 'y' has the shape \(1,\), which is not 3 rows"):
        work(negate.replace("Neg", "ReduceSum"), x=np.int32([1, 2, 3]))
