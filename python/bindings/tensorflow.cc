#include "tensorflow.h"

#include "cli/tensorflow.h"
#include "objects.h"

namespace ranvier::python {
namespace {

nb::object list_or_none(const std::vector<std::string>& words) {
  nb::list items;
  for (const std::string& word : words) items.append(to_str(word));
  return words.empty() ? nb::none() : nb::object(items);
}

std::string convert(const cli::Arguments& arguments, const detail::Settings& settings) {
  const nb::gil_scoped_acquire acquired;
  const auto& [inputs, outputs, tags, signature] = arguments.tensorflow;
  nb::dict ranks;
  for (const auto& [name, hint] : settings.shapes) ranks[to_str(name)] = hint.opt.size();
  try {
    const nb::object model =
        nb::module_::import_("ranvier.tensorflow._convert")
            .attr("to_onnx")(to_str(arguments.model), list_or_none(inputs), list_or_none(outputs),
                             signature ? to_str(*signature) : nb::none(), list_or_none(tags), ranks);
    const auto bytes = nb::cast<nb::bytes>(model.attr("SerializeToString")());
    return {bytes.c_str(), bytes.size()};
  } catch (const nb::python_error& error) {
    fail("{}", to_text(nb::str(error.value()), "a message"));
  }
}

}  // namespace

void lend_tensorflow_to_the_command() { cli::convert_tensorflow = convert; }

}  // namespace ranvier::python
