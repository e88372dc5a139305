// The commands that read a model to report on it or to write another.
#include <algorithm>

#include "cli/commands.h"
#include "cli/terminal.h"
#include "tools/edit.h"
#include "tools/feed.h"
#include "tools/findings.h"
#include "tools/report.h"
#include "tools/view/view.h"

namespace ranvier::cli {
namespace {

using tools::Port;

// The file lies beyond the longest input's name that fits, since both may hold the separator.
void read_inputs(const tools::Graph& graph, const std::vector<std::string>& flags, char separator, StringPool& strings,
                 tools::Inputs& values) {
  for (const std::string& flag : flags) {
    const Port* port = nullptr;
    for (const Port& each : graph.inputs) {
      if (flag.starts_with(each.name + separator) && (!port || each.name.size() > port->name.size())) port = &each;
    }
    if (port == nullptr) {
      fail<UsageError>("{}: expected NAME{}FILE, where the inputs are {}", flag, separator,
                       tools::list_names(graph.inputs));
    }
    const Tensor tensor = tools::read_tensor_file(flag.substr(port->name.size() + 1), port->dtype, strings);
    const auto [entry, is_new] = values.try_emplace(port->name, port->is_sequence ? Datum::list({}) : Datum(tensor));
    if (port->is_sequence) entry->second = entry->second.appended(tensor);
    if (!is_new && !port->is_sequence) fail<UsageError>("input '{}' is given twice", port->name);
  }
}

// As onnxsim writes them: NAME:1,3,224,224, or the sizes alone.
std::map<std::string, Ints> parse_colon_shapes(std::vector<std::string> flags) {
  for (std::string& flag : flags) {
    const size_t colon = flag.rfind(':');
    if (flag.find('=') != std::string::npos && (colon == std::string::npos || colon < flag.rfind('='))) continue;
    colon == std::string::npos ? flag.insert(0, 1, '=') : flag.replace(colon, 1, "=");
  }
  return parse_shapes(flags);
}

// Each is NAME=VALUE, cut at the last '='.
std::map<std::string, std::string> parse_pairs(const std::vector<std::string>& flags, const char* option,
                                               const char* form) {
  std::map<std::string, std::string> pairs;
  for (const std::string& flag : flags) {
    const size_t equals = flag.rfind('=');
    if (equals == std::string::npos) fail<UsageError>("{} {}: expected {}", option, flag, form);
    const auto [entry, is_new] = pairs.try_emplace(flag.substr(0, equals), flag.substr(equals + 1));
    if (!is_new) fail<UsageError>("{} is given twice for '{}'", option, entry->first);
  }
  return pairs;
}

// Commas part the axes. So does an 'x', where no axis has a name that could hold one.
std::vector<Port::Axis> parse_axes(const std::string& text) {
  const char separator = text.find_first_not_of("0123456789x?-") == std::string::npos ? 'x' : ',';
  std::vector<Port::Axis> axes;
  for (size_t start = 0; !text.empty() && start <= text.size();) {
    const size_t end = std::min(text.find(separator, start), text.size());
    axes.push_back(tools::parse_axis(text.substr(start, end - start)));
    start = end + 1;
  }
  return axes;
}

void save(const tools::Document& document, const tools::Destination& destination, const std::string& report,
          bool is_json) {
  const HeldSignals held;
  document.save(destination);
  print(is_json ? report : report + fmt::format("wrote {}\n", tools::printable(destination.path.string())));
}

}  // namespace

void check_command(const Arguments& arguments) {
  const tools::Findings findings = tools::check({arguments.model}, settings_of(arguments), arguments.target);
  print(arguments.json ? tools::to_json(findings) : tools::to_text(findings));
  if (!findings.faults.empty()) throw ReportedFailure();
}

void simplify_command(const Arguments& arguments) {
  const SimplifyArguments& flags = arguments.simplify;
  tools::Document document(tools::ModelSource{arguments.model}.read());
  const tools::Destination destination{arguments.output, arguments.overwrite, arguments.external_data};
  document.refuse_to_overwrite(destination);

  tools::SimplifyOptions options{
      .target = arguments.target,
      .shapes = parse_colon_shapes(flags.fixed_shapes),
      .unused_outputs = flags.unused_outputs,
      .freeze_initializers = flags.freeze_initializers,
      .fold_constants = !flags.skip_folding,
      .optimize = !flags.skipped || !flags.skipped->empty(),
      .skipped_passes = flags.skipped.value_or(Words()),
      .largest_tensor = flags.largest_tensor ? tools::parse_size(*flags.largest_tensor) : INT64_MAX,
      .checks = flags.checks,
      .sample = {.shapes = parse_colon_shapes(flags.test_shapes)},
      .settings = settings_of(arguments, false),
  };
  if (flags.skip_batch_norm) options.skipped_passes.emplace_back("fuse_bn_into_conv");
  StringPool strings;
  read_inputs(document.graph(), arguments.inputs, ':', strings, options.sample.values);
  const tools::Simplification result = tools::simplify(document, options);
  result.refuse_mismatch();
  save(document, destination, arguments.json ? tools::to_json(result) : tools::to_text(result), arguments.json);
}

void edit_command(const Arguments& arguments) {
  const EditArguments& flags = arguments.edit;
  tools::Edits edits{flags.bypass, flags.inputs, flags.outputs, flags.add_outputs, flags.drop_outputs};
  for (const auto& [name, size] : parse_pairs(flags.dimensions, "--dim", "NAME=SIZE"))
    edits.dimensions[name] = tools::parse_axis(size);
  for (const auto& [name, shape] : parse_pairs(arguments.shapes, "--shape", "NAME=SHAPE"))
    edits.shapes[name] = parse_axes(shape);
  for (const auto& [name, type] : parse_pairs(flags.retype, "--retype", "NAME=TYPE"))
    edits.retype[name] = tools::parse_dtype(type);
  edits.rename = parse_pairs(flags.rename, "--rename", "OLD=NEW");

  tools::Document document(tools::ModelSource{arguments.model}.read());
  const tools::Destination destination{arguments.output, arguments.overwrite, arguments.external_data};
  document.refuse_to_overwrite(destination);
  const std::string report = tools::to_text("changed", tools::edit(document, edits));
  save(document, destination, report, false);
}

void compare_command(const Arguments& arguments) {
  const CompareArguments& flags = arguments.compare;
  const tools::Document document(tools::ModelSource{arguments.model}.read());
  tools::CompareOptions options{
      .settings = settings_of(arguments, false),
      .sample = {.shapes = parse_shapes(arguments.shapes)},
      .rtol = flags.rtol,
      .atol = flags.atol,
      .timeout = arguments.timeout,
      .reduced = flags.reduced,
  };
  if (flags.against) options.against = *flags.against;
  StringPool strings;
  read_inputs(document.graph(), arguments.inputs, '=', strings, options.sample.values);
  const tools::Comparison result = tools::compare(document, options);
  print(arguments.json ? tools::to_json(result) : tools::to_text(result));
  if (flags.reduced && result.reduced_nodes == 0)
    complain("warning", "no smaller model shows a fault, so none was written");
  if (!result.passed()) throw ReportedFailure();
}

void view_command(const Arguments& arguments) {
  const tools::ModelSource source{arguments.model};
  tools::refuse_same_file(source.path, arguments.output);
  tools::ViewOptions options{settings_of(arguments, !arguments.benchmark.profile), arguments.benchmark.profile};
  options.sample.shapes = parse_shapes(arguments.shapes);
  options.timeout = arguments.timeout;
  StringPool strings;
  if (!arguments.inputs.empty()) {
    read_inputs(source.read()->parts().source.graph, arguments.inputs, '=', strings, options.sample.values);
  }
  const std::string page = tools::view(source, options);
  const HeldSignals held;
  tools::save_page(source, page, arguments.output);
  print(fmt::format("wrote {}\n", tools::printable(arguments.output)));
}

}  // namespace ranvier::cli
