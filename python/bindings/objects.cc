#include "objects.h"

#include <limits>

#include "base/error.h"

namespace ranvier::python {
namespace {

constexpr const char* kKeepBytes = "surrogateescape";

std::optional<int64_t> as_integer(nb::handle object) {
  if (PyBool_Check(object.ptr())) return std::nullopt;
  const int64_t value = PyLong_AsLongLong(object.ptr());
  if (value != -1 || !PyErr_Occurred()) return value;
  PyErr_Clear();
  return std::nullopt;
}

bool is_sequence(nb::handle object) {
  if (!PySequence_Check(object.ptr()) || PyUnicode_Check(object.ptr()) || PyBytes_Check(object.ptr())) return false;
  if (PySequence_Size(object.ptr()) >= 0) return true;
  PyErr_Clear();
  return false;
}

Ints to_shape(nb::handle object, const std::string& input) {
  const auto refuse_shape = [&] {
    refuse(fmt::format("the shape of input '{}'", input), object, "whole numbers, such as (1, 60, 8)");
  };
  if (!is_sequence(object)) refuse_shape();
  Ints shape;
  for (const nb::handle item : object) {
    const std::optional<int64_t> size = as_integer(item);
    if (!size) refuse_shape();
    shape.push_back(size.value_or(0));
  }
  return shape;
}

detail::ShapeHint to_hint(nb::handle object, const std::string& input) {
  if (is_sequence(object) && nb::len(object) == 3 && is_sequence(object[0])) {
    return {to_shape(object[0], input), to_shape(object[1], input), to_shape(object[2], input)};
  }
  return detail::ShapeHint::exactly(to_shape(object, input));
}

}  // namespace

nb::object own(PyObject* object) {
  if (object == nullptr) throw nb::python_error();
  return nb::steal(object);
}

void refuse(std::string_view what, nb::handle object, std::string_view expected) {
  const nb::str shown(nb::module_::import_("reprlib").attr("repr")(object));
  fail("{} is {} ({}): expected {}", what, shown.c_str(), Py_TYPE(object.ptr())->tp_name, expected);
}

nb::object to_str(std::string_view text) { return own(PyUnicode_DecodeUTF8(text.data(), text.size(), kKeepBytes)); }

std::string_view view_text(nb::object& holder, std::string_view what) {
  if (!PyUnicode_Check(holder.ptr())) refuse(what, holder, "a str");
  Py_ssize_t size = 0;
  if (const char* text = PyUnicode_AsUTF8AndSize(holder.ptr(), &size)) return {text, static_cast<size_t>(size)};
  PyErr_Clear();
  PyObject* bytes = PyUnicode_AsEncodedString(holder.ptr(), "utf-8", kKeepBytes);
  if (bytes == nullptr) {
    PyErr_Clear();
    refuse(what, holder, "valid Unicode");
  }
  holder = nb::steal(bytes);
  return {PyBytes_AsString(bytes), static_cast<size_t>(PyBytes_Size(bytes))};
}

std::string to_text(nb::handle object, std::string_view what) {
  nb::object holder = nb::borrow(object);
  return std::string(view_text(holder, what));
}

std::filesystem::path to_path(nb::handle object) {
  PyObject* encoded = nullptr;
  if (PyUnicode_FSConverter(object.ptr(), static_cast<void*>(&encoded)) == 0) {
    PyErr_Clear();
    refuse("the path", object, "the path of a file");
  }
  return nb::steal<nb::bytes>(encoded).c_str();
}

std::optional<double> to_seconds(nb::handle object, std::string_view what) {
  if (object.is_none()) return std::nullopt;
  const double seconds = PyFloat_AsDouble(object.ptr());
  if (seconds != -1 || !PyErr_Occurred()) return seconds;
  PyErr_Clear();
  refuse(what, object, "a number of seconds");
}

nb::dict to_dict(nb::handle object, std::string_view what, std::string_view expected) {
  if (PyDict_Check(object.ptr())) return nb::borrow<nb::dict>(object);
  if (!nb::hasattr(object, "keys")) refuse(what, object, expected);
  nb::dict copy;
  copy.update(object);
  return copy;
}

std::map<std::string, Ints> to_shapes(nb::handle object) {
  std::map<std::string, Ints> shapes;
  for (const auto& [key, value] : to_dict(object, "shapes", "a dict of shapes by input name")) {
    const std::string name = to_text(key, "the name of an input");
    shapes[name] = to_shape(value, name);
  }
  return shapes;
}

detail::Settings to_settings(nb::handle device, nb::handle threads, nb::handle precision, nb::handle shapes,
                             nb::handle memory_limit) {
  detail::Settings settings;
  settings.device = to_text(device, "device");
  if (!precision.is_none()) settings.precision = to_text(precision, "precision");
  if (!threads.is_none()) {
    const int64_t count = as_integer(threads).value_or(0);
    if (count < 1 || count > std::numeric_limits<int>::max()) refuse("threads", threads, "a whole number, at least 1");
    settings.threads = static_cast<int>(count);
  }
  if (!memory_limit.is_none()) {
    const int64_t bytes = as_integer(memory_limit).value_or(-1);
    if (bytes < 0) refuse("memory_limit", memory_limit, "a whole number of bytes");
    settings.memory_limit = bytes;
  }
  if (!shapes.is_none()) {
    for (const auto& [key, value] : to_dict(shapes, "shapes", "a dict of shapes by input name")) {
      const std::string name = to_text(key, "the name of an input");
      settings.shapes[name] = to_hint(value, name);
    }
  }
  return settings;
}

}  // namespace ranvier::python
