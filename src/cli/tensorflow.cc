#include "cli/tensorflow.h"

#include <fstream>

namespace ranvier::cli {
namespace {

bool is_tensorflow(const std::filesystem::path& path) {
  // A GraphDef starts with a node. In an ONNX model that field is a number, and so has another tag.
  constexpr int kNodeTag = 0x0a;
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) {
    return exists(path / "saved_model.pb", ignored) || exists(path / "saved_model.pbtxt", ignored);
  }
  return path.filename() == "saved_model.pb" || path.extension() == ".pbtxt" ||
         (path.extension() != ".onnx" && std::ifstream(path).get() == kNodeTag);
}

}  // namespace

std::shared_ptr<const detail::Core> build_from_tensorflow(const Arguments& arguments,
                                                          const detail::Settings& settings) {
  const auto& [inputs, outputs, tags, signature] = arguments.tensorflow;
  if (!is_tensorflow(arguments.model)) {
    if (inputs.empty() && outputs.empty() && tags.empty() && !signature) return nullptr;
    fail<UsageError>(
        "--inputs, --outputs, --signature and --tags are for a SavedModel or a GraphDef, and {} is neither",
        arguments.model);
  }
  if (!convert_tensorflow) {
    fail(
        "{}: only the Python package can convert a TensorFlow model; install 'ranvier[tensorflow]', and run "
        "'python -m ranvier build'",
        arguments.model);
  }
  settings.check();
  settings.progress("converting " + arguments.model);
  const std::string model = convert_tensorflow(arguments, settings);
  return detail::Core::build(std::as_bytes(std::span(model)), settings);
}

}  // namespace ranvier::cli
