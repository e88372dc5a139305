"""Exporting a module: by torch.export, and where that fails by TorchScript's tracer or compiler."""

from __future__ import annotations

import inspect
import tempfile
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from onnx_ir.passes.common import OutputFixPass
from torch.onnx._internal.exporter import _capture_strategies

from ranvier._build import build
from ranvier._core import Engine, Error
from ranvier._torch.assumptions import check_assumptions
from ranvier._torch.pooling import PoolingAnySize
from ranvier._torch.structure import Structure, leaves, replace_tensors, structure_of, tensors_in
from ranvier._torch.tracing import RefusingDecisions, refuse_frozen_sizes

OPSET = 20

# For each input tensor, the axes that vary, each with a name or a `torch.export.Dim`.
Axes = list[dict[int, Any]]


@dataclass(frozen=True)
class Example:
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    @staticmethod
    def of(given: Any) -> Example:
        if isinstance(given, Mapping):
            return Example((), dict(given))
        if isinstance(given, torch.Tensor | list | tuple):
            return Example((given,) if isinstance(given, torch.Tensor) else tuple(given), {})
        raise Error(f"example_inputs has type {type(given).__name__}: expected a tensor, a tuple or a dict")

    def by_name(self, module: Any) -> dict[str, Any]:
        try:
            parameters = inspect.signature(getattr(module, "forward", module)).parameters.values()
        except ValueError:  # a builtin, or TorchScript
            parameters = {}.values()
        names = [each.name for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]
        return {**{names[i] if i < len(names) else f"input_{i}": x for i, x in enumerate(self.args)}, **self.kwargs}


class Flat(torch.nn.Module):  # type: ignore[misc]
    """The module as a function from tensors to tensors, which is what both exporters handle best."""

    def __init__(self, module: Any, example: Example) -> None:
        super().__init__()
        self.module = module
        self.example = example

    def results(self, tensors: Sequence[Any]) -> Any:
        args, kwargs = replace_tensors((self.example.args, self.example.kwargs), iter(tensors))
        return self.module(*args, **kwargs)

    def forward(self, *tensors: Any) -> tuple[Any, ...]:
        # The copies cost the engine nothing. They keep a module that works in place from changing its caller's tensors,
        # and let a tensor that is returned twice have two names.
        return tuple(result.clone() for result in tensors_in(self.results([tensor.clone() for tensor in tensors])))


@contextmanager
def _evaluating(module: Any) -> Iterator[None]:
    modes = {part: part.training for part in module.modules()}
    try:
        for part in modes:
            part.training = False
        with torch.no_grad():
            yield
    finally:
        for part, was_training in modes.items():
            part.training = was_training


def compile_module(
    module: Any,
    example: Example,
    dynamic_shapes: Any,
    options: Mapping[str, Any],
    *,
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | None = None,
) -> tuple[Engine, Structure]:
    """Gives the engine, and how the module nests its outputs."""
    if isinstance(module, torch.export.ExportedProgram):
        with tempfile.TemporaryDirectory() as folder:
            _export_program(module, (), Path(folder, "model.onnx"))
            return build(Path(folder, "model.onnx"), **options), None
    if not callable(module):
        raise Error(f"module has type {type(module).__name__}: expected a torch.nn.Module or a function")
    arguments, flat = example.by_name(module), Flat(module, example)
    tensors = tuple(tensor.detach() for tensor in tensors_in(arguments))
    axes = _axes_of(arguments, dynamic_shapes)
    with _evaluating(flat), tempfile.TemporaryDirectory() as folder:
        try:
            results = flat.results([tensor.clone() for tensor in tensors])
        except Exception as error:
            raise Error(f"the module itself fails on example_inputs: {_summary(error)}") from error
        if not tensors_in(results):
            raise Error(f"the module returns {type(results).__name__}, which holds no tensor")
        own_inputs = _names([path for path, _ in leaves(arguments)], [])
        own_outputs = _names([path for path, _ in leaves(results)], own_inputs)
        names = {"input_names": _chosen(input_names, own_inputs), "output_names": _chosen(output_names, own_outputs)}
        path = Path(folder, "model.onnx")
        _export(flat, tensors, axes, names, path)
        return build(path, **options), structure_of(results)


def _names(paths: list[tuple[Any, ...]], taken: list[str]) -> list[str]:
    """By their keys alone where those tell them apart."""
    keys = ["_".join(step for step in path if isinstance(step, str)) for path in paths]
    uses = Counter(keys + taken)
    names = [key if uses[key] == 1 else "_".join(map(str, path)) for key, path in zip(keys, paths)]
    return [name if key and name not in taken else f"output_{i}" for i, (key, name) in enumerate(zip(keys, names))]


def _chosen(given: Sequence[str] | None, own: list[str]) -> list[str]:
    if given is not None and len(given) != len(own):
        raise Error(f"{len(given)} names were given for the {len(own)} tensors {', '.join(own)}")
    return list(own if given is None else given)


def _is_fixed(size: Any) -> bool:
    return size is None or isinstance(size, int) or size == torch.export.Dim.STATIC


def _axes_of(value: Any, shapes: Any, where: str = "dynamic_shapes") -> Axes:
    if shapes is None:
        return [{} for _ in tensors_in(value)]
    if not isinstance(shapes, Mapping | list | tuple):
        raise Error(f"{where} has type {type(shapes).__name__}: expected a dict or a tuple")
    given = dict(shapes if isinstance(shapes, Mapping) else enumerate(shapes))
    if isinstance(value, torch.Tensor):
        if stray := [axis for axis in given if axis not in range(-value.dim(), value.dim())]:
            raise Error(f"{where} has the axis {stray[0]!r}, but that input has {value.dim()} axes")
        return [{axis % value.dim(): size for axis, size in given.items() if not _is_fixed(size)}]
    items = dict(value if isinstance(value, Mapping) else enumerate(value if isinstance(value, list | tuple) else ()))
    if not isinstance(shapes, Mapping) and len(shapes) <= len(items):
        given = dict(zip(items, shapes))
    if stray := [key for key in given if key not in items]:
        raise Error(f"{where} has {stray[0]!r}, which is not among {list(items)}")
    return [axes for key, item in items.items() for axes in _axes_of(item, given.get(key), f"{where}[{key!r}]")]


def _export_program(module: Any, tensors: tuple[Any, ...], path: Path, **options: Any) -> None:
    # The exporter's optimiser is slow and fails on some models, and Ranvier does the same work.
    program = torch.onnx.export(module, tensors, opset_version=OPSET, optimize=False, verbose=False, **options)
    OutputFixPass()(program.model)
    check_assumptions(program)
    program.save(path)


def _export(flat: Flat, tensors: tuple[Any, ...], axes: Axes, names: dict[str, list[str]], path: Path) -> None:
    def by_torch_export() -> None:
        shapes = (tuple(axes),) if any(axes) else None
        # Its second, strict try takes minutes over a large module, and seldom succeeds where the first has not.
        only_the_first = [_capture_strategies.TorchExportNonStrictStrategy]
        with mock.patch.object(_capture_strategies, "CAPTURE_STRATEGIES", only_the_first), PoolingAnySize():
            _export_program(flat, tensors, path, dynamic_shapes=shapes, **names)

    def by_torchscript(module: Any) -> None:
        varying = {
            name: {axis: size if isinstance(size, str) else f"{name}_{axis}" for axis, size in some.items()}
            for name, some in zip(names["input_names"], axes)
        }
        torch.onnx.export(module, tensors, str(path), dynamo=False, dynamic_axes=varying, opset_version=OPSET, **names)

    def by_tracing() -> None:
        with RefusingDecisions():
            by_torchscript(flat)
        if any(axes):
            refuse_frozen_sizes(flat, tensors, axes)

    def by_scripting() -> None:
        if flat.example.kwargs or not all(map(torch.is_tensor, flat.example.args)):
            raise TypeError("it is tried only where all the arguments are positional tensors")
        by_torchscript(torch.jit.script(flat.module))

    ways: dict[str, Callable[[], None]] = {
        "torch.export": by_torch_export,
        "tracing": by_tracing,
        "scripting": by_scripting,
    }
    if isinstance(flat.module, torch.jit.ScriptModule):
        ways = {"scripting": by_scripting}
    failures: list[tuple[str, Exception]] = []
    for way, attempt in ways.items():
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                attempt()
        except Exception as error:
            failures.append((way, error))
            continue
        if way == "tracing" and any(axes):
            warnings.warn(
                f"torch.export failed ({_summary(failures[0][1])}), so the module was traced; "
                "wherever its Python code tests a size, the engine does as the example did",
                stacklevel=4,
            )
        return
    reasons = "".join(f"\n  by {way}: {_summary(error)}" for way, error in failures)
    raise Error(f"PyTorch cannot export the module to ONNX:{reasons}") from failures[0][1]


def _summary(error: BaseException) -> str:
    while error.__cause__ is not None:
        error = error.__cause__
    return f"{type(error).__name__}: " + str(error).strip().partition("\n")[0][:300]
