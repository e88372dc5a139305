"""The engines that Ranvier races. Each gives a function that runs once, from the GPU's memory, and waits."""

import importlib.util
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch

from gpu_kit import networks
from zoo import Inputs

Run = Callable[[], object]

NETWORKS = {"lstm": networks.HandWrittenLstm, "resnet50": networks.ResNet50, "bert_base": networks.BertBase}


@dataclass(frozen=True)
class Entry:
    network: str
    model: Path
    inputs: Inputs
    precision: str
    rehearsal: bool  # PyTorch stays on the CPU, and traces without compiling


def in_pytorch(entry: Entry, network: torch.nn.Module, compiled: bool = False) -> Run:
    torch.set_grad_enabled(False)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False  # fp32 means what Ranvier's does
    device = "cpu" if entry.rehearsal else "cuda"
    dtype = torch.float16 if entry.precision == "fp16" else torch.float32
    network = network.eval().to(device, dtype)
    tensors = [torch.from_numpy(array).to(device) for array in entry.inputs.values()]
    tensors = [tensor.to(dtype) if tensor.is_floating_point() else tensor for tensor in tensors]
    if compiled:
        network = torch.compile(network, **({"backend": "eager"} if entry.rehearsal else {"mode": "reduce-overhead"}))

    def run() -> None:
        network(*tensors)
        if not entry.rehearsal:
            torch.cuda.synchronize()

    return run


def in_tensorrt(entry: Entry) -> Run:
    import tensorrt

    logger = tensorrt.Logger(tensorrt.Logger.ERROR)
    builder = tensorrt.Builder(logger)
    network, config, profile = (
        builder.create_network(0),
        builder.create_builder_config(),
        builder.create_optimization_profile(),
    )
    parser = tensorrt.OnnxParser(network, logger)
    if not parser.parse_from_file(str(entry.model)):
        raise RuntimeError(parser.get_error(0))
    config.clear_flag(tensorrt.BuilderFlag.TF32)
    if entry.precision == "fp16":
        config.set_flag(tensorrt.BuilderFlag.FP16)
    for name, array in entry.inputs.items():
        profile.set_shape(name, array.shape, array.shape, array.shape)
    config.add_optimization_profile(profile)
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise RuntimeError("TensorRT could not build the model")
    runtime = tensorrt.Runtime(logger)
    engine = runtime.deserialize_cuda_engine(plan)
    context = engine.create_execution_context()
    tensors = {name: torch.from_numpy(array).cuda() for name, array in entry.inputs.items()}
    for name, tensor in tensors.items():
        context.set_input_shape(name, tuple(tensor.shape))
    for name in set(map(engine.get_tensor_name, range(engine.num_io_tensors))) - set(tensors):
        tensors[name] = torch.empty(tuple(context.get_tensor_shape(name)), device="cuda")
    for name, tensor in tensors.items():
        context.set_tensor_address(name, tensor.data_ptr())
    stream = torch.cuda.Stream()

    def run(kept: object = (runtime, engine, tensors)) -> None:
        if not context.execute_async_v3(stream.cuda_stream):
            raise RuntimeError("TensorRT could not run the model")
        stream.synchronize()

    return run


def peers_of(entry: Entry) -> dict[str, Callable[[], Run]]:
    network = NETWORKS[entry.network]
    peers: dict[str, Callable[[], Run]] = {"PyTorch eager": lambda: in_pytorch(entry, network())}
    if entry.network == "lstm":
        peers["cuDNN LSTM"] = lambda: in_pytorch(entry, networks.CudnnLstm())
    if importlib.util.find_spec("tensorrt") and not entry.rehearsal:
        peers["TensorRT"] = lambda: in_tensorrt(entry)
    else:
        peers["torch.compile"] = lambda: in_pytorch(entry, network(), compiled=True)
    return peers
