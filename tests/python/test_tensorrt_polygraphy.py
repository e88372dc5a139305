"""Polygraphy's own loaders, given ranvier.tensorrt in place of tensorrt. Its runner needs a GPU."""

import sys

import numpy as np
import pytest
from polygraphy import constants
from polygraphy.backend import trt as loaders
from polygraphy.backend.trt import util
from polygraphy.exception import PolygraphyException

import ranvier.tensorrt as trt
from exporter_cases import DETECTOR, LSTM, assert_close, data_sets
from onnx_support import parse
from test_tensorrt import CHAIN, run_by_name


@pytest.fixture(autouse=True)
def in_place_of_tensorrt(monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorrt", trt)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


def test_it_builds_saves_and_loads(tmp_path):
    shapes = (1, 60, 8), (2, 60, 8), (16, 60, 8)
    config = loaders.CreateConfig(
        fp16=True,
        profiles=[loaders.Profile().add("args_0", *shapes)],
        memory_pool_limits={trt.MemoryPoolType.WORKSPACE: 1 << 20},
    )
    build = loaders.EngineFromNetwork(loaders.NetworkFromOnnxPath(str(LSTM)), config, str(tmp_path / "cache"))
    loaders.SaveEngine(build, str(tmp_path / "e"))()

    from_path = loaders.engine_from_path(str(tmp_path / "e"))
    for engine in from_path, loaders.engine_from_bytes(loaders.bytes_from_engine(from_path)):
        assert engine.get_tensor_profile_shape("args_0", 0) == list(shapes)
        for inputs, expected in data_sets(LSTM):
            assert_close(run_by_name(engine.create_execution_context(), *inputs), expected)


def test_it_fills_in_a_profile_and_describes_the_engine():
    engine = loaders.engine_from_network(loaders.network_from_onnx_bytes(DETECTOR.read_bytes()))
    text = util.str_from_engine(engine, engine.create_execution_context(), show_layers=True)
    assert "input_tensor:0 [dtype=uint8, shape=(1, -1, -1, 3)]" in text and "min=(1, 1, 1, 3)" in text


def test_it_marks_every_tensor_as_an_output():
    network = loaders.NetworkFromOnnxBytes(parse(CHAIN).SerializeToString())
    engine = loaders.engine_from_network(loaders.ModifyNetworkOutputs(network, outputs=constants.MARK_ALL))
    x = np.float32([[1, -2, 3]])
    outputs = dict(zip(list(engine)[1:], run_by_name(engine.create_execution_context(), x)))
    assert_close([outputs["inner"], outputs["y"]], [-x, np.maximum(-x, 0)])


def test_it_reports_a_parser_error():
    with pytest.raises(PolygraphyException, match="Could not parse ONNX correctly"):
        loaders.network_from_onnx_bytes(parse(CHAIN.replace("Neg", "Nonesuch")).SerializeToString())
