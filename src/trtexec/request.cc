#include "trtexec/request.h"

#include <algorithm>

#include "trtexec/log.h"
#include "trtexec/text.h"

namespace ranvier::trtexec {
namespace {

constexpr int64_t kMostStreams = 1024;
// Of runs, seconds or bytes: more than any real use, and small enough that no conversion overflows.
constexpr double kHuge = 1e15;
constexpr double kMostMilliseconds = 1e12;

double within(double number, double least, double most) {
  if (number < least) fail("it must be at least {}", least);
  if (number > most) fail("it must be at most {}", most);
  return number;
}

double number(const Flags& flags, const std::string& name, const std::string& fallback, double least, double most) {
  return flags.read(name, fallback, [&](const std::string& text) { return within(to_number(text), least, most); });
}

int64_t count(const Flags& flags, const std::string& name, const std::string& fallback, double least, double most) {
  return flags.read(name, fallback, [&](const std::string& text) { return within(to_integer(text), least, most); });
}

size_t choice(const std::string& text, const std::vector<std::string_view>& options) {
  const auto found = std::ranges::find(options, text);
  if (found != options.end()) return found - options.begin();
  std::string listed;
  for (const std::string_view option : options) listed += fmt::format("{}{}", listed.empty() ? "" : ", ", option);
  fail("'{}' is none of {}", text, listed);
}

// "512", which is MiB, or "0.5G", "512MiB"
void check_bytes(const std::string& text) {
  const size_t unit = std::min(text.find_first_of("BKMG"), text.size());
  if (unit < text.size()) choice(text.substr(unit), {"B", "K", "M", "G", "KiB", "MiB", "GiB"});
  within(to_number(text.substr(0, unit)), 0, kHuge);
}

void check_memory_limits(const Flags& flags) {
  flags.read("workspace", "0", check_bytes);
  flags.read("memPoolSize", "", [](const std::string& text) {
    for (const auto& [pool, size] : to_entries(text)) {
      choice(pool, {"workspace", "dlaSRAM", "dlaLocalDRAM", "dlaGlobalDRAM", "tacticSharedMem"});
      check_bytes(size);
    }
  });
}

std::string device_of(const Flags& flags) {
  if (flags.text("device") == "cpu") return "cpu";
  const int64_t index = count(flags, "device", "0", 0, kHuge);
  const int64_t present = std::ssize(gpus());
  if (index < present) return fmt::format("cuda:{}", index);
  if (index > 0) fail("--device={}: the number of usable GPUs is {}", index, present);
  if (flags.has("device")) warn("--device=0 is ignored: there is no usable GPU.");
  return "cpu";
}

std::optional<std::string> precision_of(const Flags& flags, bool on_gpu) {
  std::optional<std::string> narrow;
  for (const char* name : {"bf16", "best", "fp16"}) {
    if (!flags.has(name)) continue;
    if (flags.has("stronglyTyped")) {
      warn("--{} is ignored: --stronglyTyped takes every type from the model.", name);
    } else {
      narrow = name == std::string_view("bf16") ? "bf16" : "fp16";
    }
  }
  if (narrow) return narrow;
  if (flags.has("noTF32")) return "fp32";
  return on_gpu && !flags.has("loadEngine") ? std::optional("tf32") : std::nullopt;
}

Schedule schedule_of(const Flags& flags) {
  Schedule schedule;
  schedule.streams = count(flags, "infStreams", "1", 1, kMostStreams);
  schedule.iterations = count(flags, "iterations", "10", 0, kHuge);
  schedule.endless = flags.read("duration", "3", to_number) == -1;
  schedule.duration_ms = schedule.endless ? 0 : 1000 * number(flags, "duration", "3", 0, kMostMilliseconds / 1000);
  schedule.warm_up_ms = number(flags, "warmUp", "200", 0, kMostMilliseconds);
  schedule.sleep_ms = number(flags, "sleepTime", "0", 0, kMostMilliseconds);
  schedule.idle_ms = number(flags, "idleTime", "0", 0, kMostMilliseconds);
  schedule.transfers = !flags.has("noDataTransfers");
  return schedule;
}

Accuracy accuracy_of(const CommandLine& line) {
  const Flags& flags = line.flags;
  Accuracy accuracy;
  accuracy.measure = static_cast<Accuracy::Measure>(flags.read("accuracyAlgorithm", "l0", [](const std::string& text) {
    return choice(text, {Accuracy::kNames.begin(), Accuracy::kNames.end()});
  }));
  accuracy.threshold = number(flags, "accuracyThreshold", "0", 0, kHuge);
  accuracy.absolute = number(flags, "atol", "1e-5", 0, kHuge);
  accuracy.relative = number(flags, "rtol", "1e-5", 0, kHuge);

  bool compares = false;
  for (const Flags& pair : line.pairs) {
    if (!pair.has("loadRefOutputs")) continue;
    if (!pair.has("loadInputs")) fail("--loadRefOutputs needs --loadInputs");
    if (accuracy.threshold == 0) fail("--loadRefOutputs needs a positive --accuracyThreshold");
    compares = true;
  }
  for (const char* name : {"accuracyAlgorithm", "accuracyThreshold", "atol", "rtol"}) {
    if (flags.has(name) && !compares) warn("--{} is ignored without --loadRefOutputs.", name);
  }
  return accuracy;
}

// Says which of the flags that would take effect elsewhere do not in this run.
void warn_of_idle_flags(const CommandLine& line, bool on_gpu) {
  const auto warn_of = [&](std::initializer_list<const char*> names, std::string_view reason) {
    for (const char* name : names) {
      const auto has = [&](const Flags& flags) { return flags.has(name); };
      if (has(line.flags) || has(line.pairs[0]) || std::ranges::any_of(line.profiles, has)) {
        warn("--{} is ignored: {}.", name, reason);
      }
    }
  };
  warn_of({"workspace", "memPoolSize"}, "a context takes the memory that it needs");
  if (!on_gpu) {
    warn_of({"useCudaGraph", "noDataTransfers", "includeDataTransfers"}, "it is for a GPU, and this runs on the CPU");
  }
  if (line.flags.has("loadEngine")) {
    warn_of({"onnx", "inputIOFormats", "outputIOFormats"}, "--loadEngine gives an engine that is built already");
  }
  if (line.flags.has("skipInference") || line.flags.has("timeDeserialize")) {
    warn_of({"loadInputs", "loadRefOutputs", "dumpOutput", "dumpRawBindingsToFile", "dumpProfile", "exportOutput",
             "exportProfile", "exportTimes"},
            "no inference is run");
  }
}

}  // namespace

Request::Request(const CommandLine& line) {
  const Flags& flags = line.flags;
  if (!flags.has("onnx") && !flags.has("loadEngine")) {
    fail("Model missing or format not recognized: give --onnx=MODEL or --loadEngine=ENGINE");
  }
  device = device_of(flags);
  device_name = device == "cpu" ? "CPU" : fmt::format("{} ({})", gpus()[count(flags, "device", "0", 0, kHuge)], device);
  precision = precision_of(flags, device != "cpu");
  check_memory_limits(flags);
  profile = count(flags, "useProfile", "0", 0, kHuge);
  schedule = schedule_of(flags);
  if (device != "cpu") schedule.gpu = device;
  accuracy = accuracy_of(line);
  if (flags.has("avgRuns")) runs_per_line = count(flags, "avgRuns", "", 1, kHuge);
  flags.read("percentile", "90,95,99", [&](const std::string& text) {
    for (const std::string& part : split(text, ',')) percentiles.push_back(within(to_number(part), 0, 100));
  });
  layer_detail = flags.read("profilingVerbosity", "default", [](const std::string& text) {
    constexpr std::array kDetails = {LayerDetail::None, LayerDetail::Names, LayerDetail::Names, LayerDetail::Full,
                                     LayerDetail::Full};
    return kDetails[choice(text, {"none", "layer_names_only", "default", "detailed", "verbose"})];
  });
  warn_of_idle_flags(line, device != "cpu");
}

}  // namespace ranvier::trtexec
