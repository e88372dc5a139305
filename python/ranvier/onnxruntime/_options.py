from __future__ import annotations

import enum
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

import ranvier
from ranvier.onnxruntime._errors import Fail

CPU = "CPUExecutionProvider"
_ON_GPU = ["TensorrtExecutionProvider", "CUDAExecutionProvider"]

Providers = Sequence[str | tuple[str, Mapping[str, Any]]]


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL, ORT_ENABLE_BASIC, ORT_ENABLE_EXTENDED, ORT_ENABLE_LAYOUT, ORT_ENABLE_ALL = 0, 1, 2, 3, 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL, ORT_PARALLEL = range(2)


class ExecutionOrder(enum.IntEnum):
    DEFAULT, PRIORITY_BASED, MEMORY_EFFICIENT = range(3)


class SessionOptions:
    """Those that only steer ONNX Runtime's own machinery can be set and read back, and change nothing."""

    def __init__(self) -> None:
        self.intra_op_num_threads = 0
        self.enable_profiling = False
        self.profile_file_prefix = "onnxruntime_profile_"
        self._free_dimensions: dict[str, int] = {}

        self.inter_op_num_threads = 0
        self.graph_optimization_level = GraphOptimizationLevel.ORT_ENABLE_ALL
        self.execution_mode = ExecutionMode.ORT_SEQUENTIAL
        self.execution_order = ExecutionOrder.DEFAULT
        self.optimized_model_filepath = ""
        self.enable_cpu_mem_arena = True
        self.enable_mem_pattern = True
        self.enable_mem_reuse = True
        self.use_deterministic_compute = False
        self.log_severity_level = -1
        self.log_verbosity_level = 0
        self.logid = ""
        self._entries: dict[str, str] = {}

    def add_free_dimension_override_by_name(self, name: str, value: int) -> None:
        self._free_dimensions[name] = value

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        if key not in self._entries:
            raise RuntimeError(f"SessionOptions does not have configuration with key: {key}")
        return self._entries[key]

    def register_custom_ops_library(self, path: str) -> NoReturn:
        raise Fail(f"cannot load '{path}': Ranvier does not run ONNX Runtime's custom operator libraries")


class RunOptions:
    def __init__(self) -> None:
        self.log_severity_level = -1
        self.log_verbosity_level = 0
        self.logid = ""
        self.only_execute_path_to_fetches = False
        self._entries: dict[str, str] = {}
        self._terminate = False
        self._cancels: list[Callable[[], None]] = []  # of the runs in progress

    @property
    def terminate(self) -> bool:
        """Setting it, from any thread, makes the runs that have these options fail."""
        return self._terminate

    @terminate.setter
    def terminate(self, terminate: bool) -> None:
        self._terminate = terminate
        if terminate:
            for cancel in self._cancels.copy():
                cancel()

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return self._entries[key]


def get_all_providers() -> list[str]:
    return [*_ON_GPU, CPU]


def get_available_providers() -> list[str]:
    return get_all_providers() if ranvier.gpus() else [CPU]


def get_device() -> str:
    return "CPU" if get_available_providers() == [CPU] else "GPU"


def set_default_logger_severity(severity: int) -> None:
    """Ranvier logs nothing here: it raises, or warns through Python's `warnings`."""


def set_default_logger_verbosity(verbosity: int) -> None:
    """As `set_default_logger_severity`."""


def disable_telemetry_events() -> None:
    """There are none."""


def preload_dlls(cuda: bool = True, cudnn: bool = True, msvc: bool = True, directory: str | None = None) -> None:
    """Ranvier finds NVIDIA's libraries by itself."""


def usable_providers(
    providers: Providers | None, provider_options: Sequence[Mapping[str, Any]] | None
) -> dict[str, dict[str, str]]:
    """Those asked for that are available, with their options, and last the CPU."""
    asked = [providers] if isinstance(providers, str) else list(providers or ())
    if provider_options and len(provider_options) != len(asked):
        raise ValueError("'providers' and 'provider_options' should be the same length if both are given.")
    # Looking for a GPU loads NVIDIA's libraries.
    available = [CPU] if asked in ([], [CPU]) else get_available_providers()
    usable = {}
    for provider, options in zip(asked, provider_options or [{}] * len(asked)):
        name, options = (provider, options) if isinstance(provider, str) else provider
        if name in available:
            usable[name] = {key: str(value) for key, value in (options or {}).items()}
        else:
            message = f"Specified provider '{name}' is not in available provider names: {', '.join(available)}"
            warnings.warn(message, stacklevel=4)
    return usable | {CPU: usable.get(CPU, {})}


def device_and_precision(providers: dict[str, dict[str, str]]) -> tuple[str, str]:
    name, options = next(iter(providers.items()))
    if name == CPU:
        return "cpu", "fp32"

    def is_on(key: str, default: str = "0") -> bool:
        return options.get(key, default).lower() in ("1", "true")

    narrow = "fp16" if is_on("trt_fp16_enable") else "bf16" if is_on("trt_bf16_enable") else None
    return f"cuda:{options.get('device_id', 0)}", narrow or ("tf32" if is_on("use_tf32", "1") else "fp32")
