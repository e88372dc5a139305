"""Each kind of TensorFlow model, as one graph with named inputs and outputs."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import tensorflow as tf
from google.protobuf import message, text_format
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow.python.framework import op_def_registry

from ranvier._core import Error
from ranvier.tensorflow._dataflow import Dataflow, tensor_named
from ranvier.tensorflow._scope import Unconvertible
from ranvier.tensorflow._tracing import load_keras, trace


def _no_variables(name: str, op: str) -> Any:
    raise Unconvertible("a GraphDef holds no variables or tables; freeze it, or give the SavedModel")


@dataclass
class Source:
    label: str
    graph: Any
    inputs: dict[str, str]  # the tensor for each name that the engine is to have
    outputs: dict[str, str]
    # These two give an array, or for a table a function from its types to its keys and values.
    captures: dict[str, Any] = field(default_factory=dict)  # by the name of a Placeholder
    stored: Callable[[str, str], Any] = _no_variables  # by a node's name and operation
    runs_every_node: bool = False  # as a function does; a session runs only what the outputs need


@contextmanager
def opened(
    source: Any, inputs: Any, outputs: Any, signature: str | None, tags: Sequence[str] | None
) -> Iterator[Source]:
    inputs, outputs, tags = ([names] if isinstance(names, str) else names for names in (inputs, outputs, tags))
    path = Path(os.fsdecode(source)) if isinstance(source, str | os.PathLike) else None
    if path and path.name in ("saved_model.pb", "saved_model.pbtxt"):
        path = path.parent
    if path and path.is_dir():
        with tf.Graph().as_default(), tf.compat.v1.Session() as session:
            yield _saved_model(session, path, inputs, outputs, signature, tags)
    elif signature is not None or tags is not None:
        raise Error("signature and tags are for the folder of a SavedModel")
    elif path and path.suffix in (".keras", ".h5"):
        yield _function(str(path), load_keras(path), inputs, outputs)
    elif path or isinstance(source, bytes | tf.compat.v1.GraphDef | tf.Graph):
        label = str(path or "the graph")
        yield _graph(label, _read_graph(label, path or source), inputs, outputs)
    else:
        yield _function("the model", source, inputs, outputs)


def _parse(label: str, contents: bytes, parsed: Any, is_text: bool) -> Any:
    try:
        text_format.Parse(contents, parsed) if is_text else parsed.ParseFromString(contents)
    except (message.DecodeError, text_format.ParseError, UnicodeDecodeError) as error:
        raise Error(f"{label}: this is not a {type(parsed).__name__}, or it is damaged ({error})") from error
    return parsed


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise Error(f"cannot read {path}: {error.strerror}") from error


def _read_graph(label: str, source: Any) -> Any:
    if isinstance(source, tf.Graph):
        return source.as_graph_def(add_shapes=True)
    if isinstance(source, tf.compat.v1.GraphDef):
        source = source.SerializeToString()  # for a copy that may be changed
    is_text = isinstance(source, Path) and source.suffix == ".pbtxt"
    graph = _parse(label, _read(source) if isinstance(source, Path) else source, tf.compat.v1.GraphDef(), is_text)
    if not graph.node:
        raise Error(f"{label}: this is not a GraphDef, or it has no nodes")
    return graph


def _resolve(label: str, graph: Any, names: Any, aliases: Mapping[str, str], kind: str) -> dict[str, str]:
    nodes = {node.name for node in graph.node}
    if not all(isinstance(name, str) for name in names):
        raise Error(f"{label}: {kind} must be names")
    if unknown := [name for name in names if name not in aliases and tensor_named(name)[0] not in nodes]:
        raise Error(f"{label}: it has no tensor {', '.join(map(repr, unknown))}; its own {kind} are {_listed(aliases)}")
    return {name: aliases.get(name, name) for name in names}


def _listed(names: Any) -> str:
    return ", ".join(map(repr, names)) or "none"


def _graph(label: str, graph: Any, inputs: Any, outputs: Any) -> Source:
    read = {tensor_named(name.lstrip("^"))[0] for node in graph.node for name in node.input}
    ends = [
        f"{node.name}:0"
        for node in graph.node
        if node.name not in read
        and node.op not in ("Const", "Placeholder", "Exit", "Assign", "Switch")
        and getattr(op_def_registry.get(node.op), "output_arg", True)
    ]
    fetched = _resolve(label, graph, ends if outputs is None else outputs, dict(zip(ends, ends)), "outputs")
    if not fetched:
        raise Error(f"{label}: it has no outputs; name them in `outputs`")
    needed = Dataflow(graph.node, list(fetched.values())).nodes
    starts = [f"{node.name}:0" for node in graph.node if node.op == "Placeholder" and node.name in needed]
    fed = _resolve(label, graph, starts if inputs is None else inputs, dict(zip(starts, starts)), "inputs")
    return Source(label, graph, fed, fetched)


def _meta_graph(folder: Path, tags: Sequence[str] | None) -> Any:
    file = next(filter(Path.exists, [folder / "saved_model.pb", folder / "saved_model.pbtxt"]), None)
    if file is None:
        raise Error(f"{folder}: this folder is not a SavedModel, as it has no saved_model.pb")
    graphs = _parse(str(file), _read(file), saved_model_pb2.SavedModel(), file.suffix == ".pbtxt").meta_graphs
    wanted = set(tags or ["serve"])
    for meta in graphs:
        if set(meta.meta_info_def.tags) == wanted or (tags is None and len(graphs) == 1):
            return meta
    offered = _listed(",".join(meta.meta_info_def.tags) for meta in graphs)
    raise Error(f"{folder}: it has no graph with the tags {_listed(sorted(wanted))}; its tags are {offered}")


def _refuse_unknown_operations(label: str, graph: Any) -> None:
    functions = {function.signature.name: function for function in graph.library.function}
    nodes = [*graph.node, *(node for function in functions.values() for node in function.node_def)]
    unknown = [f"node '{n.name}' ({n.op})" for n in nodes if n.op not in functions and not op_def_registry.get(n.op)]
    if unknown:
        raise Error(
            "\n  ".join([f"{label}: TensorFlow itself does not know these operations:", *dict.fromkeys(unknown)])
        )


def _saved_model(session: Any, folder: Path, inputs: Any, outputs: Any, signature: str | None, tags: Any) -> Source:
    label, meta = str(folder), _meta_graph(folder, tags)
    graph = meta.graph_def
    offered = [name for name in meta.signature_def if not name.startswith("__")]
    key = signature or (offered[0] if len(offered) == 1 else "serving_default")
    own_inputs, own_outputs = {}, {}
    if key in offered:
        ports = meta.signature_def[key]
        own_inputs, own_outputs = ({k: side[k].name for k in sorted(side)} for side in (ports.inputs, ports.outputs))
    elif signature or inputs is None or outputs is None:
        raise Error(f"{label}: it has no signature '{key}'; its signatures are {_listed(sorted(offered))}")
    fed = _resolve(label, graph, own_inputs if inputs is None else inputs, own_inputs, "inputs")
    fetched = _resolve(label, graph, own_outputs if outputs is None else outputs, own_outputs, "outputs")

    _refuse_unknown_operations(label, graph)
    try:
        tf.compat.v1.saved_model.load(session, list(meta.meta_info_def.tags), label)
    except (tf.errors.OpError, ValueError, RuntimeError, OSError) as error:
        raise Error(f"{label}: TensorFlow cannot load it: {str(error).strip()[:500]}") from error

    def stored(name: str, op: str) -> Any:
        node = session.graph.get_operation_by_name(name)
        tensor = node.outputs[0]
        if op == "HashTableV2":
            return lambda keys, values: session.run(_export(tensor, keys, values))
        if op == "VarHandleOp":
            tensor = tf.raw_ops.ReadVariableOp(resource=tensor, dtype=node.get_attr("dtype"))
        return session.run(tensor)

    return Source(label, graph, fed, fetched, stored=stored)


def _export(table: Any, keys: Any, values: Any) -> tuple[Any, ...]:
    return tuple(tf.raw_ops.LookupTableExportV2(table_handle=table, Tkeys=keys, Tvalues=values))


def _function(label: str, source: Any, inputs: Any, outputs: Any) -> Source:
    renamed = inputs if isinstance(inputs, list | tuple) and all(isinstance(each, str) for each in inputs) else None
    try:
        function, output_names = trace(label, source, None if renamed else inputs)
    except Error:
        raise
    except Exception as error:
        raise Error(f"{label}: TensorFlow cannot trace it: {error}") from error
    graph = function.graph.as_graph_def(add_shapes=True)

    variables = {id(variable.handle): variable for variable in function.variables}
    count = len(function.inputs) - len(function.captured_inputs)
    captures = {}
    for placeholder, outside in zip(function.inputs[count:], function.captured_inputs):
        if outside.dtype == tf.resource and id(outside) not in variables:
            captures[placeholder.op.name] = partial(lambda *key: [t.numpy() for t in _export(*key)], outside)
        else:
            captures[placeholder.op.name] = variables.get(id(outside), outside).numpy()

    own_inputs = {_argument_name(tensor.op): tensor.name for tensor in function.inputs[:count]}
    results = list(_flatten(function.structured_outputs))
    paths = [path for path, value in results if value is not None]
    is_keyed = any(isinstance(step, str) for path in paths for step in path)
    if is_keyed or len(set(output_names)) != len(paths):
        output_names = ["_".join(map(str, path)) if is_keyed else f"output_{i}" for i, path in enumerate(paths)]
    if not paths or len(tf.nest.flatten(function.structured_outputs, expand_composites=True)) != len(results):
        raise Error(f"{label}: it must return plain tensors; ragged and sparse ones are not supported")
    own_outputs = {name: tensor.name for name, tensor in zip(output_names, function.outputs)}
    fed = _resolve(label, graph, renamed or own_inputs, own_inputs, "inputs")
    fetched = _resolve(label, graph, own_outputs if outputs is None else outputs, own_outputs, "outputs")
    return Source(label, graph, fed, fetched, captures, runs_every_node=True)


def _flatten(structure: Any, path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """In the order of tf.nest.flatten."""
    if isinstance(structure, Mapping):
        for key in sorted(structure):
            yield from _flatten(structure[key], (*path, key))
    elif isinstance(structure, list | tuple):
        for step, item in zip(getattr(structure, "_fields", range(len(structure))), structure):
            yield from _flatten(item, (*path, step))
    else:
        yield path, structure


def _argument_name(placeholder: Any) -> str:
    attr = placeholder.node_def.attr
    given = attr["_user_specified_name"].s.decode() if "_user_specified_name" in attr else ""
    # The items of a list share their argument's name, and then only the nodes' own names differ.
    return given if given and not placeholder.name.startswith(given + "_") else str(placeholder.name)
