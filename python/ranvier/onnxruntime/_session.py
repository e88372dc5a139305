from __future__ import annotations

import json
import os
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np

import ranvier
from ranvier import _core
from ranvier.onnxruntime._binding import IOBinding
from ranvier.onnxruntime._errors import BindingError, Fail, InvalidArgument, InvalidProtobuf, MissingInput, NoSuchFile
from ranvier.onnxruntime._metadata import ModelMetadata, NodeArg, describe
from ranvier.onnxruntime._options import Providers, RunOptions, SessionOptions, device_and_precision, usable_providers
from ranvier.onnxruntime._values import OrtValue

AnyContext = TypeVar("AnyContext", ranvier.Context, _core.AddressContext)
Result = TypeVar("Result")


class _Pool(Generic[AnyContext]):
    """Lends a context to each run, so that any number of threads may run at once."""

    def __init__(self, make: Callable[[], AnyContext], profiling: bool) -> None:
        self._make: Callable[[], AnyContext] = make
        self._idle: list[AnyContext] = []
        self.profiling = profiling

    def run(self, work: Callable[[AnyContext], Result], options: RunOptions | None) -> Result:
        try:
            context = self._idle.pop()
        except IndexError:
            context = self._make()
            context.set_profiling(self.profiling)
        cancels = [] if options is None else options._cancels
        cancels.append(cancel := context.cancel)
        try:
            if options is not None and options.terminate:
                raise ranvier.Error("Exiting due to terminate flag being set to true.")
            return work(context)
        finally:
            cancels.remove(cancel)
            self._idle.append(context)

    def end_profiling(self) -> list[ranvier.Step]:
        timed, self._idle, self.profiling = self._idle, [], False
        return [step for context in timed for step in context.profile()]


class InferenceSession:
    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **kwargs: Any,
    ) -> None:
        self._sess_options = sess_options or SessionOptions()
        if self._sess_options.optimized_model_filepath:
            warnings.warn(
                "optimized_model_filepath is ignored: `ranvier simplify` writes a simpler model", stacklevel=2
            )
        if isinstance(path_or_bytes, bytes):
            self._model_path = None
        elif not os.path.isfile(path := os.fspath(path_or_bytes)):
            raise NoSuchFile(f"Load model from {path} failed: File doesn't exist")
        else:
            self._model_path = path
        try:
            self._model = ranvier.Model(path_or_bytes)
        except ranvier.Error as error:
            raise InvalidProtobuf(error) from error
        self._build(providers, provider_options)

    def _build(self, providers: Providers | None, provider_options: Sequence[Mapping[str, Any]] | None) -> None:
        options = self._sess_options
        usable = usable_providers(providers, provider_options)
        device, precision = device_and_precision(usable)
        fixed: dict[str, Any] = {}
        for port in self._model.inputs:
            described = describe(port, port, options._free_dimensions).shape
            if described and tuple(described) != port.shape and all(isinstance(size, int) for size in described):
                fixed[port.name] = described
        try:
            threads = options.intra_op_num_threads or None
            engine = ranvier.build(self._model, device=device, threads=threads, precision=precision, shapes=fixed)
        except ranvier.Error as error:
            raise Fail(error) from error

        self._providers = usable
        self._device = device
        self._engine = engine
        self._profiling = options.enable_profiling
        self._contexts = _Pool(engine.context, self._profiling)
        self._bound_contexts = _Pool(lambda: _core.address_context(engine), self._profiling)
        self._input_ports = {port.name: port for port in engine.inputs + self._model._core.inputs_with_default()}
        self._input_types = _tensor_types(list(self._input_ports.values()))
        self._output_types = _tensor_types(engine.outputs)
        self._output_indices = {port.name: index for index, port in enumerate(engine.outputs)}
        self._inputs_meta = self._describe(self._model.inputs, engine.inputs)
        self._outputs_meta = self._describe(self._model.outputs, engine.outputs)

    def _describe(self, declared: list[ranvier.Port], compiled: list[ranvier.Port]) -> list[NodeArg]:
        return [describe(*pair, self._sess_options._free_dimensions) for pair in zip(declared, compiled)]

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: RunOptions | None = None
    ) -> list[Any]:
        for name in output_names or ():
            if name not in self._output_indices:
                raise InvalidArgument(f"Invalid output name:{name}; the outputs are {list(self._output_indices)}")
        try:
            if run_options is None and not self._profiling:
                outputs = self._engine.run(input_feed)
            else:
                outputs = self._contexts.run(lambda context: context.run(input_feed), run_options)
        except ranvier.Error as error:
            raise self._blame(error, input_feed) from error
        return [outputs[name] for name in output_names or self._output_indices]

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        return list(map(OrtValue.ortvalue_from_numpy, self.run(output_names, input_dict_ort_values, run_options)))

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], None],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        def work() -> None:
            try:
                outputs, message = self.run(output_names, input_feed, run_options), ""
            except ranvier.Error as error:
                outputs, message = [], str(error)
            callback(outputs, user_data, message)

        self._background.submit(work)

    @cached_property
    def _background(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(1)

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: RunOptions | None = None) -> None:
        try:
            self._bound_contexts.run(iobinding._run, run_options)
        except ranvier.Error as error:
            raise BindingError(*error.args) from error

    def _blame(self, error: ranvier.Error, feed: Mapping[str, Any]) -> ranvier.Error:
        """The exception that ONNX Runtime would have raised, with Ranvier's account of the cause."""
        missing = [port.name for port in self._engine.inputs if not port.is_optional and port.name not in feed]
        if missing:
            return MissingInput(f"Required inputs ({missing}) are missing from input feed ({list(feed)}).")
        fits = all(name in self._input_ports and _fits(self._input_ports[name], feed[name]) for name in feed)
        return Fail(error) if fits else InvalidArgument(error)

    def get_inputs(self) -> list[NodeArg]:
        return self._inputs_meta

    def get_outputs(self) -> list[NodeArg]:
        return self._outputs_meta

    def get_overridable_initializers(self) -> list[NodeArg]:
        ports = self._model._core.inputs_with_default()
        return self._describe(ports, ports)

    def get_modelmeta(self) -> ModelMetadata:
        return ModelMetadata(**self._model._core.header(), custom_metadata_map=self._engine.metadata)

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def get_providers(self) -> list[str]:
        return list(self._providers)

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return self._providers

    def set_providers(
        self, providers: Providers | None = None, provider_options: Sequence[Mapping[str, Any]] | None = None
    ) -> None:
        self._build(providers, provider_options)

    def disable_fallback(self) -> None:
        """A run that fails is never tried again on another device."""

    def enable_fallback(self) -> None:
        """As `disable_fallback`."""

    def end_profiling(self) -> str:
        """Writes a Chrome trace with one event for each step's total time, and gives its path."""
        if not self._profiling:
            return ""
        self._profiling = False
        events, start = [], 0.0
        for step in self._contexts.end_profiling() + self._bound_contexts.end_profiling():
            name = f"{' + '.join(step.nodes) or step.kernel}_kernel_time"
            details = {"op_name": step.kernel, "provider": self.get_providers()[0], "calls": step.calls}
            timing = {"ph": "X", "pid": os.getpid(), "tid": 0, "ts": start, "dur": step.seconds * 1e6}
            events.append({"cat": "Node", "name": name, **timing, "args": details})
            start += step.seconds * 1e6
        path = f"{self._sess_options.profile_file_prefix}_{time.strftime('%Y-%m-%d_%H-%M-%S')}.json"
        with open(path, "w", encoding="utf-8") as file:
            json.dump(events, file)
        return path


def _tensor_types(ports: list[ranvier.Port]) -> dict[str, Any]:
    plain = [port for port in ports if not (port.is_sequence or port.is_optional) and port.key_dtype is None]
    return {port.name: port.dtype for port in plain if port.dtype not in (None, object)}


def _fits(port: ranvier.Port, value: object) -> bool:
    if port.is_sequence or port.is_optional or port.key_dtype is not None:
        return True
    try:
        array = np.asarray(value)
    except ValueError:
        return False
    if isinstance(value, np.ndarray | np.generic | OrtValue) and port.dtype not in (array.dtype, object):
        return False
    if port.shape is None:
        return True
    return array.ndim == len(port.shape) and all(isinstance(b, str) or a == b for a, b in zip(array.shape, port.shape))
