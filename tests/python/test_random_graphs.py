"""Random ONNX graphs against ONNX Runtime, and where that fails or differs, against `onnx.reference`.

RANVIER_FUZZ_COUNT and RANVIER_FUZZ_SEED choose how many and which. A failure shows its graph.
"""

import multiprocessing
import os
from collections import Counter
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

import numpy as np
import pytest

import ranvier
from onnx_support import by_reference, onnxruntime_session, parse
from random_graphs import generate

COUNT = int(os.environ.get("RANVIER_FUZZ_COUNT", 300))
FIRST = int(os.environ.get("RANVIER_FUZZ_SEED", 0))


def attempt(function, *arguments):
    """The peers refuse some valid graphs, above all with empty tensors."""
    try:
        with np.errstate(all="ignore"):
            return function(*arguments)
    except Exception:
        return None


def run_onnxruntime(model, all_feeds):
    session = attempt(onnxruntime_session, model)
    return [session and attempt(session.run, None, feeds) for feeds in all_feeds]


class Peer:
    """ONNX Runtime in a process of its own, since some valid graphs crash it."""

    def __init__(self):
        self.pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))

    def run(self, model, all_feeds):
        try:
            return self.pool.submit(run_onnxruntime, model, all_feeds).result()
        except BrokenProcessPool:
            self.__init__()
            return [None] * len(all_feeds)


def agree(got, wanted):
    return wanted is not None and all(
        (a.dtype, a.shape) == (b.dtype, b.shape) and (np.abs(a - b) <= 1e-3 + 1e-4 * np.abs(b)).all()
        for a, b in zip(got, map(np.asarray, wanted), strict=True)
    )


def verdicts(seed, peer):
    text, all_feeds = generate(seed)
    model = parse(text)
    engine = ranvier.build(model, threads=1)
    for feeds, first in zip(all_feeds, peer.run(model, all_feeds)):
        got = list(engine.run(feeds).values())
        if agree(got, first):
            yield "agrees with ONNX Runtime"
            continue
        second = attempt(by_reference, model, feeds)
        if agree(got, second):
            yield "agrees with onnx.reference"
        elif first is None and second is None:
            yield "neither peer runs it"
        else:
            pytest.fail(f"seed {seed}:\n{text}\n{feeds}\nRanvier: {got}\nONNX Runtime: {first}\nreference: {second}")


def test_random_graphs():
    counts = Counter()
    peer = Peer()
    for seed in range(FIRST, FIRST + COUNT):
        try:
            counts.update(verdicts(seed, peer))
        except ranvier.Error as error:
            pytest.fail(f"seed {seed}: {error}\n{generate(seed)[0]}")
    peer.pool.shutdown()
    print(f"{COUNT} graphs, {counts.total()} runs: {dict(counts)}")
    assert counts["neither peer runs it"] <= 0.02 * counts.total()
