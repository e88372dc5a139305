"""How much arithmetic a run of a model asks for."""

import json
import tempfile
from math import prod
from pathlib import Path

import onnxruntime

import zoo


def count(model: Path, inputs: zoo.Inputs) -> int:
    """Two operations for each multiply-add in the products, convolutions and recurrent layers that the model has.

    The shapes come from a profile of unoptimised ONNX Runtime, which sees every turn of a loop.
    """
    with tempfile.TemporaryDirectory() as folder:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.enable_profiling, options.profile_file_prefix, options.log_severity_level = True, f"{folder}/profile", 4
        options.add_session_config_entry("session.disable_prepacking", "1")  # packed weights have no shape there
        session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        session.run(None, inputs)
        events = json.loads(Path(session.end_profiling()).read_text())
    nodes = [event["args"] for event in events if "input_type_shape" in event.get("args", {})]
    return 2 * sum(
        _multiply_adds(node["op_name"], _shapes(node["input_type_shape"]), _shapes(node["output_type_shape"]))
        for node in nodes
    )


def _shapes(tensors: list[dict[str, list[int]]]) -> list[list[int]]:
    return [shape for tensor in tensors for shape in tensor.values()]


def _multiply_adds(operator: str, inputs: list[list[int]], outputs: list[list[int]]) -> int:
    match operator:
        case "MatMul":
            return prod(outputs[0]) * inputs[0][-1]
        case "Gemm":
            return prod(inputs[0]) * outputs[0][-1]
        case "Conv":
            return prod(outputs[0]) * prod(inputs[1][1:])
        case "ConvTranspose":
            return prod(inputs[0]) * prod(inputs[1][1:])
        case "LSTM" | "GRU" | "RNN":
            return prod(inputs[0][:2]) * (prod(inputs[1]) + prod(inputs[2]))
    return 0
