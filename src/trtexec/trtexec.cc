#include "trtexec/trtexec.h"

#include <algorithm>
#include <chrono>
#include <cstdio>

#include "cli/terminal.h"
#include "ranvier/ranvier.h"
#include "tools/report.h"
#include "trtexec/bindings.h"
#include "trtexec/formats.h"
#include "trtexec/json.h"
#include "trtexec/log.h"
#include "trtexec/report.h"
#include "trtexec/text.h"

namespace ranvier::trtexec {
namespace {

// Scripts look for this name and a version in the first and last lines.
constexpr std::string_view kTitle = "TensorRT.trtexec [TensorRT v101600]";

template <class Make>
Engine timed(std::string_view verb, const Make& make) {
  const auto start = std::chrono::steady_clock::now();
  Engine engine = make();
  info("Engine {} in {:g} sec.", verb, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  return engine;
}

Options options_for(const Flags& flags, const Request& request) {
  Options options;
  options.device(request.device);
  if (request.precision) options.precision(*request.precision);
  options.log([verbose = flags.has("verbose")](Severity severity, std::string_view message) {
    const bool is_warning = severity == Severity::Warning;
    if (is_warning || verbose) log(is_warning ? Level::Warning : Level::Verbose, fmt::format("[TRT] {}", message));
  });
  return options;
}

// A model may well not need a library that was written for TensorRT. If it does, the build names the operator.
void load_plugins(const std::vector<std::string>& libraries) {
  for (const std::string& library : libraries) {
    try {
      load_plugin(library);
      info("Loaded the plugin library {}", library);
    } catch (const Error& error) {
      if (!std::filesystem::exists(library)) throw;
      warn("A plugin library is ignored: {}", error.what());
    }
  }
}

Engine build_engine(const CommandLine& line, const Request& request, Options options) {
  const Model model = read_with_formats(line.flags);
  std::vector<Profile> profiles = profiles_from(line, model.inputs(), request.profile);
  for (const Port& port : model.inputs()) {
    const auto& ranges = profiles[request.profile].shapes;
    const auto range = ranges.find(port.name());
    if (range == ranges.end() || port.is_sequence() || port.is_optional()) continue;
    options.shape(port.name(), range->second.min, range->second.opt, range->second.max);
  }
  // Sizes that nobody chose are nothing to tune for.
  for (Profile& profile : profiles) complete(profile, model.inputs());
  return build(model, options.metadata(kProfilesKey, to_json(profiles)));
}

void print_profiles(const std::vector<Profile>& profiles) {
  for (size_t i = 0; i < profiles.size(); ++i) {
    for (const auto* ranges : {&profiles[i].shapes, &profiles[i].values}) {
      for (const auto& [name, range] : *ranges) {
        info("Model input {} (profile {}): min={}, opt={}, max={}", name, i, sizes_text(range.min),
             sizes_text(range.opt), sizes_text(range.max));
      }
    }
  }
}

void report_tensors(const Flags& flags, const std::vector<Input>& inputs, const std::vector<NamedTensor>& outputs) {
  if (flags.has("dumpOutput")) print_outputs(outputs);
  if (const auto path = flags.text("exportOutput")) write_file(*path, outputs_json(outputs));
  if (!flags.has("dumpRawBindingsToFile")) return;
  for (const Input& input : inputs) write_raw({std::string(input.name), input.value}, "input");
  for (const NamedTensor& output : outputs) write_raw(output, "output");
}

void infer(const CommandLine& line, const Request& request, const Engine& engine, const Profile& profile) {
  const Flags& flags = line.flags;
  const std::map<std::string, Sizes> sizes = sizes_to_run(flags, engine.inputs(), profile);
  const Bindings bindings(engine.inputs(), sizes, line.pairs[0]);
  const Outputs outputs = engine.run(bindings.inputs());
  const std::vector<NamedTensor> tensors = tensors_of(engine.outputs(), outputs);
  for (const auto& [name, value] : tensors) {
    info("Output binding for {} with dimensions {} is created.", name, sizes_text(value.shape()));
  }

  const int64_t streams = request.schedule.streams;
  info("Starting inference{}", streams > 1 ? fmt::format(" on {} streams", streams) : "");
  const Trace trace = measure(engine, bindings.inputs(), request.schedule);
  print_summary(trace, request);
  if (const auto path = flags.text("exportTimes")) write_file(*path, times_json(trace));
  report_tensors(flags, bindings.inputs(), tensors);

  if (flags.has("dumpProfile") || flags.has("exportProfile")) {
    const LayerTimes times = measure_layers(engine, bindings.inputs(), request.schedule);
    if (flags.has("dumpProfile")) print_layer_times(times);
    if (const auto path = flags.text("exportProfile")) write_file(*path, layer_times_json(times));
  }

  check_accuracy(request.accuracy, line.pairs[0], engine.outputs(), outputs);
  for (const Flags& pair : std::span(line.pairs).subspan(1)) {
    const Bindings others(engine.inputs(), sizes, pair);
    check_accuracy(request.accuracy, pair, engine.outputs(), engine.run(others.inputs()));
  }
}

void run(const CommandLine& line) {
  const Flags& flags = line.flags;
  const Request request(line);
  info("=== Device Information ===\nSelected Device: {}", request.device_name);
  load_plugins(line.plugins);
  const Options options = options_for(flags, request);
  const std::optional<std::string> saved = flags.text("loadEngine");
  const Engine engine = saved ? timed("deserialized", [&] { return load(*saved, options); })
                              : timed("built", [&] { return build_engine(line, request, options); });

  // With --loadEngine, shape flags take the place of the saved profiles for this run.
  const bool has_shape_flags = !std::ranges::all_of(line.profiles, &Flags::empty);
  const std::vector<Profile> profiles =
      saved && has_shape_flags ? profiles_from(line, engine.inputs(), request.profile) : profiles_of(engine);
  if (request.profile >= std::ssize(profiles)) {
    fail("--useProfile={}: the engine's last profile is {}", request.profile, profiles.size() - 1);
  }

  if (const auto path = flags.text("saveEngine")) {
    const cli::HeldSignals held;
    engine.save(*path);
    info("Saved the engine to {}", *path);
  }
  if (flags.has("dumpOptimizationProfile")) print_profiles(profiles);
  if (flags.has("dumpLayerInfo")) info("Layer Information:\n{}", layers_json(engine, request.layer_detail));
  if (const auto path = flags.text("exportLayerInfo")) write_file(*path, layers_json(engine, request.layer_detail));

  if (flags.has("timeDeserialize")) {
    const std::vector<std::byte> file = engine.serialize();
    timed("deserialized", [&] { return load(Span<std::byte>(file), options); });
  } else if (flags.has("skipInference")) {
    info("Skipped inference phase since --skipInference is added.");
  } else {
    infer(line, request, engine, profiles[request.profile]);
  }
}

}  // namespace

int main(const std::vector<std::string>& words) {
  std::string command;
  for (const std::string& word : words) command += " " + tools::printable(word);
  const auto announce = [&](std::string_view state) {
    std::fputs(fmt::format("&&&& {} {} [Ranvier {}] #{}\n", state, kTitle, version(), command).c_str(), stdout);
    std::fflush(stdout);
  };

  announce("RUNNING");
  try {
    const CommandLine line = parse({words.begin() + 1, words.end()});
    if (words.size() == 1 || line.flags.has("help")) {
      cli::print(help());
      return 0;
    }
    run(line);
    announce("PASSED");
    return 0;
  } catch (const std::bad_alloc&) {
    log(Level::Error, "out of memory");
  } catch (const std::exception& error) {
    log(Level::Error, error.what());
  }
  announce("FAILED");
  return 1;
}

}  // namespace ranvier::trtexec
