"""`ranvier plugin`, and the flags that load what it makes."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper

import ranvier
from onnx_support import floats, ints, one_node, parse

HERE = Path(__file__).parent
CASES = HERE.parent / "cases" / "exporters"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(ranvier.__file__).parents[1]))
    monkeypatch.setenv("CUDACXX", "")
    monkeypatch.chdir(tmp_path)


def python(*arguments, status=0):
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, timeout=600)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def generate(model, *flags, status=0):
    """What it says, and the library that it names."""
    onnx.save(model, "in.onnx")
    said = python("-m", "ranvier", "plugin", "-i", "in.onnx", "-o", "out.onnx", *flags, status=status)
    return said, next(map(Path, re.findall(r"the library (\S+\.so)", said)), None)


def op_types():
    return [node.op_type for node in onnx.load("out.onnx").graph.node]


def assert_same(got, wanted):
    assert list(got) == list(wanted)
    for name, want in wanted.items():
        assert (got[name].dtype, got[name].shape) == (want.dtype, want.shape), name
        if want.dtype.kind in "fV" and want.itemsize > 2:
            np.testing.assert_allclose(got[name], want, rtol=1e-5, atol=1e-6, err_msg=name)
        else:
            np.testing.assert_array_equal(got[name].astype(np.float64), want.astype(np.float64), err_msg=name)


TENSORRT_SCRIPT = """
import ctypes, sys
import numpy as np
import ranvier.tensorrt as trt

ctypes.cdll.LoadLibrary(sys.argv[1])
logger = trt.Logger()
trt.init_libnvinfer_plugins(logger, "")
builder = trt.Builder(logger)
network = builder.create_network(0)
assert trt.OnnxParser(network, logger).parse_from_file("out.onnx")
plan = builder.build_serialized_network(network, builder.create_builder_config())
engine = trt.Runtime(logger).deserialize_cuda_engine(plan)
context, x = engine.create_execution_context(), np.load("x.npy")
context.set_input_shape("x", x.shape)
y = np.zeros(tuple(context.get_tensor_shape("is_inf")), trt.nptype(engine.get_tensor_dtype("is_inf")))
assert context.execute_v2([x.ctypes.data, y.ctypes.data])
np.save("y.npy", y)
"""


@pytest.mark.parametrize(("case", "dtype"), [("f32", np.float32), ("f64", np.float64)])
def test_is_inf(case, dtype):
    original = onnx.load(CASES / f"torch_isinf_{case}_opset13" / "model.onnx")
    said, library = generate(original, "-t", "IsInf")
    assert "runs the original model without" in said and "simplify --target tensorrt" in said
    assert op_types() == ["Cast", "Plugin_IsInf"]
    onnx.checker.check_model("out.onnx")
    x = np.resize(np.array([np.inf, 1, -np.inf, np.nan, np.finfo(dtype).max], dtype), (3, 64))
    np.save("x.npy", x)

    ranvier.load_plugin(library)
    assert_same(ranvier.build("out.onnx").run({"x": x}), {"is_inf": np.isinf(x)})
    python("-c", TENSORRT_SCRIPT, library)
    assert_same({"y": np.load("y.npy")}, {"y": np.isinf(x)})

    python("-m", "ranvier", "build", "out.onnx", "-o", "engine", "--plugin", library)
    run = ["-m", "ranvier", "run", "engine", "-i", "x=x.npy", "-o", "results"]
    assert library.name in python(*run, status=1)
    python(*run, "--plugin", library)
    assert_same({"y": np.load("results/is_inf.npy")}, {"y": np.isinf(x)})
    trtexec = ["-c", "import ranvier.__main__ as m; exit(m.trtexec())", "--loadEngine=engine", "--skipInference"]
    assert "cannot load the plugin absent.so" in python(*trtexec, "--plugins=absent.so", status=1)
    python(*trtexec, f"--dynamicPlugins={library}")


def samples(n):
    """(operator, inputs, options of one_node), at sizes that follow from `n`."""
    x, image, whole = floats(n, n + 1, n + 2), floats(n - 1, 4, n + 3, n + 4), np.int32(floats(n, 6) * 9)
    special = np.resize(np.float32([0, -0.0, 0.5, -1.5, 2.5, 7e4, 1e-7, 1e30, np.inf, -np.inf, np.nan]), 4 * n)
    positions = np.arange(2 * n).reshape(2, n) % 3 - 1
    unary = "Abs Sign Round Exp Log Erf Tanh Relu Sigmoid Softplus Gelu HardSwish Mish Selu IsNaN Reciprocal"
    return [
        *((op, [special], {}) for op in unary.split()),
        *(("Cast", [special], {"to": to}) for to in (3, 7, 9, 10, 16)),
        ("Neg", [special.astype(np.float16)], {}),
        ("Max", [special.astype(ml_dtypes.bfloat16), special[::-1].astype(ml_dtypes.bfloat16)], {"fed": 2}),
        *((op, [whole, whole[::-1] % 5 - 2], {"fed": 2}) for op in ("Div", "Mod", "Pow", "BitwiseXor", "Less")),
        ("Add", [x, floats(1 if n % 2 else n + 1, 1)], {"fed": 2}),
        ("Where", [x > 0, x, np.float32(-2)], {"fed": 2}),
        ("Clip", [x, np.float32(-0.5), np.float32(0.25)], {}),
        ("Transpose", [x], {"perm": [2, 0, 1]}),
        ("Reshape", [x, ints(-1, 0)], {}),
        ("Flatten", [x], {"axis": 2}),
        ("DepthToSpace", [image], {"blocksize": 2}),
        ("Tile", [x, ints(2, 1, 3)], {}),
        ("Slice", [x, ints(-1, 1), ints(-99, 3), ints(2, 1), ints(-2, 1)], {}),
        ("Split", [floats(2 * n, 3)], {"num_outputs": 2, "outputs": 2}),
        ("Concat", [x, x[:, :0], x[:, 1:]], {"axis": 1, "fed": 3}),
        *(("Pad", [x, ints(1, -1, 0, 0, 1, 2)], {"mode": mode}) for mode in ("constant", "reflect", "edge", "wrap")),
        ("Shape", [x], {}),
        ("Trilu", [x], {}),
        ("OneHot", [positions, np.int64(3), np.float32([-1, 5])], {"axis": 1}),
        ("Gather", [x, positions], {"axis": 1, "fed": 2}),
        ("GatherElements", [whole, positions], {"axis": 1, "fed": 2}),
        ("GatherND", [x, positions.T.copy()], {"batch_dims": 1, "fed": 2, "declared": "sizes"}),
        ("ScatterElements", [whole, positions, np.int32(positions + 4)], {"reduction": "add", "fed": 3}),
        (
            "ScatterND",
            [x, ints(1, 0, 1)[:, None], floats(3, n + 1, n + 2)],
            {"reduction": "max", "fed": 3, "declared": "sizes"},
        ),
        *((op, [x, ints(0, 2)], {}) for op in ("ReduceMean", "ReduceMax", "ReduceL2", "ReduceLogSumExp")),
        ("ReduceMin", [whole], {"keepdims": 0}),
        ("ArgMax", [whole % 3], {"axis": 1, "select_last_index": 1}),
        ("CumSum", [x, np.int64(1)], {"exclusive": 1, "reverse": 1}),
        ("TopK", [whole % 3, ints(4)], {"outputs": 2, "largest": 0}),
        ("Softmax", [x], {"axis": 1}),
        ("LayerNormalization", [x, x[0, 0], x[0, 1]], {"fed": 3}),
        ("MatMul", [x, floats(n + 2, 3)], {"fed": 2}),
        ("Einsum", [x, x], {"equation": "abc,adc->db", "fed": 2}),
        (
            "Conv",
            [image, floats(6, 2, 3, 2), floats(6)],
            {"group": 2, "strides": [2, 1], "pads": [1, 0, 2, 1], "fed": 3, "declared": "sizes"},
        ),
        ("MaxPool", [image], {"kernel_shape": [2, 3], "strides": [2, 2], "ceil_mode": 1}),
        ("AveragePool", [image], {"kernel_shape": [3, 3], "pads": [1, 1, 1, 1]}),
    ]


def side_by_side(n):
    """One model of all the samples, and its feeds."""
    parts = [one_node(op, 21, inputs, **{"declared": "rank", **options}) for op, inputs, options in samples(n)]
    graph, feeds = helper.make_graph([], "all", [], []), {}
    for i, (model, some) in enumerate(parts):
        prefix = f"{model.graph.node[0].op_type}{i}_"
        graph.MergeFrom(onnx.compose.add_prefix_graph(model.graph, prefix))
        feeds.update({prefix + name: value for name, value in some.items()})
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10), feeds


def with_open_sizes(model):
    for port in model.graph.input:
        for axis in port.type.tensor_type.shape.dim:
            axis.Clear()
    return model


def test_generated_code_agrees_with_the_engine_on_both_devices(monkeypatch):
    monkeypatch.setenv("CXX", "c++ -Wall -Werror -Wno-unused -Wno-tautological-compare")
    original = side_by_side(3)[0]
    said, library = generate(original, "-t", *{node.op_type for node in original.graph.node})
    assert "cannot" not in said.replace("TensorRT cannot", "")
    assert all(op_type.startswith("Plugin_") for op_type in op_types())

    # The same operators, with each CUDA launch in the place of its loops.
    source = library.parent / "plugin.cc"
    registration = source.read_text().partition("RANVIER_PLUGIN(")[2]
    Path("cuda.cc").write_text(
        '#include "plugin.cu"\n'
        + "".join(
            f"void generated::{name}::run_cpu(Call& call) const {{ run_cuda(call, nullptr); }}\n"
            for name in re.findall(r"<generated::(\w+)>", registration)
        )
        + f"RANVIER_PLUGIN({registration}"
    )
    flags = ["-std=c++17", "-shared", "-fPIC", "-fwrapv", "-fvisibility=hidden", "-DWITH_CUDA"]
    subprocess.run(
        ["c++", *flags, f"-I{HERE / 'plugins'}", f"-I{library.parent}", "cuda.cc", "-o", "cuda.so"], check=True
    )

    for each in (library, "cuda.so"):
        ranvier.load_plugin(each)
        engine = ranvier.build(with_open_sizes(onnx.load("out.onnx")))
        for n in (3, 4):
            model, feeds = side_by_side(n)
            assert_same(engine.run(feeds), ranvier.build(model).run(feeds))


@pytest.mark.skipif(not shutil.which("nvcc"), reason="there is no nvcc")
def test_nvcc_compiles_the_kernels(monkeypatch):
    monkeypatch.delenv("CUDACXX")
    original, feeds = side_by_side(3)
    chosen = ["Cast", "Max", "Gelu", "Softplus", "Pow", "Mod", "Pad", "ScatterND", "TopK", "ReduceLogSumExp", "Conv"]
    said, library = generate(
        original,
        "-t",
        *(
            op_type
            for op_type in {n.op_type for n in original.graph.node}
            if op_type in chosen or os.environ.get("RANVIER_LARGE_TESTS")
        ),
    )
    assert "compiled for the CPU and for CUDA" in said, said
    ranvier.load_plugin(library)
    assert_same(ranvier.build("out.onnx").run(feeds), ranvier.build(original).run(feeds))


LOOP = """g (float[N] x, int64 n, int64[K] at) => (float[K] z, int64[1, M] where) {
  y = Loop(n, "", x) <body = b (int64 i, bool go, float[] a) => (bool go2, float[] d) {
    go2 = Identity(go)
    ["in \\"the\\" loop */"] c = Neg(a)
    [joining] d = Concat<axis = 0>(a, c) }>
  [picking] z = Gather(y, at)
  [finding] where = NonZero(y) }"""


def test_nodes_are_chosen_by_name_in_loops_too_and_edits_are_kept():
    flags = "-n", "picking", "finding", "-p", json.dumps({'in "the" loop */': "Minus"}), "-t", "Concat", "-dynamic=true"
    said, library = generate(parse(LOOP), *flags)
    assert "cannot generate code for node 'finding' (NonZero)" in said
    assert op_types() == ["Loop", "Plugin_Gather", "NonZero"]
    body = onnx.load("out.onnx").graph.node[0].attribute[0].g
    assert [node.op_type for node in body.node] == ["Identity", "Minus", "Plugin_Concat"]

    header = library.parent / "Op_Minus.h"
    header.write_text(header.read_text().replace("= -x0", "= -10 * x0"))
    assert "kept your changes" in generate(parse(LOOP), *flags)[0]
    ranvier.load_plugin(library)
    engine, inputs = ranvier.build("out.onnx"), {"x": np.float32([1]), "n": np.int64(2)}
    assert engine.run({**inputs, "at": ints(0, 1, -1)})["z"].tolist() == [1, -10, 100]
    with pytest.raises(ranvier.Error, match="'picking'.*index is out of range"):
        engine.run({**inputs, "at": ints(4)})


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        ([], 2, "choose nodes by -t"),
        (["-t", "Relu", "-n", "lost"], 1, "no node of type 'Relu', and no node 'lost'"),
        (["-t", "NonZero", "Loop"], 1, "(Loop): it holds a subgraph"),
        (["-p", "{picking: X}"], 1, "must be a JSON object"),
        (["-p", '{"picking": "../X"}'], 1, "use up to 100 letters"),
    ],
)
def test_a_refusal_writes_nothing(flags, status, words):
    assert words in generate(parse(LOOP), *flags, status=status)[0]
    assert os.listdir() == ["in.onnx"]


def test_a_missing_compiler_is_named(monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    assert "needs a C++17 compiler" in generate(parse(LOOP), "-t", "Neg", status=1)[0]
    assert not Path("out.onnx").exists()
