"""Random ONNX graphs against the CPU. RANVIER_FUZZ_COUNT and RANVIER_FUZZ_SEED choose how many and which."""

import os

import numpy as np
import pytest

import ranvier
from gpu_kit.gpu_array import GpuArray
from onnx_support import parse
from random_graphs import generate
from test_random_graphs import FIRST, agree


@pytest.mark.parametrize("seed", range(FIRST, FIRST + int(os.environ.get("RANVIER_FUZZ_COUNT", 6))))
def test_random_graph(seed):
    text, all_feeds = generate(seed)
    on_cpu, on_gpu = (ranvier.build(parse(text), device=device, threads=1) for device in ("cpu", "cuda"))
    for feeds in all_feeds:
        wanted = list(on_cpu.run(feeds).values())
        on_card = {name: GpuArray(np.asarray(array)) for name, array in feeds.items()}
        # Each is given twice, since the second run is a recorded graph.
        for given in (feeds, feeds, on_card, on_card):
            assert agree(list(map(np.asarray, on_gpu.run(given).values())), wanted), text
