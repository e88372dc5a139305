"""Complex numbers and Fourier transforms. A complex tensor is held with one more axis, of size 2."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ranvier.tensorflow._arithmetic import atan2
from ranvier.tensorflow._scope import (
    Handlers,
    Scope,
    Value,
    onnx_type,
    zero_of,
)

# Each of these does to the real and the imaginary parts what it would do to either alone.
PART_BY_PART = {
    *("Reshape", "ExpandDims", "Squeeze", "Transpose", "StridedSlice", "Slice", "GatherV2", "ReverseV2", "Roll"),
    *("ConcatV2", "Pack", "Unpack", "Split", "SplitV", "Pad", "PadV2", "MirrorPad", "Tile", "BroadcastTo", "Fill"),
    *("ZerosLike", "EnsureShape", "Select", "SelectV2", "Add", "AddV2", "AddN", "Sub", "Neg", "Sum", "Mean"),
}
# And these only look at the shape.
OF_ONE_PART = {"Shape", "ShapeN", "Size", "Rank"}


def parts(s: Scope, x: Any) -> list[str]:
    return [s("Gather", x, part, axis=-1) for part in (0, 1)]


def join(s: Scope, real: Any, imaginary: Any) -> str:
    shape = s("Shape", s("Add", real, imaginary))
    return s("Concat", *(s("Unsqueeze", s("Expand", part, shape), [-1]) for part in (real, imaginary)), axis=-1)


def _number(x: Value, *numbers: float) -> Any:
    return np.array(numbers, x.dtype.real_dtype.as_numpy_dtype).squeeze()


def _conjugate(s: Scope, x: Value) -> str:
    return s("Mul", x, _number(x, 1, -1))


def _multiply(s: Scope, x: Any, y: Any) -> str:
    (a, b), (c, d) = parts(s, x), parts(s, y)
    return join(s, s("Sub", s("Mul", a, c), s("Mul", b, d)), s("Add", s("Mul", a, d), s("Mul", b, c)))


def _divide(s: Scope, op: Any, x: Value, y: Value) -> str:
    return s("Div", _multiply(s, x, _conjugate(s, y)), s("ReduceSumSquare", y, [-1]))


def _exp(s: Scope, op: Any, x: Value) -> str:
    real, angle = parts(s, x)
    return join(s, *(s("Mul", s("Exp", real), s(wave, angle)) for wave in ("Cos", "Sin")))


def _cast(s: Scope, op: Any, x: Value) -> str:
    to = op.outputs[0].dtype
    if not to.is_complex:
        return s.cast(parts(s, x)[0], to)
    converted = s("Cast", x, to=onnx_type(to.real_dtype))
    return converted if x.dtype.is_complex else join(s, converted, zero_of(to.real_dtype))


def _transform(axes: int, inverse: int) -> Callable[..., str]:
    def convert(s: Scope, op: Any, x: Value) -> str:
        result = x.name
        for axis in range(x.rank - axes, x.rank):
            result = s("DFT", result, axis=axis, inverse=inverse)
        return result

    return convert


def _from_real(axes: int) -> Callable[..., str]:
    def convert(s: Scope, op: Any, x: Value, lengths: Value) -> str:
        result = s("Unsqueeze", x, [-1])
        for back in range(1, axes + 1):
            length = s("Gather", s.index(lengths), -back)
            result = s("DFT", result, length, axis=x.rank - back, onesided=int(back == 1))
        return result

    return convert


def _to_real(axes: int) -> Callable[..., str]:
    def convert(s: Scope, op: Any, x: Value, lengths: Value) -> str:
        result = x.name
        for back in range(axes, 1, -1):
            result = s("DFT", result, s("Gather", s.index(lengths), -back), axis=x.rank - back, inverse=1)
        # The upper half of the spectrum is the conjugate of the lower, backwards.
        length = s("Gather", s.index(lengths), -1)
        bins = s("Range", 0, length, 1)
        mirrored = s("Min", bins, s("Sub", length, bins))
        signs = s("Where", s("Unsqueeze", s("Equal", mirrored, bins), [1]), _number(x, 1, 1), _number(x, 1, -1))
        whole = s("Mul", s("Gather", result, mirrored, axis=-2), signs)
        return parts(s, s("DFT", whole, axis=x.rank - 1, inverse=1))[0]

    return convert


_RANKS = {"": 1, "2D": 2, "3D": 3}

# For nodes with a complex input or output.
COMPLEX: Handlers = {
    "Complex": lambda s, op, real, imaginary: join(s, real, imaginary),
    "Cast": _cast,
    "Real": lambda s, op, x: parts(s, x)[0],
    "Imag": lambda s, op, x: parts(s, x)[1],
    "ComplexAbs": lambda s, op, x: s("ReduceL2", x, [-1], keepdims=0),
    "Angle": lambda s, op, x: atan2(s, parts(s, x)[1], parts(s, x)[0], x.dtype.real_dtype),
    "Conj": lambda s, op, x: _conjugate(s, x),
    "Mul": lambda s, op, x, y: _multiply(s, x, y),
    "Square": lambda s, op, x: _multiply(s, x, x),
    "RealDiv": _divide,
    "Exp": _exp,
    **{"FFT" + name: _transform(axes, 0) for name, axes in _RANKS.items()},
    **{"IFFT" + name: _transform(axes, 1) for name, axes in _RANKS.items()},
    **{"RFFT" + name: _from_real(axes) for name, axes in _RANKS.items()},
    **{"IRFFT" + name: _to_real(axes) for name, axes in _RANKS.items()},
}
