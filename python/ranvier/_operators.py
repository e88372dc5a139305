from __future__ import annotations

import traceback
from collections.abc import Callable
from typing import Any, Protocol, runtime_checkable

from ranvier import _core
from ranvier._core import Error

# The name of an element type, a shape, and the bytes or the strings.
Packed = tuple[str, list[int], bytes | list[str]]


@runtime_checkable
class FunctionProto(Protocol):
    """What Ranvier needs of `onnx.FunctionProto`, which it does not import."""

    name: str
    domain: str
    node: Any

    def SerializeToString(self) -> bytes: ...


def register_operator(
    definition: FunctionProto | Callable[..., Any],
    *,
    name: str | None = None,
    domain: str | None = None,
    version: int = 1,
) -> None:
    """Define an operator for every later `build` and `load` of this process, in place of any earlier definition.

    Args:
        definition: an `onnx.FunctionProto`, which is compiled with the model and saved in its engine. Or a callback,
            which takes the inputs as NumPy arrays and the attributes as keywords, and gives an array or a tuple.
        name: the node's `op_type`; by default, the function's own name.
        domain: by default the ONNX function's own, and for a callback the standard one.
        version: the first version of the domain that it serves.
    """
    if not isinstance(version, int) or not 1 <= version < 2**31:
        raise Error(f"version is {version!r}: expected a whole number from 1 up")
    if isinstance(definition, FunctionProto) and hasattr(definition, "opset_import"):
        own_name, own_domain = definition.name, definition.domain
        body: bytes | _Callback = definition.SerializeToString()
    elif callable(definition):
        own_name, own_domain = getattr(definition, "__name__", ""), ""
        body = _Callback(definition)
    else:
        raise Error(f"definition has type {type(definition).__name__}: expected an onnx.FunctionProto or a callback")
    name = own_name if name is None else name
    domain = own_domain if domain is None else domain
    if name in ("", "<lambda>"):
        raise Error("the operator has no name; give it one with name=")
    _core.register_operator("" if domain == "ai.onnx" else domain, name, version, body)


class _Callback:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def __call__(self, inputs: list[Packed | None], attributes: dict[str, Packed], count: int) -> list[Packed] | str:
        try:
            results = self._function(
                *(None if packed is None else _unpack(packed) for packed in inputs),
                **{name: _attribute(packed) for name, packed in attributes.items()},
            )
            if results is None:
                return "its callback returned None"
            if not isinstance(results, tuple):
                results = (results,)
            if len(results) < count:
                return f"the node has {count} outputs, but its callback gave {len(results)}"
            return [_pack(result) for result in results[:count]]
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            return f"its callback raised {type(error).__name__}: {error} ({place.filename}, line {place.lineno})"


def _unpack(packed: Packed) -> Any:
    import ml_dtypes  # noqa: F401  (it teaches NumPy the names of the narrow types)
    import numpy as np

    dtype, shape, contents = packed
    if isinstance(contents, list):
        return np.array(contents, dtype=object).reshape(shape)
    return np.frombuffer(bytearray(contents), dtype=dtype).reshape(shape)


def _attribute(packed: Packed) -> Any:
    array = _unpack(packed)
    return array.tolist() if array.ndim <= 1 and packed[0] in ("int64", "float32", "string") else array


def _pack(result: Any) -> Packed:
    import numpy as np

    array = np.asarray(result)
    if array.dtype.kind in "OUST":
        texts = [text.decode(errors="surrogateescape") if isinstance(text, bytes) else text for text in array.flat]
        return "string", list(array.shape), texts
    return array.dtype.name, list(array.shape), array.astype(array.dtype.newbyteorder("="), copy=False).tobytes()
