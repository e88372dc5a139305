#include "cli/commands.h"

#include <algorithm>
#include <charconv>
#include <chrono>

#include "cli/tensorflow.h"
#include "cli/terminal.h"
#include "tools/feed.h"
#include "tools/outputs.h"

namespace ranvier::cli {
namespace {

using detail::PortInfo;

// Both a name and a path may hold '=', so the longest name that fits is taken.
tools::Feed read_inputs(const detail::Signature& signature, const std::vector<std::string>& flags) {
  tools::Feed feed;
  for (const std::string& flag : flags) {
    const size_t first_equals = flag.find('=');
    if (first_equals == std::string::npos) fail<UsageError>("--input {}: expected NAME=FILE, such as x=x.npy", flag);
    std::string name = flag.substr(0, first_equals);
    for (const PortInfo& port : signature.inputs()) {
      if (port.name.size() > name.size() && flag.starts_with(port.name + '=')) name = port.name;
    }
    feed.read(signature.inputs()[signature.input_index(name)], flag.substr(name.size() + 1));
  }
  return feed;
}

void generate_inputs(const detail::Core& core, const std::map<std::string, Ints>& shapes, tools::Feed& feed) {
  const detail::Signature& signature = core.signature();
  for (const auto& [name, shape] : shapes) {
    if (feed.has(name)) fail<UsageError>("input '{}' has both --shape and --input; its file gives its shape", name);
    feed.generate(signature.inputs()[signature.input_index(name)], shape);
  }
  for (const PortInfo& port : signature.inputs()) {
    if (feed.has(port.name) || port.has_default || port.is_optional) continue;
    const auto hint = core.settings().shapes.find(port.name);
    if (hint != core.settings().shapes.end()) {
      feed.generate(port, hint->second.opt);
      continue;
    }
    if (!port.shape) fail("the rank of input '{0}' is not known; give its shape, as --shape {0}=1x3", port.name);
    if (port.sizes(1) != port.sizes(0)) {
      complain("warning", fmt::format("input '{}' is {}, and is timed as {}; --shape chooses its sizes", port.name,
                                      detail::describe(port), to_string(port.sizes(1))));
    }
    feed.generate(port, port.sizes(1));
  }
}

}  // namespace

std::map<std::string, Ints> parse_shapes(const std::vector<std::string>& flags) {
  std::map<std::string, Ints> shapes;
  for (const std::string& flag : flags) {
    const auto refuse = [&] { fail<UsageError>("--shape {}: expected NAME=SHAPE, such as x=1x60x8", flag); };
    const size_t equals = flag.rfind('=');
    if (equals == std::string::npos) refuse();
    const auto [entry, is_new] = shapes.try_emplace(flag.substr(0, equals));
    if (!is_new) fail<UsageError>("--shape is given twice for '{}'", entry->first);
    const char* end = flag.data() + flag.size();
    for (const char* separator = flag.data() + equals; separator != end && equals + 1 < flag.size();) {
      const auto parsed = std::from_chars(separator + 1, end, entry->second.emplace_back());
      separator = parsed.ptr;
      if (parsed.ec != std::errc() || (separator != end && *separator != 'x' && *separator != ',')) refuse();
    }
  }
  return shapes;
}

detail::Settings settings_of(const Arguments& arguments, bool fix_shapes) {
  detail::Settings settings = arguments.settings;
  settings.log = log;
  if (!fix_shapes) return settings;
  for (const auto& [name, shape] : parse_shapes(arguments.shapes)) {
    settings.shapes[name] = detail::ShapeHint::exactly(shape);
  }
  return settings;
}

void build_command(const Arguments& arguments) {
  std::error_code ignored;
  if (std::filesystem::equivalent(arguments.model, arguments.output, ignored)) {
    fail("the engine would overwrite '{}', from which it is built; choose another file", arguments.model);
  }
  const detail::Settings settings = settings_of(arguments);
  auto core = build_from_tensorflow(arguments, settings);
  if (!core) core = tools::open_engine(arguments.model, settings);
  const HeldSignals held;
  core->save(arguments.output);
  print(fmt::format("wrote {}\n", tools::printable(arguments.output)));
}

void run_command(const Arguments& arguments) {
  detail::Session session(tools::open_engine(arguments.model, settings_of(arguments)));
  const detail::Signature& signature = session.core().signature();
  const tools::Feed feed = read_inputs(signature, arguments.inputs);
  session.set_timeout(arguments.timeout);
  show_progress("running");
  const std::span<const Value> outputs = session.run(feed.inputs());

  const HeldSignals held;
  std::string text;
  for (const tools::WrittenTensor& tensor : tools::write_outputs(signature.outputs(), outputs, arguments.output)) {
    text += tools::printable(
                fmt::format("{}: {} -> {}", tensor.name, tools::describe(tensor.value), tensor.path.string())) +
            '\n';
  }
  print(text);
}

void bench_command(const Arguments& arguments) {
  const std::map<std::string, Ints> shapes = parse_shapes(arguments.shapes);
  const auto start = std::chrono::steady_clock::now();
  detail::Session session(tools::open_engine(arguments.model, settings_of(arguments, false)));
  const std::chrono::duration<double> build_time = std::chrono::steady_clock::now() - start;

  tools::Feed feed = read_inputs(session.core().signature(), arguments.inputs);
  generate_inputs(session.core(), shapes, feed);
  session.set_timeout(arguments.timeout);
  tools::BenchmarkOptions options = arguments.benchmark;
  options.progress = show_progress;
  tools::BenchmarkReport report{arguments.model, build_time.count(), feed.inputs()};
  report.result = tools::benchmark(session, report.inputs, options);
  print(arguments.json ? tools::to_json(report) : tools::to_text(report));
}

void inspect_command(const Arguments& arguments) {
  if (!arguments.output.empty()) return view_command(arguments);
  const tools::Inspection inspection = tools::inspect(arguments.model, settings_of(arguments), arguments.inspect);
  print(arguments.json ? tools::to_json(inspection) : tools::to_text(inspection));
}

}  // namespace ranvier::cli
