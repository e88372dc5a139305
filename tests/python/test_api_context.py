"""Threads, limits, and stopping a run."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

import api_models as models
import ranvier

ENDLESS = {"start": np.int64(0)}
ENDING = {"start": np.int64(27)}


@pytest.fixture(scope="module")
def collatz():
    return ranvier.build(models.collatz())


def test_eight_threads_share_an_engine():
    engine = ranvier.build(models.convolutional(), threads=2)
    images = [np.random.default_rng(n).standard_normal((n % 3 + 1, 3, 20 + n, 40), np.float32) for n in range(16)]
    expected = [engine.run({"image": image})["scores"] for image in images]
    with ThreadPoolExecutor(8) as pool:
        results = pool.map(lambda image: engine.run({"image": image})["scores"], images * 20)
    for got, want in zip(results, expected * 20, strict=True):
        np.testing.assert_array_equal(got, want)


def test_a_timeout_stops_an_endless_loop(collatz):
    context = collatz.context()
    with pytest.raises(ranvier.Error, match="time"):
        context.run(ENDLESS, timeout=0.05)
    assert context.run(ENDING)["steps"] == context.run(ENDING, timeout=float("inf"))["steps"] == 111


@pytest.mark.parametrize("options", [{"timeout": -1}, {"timeout": float("nan")}, {"timeout": "1"}, {"stream": 1}])
def test_a_wrong_option_of_a_run_is_named(collatz, options):
    with pytest.raises(ranvier.Error, match=next(iter(options))):
        collatz.context().run(ENDING, **options)


def test_another_thread_may_cancel_a_context_but_not_run_it(collatz):
    context = collatz.context()
    with ThreadPoolExecutor(1) as pool:
        # Neither thread is made to give up the GIL, so this one goes on only once the run has released it.
        interval = sys.getswitchinterval()
        sys.setswitchinterval(100)
        try:
            running = pool.submit(context.run, ENDLESS, timeout=60)
            while not running.running():
                time.sleep(0.005)
        finally:
            sys.setswitchinterval(interval)
        with pytest.raises(ranvier.Error, match="already running"):
            context.run(ENDING)
        while not running.done():
            context.cancel()
            time.sleep(0.005)
    with pytest.raises(ranvier.Error, match="cancel"):
        running.result()
    assert context.run(ENDING)["steps"] == 111


def test_ctrl_c_stops_an_endless_loop(collatz):
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    context = collatz.context()
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
            context.run(ENDLESS, timeout=30)
    finally:
        signal.signal(signal.SIGINT, handler)
    assert context.run(ENDING)["steps"] == 111


def test_python_exits_cleanly_while_a_daemon_thread_runs(tmp_path):
    onnx.save(models.collatz(), tmp_path / "m.onnx")
    program = """import sys, threading, time, ranvier
engine = ranvier.build(sys.argv[1])
def work():
    while True:
        engine.run({"start": 27})
threading.Thread(target=work, daemon=True).start()
time.sleep(0.1)"""
    done = subprocess.run([sys.executable, "-c", program, tmp_path / "m.onnx"], capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, b"")


def test_the_memory_limit_stops_a_run_and_not_the_engine():
    engine = ranvier.build(models.outer_product(), memory_limit=1 << 20)
    with pytest.raises(ranvier.Error, match="limit"):
        engine.run({"x": np.ones((1000, 1), np.float32)})
    assert engine.run({"x": np.ones((10, 1), np.float32)})["y"].sum() == 100


def test_a_strict_context_runs_only_what_it_is_prepared_for():
    context = ranvier.build(models.outer_product()).context()
    assert context.prepare({"x": (100, 1)}, strict=True) >= 100 * 100 * 4
    with pytest.raises(ranvier.Error, match="strict"):
        context.run({"x": np.ones((1000, 1), np.float32)})
    with pytest.raises(ranvier.Error, match="rank 1"):
        context.prepare({"x": (100,)})
    assert context.run({"x": np.ones((100, 1), np.float32)})["y"].sum() == 100 * 100
