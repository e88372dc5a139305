#include "operators.h"

#include <cstring>

#include "base/error.h"
#include "onnx/registered.h"
#include "ranvier/load_plugin.h"

namespace ranvier::python {
namespace {

// A tensor crosses as (the name of its element type, its shape, its bytes or a list of its strings).
nb::tuple pack(const Tensor& tensor) {
  nb::list shape;
  for (const int64_t size : tensor.shape) shape.append(size);
  if (tensor.dtype != DType::String) {
    return nb::make_tuple(to_str(name_of(tensor.dtype)), shape, nb::bytes(tensor.data, tensor.bytes()));
  }
  nb::list texts;
  for (const StringElement element : std::span(tensor.as<StringElement>(), tensor.count())) {
    texts.append(to_str(text_of(element)));
  }
  return nb::make_tuple(to_str(name_of(tensor.dtype)), shape, texts);
}

Tensor unpack(nb::handle packed, StringPool& strings) {
  const std::string name = to_text(packed[0], "an element type");
  const std::optional<DType> dtype = dtype_named(name);
  if (!dtype) fail("its callback gave an array of {}, which ONNX has no type for", name);
  if (nb::len(nb::object(packed[1])) > kMaxRank) fail("its callback gave an array of more than {} axes", kMaxRank);
  Extents shape;
  for (const nb::handle size : nb::object(packed[1])) shape.push_back(nb::cast<int64_t>(size));
  Tensor tensor = Tensor::allocate(*dtype, shape);
  const nb::object contents = packed[2];
  if (*dtype == DType::String) {
    for (int64_t i = 0; i < tensor.count(); ++i) {
      tensor.as<StringElement>()[i] = strings.intern(to_text(contents[i], "an element of its callback's result"));
    }
  } else if (tensor.bytes() > 0) {
    std::memcpy(tensor.data, nb::cast<nb::bytes>(contents).data(), tensor.bytes());
  }
  return tensor;
}

// Nothing is known of its results beforehand, so they are boxed, and what follows is compiled once it has run.
class PythonCallback final : public ir::Callback {
 public:
  PythonCallback(std::string name, nb::handle function, plugins::Usage usage)
      : name_(std::move(name)), function_(function), usage_(std::move(usage)) {}

  std::string name() const override { return name_; }
  bool is_pure() const override { return false; }
  ir::Inference infer(std::span<const ir::Type> /*inputs*/) const override {
    return {std::vector(usage_.output_count, ir::Type::boxed())};
  }

  std::vector<Datum> run(std::span<const Datum> inputs, StringPool& strings) const override {
    const nb::gil_scoped_acquire acquired;
    nb::list arguments;
    const Datum* next = inputs.data();
    for (const bool is_present : usage_.has_input) {
      arguments.append(is_present ? nb::object(pack(next++->tensor())) : nb::none());
    }
    nb::dict attributes;
    for (const auto& [name, value] : usage_.attributes) attributes[to_str(name)] = pack(value);

    // It gives a message in place of any exception but an interruption.
    const nb::object answer = function_(arguments, attributes, usage_.output_count);
    if (nb::isinstance<nb::str>(answer)) fail("{}", to_text(answer, "a message"));
    std::vector<Datum> results;
    for (const nb::handle result : answer) results.emplace_back(unpack(result, strings));
    return results;
  }

 private:
  std::string name_;
  nb::handle function_;
  plugins::Usage usage_;
};

void register_operator(nb::handle domain, nb::handle name, int64_t version, nb::handle body) {
  plugins::Definition definition{{to_text(domain, "domain"), to_text(name, "name"), version}};
  if (nb::bytes function; nb::try_cast(body, function)) {
    definition.function.assign(function.c_str(), function.size());
  } else {
    // Never released: engines die on any thread, and after the interpreter.
    body.inc_ref();
    definition.instantiate = [name = definition.identity.name, body](const plugins::Usage& usage) {
      return std::make_shared<const PythonCallback>(name, body, usage);
    };
  }
  onnx::register_operators({std::move(definition)});
}

}  // namespace

void define_operators(nb::module_& module) {
  module.def(
      "load_plugin", [](nb::handle path) { load_plugin(to_path(path)); }, nb::arg("path").none(),
      nb::sig("def load_plugin(path: str | os.PathLike[str]) -> None"),
      "Open a library of operators, for every later `build` and `load` of this process.");
  module.def("register_operator", register_operator);
}

}  // namespace ranvier::python
