"""The bounds in docs/limits.md: a model at each one runs, and one beyond it is refused."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import ranvier
from onnx_support import assert_same, by_ranvier, floats, ints, one_node, parse


def test_rank():
    x = floats(2, *[1] * 14, 3)
    assert_same(by_ranvier(*one_node("Transpose", 21, [x])), [x.T])
    with pytest.raises(ranvier.Error, match="'subject'.*16"):
        ranvier.build(one_node("Unsqueeze", 21, [x, ints(0)])[0])
    with pytest.raises(ranvier.Error, match="input 'in0'.*16"):
        ranvier.build(one_node("Neg", 21, [x[None]])[0])


def field(number, payload):
    """One field of protobuf's wire format, since its Python library refuses to nest so deep."""
    size, head = len(payload), bytearray([number << 3 | 2])
    while size >= 128:
        head.append(size & 127 | 128)
        size >>= 7
    return bytes(head) + bytes([size]) + payload


def nested(op_type, depth):
    """Each Loop carries a value whose size changes, so that its body cannot be lowered at the first try."""

    def subgraph(nodes, level):
        names = (
            ([f"i{level}", f"c{level}", f"x{level}"], ["c", f"y{level}"]) if op_type == "Loop" else ([], [f"y{level}"])
        )
        ports = [list(map(helper.make_empty_tensor_value_info, each)) for each in names]
        return helper.make_graph(nodes, "g", *ports).SerializeToString()

    last = f"x{depth}" if op_type == "Loop" else "x0"
    graph = subgraph([helper.make_node("Concat", [last, "x0"], [f"y{depth}"], axis=0)], depth)
    for level in reversed(range(depth)):
        if op_type == "Loop":
            node = helper.make_node("Loop", ["turns", "", f"x{level}"], [f"y{level}"])
        else:
            other = helper.make_graph([], "e", [], [helper.make_empty_tensor_value_info("x0")])
            node = helper.make_node("If", ["c"], [f"y{level}"], else_branch=other)
        attribute = onnx.AttributeProto(name="body" if op_type == "Loop" else "then_branch", type="GRAPH")
        nodes = field(1, node.SerializeToString() + field(5, attribute.SerializeToString() + field(6, graph)))
        graph = subgraph([], level) + nodes
    model = parse("g (float[2] x0, bool c, int64 turns) => (y0) {}")
    return model.SerializeToString() + field(7, nodes)


@pytest.mark.parametrize("op_type", ["If", "Loop"])
def test_nesting(op_type):
    feeds = {"x0": floats(2), "c": True, "turns": 1}
    assert_same(by_ranvier(nested(op_type, 64), feeds), [np.tile(floats(2), 2)])
    for depth in (65, 3000):
        with pytest.raises(ranvier.Error, match="nest"):
            ranvier.build(nested(op_type, depth))


def chain_of_functions(count, calls_each, last_callee="Neg"):
    text = "g (float[2] x) => (y) { y = local.F0 (x) }"
    for i in range(count):
        callee = f"local.F{i + 1}" if i + 1 < count else last_callee
        body = " ".join(f"v{k + 1} = {callee} (v{k})" for k in range(calls_each))
        text += f'\n<domain: "local", opset_import: ["": 21, "local": 1]> F{i} (v0) => (v{calls_each}) {{ {body} }}'
    return parse(text)


def test_functions():
    assert_same(by_ranvier(chain_of_functions(99, 1), {"x": floats(2)}), [-floats(2)])
    for model, words in [
        (chain_of_functions(3, 1, "local.F0"), "calls itself"),
        (chain_of_functions(60, 2), "expand to more than"),
        (chain_of_functions(100, 1), "nest more than"),
        (chain_of_functions(2000, 1), "nest more than"),
    ]:
        with pytest.raises(ranvier.Error, match=words):
            ranvier.build(model)


@pytest.mark.parametrize("huge", ["ConstantOfShape (shape)", "Range (zero, many, one)", "Tile (row, shape)"])
def test_a_huge_constant_is_not_folded(huge):
    model = parse(f"""
        g (bool c) => (y) <int64[1] shape = {{2000000000}}, float[4] row = {{1, 2, 3, 4}},
                           float zero = {{0}}, float one = {{1}}, float many = {{2e9}}> {{
            y = If (c) <then_branch = t () => (r) {{ all = {huge}  r = CumSum (all, axis) }},
                        else_branch = e () => (r) {{ r = Neg (row) }}>
            axis = Constant <value_int = 0> ()
        }}""")
    engine = ranvier.build(model, memory_limit=1 << 20)
    assert engine.run({"c": False})["y"].tolist() == [-1, -2, -3, -4]
    with pytest.raises(ranvier.Error, match="memory limit"):
        engine.run({"c": True})


def test_a_sparse_tensor():
    model = parse("g () => (w) {}")
    values = numpy_helper.from_array(np.float32([1]), "w")
    model.graph.sparse_initializer.append(
        helper.make_sparse_tensor(values, numpy_helper.from_array(ints(0)), [2**29 + 1])
    )
    with pytest.raises(ranvier.Error, match="2 GiB"):
        ranvier.build(model)


def test_a_size_that_varies():
    engine = ranvier.build(parse("g (float[n, m] x) => (y) { y = Shape (x) }"))
    assert engine.run({"x": floats(2**31 - 1, 0)})["y"].tolist() == [2**31 - 1, 0]
    with pytest.raises(ranvier.Error, match="2147483647"):
        engine.run({"x": floats(2**31, 0)})
