#include "queries.h"

#include "arrays.h"
#include "engine/queries.h"
#include "gil.h"
#include "onnx/read/header.h"
#include "onnx/table.h"

namespace ranvier::python {
namespace {

using namespace nb::literals;

nb::tuple to_tuple(const Ints& sizes) {
  nb::list items;
  for (const int64_t size : sizes) items.append(size);
  return nb::tuple(items);
}

nb::tuple to_tuple(const std::vector<std::string>& texts) {
  nb::list items;
  for (const std::string& text : texts) items.append(to_str(text));
  return nb::tuple(items);
}

nb::object to_step(const Step& step) {
  return nb::module_::import_("ranvier._step")
      .attr("Step")("kernel"_a = to_str(step.kernel), "nodes"_a = to_tuple(step.nodes), "calls"_a = step.calls,
                    "seconds"_a = step.seconds);
}

Model read_model(nb::handle source) {
  if (PyBytes_Check(source.ptr())) {
    const auto bytes = nb::borrow<nb::bytes>(source);
    const std::span contents(static_cast<const std::byte*>(bytes.data()), bytes.size());
    return {without_gil([&] { return detail::Core::read(contents); })};
  }
  const std::filesystem::path path = to_path(source);
  return {without_gil([&] { return detail::Core::read(path); })};
}

detail::Signature declared(const Model& model) {
  import_numpy();
  return {*model.model, {}};
}

nb::dict header_of(const Model& model) {
  const onnx::Header header = onnx::header_of(*model.model);
  nb::dict fields;
  fields["producer_name"] = to_str(header.producer_name);
  fields["graph_name"] = to_str(header.graph_name);
  fields["domain"] = to_str(header.domain);
  fields["description"] = to_str(header.description);
  fields["graph_description"] = to_str(header.graph_description);
  fields["version"] = header.version;
  return fields;
}

nb::list nodes_of(const Model& model) {
  nb::list nodes;
  for (const onnx::source::Node& node : model.model->parts().source.graph.nodes) {
    nodes.append(
        nb::make_tuple(to_str(node.name), to_str(node.op_type), to_tuple(node.inputs), to_tuple(node.outputs)));
  }
  return nodes;
}

nb::list operator_names() {
  nb::list names;
  for (const onnx::Operator* entry : onnx::all_operators()) names.append(to_str(entry->name));
  return names;
}

}  // namespace

nb::list to_ports(const std::vector<detail::PortInfo>& infos, bool with_default) {
  const nb::object port_type = nb::module_::import_("ranvier._port").attr("Port");
  nb::list ports;
  for (const detail::PortInfo& info : infos) {
    if (info.has_default != with_default) continue;
    nb::list sizes;
    for (const Dimension& size : info.shape.value_or(std::vector<Dimension>())) {
      const auto* name = std::get_if<std::string>(&size);
      sizes.append(name ? to_str(*name) : nb::cast(std::get<int64_t>(size)));
    }
    const nb::object shape = info.shape ? nb::object(nb::tuple(sizes)) : nb::none();
    ports.append(port_type("name"_a = to_str(info.name), "dtype"_a = to_numpy_dtype(info.dtype), "shape"_a = shape,
                           "is_sequence"_a = info.is_sequence, "is_optional"_a = info.is_optional,
                           "key_dtype"_a = to_numpy_dtype(info.key_dtype)));
  }
  return ports;
}

nb::dict metadata_of(const detail::Core& core) {
  nb::dict metadata;
  for (const auto& [key, value] : detail::metadata_of(core)) metadata[to_str(key)] = to_str(value);
  return metadata;
}

nb::dict shapes_of(const detail::Core& core) {
  nb::dict shapes;
  for (const auto& [name, range] : detail::shape_ranges_of(core)) {
    shapes[to_str(name)] = nb::make_tuple(to_tuple(range.min), to_tuple(range.opt), to_tuple(range.max));
  }
  return shapes;
}

nb::list steps_of(const detail::Core& core) {
  nb::list steps;
  for (const Step& step : detail::steps_of(core)) steps.append(to_step(step));
  return steps;
}

nb::list profile_of(const detail::Session& session) {
  nb::list steps;
  for (const auto& step : session.profile()) steps.append(to_step({step.kernel, step.nodes, step.calls, step.seconds}));
  return steps;
}

nb::dict output_shapes_of(const detail::Core& core, nb::handle shapes, nb::handle values) {
  const std::map<std::string, Ints> sizes = to_shapes(shapes);
  const BorrowedInputs contents(core.signature(), values.is_none() ? nb::dict() : values);
  const std::vector<ShapeBounds> all =
      without_gil([&] { return detail::output_shapes_of(core, sizes, contents.inputs()); });

  const nb::handle range = reinterpret_cast<PyObject*>(&PyRange_Type);
  nb::dict results;
  for (size_t i = 0; i < all.size(); ++i) {
    nb::list shape;
    for (const auto& [min, max] : all[i].value_or(std::vector<SizeBounds>())) {
      shape.append(min == max ? nb::cast(min) : range(min, nb::cast(max) + nb::cast(1)));
    }
    results[to_str(core.signature().outputs()[i].name)] = all[i] ? nb::object(nb::tuple(shape)) : nb::none();
  }
  return results;
}

void define_model(nb::module_& module) {
  nb::class_<Model>(module, "Model", nb::is_final())
      .def("__init__", [](Model* self, nb::handle source) { new (self) Model(read_model(source)); })
      .def("inputs", [](const Model& model) { return to_ports(declared(model).inputs()); })
      .def("inputs_with_default", [](const Model& model) { return to_ports(declared(model).inputs(), true); })
      .def("outputs", [](const Model& model) { return to_ports(declared(model).outputs()); })
      .def("header", header_of)
      .def("nodes", nodes_of);
  module.def("operator_names", operator_names);
}

}  // namespace ranvier::python
