// Between plain Python objects and C++. An object of the wrong kind gives an Error that calls it `what`.
#pragma once

#include <nanobind/nanobind.h>

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "engine/settings.h"

namespace ranvier::python {

namespace nb = nanobind;

// Takes a new reference from Python's C API, or throws the error that is set.
nb::object own(PyObject* object);

[[noreturn]] void refuse(std::string_view what, nb::handle object, std::string_view expected);

// Bytes that are not UTF-8 survive the round trip. The view lasts as long as `holder`, which starts as the str itself.
nb::object to_str(std::string_view text);
std::string_view view_text(nb::object& holder, std::string_view what);

std::string to_text(nb::handle object, std::string_view what);
std::filesystem::path to_path(nb::handle object);
std::optional<double> to_seconds(nb::handle object, std::string_view what);
// Any mapping.
nb::dict to_dict(nb::handle object, std::string_view what, std::string_view expected);
std::map<std::string, Ints> to_shapes(nb::handle object);

detail::Settings to_settings(nb::handle device, nb::handle threads, nb::handle precision, nb::handle shapes,
                             nb::handle memory_limit);

}  // namespace ranvier::python
