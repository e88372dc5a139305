"""Scripts in the styles of TensorRT 8 and 10, with NumPy's arrays for device memory."""

import json
import subprocess

import numpy as np
import onnx
import pytest

import ranvier
import ranvier.tensorrt as trt
from exporter_cases import DETECTOR, LSTM, PERMUTE, assert_close, data_sets
from onnx_support import parse
from test_trtexec import PROGRAM

EXPLICIT_BATCH = 1 << int(trt.NetworkDefinitionCreationFlag.EXPLICIT_BATCH)
CHAIN = "g (float[n, 3] x) => (float[n, 3] y) { inner = Neg(x) y = Relu(inner) }"


class Recorder(trt.ILogger):
    def __init__(self):
        trt.ILogger.__init__(self)
        self.errors, self.warnings = [], []

    def log(self, severity, msg):
        {self.ERROR: self.errors, self.WARNING: self.warnings}.get(severity, []).append(msg)


class Allocator(trt.IOutputAllocator):
    def reallocate_output(self, tensor_name, memory, size, alignment):
        self.memory = np.empty(size, np.uint8)
        return self.memory.ctypes.data

    def notify_shape(self, tensor_name, shape):
        self.result = np.ndarray(shape, np.float32, self.memory)


@pytest.fixture
def logger(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    return Recorder()


def parsed(logger, model):
    builder = trt.Builder(logger)
    network = builder.create_network(EXPLICIT_BATCH)
    contents = parse(model).SerializeToString() if isinstance(model, str) else model.read_bytes()
    assert trt.OnnxParser(network, logger).parse(contents), logger.errors
    return builder, network, builder.create_builder_config()


def add_profile(builder, config, name, *shapes):
    profile = builder.create_optimization_profile()
    profile.set_shape(name, *shapes)
    return config.add_optimization_profile(profile)


def engine_for(logger, model, *profile):
    builder, network, config = parsed(logger, model)
    if profile:
        add_profile(builder, config, *profile)
    return trt.Runtime(logger).deserialize_cuda_engine(builder.build_serialized_network(network, config))


def run_by_name(context, *inputs):
    engine = context.engine
    names = [engine.get_tensor_name(i) for i in range(engine.num_io_tensors)]
    for name, array in zip(names, inputs):
        assert context.set_input_shape(name, array.shape) and context.set_tensor_address(name, array.ctypes.data)
    outputs = []
    for name in names:
        if engine.get_tensor_mode(name) == trt.TensorIOMode.OUTPUT:
            outputs.append(np.empty(context.get_tensor_shape(name), trt.nptype(engine.get_tensor_dtype(name))))
            context.set_tensor_address(name, outputs[-1].ctypes.data)
    assert context.execute_async_v3(stream_handle=0)
    return outputs


def test_a_script_in_the_style_of_8(tmp_path, capsys):
    logger = trt.Logger(trt.Logger.ERROR)
    assert trt.init_libnvinfer_plugins(logger, "")
    with trt.Builder(logger) as builder, builder.create_network(EXPLICIT_BATCH) as network:
        with trt.OnnxParser(network, logger) as parser, open(LSTM, "rb") as file:
            assert parser.parse(file.read())
        assert (network.get_input(0).shape, network.get_output(0).shape) == ((-1, 60, 8), (-1, 1))
        config = builder.create_builder_config()
        config.max_workspace_size = 1
        config.set_flag(trt.BuilderFlag.FP16)
        assert add_profile(builder, config, network.get_input(0).name, (1, 60, 8), (4, 60, 8), (8, 60, 8)) == 0
        (tmp_path / "e").write_bytes(builder.build_engine(network, config).serialize())

    with trt.Runtime(logger) as runtime, runtime.deserialize_cuda_engine((tmp_path / "e").read_bytes()) as engine:
        assert [(name, engine.binding_is_input(name)) for name in engine] == [("args_0", True), ("lstm", False)]
        assert (len(engine), engine.get_binding_index("lstm"), engine.get_binding_index("no")) == (2, 1, -1)
        assert engine.get_profile_shape(0, 0) == [(1, 60, 8), (4, 60, 8), (8, 60, 8)]
        with engine.create_execution_context() as context:
            assert not context.all_binding_shapes_specified
            for [x], expected in data_sets(LSTM):
                assert context.set_binding_shape(0, x.shape) and context.all_binding_shapes_specified
                y = np.empty(trt.volume(context.get_binding_shape(1)), trt.nptype(engine.get_binding_dtype(1)))
                assert context.execute_async_v2(bindings=[x.ctypes.data, y.ctypes.data], stream_handle=0)
                assert_close([y.reshape(-1, 1)], expected)
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize("model", [LSTM, PERMUTE], ids=["lstm", "permute"])
def test_a_script_in_the_style_of_10(logger, model):
    builder = trt.Builder(logger)
    network = builder.create_network()
    assert trt.OnnxParser(network, logger).parse_from_file(str(model))
    config = builder.create_builder_config()
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, 1)
    plan = builder.build_serialized_network(network, config)
    assert plan.nbytes == len(memoryview(plan))
    context = trt.Runtime(logger).deserialize_cuda_engine(plan).create_execution_context()
    assert context.infer_shapes() == [network.get_input(0).name]
    for inputs, expected in data_sets(model):
        assert_close(run_by_name(context, *inputs), expected)
    assert context.infer_shapes() == [] and logger.errors == []


def test_a_shape_outside_the_profile_runs_with_one_warning(logger):
    context = engine_for(logger, CHAIN, "x", (1, 3), (1, 3), (2, 3)).create_execution_context()
    for rows, warnings in [(2, 0), (5, 1), (6, 1)]:
        assert run_by_name(context, -np.ones((rows, 3), np.float32))[0].sum() == rows * 3
        assert sum("outside its profile" in each for each in logger.warnings) == warnings


def test_outputs_whose_size_data_decides(logger):
    engine = engine_for(logger, DETECTOR, "input_tensor:0", (1, 8, 8, 3), (1, 64, 64, 3), (1, 256, 256, 3))
    by_allocator, by_bound = engine.create_execution_context(), engine.create_execution_context()
    allocators = {name: Allocator() for name in list(engine)[1:]}
    for name, allocator in allocators.items():
        assert by_allocator.set_output_allocator(name, allocator)
    assert by_bound.get_max_output_size("detection_boxes") == 20 * 4 * 4
    buffers = [np.empty(by_bound.get_max_output_size(name), np.uint8) for name in allocators]

    for [image], expected in data_sets(DETECTOR):
        for context in by_allocator, by_bound:
            context.set_input_shape(engine[0], image.shape)
            context.set_tensor_address(engine[0], image.ctypes.data)
            assert context.get_tensor_shape("detection_boxes") == (1, -1, 4)
        assert by_allocator.execute_async_v3(0)
        assert_close([allocator.result for allocator in allocators.values()], expected)
        assert by_bound.execute_v2([array.ctypes.data for array in [image, *buffers]])
        assert_close([np.ndarray(e.shape, np.float32, buffer) for e, buffer in zip(expected, buffers)], expected)


def test_each_profile_has_its_own_bindings(logger):
    builder, network, config = parsed(logger, CHAIN)
    add_profile(builder, config, "x", (1, 3), (1, 3), (1, 3))
    assert add_profile(builder, config, "x", (2, 3), (4, 3), (8, 3)) == 1
    engine = trt.Runtime(logger).deserialize_cuda_engine(builder.build_serialized_network(network, config))
    assert (engine.num_bindings, engine.num_io_tensors, engine.get_binding_name(2)) == (4, 2, "x [profile 1]")
    assert engine.get_tensor_profile_shape("x", 1) == engine.get_profile_shape(1, 2) == [(2, 3), (4, 3), (8, 3)]
    context = engine.create_execution_context()
    assert context.set_optimization_profile_async(1, 0) and not context.set_optimization_profile_async(2, 0)
    x, y = -np.ones((4, 3), np.float32), np.zeros((4, 3), np.float32)
    assert context.set_binding_shape(2, x.shape) and context.execute_v2([0, 0, x.ctypes.data, y.ctypes.data])
    assert y.all() and logger.warnings == []


def test_a_shape_tensor_decides_an_output(logger):
    builder, network, config = parsed(logger, "g (float[12] x, int64[2] size) => (float y) { y = Reshape(x, size) }")
    profile = builder.create_optimization_profile()
    profile.set_shape_input("size", (1, 1), (3, 4), (12, 12))
    config.add_optimization_profile(profile)
    engine = builder.build_engine(network, config)
    assert engine.is_shape_inference_io("size") and engine.get_tensor_location("size") == trt.TensorLocation.HOST
    context = engine.create_execution_context()
    assert context.infer_shapes() == ["size"]
    for shape in (3, 4), (6, 2):
        assert run_by_name(context, np.ones(12, np.float32), np.int64(shape))[0].shape == shape
    assert context.set_shape_input(1, [2, 6]) and context.get_binding_shape(2) == (2, 6)


def test_an_engine_from_the_command_line_keeps_its_profile(logger, tmp_path):
    flags = "--minShapes=:1x60x8", "--optShapes=:2x60x8", "--maxShapes=:5x60x8", "--skipInference"
    subprocess.run([PROGRAM, f"--onnx={LSTM}", f"--saveEngine={tmp_path}/e", *flags], check=True, capture_output=True)
    engine = trt.Runtime(logger).deserialize_cuda_engine((tmp_path / "e").read_bytes())
    assert engine.get_tensor_profile_shape("args_0", 0) == [(1, 60, 8), (2, 60, 8), (5, 60, 8)]


def test_setting_an_input_shape_fixes_it(logger):
    builder, network, config = parsed(logger, CHAIN)
    shape = network.get_input(0).shape
    shape[0] = 2
    network.get_input(0).shape = shape
    assert network.get_output(0).shape == (2, 3)
    assert builder.build_engine(network, config).get_binding_shape("y") == (2, 3)


def test_inputs_and_outputs_can_be_changed(logger):
    builder, network, config = parsed(logger, CHAIN.replace("[n, 3] x", "[1, 3] x"))
    x, y, inner = network.get_input(0), network.get_output(0), network.get_layer(0).get_output(0)
    assert (network.num_layers, inner.name, inner.shape, inner.dtype) == (2, "inner", (1, 3), trt.float32)
    x.name, x.shape, x.dtype = "pixels", (-1, 3), trt.uint8
    network.unmark_output(y)
    network.mark_output(inner)
    inner.dtype = trt.float16
    add_profile(builder, config, "pixels", (1, 3), (2, 3), (4, 3))
    engine = builder.build_engine(network, config)
    assert list(engine) == ["pixels", "inner"] and inner.shape == (-1, 3)
    pixels = np.uint8([[1, 2, 3], [4, 5, 255]])
    assert_close(run_by_name(engine.create_execution_context(), pixels), [-np.float16(pixels)])


def test_the_parser_gives_each_fault(logger):
    parser = trt.OnnxParser(trt.Builder(logger).create_network(), logger)
    model = parse("g (float[2] x, int32[2] i) => (float[2] y, float[2] z) { a = Neg(x) y = Nonesuch(a) z = Add(x, i) }")
    assert not parser.parse(model.SerializeToString()) and parser.num_errors == len(logger.errors) == 2
    unknown, mistyped = sorted(map(parser.get_error, range(2)), key=trt.ParserError.node)
    assert str(unknown).startswith("In node 1 with name: y and operator: Nonesuch (parse): UNSUPPORTED_NODE: ")
    assert (mistyped.node(), mistyped.code()) == (2, trt.ErrorCode.INVALID_NODE) and "int32" in mistyped.desc()
    assert parser.supports_operator("Loop") and not parser.supports_operator("Nonesuch")

    parser.clear_errors()
    assert not parser.parse_from_file("absent.onnx") and "absent.onnx" in parser.get_error(0).desc()
    assert parser.get_error(0).code() == trt.ErrorCode.MODEL_DESERIALIZE_FAILED
    assert not parser.parse(parse("g (string[1] s) => (string[1] t) { t = Identity(s) }").SerializeToString())
    assert "'s' is not a tensor of numbers" in parser.get_error(1).desc()


def test_external_data_is_found_by_the_path(logger, tmp_path):
    model = parse("g (float[3] x) => (float[3] y) { y = Add(x, w) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32([1, 2, 3]), "w"))
    onnx.save(model, path := tmp_path / "m.onnx", save_as_external_data=True, size_threshold=0)
    parser = trt.OnnxParser(trt.Builder(logger).create_network(), logger)
    assert not parser.parse(path.read_bytes()) and parser.parse(path.read_bytes(), str(path))


def test_layers_are_timed_and_listed(logger):
    engine = engine_for(logger, CHAIN)
    times = []
    context = engine.create_execution_context()
    context.profiler = type("Mine", (trt.IProfiler,), {"report_layer_time": lambda _, *row: times.append(row)})()
    run_by_name(context, np.ones((100, 3), np.float32))
    layers = json.loads(engine.create_engine_inspector().get_engine_information(trt.LayerInformationFormat.JSON))
    assert dict(times)["inner + y"] > 0 and dict(times).keys() <= set(layers["Layers"])


def test_failures_are_logged_and_returned(logger):
    def fails(result, words):
        assert result in (None, False) and words in logger.errors.pop()

    builder, network, config = parsed(logger, CHAIN)
    fails(builder.build_serialized_network(builder.create_network(), config), "no model has been parsed")
    add_profile(builder, config, "x", (1, 4), (1, 4), (1, 4))
    fails(builder.build_engine(network, config), "'x' cannot have the shape (1, 4)")
    config.reset()
    add_profile(builder, config, "input", (1, 3), (1, 3), (1, 3))
    fails(builder.build_serialized_network(network, config), "names 'input', but the network's inputs are ['x']")
    with pytest.raises(RuntimeError, match="min <= opt <= max"):
        add_profile(builder, config, "x", (2, 3), (1, 3), (3, 3))
    fails(trt.Runtime(logger).deserialize_cuda_engine(b"ftrt" + bytes(99)), "rebuild it from the ONNX file")
    fails(trt.Runtime(logger).deserialize_cuda_engine(ranvier.build(LSTM).serialize()[:-1]), "truncated")

    context = engine_for(logger, "g (float[n] a, float[m] b) => (float y) { y = Add(a, b) }").create_execution_context()
    address = (memory := np.zeros(9, np.float32)).ctypes.data
    fails(context.set_input_shape("y", (1,)), "no input 'y'")
    fails(context.set_input_shape("a", (1, 1)), "'a' cannot have the shape (1, 1)")
    fails(context.set_tensor_address("c", address), "no tensor 'c'")
    fails(context.execute_v2([address]), "1 bindings were given")
    fails(context.execute_v2([address] * 3), "input 'a' has no shape yet")
    assert context.set_input_shape("a", (2,)) and context.set_input_shape("b", (3,))
    fails(context.execute_v2([address] * 3), "(Add)")
    with pytest.raises(RuntimeError, match="Add"):
        context.infer_shapes()
    context.set_input_shape("b", (2,))
    fails(context.execute_v2([0, address, address]), "input 'a' has no address")
    fails(context.execute_v2([address, address, 0]), "output 'y' has neither an address nor an allocator")
    fails(context.execute_v2([address, -address, address]), "the address of 'b'")
    assert context.execute_v2([address] * 3) and not memory.any()


def test_what_has_no_meaning_is_warned_of(logger):
    builder, network, config = parsed(logger, CHAIN)
    config.int8_calibrator = type("Mine", (trt.IInt8EntropyCalibrator2,), {})()
    config.set_flag(trt.BuilderFlag.INT8)
    config.default_device_type = trt.DeviceType.DLA
    network.get_layer(0).precision = trt.float16
    assert builder.build_engine(network, config)
    subjects = ["IBuilderConfig.int8_calibrator", "IBuilderConfig.default_device_type", "A layer's precision"]
    assert [each.split(" is ignored")[0] for each in logger.warnings] == [*subjects, "BuilderFlag.INT8"]


def test_what_is_not_offered_says_so(logger):
    with pytest.raises(NotImplementedError, match="layer by layer.*OnnxParser"):
        trt.Builder(logger).create_network().add_input("x", trt.float32, (1,))
    with pytest.raises(ranvier.Error, match="UFF and Caffe are not supported"):
        trt.UffParser()
    assert not hasattr(trt, "Weights")
    with pytest.raises(TypeError, match="BF16"):
        trt.nptype(trt.bfloat16)
