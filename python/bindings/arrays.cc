#include "arrays.h"

#define NPY_NO_DEPRECATED_API NPY_1_23_API_VERSION
#include <numpy/arrayobject.h>

#include <array>
#include <cstring>

#include "base/dtype.h"
#include "base/error.h"
#include "dlpack.h"

namespace ranvier::python {
namespace {

static_assert(std::is_same_v<npy_intp, int64_t>);

using detail::PortInfo;

constexpr int kDense = NPY_ARRAY_C_CONTIGUOUS | NPY_ARRAY_ALIGNED | NPY_ARRAY_NOTSWAPPED;

// Found on first use, and never released.
std::array<PyArray_Descr*, kDTypeCount> descriptors{};

PyArrayObject* as_array(nb::handle object) { return reinterpret_cast<PyArrayObject*>(object.ptr()); }

PyArray_Descr* descriptor_of(DType dtype) {
  PyArray_Descr*& descriptor = descriptors[static_cast<size_t>(dtype)];
  if (descriptor == nullptr) {
    // Importing ml_dtypes teaches NumPy the names of the narrow types.
    if (dtype >= DType::BFloat16) nb::module_::import_("ml_dtypes");
    const nb::object name = to_str(dtype == DType::String ? "object" : name_of(dtype));
    if (PyArray_DescrConverter(name.ptr(), &descriptor) == 0) {
      PyErr_Clear();
      fail("NumPy has no type {}; upgrade ml_dtypes", name_of(dtype));
    }
  }
  return descriptor;
}

// For the functions of NumPy's that take over a reference.
PyArray_Descr* new_descriptor(DType dtype) {
  PyArray_Descr* descriptor = descriptor_of(dtype);
  Py_INCREF(descriptor);
  return descriptor;
}

// For the rare array whose type is not the very one expected.
DType dtype_of_array(const PortInfo& port, nb::handle array) {
  if (std::strchr("OUST", PyArray_DESCR(as_array(array))->kind) != nullptr) {
    if (port.dtype == DType::String || port.dtype == DType::Undefined) return DType::String;
  }
  const std::string name = to_text(array.attr("dtype").attr("name"), "the name of a dtype");
  if (const std::optional<DType> dtype = dtype_named(name)) return *dtype;
  fail("input '{}' has element type {}, but the model expects {}", port.name, name, name_of(port.dtype));
}

bool is_plain_python(nb::handle object) {
  PyObject* pointer = object.ptr();
  return PyList_Check(pointer) || PyTuple_Check(pointer) || PyLong_Check(pointer) || PyFloat_CheckExact(pointer);
}

// Python's own numbers have no width, so they take the input's where that keeps their kind.
bool takes_type(nb::handle array, DType dtype) {
  const char kind = PyArray_DESCR(as_array(array))->kind;
  if (PyArray_SIZE(as_array(array)) == 0) return dtype != DType::Undefined;
  if (kind == 'i' || kind == 'u') return is_integer(dtype) || is_float(dtype);
  return kind == 'f' && is_float(dtype);
}

// The array itself where an engine can read it in place, and otherwise a copy.
nb::object dense_array(const PortInfo& port, nb::handle object) {
  if (PyArray_Check(object.ptr()) && PyArray_ISCARRAY_RO(as_array(object))) return nb::borrow(object);
  try {
    nb::object array = own(PyArray_CheckFromAny(object.ptr(), nullptr, 0, 0, kDense, nullptr));
    if (!is_plain_python(object) || !takes_type(array, port.dtype)) return array;
    return own(PyArray_FromAny(object.ptr(), new_descriptor(port.dtype), 0, 0, kDense | NPY_ARRAY_FORCECAST, nullptr));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    fail("input '{}' cannot be made into an array of {}: {}", port.name, name_of(port.dtype),
         nb::str(error.value()).c_str());
  }
}

}  // namespace

void import_numpy() {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
}

nb::object to_numpy_dtype(DType dtype) {
  if (dtype == DType::Undefined) return nb::none();
  return nb::borrow(reinterpret_cast<PyObject*>(descriptor_of(dtype)));
}

nb::object to_python(const Value& value) {
  if (value.kind() == Value::Kind::None) return nb::none();
  if (value.kind() == Value::Kind::Map) {
    const nb::object keys = own(PyArray_ToList(as_array(to_python(value.keys()))));
    const nb::object values = own(PyArray_ToList(as_array(to_python(value.values()))));
    nb::dict entries;
    for (size_t i = 0; i < nb::len(keys); ++i) entries[nb::object(keys[i])] = nb::object(values[i]);
    return entries;
  }
  if (value.kind() == Value::Kind::Sequence) {
    nb::list items;
    for (const Value& item : value.items()) items.append(to_python(item));
    return items;
  }
  const Span<int64_t> shape = value.shape();
  PyObject* made = PyArray_NewFromDescr(&PyArray_Type, new_descriptor(value.dtype()), shape.size(), shape.data(),
                                        nullptr, nullptr, 0, nullptr);
  if (made == nullptr) {
    PyErr_Clear();
    fail("out of memory: cannot make an array of shape {}", to_string(IntSpan(shape.data(), shape.size())));
  }
  nb::object array = nb::steal(made);
  if (value.dtype() == DType::String) {
    auto* element = static_cast<PyObject**>(PyArray_DATA(as_array(array)));
    for (const std::string_view text : value.elements<std::string_view>()) *element++ = to_str(text).release().ptr();
  } else if (const size_t bytes = value.bytes(); bytes > 0) {
    std::memcpy(PyArray_DATA(as_array(array)), value.data(), bytes);
  }
  return array;
}

BorrowedInputs::BorrowedInputs(const detail::Signature& signature, nb::handle mapping, void* stream) : stream_(stream) {
  const nb::dict dict = to_dict(mapping, "inputs", "a dict of arrays by input name");
  inputs_.reserve(dict.size());
  objects_.reserve(dict.size());
  for (const auto& [key, object] : dict) {
    nb::object name = nb::borrow(key);
    const PortInfo& port = signature.inputs()[signature.input_index(view_text(name, "the name of an input"))];
    inputs_.push_back({port.name, value(port, nb::borrow(object))});
  }
}

Value BorrowedInputs::value(const PortInfo& port, nb::handle object) {
  if (object.is_none()) return {};
  if (port.is_map()) return map(port, object);
  if (!port.is_sequence) return tensor(port, object);
  if (!PyList_Check(object.ptr()) && !PyTuple_Check(object.ptr())) {
    refuse(fmt::format("input '{}'", port.name), object, "a list of arrays, as the model takes a sequence");
  }
  std::vector<Value> items;
  for (const nb::handle item : object) items.push_back(item.is_none() ? Value() : tensor(port, item));
  return Value::sequence(sequences_.emplace_back(std::move(items)));
}

Value BorrowedInputs::map(const PortInfo& port, nb::handle object) {
  const nb::dict dict = to_dict(object, fmt::format("input '{}'", port.name), "a dict, as the model takes a map");
  const nb::list keys = dict.keys();
  for (const nb::handle key : keys) {
    const bool is_text = PyUnicode_Check(key.ptr()) || PyBytes_Check(key.ptr());
    if (port.key_dtype == DType::String ? !is_text : PyIndex_Check(key.ptr()) == 0) {
      refuse(fmt::format("a key of input '{}'", port.name), key, port.key_dtype == DType::String ? "a str" : "an int");
    }
  }
  const Value values = tensor(port, dict.values());
  if (values.shape().size() != 1) fail("input '{}' must have one number or string for each key", port.name);
  return Value::map(tensor({port.name, port.key_dtype}, keys), values);
}

Value BorrowedInputs::tensor(const PortInfo& port, nb::handle object) {
  if (stream_ && !PyArray_Check(object.ptr())) {
    if (const std::optional<Value> borrowed = borrow_from_gpu(object, port.name, stream_, objects_.emplace_back())) {
      any_on_gpu_ = true;
      return *borrowed;
    }
  }
  const nb::handle held = objects_.emplace_back(dense_array(port, object));
  PyArrayObject* array = as_array(held);
  const Span<int64_t> shape(PyArray_DIMS(array), PyArray_NDIM(array));
  if (shape.size() > kMaxRank) {
    fail("input '{}' has rank {}, and at most {} is supported", port.name, shape.size(), kMaxRank);
  }
  const bool as_expected = port.dtype != DType::Undefined && PyArray_DESCR(array) == descriptor_of(port.dtype);
  const DType dtype = as_expected ? port.dtype : dtype_of_array(port, held);
  if (dtype == DType::String) return strings(port, held, shape);
  return {dtype, PyArray_DATA(array), shape};
}

Value BorrowedInputs::strings(const PortInfo& port, nb::handle array, Span<int64_t> shape) {
  const std::string what = fmt::format("an element of input '{}'", port.name);
  const nb::object flat = own(PyArray_Ravel(as_array(array), NPY_CORDER));
  const nb::object elements = own(PyArray_ToList(as_array(flat)));
  std::vector<std::string_view> texts;
  for (const nb::handle element : elements) {
    nb::object& holder = objects_.emplace_back(nb::borrow(element));
    if (PyBytes_Check(holder.ptr())) {
      texts.emplace_back(PyBytes_AsString(holder.ptr()), PyBytes_Size(holder.ptr()));
    } else {
      texts.push_back(view_text(holder, what));
    }
  }
  return {strings_.emplace_back(std::move(texts)).data(), shape};
}

}  // namespace ranvier::python
