from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ranvier._build import Model, build
from ranvier._core import Engine, Error, gpus
from ranvier.tensorflow._convert import to_onnx

ENGINE_FILE = "model.engine"


class TrtPrecisionMode:
    FP32 = "FP32"
    FP16 = "FP16"
    INT8 = "INT8"


class TrtConversionParams(NamedTuple):
    """Only `precision_mode` has any effect."""

    max_workspace_size_bytes: int = 1 << 30
    precision_mode: str = TrtPrecisionMode.FP32
    minimum_segment_size: int = 3
    maximum_cached_engines: int = 1
    use_calibration: bool = True
    allow_build_at_runtime: bool = True


DEFAULT_TRT_CONVERSION_PARAMS = TrtConversionParams()


class TrtGraphConverterV2:
    """TF-TRT's converter. The whole graph becomes one engine for all shapes, and that engine is what it saves.

    The arguments about segments, caches, profiles and the workspace are accepted, and have no effect. `device` is by
    default "cuda" where there is a GPU, and else "cpu".
    """

    def __init__(
        self,
        input_saved_model_dir: str | os.PathLike[str] | None = None,
        input_saved_model_tags: Sequence[str] | None = None,
        input_saved_model_signature_key: str | None = None,
        use_dynamic_shape: bool | None = None,
        dynamic_shape_profile_strategy: str | None = None,
        max_workspace_size_bytes: int | None = None,
        precision_mode: str = TrtPrecisionMode.FP32,
        minimum_segment_size: int = 3,
        maximum_cached_engines: int = 1,
        use_calibration: bool = True,
        allow_build_at_runtime: bool = True,
        conversion_params: Any = None,
        *,
        device: str | None = None,
    ) -> None:
        if input_saved_model_dir is None:
            raise Error("input_saved_model_dir is required")
        mode = str(conversion_params.precision_mode if conversion_params else precision_mode).upper()
        if mode == TrtPrecisionMode.INT8:
            raise Error("precision_mode INT8 is not supported, as Ranvier does not calibrate; use FP16")
        if mode not in (TrtPrecisionMode.FP32, TrtPrecisionMode.FP16):
            raise Error(f"precision_mode is '{mode}': expected FP32 or FP16")
        self._source = (input_saved_model_dir, None, None, input_saved_model_signature_key, input_saved_model_tags)
        self._options: dict[str, Any] = {"precision": mode.lower(), "device": device or ("cuda" if gpus() else "cpu")}
        self._model: Model | None = None
        self._engine: Engine | None = None

    def convert(self, calibration_input_fn: object = None) -> Callable[..., dict[str, Any]]:
        """Compile, and give a function that is called as the signature is."""
        if calibration_input_fn is not None:
            raise Error("calibration_input_fn is for INT8, which is not supported")
        self._model = Model(to_onnx(*self._source, {}))
        self._engine = build(self._model, **self._options)
        return self._call

    def build(self, input_fn: Callable[[], Iterable[Any]]) -> None:
        """Run each input that `input_fn` yields, so that a GPU's kernels are tuned for those shapes and saved."""
        for given in input_fn():
            if isinstance(given, Mapping):
                self._call(**given)
            else:
                self._call(*(given if isinstance(given, list | tuple) else [given]))

    def save(
        self,
        output_saved_model_dir: str | os.PathLike[str],
        save_gpu_specific_engines: bool = True,
        options: object = None,
    ) -> None:
        """Write `model.engine` into the folder. `ranvier.load` opens that file; `tf.saved_model.load` cannot."""
        engine, folder = self._converted(), Path(output_saved_model_dir)
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise Error(f"cannot make the folder {folder}: {error.strerror}") from error
        engine.save(folder / ENGINE_FILE)

    def summary(
        self, line_length: int = 160, detailed: bool = True, print_fn: Callable[[str], object] | None = None
    ) -> None:
        engine, show = self._converted(), print_fn or print
        show(f"One engine of {len(engine.steps)} steps holds the whole graph.")
        for kind, ports in (("input", engine.inputs), ("output", engine.outputs)):
            for port in ports:
                show(f"{kind} {port.name}: {port.dtype} {port.shape}")

    def _converted(self) -> Engine:
        if self._engine is None:
            raise Error("call convert() first")
        return self._engine

    def _call(self, /, *arguments: Any, **named: Any) -> dict[str, Any]:
        import numpy as np
        import tensorflow as tf

        engine = self._converted()
        names = [port.name for port in engine.inputs]
        if len(arguments) > len(names):
            raise Error(f"the model takes {len(names)} inputs ({', '.join(names)}), but {len(arguments)} were given")
        given = {**dict(zip(names, arguments)), **named}
        outputs = engine.run({name: np.asarray(x) if tf.is_tensor(x) else x for name, x in given.items()})
        return {name: tf.convert_to_tensor(array) for name, array in outputs.items()}
