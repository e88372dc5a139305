"""torch.export notes what it has assumed of the sizes that vary, and the ONNX exporter drops those notes.

They go back in as nodes that fail, so that other sizes get an error and not the wrong numbers.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce
from typing import Any

import onnx_ir
import sympy
import torch

_OPERATORS = {
    **{name: name for name in ("Add", "Mul", "Pow", "Min", "Max", "Mod", "And", "Or")},
    "PythonMod": "Mod",
    "PowByNatural": "Pow",
    "Equality": "Equal",
    "LessThan": "LessOrEqual",
    "GreaterThan": "GreaterOrEqual",
    "StrictLessThan": "Less",
    "StrictGreaterThan": "Greater",
}
# PyTorch sets the smallest sizes apart only to choose strides, which the engine has no use for.
_SMALL = (0, 1, 2)


def check_assumptions(program: Any) -> None:
    """Adds to the model of a `torch.onnx.ONNXProgram`."""
    exported, graph = program.exported_program, program.model.graph
    given = exported.graph_signature.user_inputs
    examples = [
        node.meta.get("val") for node in exported.graph.nodes if node.op == "placeholder" and node.name in given
    ]
    sizes = [
        (size.node, value, axis)
        for example, value in zip(filter(torch.is_tensor, examples), graph.inputs)
        for axis, size in enumerate(example.shape)
        if isinstance(size, torch.SymInt) and size.node.expr.is_Symbol
    ]
    if not sizes:
        return
    writer = _Writer(graph, {node.expr: (value, axis) for node, value, axis in sizes})
    for assumption in dict.fromkeys(_assumptions(sizes[0][0].shape_env, exported.range_constraints)):
        if writer.can_write(assumption):
            writer.require(assumption)


def _assumptions(environment: Any, ranges: dict[Any, Any]) -> Iterator[Any]:
    for size, bounds in ranges.items():
        # An end that is open is not an Integer.
        if isinstance(bounds.lower, sympy.Integer) and bounds.lower not in _SMALL:
            yield sympy.Ge(size, bounds.lower, evaluate=False)
        if isinstance(bounds.upper, sympy.Integer):
            yield sympy.Le(size, bounds.upper, evaluate=False)
    deferred = [note for notes in environment.deferred_runtime_asserts.values() for note in notes]
    for note in [*environment.guards, *deferred]:
        for relation in sympy.And.make_args(note.expr.xreplace(environment.replacements)):
            kinds = {type(part).__name__ for part in sympy.preorder_traversal(relation)}
            if kinds & {"Equality", "Mod", "PythonMod"} or not any(side in _SMALL for side in relation.args):
                yield relation


class _Writer:
    def __init__(self, graph: Any, places: dict[Any, tuple[Any, int]]) -> None:
        self._tape = onnx_ir.tape.Tape(graph)
        self._places = places

    def can_write(self, expression: Any) -> bool:
        if expression.is_Integer or expression in self._places:
            return True
        is_known = type(expression).__name__ in (*_OPERATORS, "FloorDiv", "CleanDiv", "Unequality")
        return is_known and all(map(self.can_write, expression.args))

    def require(self, condition: Any) -> None:
        """One element cannot be reshaped to none, and the error for that quotes the node's name."""
        names = {size: sympy.Symbol(f"{value.name}.shape[{axis}]") for size, (value, axis) in self._places.items()}
        name = f"PyTorch's export holds only where {condition.xreplace(names)}"
        count = self._tape.op("Cast", [self._write(condition)], {"to": onnx_ir.DataType.INT64})
        self._tape.op("Reshape", [self._write(sympy.Integer(1)), count], {"allowzero": 1}, name=name)

    def _write(self, expression: Any) -> Any:
        op, kind = self._tape.op, type(expression).__name__
        if expression.is_Integer:
            return op("Constant", [], {"value_ints": [int(expression)]})
        if expression in self._places:
            value, axis = self._places[expression]
            return op("Shape", [value], {"start": axis, "end": axis + 1})
        operands = [self._write(each) for each in expression.args]
        if kind in ("Mod", "PythonMod", "FloorDiv", "CleanDiv"):
            # With a divisor that cannot be 0, the engine works this out from the shapes and runs no kernel.
            operands[1] = op("Max", [operands[1], self._write(sympy.Integer(1))])
        if kind == "Unequality":
            return op("Not", [op("Equal", operands)])
        if kind in ("FloorDiv", "CleanDiv"):
            return op("Div", [op("Sub", [operands[0], op("Mod", operands)]), operands[1]])
        return reduce(lambda a, b: op(_OPERATORS[kind], [a, b]), operands)
