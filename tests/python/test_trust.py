"""What a service that runs for months relies on. test_api_context.py has threads and the stopping of a run."""

import hashlib
import os
import signal
import subprocess
import sys

import numpy as np
import onnx
import pytest

import api_models as models
import ranvier
from onnx_support import assert_same, floats, ints, one_node, parse

X = np.float32([[1, 2, 3]])


def in_a_new_process(program, *arguments):
    prelude = """import os, resource, signal, sys, numpy as np, ranvier
def megabytes(field):
    return next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith(field)) / 1024
"""
    command = [sys.executable, "-c", prelude + program, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600)


def output_of(program, *arguments):
    done = in_a_new_process(program, *arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


def saved(model, folder):
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


HOARDERS = {
    "a stack": """g (float[n] x, int64 turns) => (y) {
        y = Loop (turns, "") <body = b (int64 i, bool c) => (bool go, row) { go = Identity (c)  row = Neg (x) }>
    }""",
    "a cache": """g (float[n] x, int64 turns) => (y) {
        y = Loop (turns, "", x) <body = b (int64 i, bool c, cache) => (bool go, more) {
            go = Identity (c)
            more = Concat <axis = 0> (cache, x)
        }>
    }""",
    "a sequence": """g (float[n] x, int64 turns) => (y) {
        none = SequenceEmpty ()
        y = Loop (turns, "", none) <body = b (int64 i, bool c, items) => (bool go, more) {
            go = Identity (c)
            item = Neg (x)
            more = SequenceInsert (items, item)
        }>
    }""",
    "a tensor of unknown rank": """g (float[] x, int64 turns) => (y) <int64[1] axes = {0}> {
        repeats = Unsqueeze (turns, axes)
        y = Tile (x, repeats)
    }""",
}


@pytest.mark.parametrize("hoarder", HOARDERS)
def test_the_memory_limit_holds_for(hoarder):
    context = ranvier.build(parse(HOARDERS[hoarder]), memory_limit=8 << 20).context()
    for _ in range(3):
        with pytest.raises(ranvier.Error, match="memory limit"):
            context.run({"x": floats(25_000), "turns": 400})
        assert len(context.run({"x": floats(25_000), "turns": 10})["y"]) in (10, 250_000, 275_000)


def test_the_last_runs_sequence_does_not_count_against_the_next():
    context = ranvier.build(parse(HOARDERS["a sequence"]), memory_limit=8 << 20).context()
    for _ in range(3):
        assert len(context.run({"x": floats(25_000), "turns": 60})["y"]) == 60


def test_an_engine_works_after_memory_has_run_out(tmp_path):
    program = """
for path in sys.argv[1:]:
    engine = ranvier.build(path, threads=1)
    x = np.ones(100_000, np.float32)
    resource.setrlimit(resource.RLIMIT_AS, (int(megabytes("VmSize") + 100) << 20, -1))
    try:
        engine.run({"x": x, "turns": 10_000})
    except ranvier.Error as error:
        print(error)
    assert len(engine.run({"x": x, "turns": 3})["y"]) in (3, 300_000, 400_000)
    resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
"""
    paths = [tmp_path / f"{index}.onnx" for index in range(len(HOARDERS))]
    for text, path in zip(HOARDERS.values(), paths):
        onnx.save(parse(text), path)
    assert output_of(program, *paths).count("out of memory") == len(HOARDERS)


@pytest.mark.parametrize("fed", [0, 1, 2])
@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.int64, np.uint32])
def test_integer_division_has_a_result_for_any_operands(dtype, fed):
    least = np.iinfo(dtype).min
    x = np.array([7, 0, least] * 11, dtype)
    y = np.array([0, 0, -1 if least else 0] * 11, dtype)
    for op_type, attributes, wanted in [
        ("Div", {}, [0, 0, least]),
        ("Mod", {}, [0] * 3),
        ("Mod", {"fmod": 1}, [0] * 3),
    ]:
        model, feeds = one_node(op_type, 14, [x, y], fed=fed, **attributes)
        assert_same(ranvier.build(model).run(feeds)["out0"], np.array(wanted * 11, dtype))


def test_a_size_divided_by_a_size_of_zero_is_zero():
    model = parse("g (float[n] a, float[m] b) => (q, r) { n = Size (a)  m = Size (b)  q = Div (n, m)  r = Mod (n, m) }")
    assert list(ranvier.build(model).run({"a": floats(5), "b": floats(0)}).values()) == [0, 0]


GRID = floats(3, 4)
INDEXERS = {
    "Gather": lambda i: [GRID, ints(0, i)],
    "GatherElements": lambda i: [GRID, ints(0, 0, 0, i).reshape(1, 4)],
    "GatherND": lambda i: [GRID, ints(0, 0, i, 1).reshape(2, 2)],
    "ScatterElements": lambda i: [GRID, ints(0, 0, 0, i).reshape(1, 4), floats(1, 4)],
    "ScatterND": lambda i: [GRID, ints(0, i).reshape(2, 1), floats(2, 4)],
    "RoiAlign": lambda i: [floats(3, 1, 4, 4), np.float32([[0, 0, 2, 2]]), ints(i)],
}


@pytest.mark.parametrize("op_type", INDEXERS)
def test_an_index_out_of_range_is_an_error(op_type):
    good = INDEXERS[op_type](1)
    model, feeds = one_node(op_type, 18, good, fed=len(good))
    engine = ranvier.build(model)
    wanted = engine.run(feeds)["out0"]
    for index in (3, -4, 2**32 + 1, 2**63 - 1, -(2**63)):
        with pytest.raises(ranvier.Error, match=f"'subject'.*{index}"):
            engine.run(dict(zip(feeds, INDEXERS[op_type](index))))
        with pytest.raises(ranvier.Error, match="'subject'"):
            ranvier.build(one_node(op_type, 18, INDEXERS[op_type](index))[0]).run({"in0": good[0]})
    assert_same(engine.run(feeds)["out0"], wanted, 0, 0)


def test_a_save_that_is_killed_leaves_the_old_file_whole(tmp_path):
    ranvier.build(models.affine()).save(tmp_path / "model.engine")
    # The kernel ends the process in the middle of a write, as it passes this size.
    program = """
engine = ranvier.build(sys.argv[1])
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))
engine.save(sys.argv[2])
"""
    done = in_a_new_process(program, saved(models.product(), tmp_path), tmp_path / "model.engine")
    assert done.returncode == -signal.SIGXFSZ
    assert ranvier.load(tmp_path / "model.engine").run({"x": X})["y"].tolist() == [[12, 24, 36]]


def test_ten_thousand_shapes_leave_memory_flat(tmp_path):
    program = """
engine = ranvier.build(sys.argv[1], threads=1)
pixels = np.ones(4 * 3 * 51 * 51, np.float32)
sizes = range(51, 1, -1)
shapes = [(batch, 3, height, width) for batch in (4, 3, 2, 1) for height in sizes for width in sizes]
for index, shape in enumerate(shapes):
    engine.run({"image": pixels[: np.prod(shape)].reshape(shape)})
    if index in (100, 9999):
        print(megabytes("RssAnon"))
"""
    early, late = map(float, output_of(program, saved(models.convolutional(), tmp_path)).split())
    print(f"{early:.2f} MiB after 100 shapes, {late:.2f} MiB after 10,000")
    assert late - early < 0.25


def test_an_engine_works_in_a_forked_child(tmp_path):
    program = """
engine = ranvier.build(sys.argv[1], threads=2)
feeds = {"image": np.random.default_rng(0).standard_normal((2, 3, 96, 96), np.float32)}
wanted = engine.run(feeds)["scores"]
for _ in range(3):
    child = os.fork()
    if child == 0:
        signal.alarm(300)
        same = all(np.array_equal(each.run(feeds)["scores"], wanted) for each in (engine, engine.context()))
        del engine
        os._exit(0 if same else 1)
    assert os.waitpid(child, 0)[1] == 0
    assert np.array_equal(engine.run(feeds)["scores"], wanted)
"""
    output_of(program, saved(models.convolutional(), tmp_path))


@pytest.mark.parametrize(
    "make, name, shape", [(models.convolutional, "image", (2, 3, 64, 64)), (models.lstm, "x", (16, 30, 8))]
)
def test_the_same_input_gives_the_same_bits(make, name, shape, tmp_path):
    path = saved(make(), tmp_path)
    np.save(tmp_path / "x.npy", floats(*shape))
    engine = ranvier.build(path, threads=2)
    digests = set()
    for turn in range(20):
        # Another shape in between leaves other values in the buffers.
        engine.run({name: floats(turn % 3 + 1, *shape[1:]) * 1e6})
        digests.update(hashlib.sha1(y).hexdigest() for y in engine.run({name: floats(*shape)}).values())
    program = """import hashlib
for y in ranvier.build(sys.argv[1], threads=2).run({sys.argv[2]: np.load(sys.argv[3])}).values():
    print(hashlib.sha1(y).hexdigest())
"""
    assert digests == set(output_of(program, path, name, tmp_path / "x.npy").split())


@pytest.mark.skipif("RANVIER_LARGE_TESTS" not in os.environ, reason="it writes 5 GiB; `make test-models` runs it")
def test_a_model_over_two_gibibytes(tmp_path):
    rows, width = 2**21 + 2**10, 256
    model = parse("g (int64[n] rows) => (y) { y = Gather (table, rows) }")
    table = model.graph.initializer.add(name="table", data_type=onnx.TensorProto.FLOAT, dims=[rows, width])
    table.data_location = onnx.TensorProto.EXTERNAL
    table.external_data.add(key="location", value="weights.bin")
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    with open(tmp_path / "weights.bin", "wb") as weights:
        weights.seek((rows - 1) * width * 4)
        weights.write(floats(width).tobytes())
    ranvier.build(tmp_path / "model.onnx").save(tmp_path / "model.engine")
    engine = ranvier.load(tmp_path / "model.engine")
    (tmp_path / "model.engine").unlink()
    assert_same(engine.run({"rows": [rows - 1, 0]})["y"], np.stack([floats(width), 0 * floats(width)]), 0, 0)
