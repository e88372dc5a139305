#include "trtexec/flags.h"

#include <algorithm>

#include "trtexec/log.h"
#include "trtexec/text.h"

namespace ranvier::trtexec {
namespace {

// `names` are parted by spaces. One that needs a value ends in "=".
struct Family {
  std::string_view names;
  std::string_view text;
};

constexpr Family kEffective[] = {
    {"onnx= loadEngine=", "The model to build, or the engine to run instead."},
    {"saveEngine=", "Where to write the engine."},
    {"skipInference", "Stop once the engine is built."},
    {"minShapes= optShapes= maxShapes=", "The shapes to tune for, as name:1x3x224x224,... Others still run."},
    {"profile= useProfile=", "Start the shapes of profile N; choose the profile to run."},
    {"shapes=", "The shapes to run. An empty name means the only input, and a name may hold one *."},
    {"inputIOFormats= outputIOFormats=", "Element types, as fp16:chw: one for all, or one for each."},
    {"fp16 bf16 best noTF32 stronglyTyped", "The narrowest arithmetic that a GPU may use. The default is TF32."},
    {"memPoolSize= workspace=", "workspace:N[B|K|M|G], or MiB. It is checked, but never limits a run."},
    {"device=", "The GPU's index, or cpu. The default is GPU 0 where there is one, and otherwise the CPU."},
    {"staticPlugins= dynamicPlugins=", "A library of operators written for Ranvier. They may be repeated."},
    {"loadInputs=", "name:file,... Each file holds the tensor's bytes. Other inputs are made up."},
    {"loadRefOutputs= refPair=", "name:file,... to compare the outputs with; start pair N of inputs and outputs."},
    {"accuracyAlgorithm= accuracyThreshold=", "l0, l1, l2, lInf or cos; the largest error that passes."},
    {"atol= rtol=", "The tolerances of l0 (1e-5 each)."},
    {"iterations= duration= warmUp=", "At least so many runs (10) and seconds (3, or -1), after so many ms (200)."},
    {"sleepTime= idleTime=", "Pause for so many ms before the first run; between runs."},
    {"infStreams= threads", "Run so many contexts side by side. Each always has a thread."},
    {"noDataTransfers includeDataTransfers", "Whether each run copies to and from a GPU. By default it does."},
    {"useCudaGraph", "A GPU always replays a graph."},
    {"timeDeserialize", "Time the loading of the engine, and stop."},
    {"avgRuns= percentile=", "Runs for each line of the trace (10); percentiles to show (90,95,99)."},
    {"dumpOutput dumpRawBindingsToFile exportOutput=", "The last run's tensors: printed, as .raw files, as JSON."},
    {"dumpProfile exportProfile= separateProfileRun", "The time of each step, always from runs of their own."},
    {"dumpLayerInfo exportLayerInfo= profilingVerbosity=", "The steps: layer_names_only, detailed or none."},
    {"dumpOptimizationProfile", "Print the profiles."},
    {"exportTimes=", "The times of each run, as JSON."},
    {"verbose help", "Log the stages of the build; print this."},
};

// Their values are not read, and they may be repeated.
constexpr Family kIgnored[] = {
    {"explicitBatch maxBatch batch", "the batch is an ordinary axis, which --shapes sets"},
    {"useDLACore allowGPUFallback buildDLAStandalone layerDeviceTypes uint8AsymmetricQuantizationDLA adjustForDLA "
     "reportCapabilityDLA",
     "DLA is not supported"},
    {"int8 fp8 int4 calib calibProfile minShapesCalib optShapesCalib maxShapesCalib explicitPrecision",
     "Ranvier does not calibrate; a model that is quantised already runs as it is"},
    {"precisionConstraints strictTypes layerPrecisions layerOutputTypes",
     "precision is not set by layer; sums, softmax, normalisation and sizes always stay wide"},
    {"tacticSources sparsity builderOptimizationLevel minTiming avgTiming heuristic maxTactics tilingOptimizationLevel "
     "l2LimitForTiling distributiveIndependence decomposableAttentions preview directIO maxAuxStreams "
     "remoteAutoTuningConfig",
     "Ranvier chooses its kernels by itself"},
    {"timingCacheFile noBuilderCache noCompilationCache errorOnTimingCacheMiss runtimeCacheFile",
     "an engine file holds its own caches"},
    {"versionCompatible vc vi hardwareCompatibilityLevel runtimePlatform excludeLeanRuntime useRuntime leanDLLPath "
     "getPlanVersionOnly asyncFileReader cpuOnly",
     "every engine loads on any machine, and in every later release"},
    {"refit refitFromOnnx dumpRefit timeRefit stripWeights stripAllWeights weightless allowWeightStreaming "
     "weightStreamingBudget",
     "an engine always holds its weights; build it again to change them"},
    {"setPluginsToSerialize ignoreParsedPluginLibs safetyPlugins pluginInstanceNorm pi enablePluginOverride",
     "only --staticPlugins and --dynamicPlugins load a plugin, and an engine never holds one"},
    {"safe consistency restricted dumpKernelText", "there is no safety runtime"},
    {"markDebug markUnfusedTensorsAsDebugTensors saveDebugTensors saveAllDebugTensors",
     "`ranvier compare` looks at the tensors inside a model"},
    {"useSpinWait noSpinWait noCudaGraph useManagedMemory exposeDMA persistentCacheRatio allocationStrategy "
     "monitorMemory",
     "Ranvier manages its memory, launches and waits by itself"},
    {"tempdir tempfileControls", "temporary files have no name, and lie in TMPDIR"},
    {"output uffNHWC", "it is for Caffe and UFF models"},
};

constexpr Family kRefused[] = {
    {"uff uffInput", "UFF is not supported; convert the TensorFlow graph with tf2onnx, and give --onnx"},
    {"deploy model", "Caffe is not supported; convert the model to ONNX, and give --onnx"},
};

constexpr std::pair<std::string_view, std::string_view> kOldNames[] = {{"buildOnly", "skipInference"},
                                                                       {"nvtxMode", "profilingVerbosity"},
                                                                       {"streams", "infStreams"},
                                                                       {"plugins", "staticPlugins"}};

const Family* find(std::span<const Family> families, const std::string& name) {
  const auto found = std::ranges::find_if(
      families, [&](const Family& family) { return std::ranges::count(split(family.names, ' '), name) > 0; });
  return found == families.end() ? nullptr : &*found;
}

// The flags that follow each --profile=N or --refPair=N.
class Groups {
 public:
  explicit Groups(std::string opener) : opener_(std::move(opener)) {}

  void open(const std::string& value) {
    Flags given;
    given.add(opener_, value);
    current_ = given.read(opener_, "", to_integer);
    if (!groups_.emplace(current_, Flags()).second) fail("--{}={} is given twice, or after its flags", opener_, value);
  }

  void add(const std::string& name, const std::string& value) { groups_[current_].add(name, value); }

  std::vector<Flags> in_order() const {
    std::vector<Flags> all;
    for (const auto& [index, flags] : groups_) {
      if (index != std::ssize(all)) fail("--{0}={1} is given, but not --{0}={2}", opener_, index, all.size());
      all.push_back(flags);
    }
    if (all.empty()) all.emplace_back();
    return all;
  }

 private:
  std::string opener_;
  std::map<int64_t, Flags> groups_;
  int64_t current_ = 0;
};

std::string describe(std::span<const Family> families) {
  constexpr size_t kWidth = 116;
  std::string text;
  for (const Family& family : families) {
    std::string line = " ";
    for (const std::string& name : split(family.names, ' ')) {
      if (line.size() + name.size() > kWidth) text += std::exchange(line, " ") + "\n";
      line += " --" + name;
    }
    text += fmt::format("{}\n        {}\n", line, family.text);
  }
  return text;
}

}  // namespace

void Flags::add(const std::string& name, std::string value) {
  if (!values_.emplace(name, std::move(value)).second) fail("--{} is given twice", name);
}

std::optional<std::string> Flags::text(const std::string& name) const {
  return has(name) ? std::optional(values_.at(name)) : std::nullopt;
}

CommandLine parse(const std::vector<std::string>& arguments) {
  Flags flags;
  std::vector<std::string> plugins;
  Groups profiles("profile");
  Groups pairs("refPair");
  for (const std::string& argument : arguments) {
    const size_t equals = std::min(argument.find('='), argument.size());
    const std::string value = argument.substr(std::min(equals + 1, argument.size()));
    std::string name = argument == "-h" ? "help" : argument.starts_with("--") ? argument.substr(2, equals - 2) : "";
    for (const auto& [old, current] : kOldNames) {
      if (name == old) name = current;
    }

    if (const Family* refused = find(kRefused, name)) fail("--{}: {}", name, refused->text);
    if (const Family* ignored = find(kIgnored, name)) {
      warn("--{} is ignored: {}.", name, ignored->text);
    } else if (find(kEffective, name)) {
      if (!flags.has(name)) flags.add(name, value);
    } else if (!find(kEffective, name + "=")) {
      fail("Unknown option: {} (--help lists the options)", argument);
    } else if (value.empty()) {
      fail("--{0} needs a value, written as --{0}=VALUE", name);
    } else if (name == "profile" || name == "refPair") {
      (name == "profile" ? profiles : pairs).open(value);
    } else if (name.ends_with("Plugins")) {
      plugins.push_back(value);
    } else if (name.ends_with("Shapes")) {
      profiles.add(name, value);
    } else if (name == "loadInputs" || name == "loadRefOutputs") {
      pairs.add(name, value);
    } else {
      flags.add(name, value);
    }
  }
  return {flags, profiles.in_order(), pairs.in_order(), plugins};
}

std::string help() {
  return fmt::format(
      "Usage: ranvier-trtexec --onnx=MODEL [options]\n\n"
      "Builds and times an ONNX model, taking the flags of TensorRT's trtexec. A value follows an equals sign.\n\n"
      "=== Options ===\n{}\n=== Ignored, with a warning ===\n{}\n=== Refused ===\n{}",
      describe(kEffective), describe(kIgnored), describe(kRefused));
}

}  // namespace ranvier::trtexec
