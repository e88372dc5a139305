from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ranvier import _core
from ranvier.onnxruntime._errors import BindingError
from ranvier.onnxruntime._values import Array, OrtValue, allocate, device_named, to_dtype

if TYPE_CHECKING:
    from ranvier.onnxruntime._session import InferenceSession

_UNBOUND = (0, 0)


class IOBinding:
    """Inputs are read where they lie, on every run. An output goes to its buffer, or else is made anew."""

    def __init__(self, session: InferenceSession) -> None:
        self._session = session
        self._inputs: dict[str, tuple[int, str, tuple[int, ...], OrtValue]] = {}
        self._outputs: dict[str, OrtValue | str] = {}  # a buffer, or the device on which to make one
        self._slots = [_UNBOUND] * len(session._output_indices)
        self._results: list[OrtValue] = []

    def bind_cpu_input(self, name: str, arr_on_cpu: Array) -> None:
        self.bind_ortvalue_input(name, OrtValue.ortvalue_from_numpy(arr_on_cpu))

    def bind_input(
        self, name: str, device_type: str, device_id: int, element_type: Any, shape: Sequence[int], buffer_ptr: int
    ) -> None:
        device = device_named(device_type, device_id)
        self.bind_ortvalue_input(name, OrtValue(to_dtype(element_type), shape, int(buffer_ptr), device, None))

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._reachable(name, ortvalue._device)
        _check_type("input", name, ortvalue, self._session._input_types)
        self._inputs[name] = ortvalue._address, name, ortvalue._shape, ortvalue

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        device = self._reachable(name, device_named(device_type, device_id))
        if buffer_ptr is None:
            _check_type("output", name, None, self._session._output_types)
            self._outputs[name] = device
            self._slots[self._session._output_indices[name]] = _UNBOUND
        elif element_type is None or shape is None:
            raise ValueError("`element_type` and `shape` are to be provided if pre-allocated memory is provided")
        else:
            self.bind_ortvalue_output(name, OrtValue(to_dtype(element_type), shape, int(buffer_ptr), device, None))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._reachable(name, ortvalue._device)
        _check_type("output", name, ortvalue, self._session._output_types)
        self._outputs[name] = ortvalue
        self._slots[self._session._output_indices[name]] = ortvalue._address, ortvalue.tensor_size_in_bytes()

    def get_outputs(self) -> list[OrtValue]:
        """Of the last run, in the order in which they were bound."""
        return self._results.copy()

    def copy_outputs_to_cpu(self) -> list[Array]:
        return [value.numpy().copy() for value in self._results]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._outputs.clear()
        self._slots = [_UNBOUND] * len(self._slots)
        self._results = []

    def synchronize_inputs(self) -> None:
        """A run waits for the device by itself."""

    def synchronize_outputs(self) -> None:
        """A run has ended when its call returns."""

    def _reachable(self, name: str, device: str) -> str:
        if device not in ("cpu", self._session._device):
            raise BindingError(f"'{name}' is bound on {device}, but the session runs on {self._session._device}")
        return device

    def _run(self, context: _core.AddressContext) -> None:
        if not self._outputs:
            raise BindingError("no output is bound")
        self._results = []
        context.run(list(self._inputs.values()), self._slots, None)
        results = []
        for name, bound in self._outputs.items():
            index = self._session._output_indices[name]
            if isinstance(bound, str):
                results.append(allocate(self._session._output_types[name], context.shape(index), bound))
                context.copy(index, results[-1]._address)
            elif (shape := context.shape(index)) == bound._shape:
                results.append(bound)
            else:
                raise BindingError(f"output '{name}' has the shape {list(shape)}, but was bound as {bound.shape()}")
        self._results = results


def _check_type(role: str, name: str, value: OrtValue | None, types: dict[str, Any]) -> None:
    if name not in types:
        raise BindingError(f"the model has no {role} '{name}' that is a tensor of numbers; it has {list(types)}")
    if value is not None and value._dtype != types[name]:
        raise BindingError(f"{role} '{name}' is bound as {value._dtype}, but the model has {types[name]}")
