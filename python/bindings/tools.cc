// The model tools, behind ranvier/_tools.py. Reports cross as JSON, and arrays as the bytes of .npy files.
#include "tools.h"

#include "gil.h"
#include "tools/array.h"
#include "tools/edit.h"
#include "tools/findings.h"
#include "tools/npy.h"
#include "tools/view/view.h"

namespace ranvier::python {
namespace {

using tools::Document;
using tools::Names;

void (*poll_signals)() = nullptr;

std::span<const std::byte> contents_of(nb::handle object) {
  const auto bytes = nb::cast<nb::bytes>(object);
  return {static_cast<const std::byte*>(bytes.data()), bytes.size()};
}

tools::ModelSource to_source(nb::handle source) {
  return PyBytes_Check(source.ptr()) ? tools::ModelSource{.bytes = contents_of(source)}
                                     : tools::ModelSource{to_path(source)};
}

Document read(nb::handle source) {
  const tools::ModelSource from = to_source(source);
  return without_gil([&] { return Document(from.read()); });
}

Datum to_datum(nb::handle object, DType expected, StringPool& strings) {
  if (PyBytes_Check(object.ptr())) return tools::read_npy(contents_of(object), expected, strings).kept();
  std::vector<Datum> items;
  for (const nb::handle item : object) items.push_back(to_datum(item, expected, strings));
  return Datum::list(std::move(items));
}

nb::object to_npy(const Datum& value) {
  if (value.is_list()) {
    nb::list items;
    for (const Datum& item : value.items()) items.append(to_npy(item));
    return items;
  }
  std::vector<std::byte> file;
  tools::write_npy(tools::Array(value.tensor()).value(),
                   [&](auto bytes) { file.insert(file.end(), bytes.begin(), bytes.end()); });
  return nb::bytes(file.data(), file.size());
}

// The keyword arguments of one call.
class Keywords {
 public:
  explicit Keywords(nb::dict values) : values_(std::move(values)) {}

  nb::object operator[](const char* key) const { return values_[key]; }
  bool has(const char* key) const { return !(*this)[key].is_none(); }
  bool flag(const char* key) const { return static_cast<bool>(nb::bool_((*this)[key])); }
  std::string text(const char* key) const { return has(key) ? to_text((*this)[key], key) : ""; }
  nb::dict dict(const char* key) const { return has(key) ? to_dict((*this)[key], key, "a dict by name") : nb::dict(); }

  Names names(const char* key) const {
    if (PyUnicode_Check((*this)[key].ptr())) return {text(key)};
    if (!PySequence_Check((*this)[key].ptr())) refuse(key, (*this)[key], "a list of names");
    Names all;
    for (const nb::handle name : (*this)[key]) all.push_back(to_text(name, key));
    return all;
  }

  tools::Sample sample(const tools::Graph& graph, const char* shapes_key) {
    tools::Sample sample{.shapes = to_shapes(dict(shapes_key))};
    for (const auto& [key, value] : dict("inputs")) {
      const std::string name = to_text(key, "the name of an input");
      const tools::Port* port = tools::find_port(graph.inputs, name);
      if (port == nullptr)
        fail("the model has no input '{}'; its inputs are {}", name, tools::list_names(graph.inputs));
      sample.values[name] = to_datum(value, port->dtype, strings_);
    }
    return sample;
  }

  std::optional<tools::Destination> destination(const Document& document) const {
    if (!has("output")) return std::nullopt;
    const tools::Destination where{to_path((*this)["output"]), flag("overwrite"), flag("external_data")};
    document.refuse_to_overwrite(where);
    return where;
  }

 private:
  nb::dict values_;
  StringPool strings_;
};

// The bytes, or None where they have gone to a file.
nb::object deliver(const Document& document, const std::optional<tools::Destination>& destination) {
  if (destination) {
    without_gil([&] { document.save(*destination); });
    return nb::none();
  }
  const std::string bytes = without_gil([&] { return document.serialized(); });
  return nb::bytes(bytes.data(), bytes.size());
}

nb::object check(nb::handle source, detail::Settings settings, nb::handle target) {
  settings.poll = poll_signals;
  const tools::ModelSource from = to_source(source);
  const std::string name = to_text(target, "target");
  return to_str(without_gil([&] { return to_json(tools::check(from, settings, name)); }));
}

nb::tuple simplify(nb::handle source, const nb::dict& values) {
  Keywords keywords(values);
  Document document = read(source);
  const auto destination = keywords.destination(document);
  tools::SimplifyOptions options{
      .target = keywords.text("target"),
      .shapes = to_shapes(keywords.dict("shapes")),
      .unused_outputs = keywords.names("drop_outputs"),
      .fold_constants = keywords.flag("fold_constants"),
      .optimize = keywords.flag("optimize"),
      .skipped_passes = keywords.names("skipped_passes"),
      .largest_tensor = keywords.has("largest_tensor") ? tools::parse_size(keywords.text("largest_tensor")) : INT64_MAX,
      .sample = keywords.sample(document.graph(), "test_shapes"),
      .settings = {.poll = poll_signals},
  };
  if (!nb::try_cast(keywords["checks"], options.checks) || options.checks < 0)
    refuse("checks", keywords["checks"], "a count");
  if (keywords.has("freeze_initializers")) options.freeze_initializers = keywords.flag("freeze_initializers");
  const tools::Simplification result = without_gil([&] { return tools::simplify(document, options); });
  if (keywords.flag("must_agree")) result.refuse_mismatch();
  return nb::make_tuple(to_str(to_json(result)), deliver(document, destination));
}

nb::object edit(nb::handle source, const nb::dict& values) {
  const Keywords keywords(values);
  tools::Edits edits{keywords.names("bypass"), keywords.names("inputs"), keywords.names("outputs"),
                     keywords.names("add_outputs"), keywords.names("drop_outputs")};
  const auto text = [](nb::handle object) { return to_text(object, "a name"); };
  for (const auto& [name, size] : keywords.dict("dims")) edits.dimensions[text(name)] = tools::parse_axis(text(size));
  for (const auto& [name, type] : keywords.dict("retype")) edits.retype[text(name)] = tools::parse_dtype(text(type));
  for (const auto& [from, to] : keywords.dict("rename")) edits.rename[text(from)] = text(to);
  for (const auto& [name, sizes] : keywords.dict("shapes")) {
    auto& axes = edits.shapes[text(name)];
    for (const nb::handle size : sizes) axes.push_back(tools::parse_axis(text(size)));
  }
  Document document = read(source);
  const auto destination = keywords.destination(document);
  without_gil([&] { tools::edit(document, edits); });
  return deliver(document, destination);
}

nb::object compare(nb::handle source, detail::Settings settings, const nb::dict& values) {
  Keywords keywords(values);
  settings.poll = poll_signals;
  const Document document = read(source);
  const auto number = [&](const char* key) {
    double value = 0;
    if (keywords.has(key) && !nb::try_cast(keywords[key], value)) refuse(key, keywords[key], "a number");
    return keywords.has(key) ? std::optional(value) : std::nullopt;
  };
  tools::CompareOptions options{std::move(settings),
                                to_path(keywords["against"]),
                                keywords.sample(document.graph(), "shapes"),
                                number("rtol"),
                                number("atol"),
                                number("timeout")};
  if (keywords.has("reduce")) options.reduced = to_path(keywords["reduce"]);
  return to_str(without_gil([&] { return to_json(tools::compare(document, options)); }));
}

nb::object view(nb::handle source, detail::Settings settings, const nb::dict& values) {
  Keywords keywords(values);
  settings.poll = poll_signals;
  const tools::ModelSource from = to_source(source);
  tools::ViewOptions options{std::move(settings), keywords.flag("profile")};
  options.sample = keywords.sample(!keywords.dict("inputs").empty() ? read(source).graph() : tools::Graph(), "shapes");
  const std::string page = without_gil([&] { return tools::view(from, options); });
  if (keywords.has("output")) tools::save_page(from, page, to_path(keywords["output"]));
  return to_str(page);
}

// Calls Python from work that has let go of the GIL. What goes wrong there becomes an Error, but for Ctrl-C.
template <class Work>
auto with_gil(const Work& work) {
  const nb::gil_scoped_acquire acquired;
  try {
    return work();
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    fail("ONNX Runtime: {}", nb::str(error.value()).c_str());
  }
}

tools::Side onnx_runtime() {
  return [strings = std::make_shared<StringPool>()](const Document& document) -> tools::Run {
    const auto release = [](nb::object* object) {
      const nb::gil_scoped_acquire acquired;
      delete object;
    };
    const std::string model = document.serialized();
    const std::shared_ptr<nb::object> session(with_gil([&] {
                                                const nb::object load =
                                                    nb::module_::import_("ranvier._tools").attr("load_in_onnxruntime");
                                                return new nb::object(load(nb::bytes(model.data(), model.size())));
                                              }),
                                              release);
    return [session, strings](const tools::Inputs& inputs) {
      return with_gil([&] {
        nb::dict feed;
        for (const auto& [name, value] : inputs) feed[to_str(name)] = to_npy(value);
        tools::Outputs outputs;
        for (const nb::handle output : (*session)(feed))
          outputs.push_back(to_datum(output, DType::Undefined, *strings));
        return outputs;
      });
    };
  };
}

}  // namespace

void define_tools(nb::module_& module, void (*poll)()) {
  poll_signals = poll;
  tools::provide_onnx_runtime(onnx_runtime);
  module.def("check", check);
  module.def("simplify", simplify);
  module.def("edit", edit);
  module.def("compare", compare);
  module.def("view", view);
}

}  // namespace ranvier::python
