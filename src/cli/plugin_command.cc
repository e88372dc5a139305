#include "cli/commands.h"
#include "cli/terminal.h"
#include "tools/plugin/generate.h"
#include "tools/report.h"

namespace ranvier::cli {

void plugin_command(const Arguments& arguments) {
  const auto& [op_types, nodes, mapping] = arguments.plugin;
  if (op_types.empty() && nodes.empty() && mapping.empty()) {
    fail<UsageError>("choose nodes by -t OPTYPE, -n NODE or -p MAPPING; see 'ranvier plugin --help'");
  }
  tools::Document document(tools::ModelSource{arguments.model}.read());
  const tools::Destination destination{arguments.output, arguments.overwrite, arguments.external_data};
  document.refuse_to_overwrite(destination);
  const auto generated = tools::plugin::generate(document, {op_types, nodes, mapping}, "plugins");
  const HeldSignals held;
  document.save(destination);

  for (const std::string& line : generated.refused) complain("warning", line);
  std::string text;
  const auto say = [&](const std::string& line) { text += tools::printable(line) + "\n"; };
  for (const std::string& line : generated.replaced) say(line);
  for (const std::string& file : generated.kept) say("kept your changes to " + file);
  say("wrote the library " + generated.library.string() + ", beside its source");
  say("wrote the model " + arguments.output + ", which needs that library: give it to --plugin or load_plugin");
  say("Ranvier runs the original model without this plugin, and most likely faster: it is a start for tuning by hand.");
  say("The library is for Ranvier, and TensorRT cannot load it. For TensorRT there is 'ranvier simplify --target "
      "tensorrt'.");
  print(text);
}

}  // namespace ranvier::cli
