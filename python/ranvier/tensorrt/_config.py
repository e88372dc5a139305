from __future__ import annotations

import copy
from typing import Any

from ranvier.tensorrt._logger import Log
from ranvier.tensorrt._network import NO_CALIBRATION
from ranvier.tensorrt._profiles import IOptimizationProfile
from ranvier.tensorrt._types import (
    BuilderFlag,
    DeviceType,
    EngineCapability,
    HardwareCompatibilityLevel,
    IHostMemory,
    MemoryPoolType,
    PreviewFeature,
    ProfilingVerbosity,
    Resource,
)

_NO_DLA = "DLA is not supported"
_OWN_CHOICE = "Ranvier chooses its kernels by itself"
_OWN_CACHE = "an engine file holds its own caches"

# What can be set and read back but has no effect: its default, and why.
_IGNORED: dict[str, tuple[object, str]] = {
    "int8_calibrator": (None, NO_CALIBRATION),
    "quantization_flags": (0, NO_CALIBRATION),
    "default_device_type": (DeviceType.GPU, _NO_DLA),
    "DLA_core": (-1, _NO_DLA),
    "builder_optimization_level": (3, _OWN_CHOICE),
    "avg_timing_iterations": (1, _OWN_CHOICE),
    "min_timing_iterations": (1, _OWN_CHOICE),
    "max_num_tactics": (-1, _OWN_CHOICE),
    "max_aux_streams": (-1, _OWN_CHOICE),
    "algorithm_selector": (None, _OWN_CHOICE),
    "profile_stream": (0, _OWN_CHOICE),
    "engine_capability": (EngineCapability.STANDARD, "there is no safety runtime"),
    "hardware_compatibility_level": (HardwareCompatibilityLevel.NONE, "every engine loads on any machine"),
    "plugins_to_serialize": ([], "an engine never holds a plugin"),
    "progress_monitor": (None, "a build takes seconds"),
}


class ITimingCache(Resource):
    """Keeps the bytes that it was made from, so that a script that saves it again loses nothing."""

    def __init__(self, contents: bytes) -> None:
        self._contents = contents

    def serialize(self) -> IHostMemory:
        return IHostMemory(self._contents)

    def combine(self, input_cache: ITimingCache, ignore_mismatch: bool) -> bool:
        self._contents = self._contents or input_cache._contents
        return True

    def reset(self) -> bool:
        self._contents = b""
        return True


class IBuilderConfig(Resource):
    def __init__(self, log: Log) -> None:
        self._log = log
        self.reset()

    def reset(self) -> None:
        self.flags = 1 << BuilderFlag.TF32
        self.profiling_verbosity = ProfilingVerbosity.LAYER_NAMES_ONLY
        self._profiles: list[IOptimizationProfile] = []
        self._pool_limits: dict[MemoryPoolType, int] = {}
        self._preview_features: dict[PreviewFeature, bool] = {}
        self._tactic_sources = 0
        self._timing_cache: ITimingCache | None = None
        self._calibration_profile: IOptimizationProfile | None = None
        for name, (default, _) in _IGNORED.items():
            setattr(self, name, copy.copy(default))

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _IGNORED and value != _IGNORED[name][0]:
            self._log.ignore(f"IBuilderConfig.{name}", _IGNORED[name][1])
        super().__setattr__(name, value)

    def set_flag(self, flag: BuilderFlag) -> None:
        self.flags |= 1 << flag

    def clear_flag(self, flag: BuilderFlag) -> None:
        self.flags &= ~(1 << flag)

    def get_flag(self, flag: BuilderFlag) -> bool:
        return bool(self.flags >> flag & 1)

    def add_optimization_profile(self, profile: IOptimizationProfile) -> int:
        self._profiles.append(profile)
        return len(self._profiles) - 1

    @property
    def num_optimization_profiles(self) -> int:
        return len(self._profiles)

    def set_memory_pool_limit(self, pool: MemoryPoolType, pool_size: int) -> None:
        self._log.ignore(f"The limit of {pool}", "a context takes the memory that it needs")
        self._pool_limits[pool] = pool_size

    def get_memory_pool_limit(self, pool: MemoryPoolType) -> int:
        return self._pool_limits.get(pool, 0)

    @property
    def max_workspace_size(self) -> int:
        return self.get_memory_pool_limit(MemoryPoolType.WORKSPACE)

    @max_workspace_size.setter
    def max_workspace_size(self, size: int) -> None:
        self.set_memory_pool_limit(MemoryPoolType.WORKSPACE, size)

    def create_timing_cache(self, serialized_timing_cache: bytes) -> ITimingCache:
        return ITimingCache(bytes(serialized_timing_cache))

    def set_timing_cache(self, cache: ITimingCache, ignore_mismatch: bool) -> bool:
        if cache._contents:
            self._log.ignore("The timing cache", _OWN_CACHE)
        self._timing_cache = cache
        return True

    def get_timing_cache(self) -> ITimingCache | None:
        return self._timing_cache

    def set_calibration_profile(self, profile: IOptimizationProfile) -> bool:
        self._log.ignore("The calibration profile", NO_CALIBRATION)
        self._calibration_profile = profile
        return True

    def get_calibration_profile(self) -> IOptimizationProfile | None:
        return self._calibration_profile

    def set_tactic_sources(self, tactic_sources: int) -> bool:
        self._log.ignore("The choice of tactic sources", _OWN_CHOICE)
        self._tactic_sources = tactic_sources
        return True

    def get_tactic_sources(self) -> int:
        return self._tactic_sources

    def set_preview_feature(self, feature: PreviewFeature, enable: bool) -> None:
        if enable:
            self._log.ignore(str(feature), _OWN_CHOICE)
        self._preview_features[feature] = enable

    def get_preview_feature(self, feature: PreviewFeature) -> bool:
        return self._preview_features.get(feature, False)

    def can_run_on_DLA(self, layer: object) -> bool:
        return False

    def set_device_type(self, layer: object, device_type: DeviceType) -> None:
        if device_type == DeviceType.DLA:
            self._log.ignore("A layer's device", _NO_DLA)
