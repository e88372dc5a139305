"""A parsed model, with the changes that scripts make to its inputs and outputs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

import ranvier
from ranvier._build import Source
from ranvier.tensorrt._logger import Log
from ranvier.tensorrt._profiles import to_sizes
from ranvier.tensorrt._types import (
    ELEMENT_TYPES,
    DataType,
    Dims,
    LayerType,
    NotOffered,
    Resource,
    TensorFormat,
    TensorLocation,
    data_type_of,
    dims_of,
)

if TYPE_CHECKING:
    from ranvier.tensorrt._builder import Builder

NO_LAYERS = "Ranvier does not build a network layer by layer; export the model to ONNX, and read it with OnnxParser"
NO_CALIBRATION = "Ranvier does not calibrate; a model that is quantised already runs as it is"
_NO_LAYER_PRECISION = "precision is not set by layer; sums, softmax, normalisation and sizes always stay wide"

_OPERATORS = {
    LayerType.ACTIVATION: "Relu Sigmoid Tanh LeakyRelu Elu Selu Softplus Clip HardSigmoid HardSwish Gelu",
    LayerType.CAST: "Cast",
    LayerType.CONCATENATION: "Concat",
    LayerType.CONSTANT: "Constant",
    LayerType.CONVOLUTION: "Conv",
    LayerType.DECONVOLUTION: "ConvTranspose",
    LayerType.ELEMENTWISE: "Add Sub Mul Div Pow Min Max And Or Xor Equal Greater Less",
    LayerType.GATHER: "Gather GatherElements GatherND",
    LayerType.IDENTITY: "Identity",
    LayerType.MATRIX_MULTIPLY: "MatMul Gemm",
    LayerType.NORMALIZATION: "LayerNormalization InstanceNormalization GroupNormalization",
    LayerType.POOLING: "MaxPool AveragePool",
    LayerType.REDUCE: "ReduceSum ReduceMean ReduceMax ReduceMin ReduceProd GlobalAveragePool",
    LayerType.RESIZE: "Resize Upsample",
    LayerType.SCALE: "BatchNormalization",
    LayerType.SHAPE: "Shape",
    LayerType.SHUFFLE: "Reshape Transpose Flatten Squeeze Unsqueeze",
    LayerType.SLICE: "Slice Split",
    LayerType.SOFTMAX: "Softmax",
    LayerType.UNARY: "Abs Neg Exp Log Sqrt Erf Sin Cos Floor Ceil Not",
}
_LAYER_TYPES = {operator: kind for kind, operators in _OPERATORS.items() for operator in operators.split()}


class ITensor:
    """A tensor of the model. Its `name` and `dtype` can be set, and an input's `shape`."""

    def __init__(self, network: INetworkDefinition, name: str) -> None:
        self.name = name
        self.location = TensorLocation.DEVICE
        self.is_execution_tensor = True
        self.is_shape_tensor = False
        self._network = network
        self._name_in_file = name
        self._dtype: DataType | None = None
        self._shape: tuple[int, ...] | None = None

    @property
    def dtype(self) -> DataType:
        return self._dtype or data_type_of(self._network._port_of(self))

    @dtype.setter
    def dtype(self, dtype: DataType) -> None:
        if dtype == DataType.INT8 != self.dtype or dtype not in ELEMENT_TYPES:
            self._network._log.ignore(f"The type {dtype} for '{self.name}'", NO_CALIBRATION)
        elif dtype != self.dtype:
            self._dtype = dtype

    @property
    def shape(self) -> Dims:
        return dims_of(self._network._port_of(self)) if self._shape is None else Dims(self._shape)

    @shape.setter
    def shape(self, shape: Sequence[int]) -> None:
        if self.is_network_input:
            self._shape = to_sizes(shape)
            self._network._inferred.clear()
        else:
            self._network._log.error("ITensor.shape", f"'{self.name}' is not an input, so its shape cannot be set")

    @property
    def allowed_formats(self) -> int:
        return 1 << TensorFormat.LINEAR

    @allowed_formats.setter
    def allowed_formats(self, formats: int) -> None:
        if not formats & self.allowed_formats:
            self._network._log.ignore(f"The format of '{self.name}'", "inputs and outputs are always row-major")

    @property
    def is_network_input(self) -> bool:
        return self in self._network._inputs

    @property
    def is_network_output(self) -> bool:
        return self in self._network._outputs

    def set_dynamic_range(self, min: float, max: float) -> bool:
        self._network._log.ignore("A dynamic range", NO_CALIBRATION)
        return True


class ILayer:
    """One node of the ONNX graph. An operator that has no kind of layer in TensorRT counts as a PLUGIN."""

    precision_is_set = False

    def __init__(
        self, network: INetworkDefinition, name: str, operator: str, inputs: Sequence[str], outputs: Sequence[str]
    ) -> None:
        self.name = name
        self.type = _LAYER_TYPES.get(operator, LayerType.PLUGIN)
        self._network = network
        self._inputs = inputs
        self._outputs = [output for output in outputs if output]
        self.num_inputs = len(self._inputs)
        self.num_outputs = len(self._outputs)

    def get_input(self, index: int) -> ITensor | None:
        return self._network._tensor(self._inputs[index]) if 0 <= index < self.num_inputs else None

    def get_output(self, index: int) -> ITensor | None:
        return self._network._tensor(self._outputs[index]) if 0 <= index < self.num_outputs else None

    @property
    def precision(self) -> DataType:
        return DataType.FLOAT

    @precision.setter
    def precision(self, precision: DataType) -> None:
        self._network._log.ignore("A layer's precision", _NO_LAYER_PRECISION)

    def set_output_type(self, index: int, dtype: DataType) -> None:
        self._network._log.ignore("A layer's output type", _NO_LAYER_PRECISION)


class INetworkDefinition(Resource):
    has_implicit_batch_dimension = False

    def __init__(self, builder: Builder, flags: int) -> None:
        self.builder = builder
        self.flags = flags
        self.name = "Unnamed Network 0"
        self._log = Log(builder.logger)
        self._source: Source = b""
        self._model: ranvier.Model | None = None
        self._tensors: dict[str, ITensor] = {}
        self._inputs: list[ITensor] = []
        self._outputs: list[ITensor] = []
        self._layers: list[ILayer] = []
        self._declared: dict[str, ranvier.Port] = {}  # the inputs
        self._inferred: dict[str, ranvier.Port] = {}  # other tensors, for the input shapes now in force

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("add_"):
            raise NotOffered(f"INetworkDefinition.{name}: {NO_LAYERS}")
        raise AttributeError(f"'INetworkDefinition' object has no attribute '{name}'")

    @property
    def num_inputs(self) -> int:
        return len(self._inputs)

    @property
    def num_outputs(self) -> int:
        return len(self._outputs)

    @property
    def num_layers(self) -> int:
        return len(self._layers)

    def __len__(self) -> int:
        return len(self._layers)

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, index: int) -> ILayer:
        return self._layers[index]

    def get_input(self, index: int) -> ITensor | None:
        return self._inputs[index] if self._has("input", index, self.num_inputs) else None

    def get_output(self, index: int) -> ITensor | None:
        return self._outputs[index] if self._has("output", index, self.num_outputs) else None

    def get_layer(self, index: int) -> ILayer | None:
        return self._layers[index] if self._has("layer", index, self.num_layers) else None

    def get_flag(self, flag: int) -> bool:
        return bool(self.flags >> flag & 1)

    def mark_output(self, tensor: ITensor) -> None:
        if tensor not in self._outputs:
            self._outputs.append(tensor)

    def unmark_output(self, tensor: ITensor) -> None:
        if tensor in self._outputs:
            self._outputs.remove(tensor)

    def _has(self, kind: str, index: int, count: int) -> bool:
        if not 0 <= index < count:
            self._log.error(f"INetworkDefinition.get_{kind}", f"there is no {kind} {index}; the network has {count}")
        return 0 <= index < count

    def _take(self, source: Source, model: ranvier.Model, outputs: list[ranvier.Port]) -> None:
        self._source, self._model, self._tensors = source, model, {}
        self._declared = {port.name: port for port in model.inputs}
        self._inferred = {port.name: port for port in outputs}
        self._inputs = [self._tensor(name) for name in self._declared]
        self._outputs = [self._tensor(name) for name in self._inferred]
        self._layers = [ILayer(self, *node) for node in model._core.nodes()]

    def _tensor(self, name: str) -> ITensor:
        return self._tensors.setdefault(name, ITensor(self, name))

    def _port_of(self, tensor: ITensor) -> ranvier.Port:
        name = tensor._name_in_file
        if name not in self._declared and name not in self._inferred:
            # Whoever asks about one tensor inside the model goes on to ask about the rest.
            wanted = self._outputs if tensor in self._outputs else [tensor]
            inner = [] if tensor in self._outputs else [output for layer in self._layers for output in layer._outputs]
            names = dict.fromkeys([each._name_in_file for each in wanted] + inner)
            model, shapes = self._edited(list(names))
            self._inferred |= {port.name: port for port in ranvier.build(model, shapes=shapes, threads=1).outputs}
        return self._declared.get(name) or self._inferred[name]

    def _edited(self, outputs: list[str], **edits: Any) -> tuple[ranvier.Model | bytes, dict[str, Any]]:
        """The model with these outputs and the shapes that were set, and those of them that `build` can fix."""
        if self._model is None:
            raise ranvier.Error("the network is empty, since no model has been parsed into it")
        if not outputs:
            raise ranvier.Error("the network has no outputs")
        fixed, edits["shapes"] = {}, {}
        for tensor in self._inputs:
            name, shape = tensor._name_in_file, tensor._shape
            declared = dims_of(self._declared[name])
            if shape is None or shape == declared:
                continue
            if -1 not in shape and len(shape) == len(declared) and all(a in (-1, b) for a, b in zip(declared, shape)):
                fixed[edits.get("rename", {}).get(name, name)] = shape
            else:
                edits["shapes"][name] = [None if size == -1 else size for size in shape]
        if outputs != [port.name for port in self._model.outputs]:
            edits["outputs"] = outputs
        return ranvier.edit(self._source, **edits) if any(edits.values()) else self._model, fixed

    def _finished(self) -> tuple[ranvier.Model | bytes, dict[str, Any]]:
        """As `_edited`, with every change that the script has made."""
        ports = self._inputs + self._outputs
        return self._edited(
            [tensor._name_in_file for tensor in self._outputs],
            retype={each._name_in_file: np.dtype(ELEMENT_TYPES[each._dtype]) for each in ports if each._dtype},
            rename={each._name_in_file: each.name for each in ports if each.name != each._name_in_file},
        )
