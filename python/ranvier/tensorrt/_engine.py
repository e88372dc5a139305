from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

import ranvier
from ranvier.tensorrt._context import IExecutionContext, layer_name
from ranvier.tensorrt._extras import IPluginRegistry
from ranvier.tensorrt._logger import ILogger, Log
from ranvier.tensorrt._profiles import profiles_of
from ranvier.tensorrt._types import (
    DataType,
    Dims,
    EngineCapability,
    IHostMemory,
    LayerInformationFormat,
    ProfilingVerbosity,
    Resource,
    TensorFormat,
    TensorIOMode,
    TensorLocation,
    data_type_of,
    dims_of,
)


def choose_device(log: Log) -> str:
    if gpus := ranvier.gpus():
        log.info(f"Ranvier runs on GPU 0, {gpus[0]}.")
        return "cuda"
    log.info("There is no usable GPU, so Ranvier runs on the CPU, and addresses are host pointers.")
    return "cpu"


class IStreamReader:
    """The base of sources of an engine's bytes, which define `read(size)`."""

    def read(self, size: int) -> bytes:
        raise NotImplementedError(f"{type(self).__name__} must define read(size)")


class Runtime(Resource):
    num_DLA_cores = 0

    def __init__(self, logger: ILogger) -> None:
        self.logger = logger
        self.engine_host_code_allowed = False
        self._log = Log(logger)

    def get_plugin_registry(self) -> IPluginRegistry:
        return IPluginRegistry()

    def deserialize_cuda_engine(self, serialized_engine: bytes | IStreamReader) -> ICudaEngine | None:
        source = serialized_engine
        if isinstance(source, IStreamReader):
            read = source.read
            source = b"".join(iter(lambda: bytes(read(1 << 24)), b""))
        try:
            return ICudaEngine(ranvier.load(memoryview(source), device=choose_device(self._log)), self._log)
        except ranvier.Error as error:
            self._log.error("Runtime.deserialize_cuda_engine", error)
            return None


class ICudaEngine(Resource):
    """The calls of 10.x take a tensor's name. Those of 8.x take a binding, of which each profile has its own set."""

    max_batch_size = 1
    has_implicit_batch_dimension = False
    refittable = False
    engine_capability = EngineCapability.STANDARD
    num_aux_streams = 0
    device_memory_size = device_memory_size_v2 = 0  # that the caller must give a context

    def __init__(self, engine: ranvier.Engine, log: Log) -> None:
        self._engine = engine
        self._log = log
        self._inputs = {port.name: port for port in engine.inputs}
        self._outputs = {port.name: port for port in engine.outputs}
        if shared := self._inputs.keys() & self._outputs.keys():
            raise ranvier.Error(f"'{min(shared)}' is both an input and an output, so it has no one address")
        self._ports = self._inputs | self._outputs
        self._names = list(self._ports)
        self._dtypes = {name: data_type_of(port) for name, port in self._ports.items()}
        self._profiles = profiles_of(engine)

        metadata = engine.metadata
        self.name = metadata.get("tensorrt.name", "Unnamed Network 0")
        verbosity = metadata.get("tensorrt.profiling_verbosity", "")
        self.profiling_verbosity = ProfilingVerbosity.__members__.get(verbosity, ProfilingVerbosity.LAYER_NAMES_ONLY)
        self.num_io_tensors = len(self._names)
        self.num_optimization_profiles = len(self._profiles)
        self.num_bindings = self.num_io_tensors * self.num_optimization_profiles

    def __len__(self) -> int:
        return self.num_bindings

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __getitem__(self, key: int | str) -> Any:
        return self.get_binding_index(key) if isinstance(key, str) else self._binding_names()[key]

    @property
    def num_layers(self) -> int:
        return len(self._engine.steps)

    def serialize(self) -> IHostMemory:
        return IHostMemory(self._engine.serialize())

    def create_execution_context(self, strategy: object = None) -> IExecutionContext:
        return IExecutionContext(self)

    create_execution_context_without_device_memory = create_execution_context

    def create_engine_inspector(self) -> EngineInspector:
        return EngineInspector(self)

    # By name

    def get_tensor_name(self, index: int) -> str | None:
        if 0 <= index < self.num_io_tensors:
            return self._names[index]
        self._log.error("ICudaEngine.get_tensor_name", f"there is no tensor {index}; the engine has {self._names}")
        return None

    def get_tensor_mode(self, name: str) -> TensorIOMode:
        if not self._knows(name, "ICudaEngine.get_tensor_mode"):
            return TensorIOMode.NONE
        return TensorIOMode.INPUT if name in self._inputs else TensorIOMode.OUTPUT

    def get_tensor_dtype(self, name: str) -> DataType:
        return self._dtypes[name] if self._knows(name, "ICudaEngine.get_tensor_dtype") else DataType.FLOAT

    def get_tensor_shape(self, name: str) -> Dims:
        if not self._knows(name, "ICudaEngine.get_tensor_shape"):
            return Dims()
        if self._ports[name].shape is None and name in self._profiles[0]._shapes:
            return Dims(-1 for _ in self._profiles[0]._shapes[name][0])
        return dims_of(self._ports[name])

    def get_tensor_profile_shape(self, name: str, profile_index: int) -> list[Dims]:
        call = "ICudaEngine.get_tensor_profile_shape"
        if not self._knows(name, call) or not self._has_profile(profile_index, call):
            return []
        if name in self._inputs and -1 not in self.get_tensor_shape(name):
            return [self.get_tensor_shape(name) for _ in range(3)]
        shapes = self._profiles[profile_index].get_shape(name)
        if not shapes:
            self._log.error(call, f"profile {profile_index} has no shapes for '{name}'")
        return shapes

    def get_tensor_profile_values(self, profile_index: int, name: str) -> list[list[int]]:
        known = self._has_profile(profile_index, "ICudaEngine.get_tensor_profile_values")
        return self._profiles[profile_index].get_shape_input(name) if known else []

    def is_shape_inference_io(self, name: str) -> bool:
        """Whether a profile gave values for it."""
        return any(name in profile._values for profile in self._profiles)

    def get_tensor_location(self, name: str) -> TensorLocation:
        return TensorLocation.HOST if self.is_shape_inference_io(name) else TensorLocation.DEVICE

    def get_tensor_format(self, name: str, profile_index: int = 0) -> TensorFormat:
        return TensorFormat.LINEAR

    def get_tensor_vectorized_dim(self, name: str, profile_index: int = 0) -> int:
        return -1

    def get_tensor_components_per_element(self, name: str, profile_index: int = 0) -> int:
        return 1

    def get_tensor_bytes_per_component(self, name: str, profile_index: int = 0) -> int:
        return self.get_tensor_dtype(name).itemsize

    # By binding

    def get_binding_name(self, index: int) -> str | None:
        return self._binding_names()[index] if 0 <= index < self.num_bindings else self.get_tensor_name(index)

    def get_binding_index(self, name: str) -> int:
        names = self._binding_names()
        return names.index(name) if name in names else -1

    def binding_is_input(self, binding: int | str) -> bool:
        return self.get_tensor_mode(self._name_of(binding)) == TensorIOMode.INPUT

    def get_binding_dtype(self, binding: int | str) -> DataType:
        return self.get_tensor_dtype(self._name_of(binding))

    def get_binding_shape(self, binding: int | str) -> Dims:
        return self.get_tensor_shape(self._name_of(binding))

    def get_profile_shape(self, profile_index: int, binding: int | str) -> list[Dims]:
        return self.get_tensor_profile_shape(self._name_of(binding), profile_index)

    def get_profile_shape_input(self, profile_index: int, binding: int | str) -> list[list[int]]:
        return self.get_tensor_profile_values(profile_index, self._name_of(binding))

    def is_shape_binding(self, binding: int | str) -> bool:
        return self.is_shape_inference_io(self._name_of(binding))

    def is_execution_binding(self, binding: int | str) -> bool:
        return True

    def get_location(self, binding: int | str) -> TensorLocation:
        return self.get_tensor_location(self._name_of(binding))

    def get_binding_format(self, binding: int | str) -> TensorFormat:
        return TensorFormat.LINEAR

    def _binding_names(self) -> list[str]:
        later = range(1, self.num_optimization_profiles)
        return self._names + [f"{name} [profile {index}]" for index in later for name in self._names]

    def _name_of(self, binding: int | str) -> str:
        """Where there is no such binding, it is a name that `_knows` will complain of."""
        index = self.get_binding_index(binding) if isinstance(binding, str) else binding
        return self._names[index % self.num_io_tensors] if 0 <= index < self.num_bindings else str(binding)

    def _knows(self, name: str, call: str) -> bool:
        if name not in self._ports:
            self._log.error(call, f"the engine has no tensor '{name}'; its tensors are {self._names}")
        return name in self._ports

    def _has_profile(self, index: int, call: str) -> bool:
        if not 0 <= index < len(self._profiles):
            self._log.error(call, f"there is no profile {index}; the engine has {len(self._profiles)}")
        return 0 <= index < len(self._profiles)


class EngineInspector(Resource):
    """A layer is a step of the plan."""

    def __init__(self, engine: ICudaEngine) -> None:
        self.execution_context: IExecutionContext | None = None
        self._bindings = list(engine)
        detailed = engine.profiling_verbosity == ProfilingVerbosity.DETAILED
        self._layers = [
            {"Name": layer_name(step), "LayerType": step.kernel, "TacticName": step.kernel}
            if detailed
            else layer_name(step)
            for step in engine._engine.steps
        ]

    def get_layer_information(self, layer_index: int, format: LayerInformationFormat) -> str:
        layer = self._layers[layer_index]
        if format == LayerInformationFormat.JSON:
            return json.dumps(layer)
        return layer if isinstance(layer, str) else ", ".join(f"{key}: {value}" for key, value in layer.items())

    def get_engine_information(self, format: LayerInformationFormat) -> str:
        if format == LayerInformationFormat.JSON:
            return json.dumps({"Layers": self._layers, "Bindings": self._bindings}, indent=2)
        layers = [self.get_layer_information(index, format) for index in range(len(self._layers))]
        return "\n".join(["Layers:", *layers, "", "Bindings:", *self._bindings])
