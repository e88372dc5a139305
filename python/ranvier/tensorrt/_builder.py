from __future__ import annotations

import ranvier
from ranvier.tensorrt._config import IBuilderConfig
from ranvier.tensorrt._engine import ICudaEngine, choose_device
from ranvier.tensorrt._extras import IPluginRegistry
from ranvier.tensorrt._logger import ILogger, Log
from ranvier.tensorrt._network import NO_CALIBRATION, INetworkDefinition
from ranvier.tensorrt._profiles import IOptimizationProfile, check_shape, to_metadata
from ranvier.tensorrt._types import BuilderFlag, IHostMemory, NetworkDefinitionCreationFlag, Resource

# The first that is set decides.
_PRECISIONS = {BuilderFlag.FP16: "fp16", BuilderFlag.BF16: "bf16", BuilderFlag.TF32: "tf32"}
_CALIBRATED = {BuilderFlag.INT8, BuilderFlag.FP8, BuilderFlag.INT4, BuilderFlag.FP4}


class Builder(Resource):
    # Both may be asked for on any machine, so a script that tests them saves the same engine everywhere.
    platform_has_fast_fp16 = True
    platform_has_tf32 = True
    platform_has_fast_int8 = False
    num_DLA_cores = 0

    def __init__(self, logger: ILogger) -> None:
        self.logger = logger
        self.max_batch_size = 1
        # Before version 8, these were the builder's and not the config's.
        self.max_workspace_size = 0
        self.fp16_mode = False
        self.int8_mode = False
        self._log = Log(logger)

    def create_network(self, flags: int = 0) -> INetworkDefinition:
        return INetworkDefinition(self, flags)

    def create_builder_config(self) -> IBuilderConfig:
        return IBuilderConfig(self._log)

    def create_optimization_profile(self) -> IOptimizationProfile:
        return IOptimizationProfile()

    def get_plugin_registry(self) -> IPluginRegistry:
        return IPluginRegistry()

    def build_engine(self, network: INetworkDefinition, config: IBuilderConfig) -> ICudaEngine | None:
        try:
            return ICudaEngine(self._build(network, config), self._log)
        except ranvier.Error as error:
            self._log.error("Builder.build_engine", error)
            return None

    build_engine_with_config = build_engine

    def build_serialized_network(self, network: INetworkDefinition, config: IBuilderConfig) -> IHostMemory | None:
        try:
            return IHostMemory(self._build(network, config).serialize())
        except ranvier.Error as error:
            self._log.error("Builder.build_serialized_network", error)
            return None

    def build_cuda_engine(self, network: INetworkDefinition) -> ICudaEngine | None:
        config = self.create_builder_config()
        config.flags |= bool(self.fp16_mode) << BuilderFlag.FP16 | bool(self.int8_mode) << BuilderFlag.INT8
        return self.build_engine(network, config)

    def is_network_supported(self, network: INetworkDefinition, config: IBuilderConfig) -> bool:
        return self.build_engine(network, config) is not None

    def _build(self, network: INetworkDefinition, config: IBuilderConfig) -> ranvier.Engine:
        if self.max_batch_size != 1:
            self._log.ignore("Builder.max_batch_size", "the batch is an ordinary axis, which a profile describes")
        model, fixed = network._finished()
        for profile in config._profiles:
            _check_profile(profile, network)
        ranges = config._profiles[0]._shapes if config._profiles else {}
        metadata = to_metadata(config._profiles)
        metadata["tensorrt.name"] = network.name
        metadata["tensorrt.profiling_verbosity"] = config.profiling_verbosity.name
        device, precision = choose_device(self._log), self._precision(network, config)
        if device == "cpu" and precision in ("fp16", "bf16"):
            self._log.warn(f"Precision {precision} is saved with the engine, but a CPU computes in float32.")
        return ranvier.build(model, device=device, precision=precision, shapes=ranges | fixed, metadata=metadata)

    def _precision(self, network: INetworkDefinition, config: IBuilderConfig) -> str:
        flags = [flag for flag in BuilderFlag if config.get_flag(flag)]
        for flag in flags:
            if flag not in _PRECISIONS:
                self._log.ignore(str(flag), NO_CALIBRATION if flag in _CALIBRATED else "it has no meaning in Ranvier")
        if network.get_flag(NetworkDefinitionCreationFlag.STRONGLY_TYPED):
            flags = [flag for flag in flags if flag == BuilderFlag.TF32]
        return next((name for flag, name in _PRECISIONS.items() if flag in flags), "fp32")


def _check_profile(profile: IOptimizationProfile, network: INetworkDefinition) -> None:
    inputs = {tensor.name: tensor for tensor in network._inputs}
    for name in profile._shapes | profile._values:
        if name not in inputs:
            raise ranvier.Error(f"a profile names '{name}', but the network's inputs are {list(inputs)}")
    for name, bounds in profile._shapes.items():
        tensor = inputs[name]
        has_rank = tensor._shape is not None or network._port_of(tensor).shape is not None
        for shape in bounds:
            check_shape(name, shape, tensor.shape if has_rank else None)
