"""Each operator of the standard, with each element type that its schema allows."""

import warnings

import numpy as np
import onnx
import pytest
from onnx import helper
from onnx.backend.test.loader import load_model_tests

import ranvier
from onnx_support import assert_same, by_onnxruntime, by_ranvier, floats, ints, one_node

# Their attributes or subgraphs name the type too, so that a test of them does not stay valid with another.
NOT_RETYPED = {"BitCast", "ImageDecoder", "Loop", "Scan", "Unpack"}
# The standard allows these, but they would add or interpolate strings, or sort complex numbers.
UNDEFINED = {
    ("Col2Im", "object"),
    ("GridSample", "object"),
    ("Resize", "object"),
    ("Unique", "complex64"),
    ("Unique", "complex128"),
}
# Their results jump or draw numbers, or they lose all their digits in a narrow type.
NOT_COMPARED = {"Bernoulli", "Det", "Dropout", "DynamicQuantizeLinear", "QLinearMatMul", "QuantizeLinear"}


def first_cases():
    """One node test of each operator, that with the shortest name."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = sorted(load_model_tests(kind="node"), key=lambda case: (-len(case.name), case.name))
    found = {}
    for case in cases:
        node, *others = case.model.graph.node
        has_tensors = all(port.type.HasField("tensor_type") for port in case.model.graph.input)
        is_reducing_scatter = "Scatter" in node.op_type and any(each.name == "reduction" for each in node.attribute)
        if has_tensors and not is_reducing_scatter and not others and not node.domain and "expanded" not in case.name:
            found[node.op_type] = case
    return [pytest.param(case, id=name) for name, case in sorted(found.items()) if name not in NOT_RETYPED]


def run(model, feeds):
    for port in model.graph.input:
        port.type.tensor_type.elem_type = helper.np_dtype_to_tensor_dtype(feeds[port.name].dtype)
    return by_ranvier(model, feeds)


def converted(x, dtype):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        x = x.astype(np.float64)
        return (x.astype(str) if dtype.kind == "O" else x).astype(dtype)


@pytest.mark.parametrize("case", first_cases())
def test_every_type_runs_and_floats_agree_with_float32(case):
    model = onnx.ModelProto.FromString(case.model.SerializeToString())
    (node,) = model.graph.node
    schema = onnx.defs.get_schema(node.op_type, model.opset_import[0].version)
    values = [onnx.numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else x for x in case.data_sets[0][0]]
    given = {port.name: np.asarray(value) for port, value in zip(model.graph.input, values)}
    variables = {name: schema.inputs[min(i, len(schema.inputs) - 1)].type_str for i, name in enumerate(node.input)}
    for constraint in schema.type_constraints:
        names = [name for name in given if variables[name] == constraint.type_param_str and given[name].dtype != object]
        types = [text[7:-1].upper() for text in constraint.allowed_type_strs if text.startswith("tensor(")]
        for element in types if names else []:
            dtype = helper.tensor_dtype_to_np_dtype(getattr(onnx.TensorProto, element))
            if (node.op_type, dtype.name) in UNDEFINED:
                continue
            feeds = given | {name: converted(given[name], dtype) for name in names}
            got = run(model, feeds)
            tolerance = {"DOUBLE": 1e-4, "FLOAT16": 1e-2, "BFLOAT16": 5e-2}.get(element)
            if tolerance and "FLOAT" in types and node.op_type not in NOT_COMPARED and "Random" not in node.op_type:
                wanted = run(model, feeds | {name: feeds[name].astype(np.float32) for name in names})
                for a, b in zip(got, wanted):
                    if isinstance(a, np.ndarray) and a.dtype != object:
                        np.testing.assert_allclose(np.float64(a), np.float64(b), tolerance, tolerance, err_msg=element)


IMAGE = floats(1, 2, 3, 4)
LINEAR = [
    ("Resize", [IMAGE, None, None, ints(1, 2, 5, 3)], {"mode": "linear"}),
    ("GridSample", [IMAGE, floats(1, 3, 2, 2)], {}),
    ("Col2Im", [floats(1, 4, 4), ints(3, 3), ints(2, 2)], {}),
]


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
@pytest.mark.parametrize("op_type, inputs, attributes", LINEAR)
def test_a_linear_operator_takes_complex_numbers_part_by_part(op_type, inputs, attributes, dtype):
    x, *others = inputs
    real, imaginary = (by_onnxruntime(*one_node(op_type, 20, [part, *others], **attributes))[0] for part in (x, x * x))
    got = by_ranvier(*one_node(op_type, 20, [(x + 1j * x * x).astype(dtype), *others], declared="rank", **attributes))
    assert got[0].dtype == dtype
    np.testing.assert_allclose(got[0], real + 1j * imaginary, 1e-4, 1e-5)


def test_a_complex_number_is_zero_only_in_both_parts():
    assert_same(by_ranvier(*one_node("NonZero", 13, [np.complex64([0, 1j, 2, 0])])), [ints(1, 2)[None]])


@pytest.mark.parametrize("op_type, inputs", [case[:2] for case in LINEAR[:2]])
def test_the_nearest_pixel_may_be_a_bool_or_a_string(op_type, inputs):
    x, *others = inputs
    (wanted,) = by_onnxruntime(*one_node(op_type, 20, inputs, mode="nearest"))
    for form in (lambda y: y > 0, lambda y: np.where(y == 0, "", y.astype(str)).astype(object)):
        assert_same(by_ranvier(*one_node(op_type, 20, [form(x), *others], mode="nearest")), [form(wanted)])
    with pytest.raises(ranvier.Error, match="interpolate strings"):
        ranvier.build(one_node(op_type, 20, [form(x), *others], mode="linear")[0])
