#include "cli/arguments.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "cli/commands.h"
#include "cli/examples.h"
#include "ranvier/engine.h"

namespace ranvier::cli {
namespace {

constexpr const char* kFixShape = "Fix an input's shape, as x=1x60x8; once for each input";

// CLI11 would read "-5" as a huge size, and "nan" as a number.
std::string refuse_negative(const std::string& text) {
  return text.find_first_of("0123456789.") == 0 ? "" : "'" + text + "' is not a number from 0 up";
}

std::string stage_list() {
  std::string text;
  for (const std::string& stage : tools::stage_names()) text += "\n  " + stage;
  return text;
}

class Parser {
 public:
  Parser() {
    app_.footer(kExamples);
    app_.set_version_flag("--version", "ranvier " + std::string(version()));
    app_.require_subcommand(0, 1);
    add_build();
    add_run();
    add_bench();
    add_inspect();
    add_check();
    add_simplify();
    add_edit();
    add_compare();
    add_plugin();
  }

  Arguments parse(std::vector<std::string> words) {
    // TPAT's flags for a dynamic batch have one dash. Here every size may vary anyway.
    for (std::string& word : words) {
      const std::string flag = word.substr(0, word.find('='));
      if (words[0] == "plugin" && (flag == "-dynamic" || flag == "-min" || flag == "-opt" || flag == "-max")) {
        word.insert(0, "-");
      }
    }
    try {
      app_.parse(std::vector<std::string>(words.rbegin(), words.rend()));
    } catch (const CLI::Success& request) {
      app_.exit(request);
      return {};
    } catch (const CLI::ParseError& error) {
      const auto chosen = app_.get_subcommands();
      fail<UsageError>("{}; see 'ranvier {}--help'", error.what(), chosen.empty() ? "" : chosen[0]->get_name() + " ");
    }
    if (!arguments_.command)
      fail<UsageError>("a subcommand is needed, such as build, run or check; see 'ranvier --help'");
    return arguments_;
  }

 private:
  CLI::App& add_command(const char* name, void (*command)(const Arguments&), const char* summary,
                        const char* examples) {
    CLI::App& sub = *app_.add_subcommand(name, summary);
    sub.footer(examples);
    sub.callback([this, command] { arguments_.command = command; });
    sub.add_option("MODEL", arguments_.model, "An ONNX model, or a saved engine")->required()->type_name("FILE");
    add_repeated(sub, "--plugin", arguments_.libraries, "LIBRARY", "Load custom operators; once for each library");
    return sub;
  }

  static void add_repeated(CLI::App& sub, const char* flag, std::vector<std::string>& values, const char* form,
                           const std::string& help) {
    sub.add_option(flag, values, help)->type_name(form)->allow_extra_args(false);
  }

  template <class T>
  static CLI::Option& add_optional(CLI::App& sub, const char* flag, std::optional<T>& value, const char* form,
                                   const char* help) {
    return *sub.add_option_function<T>(
                   flag, [&value](const T& given) { value = given; }, help)
                ->type_name(form);
  }

  void add_compiling_options(CLI::App& sub, const char* shape_help) {
    detail::Settings& settings = arguments_.settings;
    add_repeated(sub, "--shape", arguments_.shapes, "NAME=SHAPE", shape_help);
    sub.add_option("--device", settings.device, "Where to run: cpu, cuda or cuda:N")->type_name("NAME");
    add_optional(sub, "--precision", settings.precision, "NAME",
                 "The narrowest arithmetic allowed: fp32, tf32, fp16, bf16");
    add_optional(sub, "--threads", settings.threads, "N", "By default, as many as this process may use");
  }

  void add_running_options(CLI::App& sub) {
    add_repeated(sub, "-i,--input", arguments_.inputs, "NAME=FILE",
                 "A .npy or .pb file; once for each input, or each item of a sequence");
    add_optional(sub, "--timeout", arguments_.timeout, "SECONDS", "Stop a run that takes longer");
    add_optional(sub, "--memory-limit", arguments_.settings.memory_limit, "SIZE",
                 "Stop a run that needs more, weights excluded, as 512MiB")
        .transform(CLI::AsSizeValue(true).description(""))
        ->transform(CLI::Validator(refuse_negative, ""));
  }

  void add_build() {
    CLI::App& sub = add_command("build", build_command, "Compile a model, and save the engine", kBuildExamples);
    sub.add_option("-o,--output", arguments_.output, "The file to write")->required()->type_name("ENGINE");
    TensorFlowArguments& flags = arguments_.tensorflow;
    add_list(sub, "--inputs", flags.inputs, "TENSOR", "For a SavedModel or GraphDef; by default its own");
    add_list(sub, "--outputs", flags.outputs, "TENSOR", "Likewise");
    add_optional(sub, "--signature", flags.signature, "KEY", "Of a SavedModel; by default serving_default");
    add_list(sub, "--tags", flags.tags, "TAG", "Of a SavedModel; by default serve").delimiter(',');
    add_compiling_options(sub, kFixShape);
  }

  void add_run() {
    CLI::App& sub = add_command("run", run_command, "Run once, and write each output as a .npy file", kRunExamples);
    sub.add_option("-o,--output", arguments_.output, "The folder to write into")->required()->type_name("DIR");
    add_running_options(sub);
    add_compiling_options(sub, kFixShape);
  }

  void add_bench() {
    CLI::App& sub = add_command("bench", bench_command, "Measure latency and throughput", kBenchExamples);
    tools::BenchmarkOptions& options = arguments_.benchmark;
    const CLI::Validator seconds = {refuse_negative, ""};
    sub.add_flag("--profile", options.profile, "Give each step's time, under its ONNX node names");
    sub.add_flag("--json", arguments_.json, "Print JSON");
    sub.add_option("--duration", options.seconds, "Time for at least this long (default 2)")
        ->type_name("SECONDS")
        ->check(seconds);
    sub.add_option("--runs", options.runs, "Time at least this many runs (default 10)")
        ->type_name("N")
        ->check(CLI::Range(1, 1'000'000'000).description(""));
    sub.add_option("--warmup", options.warmup_seconds, "First run for this long untimed (default 0.2)")
        ->type_name("SECONDS")
        ->check(seconds);
    add_running_options(sub);
    add_compiling_options(sub, "The shape of a generated input, as x=1x60x8; once for each input");
  }

  void add_inspect() {
    CLI::App& sub =
        add_command("inspect", inspect_command, "Show inputs and outputs, the IR and the plan", kInspectExamples);
    tools::InspectOptions& options = arguments_.inspect;
    sub.add_flag_callback(
        "--ir", [&options] { options.stages.emplace_back("final"); }, "Show the optimised IR");
    sub.add_option_function<std::vector<std::string>>(
           "--ir-after",
           [&options](const auto& stages) {
             options.stages.insert(options.stages.end(), stages.begin(), stages.end());
           },
           "Show the IR after this pass; may be repeated. One of:" + stage_list())
        ->type_name("PASS")
        ->allow_extra_args(false)
        ->check(CLI::IsMember(tools::stage_names()).description(""));
    sub.add_flag("--plan", options.plan, "Show the steps, their kernels and their buffers");
    sub.add_flag("--json", arguments_.json, "Print JSON");
    CLI::Option* html = sub.add_option("--html", arguments_.output, "Write the graph as one page")->type_name("FILE");
    html->excludes("--json", "--plan", "--ir", "--ir-after");
    sub.add_flag("--profile", arguments_.benchmark.profile, "Colour the page by time; --shape then sizes the inputs")
        ->needs(html);
    add_running_options(sub);
    add_compiling_options(sub, kFixShape);
  }

  static CLI::Option& add_list(CLI::App& sub, const char* flag, Words& values, const char* form, const char* help) {
    return *sub.add_option(flag, values, help)->type_name(form);
  }

  void add_target(CLI::App& sub, const char* help) {
    sub.add_option("--target", arguments_.target, help)->type_name("tensorrt[:6|7|8|10]");
  }

  void add_writing_options(CLI::App& sub) {
    sub.add_flag("--overwrite", arguments_.overwrite, "Let the result replace the model that is read");
    sub.add_flag("--save-as-external-data", arguments_.external_data, "Put the weights in OUT.data");
  }

  void add_check() {
    CLI::App& sub = add_command("check", check_command, "List every fault, and what will be slow", kCheckExamples);
    add_target(sub, "List what this release of TensorRT would refuse; 8 by default");
    sub.add_flag("--json", arguments_.json, "Print JSON");
    add_compiling_options(sub, kFixShape);
  }

  void add_simplify() {
    CLI::App& sub = add_command("simplify", simplify_command, "Write a smaller, equal ONNX model", kSimplifyExamples);
    SimplifyArguments& flags = arguments_.simplify;
    sub.add_option("OUT", arguments_.output, "The file to write")->required()->type_name("FILE");
    sub.add_option("CHECKS", flags.checks, "How many random inputs to check the result on (default 1)")
        ->type_name("N")
        ->check(CLI::Validator(refuse_negative, ""));
    add_target(sub, "Also rewrite what this release of TensorRT would refuse; 8 by default");
    add_list(sub, "--overwrite-input-shape,--input-shape", flags.fixed_shapes, "NAME:SHAPE",
             "Fix inputs' shapes, as x:1,60,8");
    add_list(sub, "--test-input-shape", flags.test_shapes, "NAME:SHAPE", "The shapes to check on");
    add_list(sub, "--input-data-path", arguments_.inputs, "NAME:FILE", "The .npy or .pb files to check on");
    add_list(sub, "--unused-output", flags.unused_outputs, "NAME", "Outputs to drop");
    sub.add_flag_callback(
        "--freeze-initializers", [&flags] { flags.freeze_initializers = true; },
        "Make constants of initializers that are also inputs");
    sub.add_flag_callback(
        "--mutable-initializer", [&flags] { flags.freeze_initializers = false; },
        "Keep them as inputs, even in a file of IR version 3");
    sub.add_flag("--skip-constant-folding", flags.skip_folding, "Fold no constants");
    sub.add_flag("--skip-fuse-bn", flags.skip_batch_norm, "Keep batch normalisation");
    sub.add_option_function<Words>(
           "--skip-optimization,--skip-optimizer",
           [&flags](const Words& names) { std::erase(flags.skipped.emplace(names), ""); },
           "Only fold constants; or skip these of onnxsim's passes")
        ->type_name("PASS")
        ->expected(0, CLI::detail::expected_max_vector_size);
    sub.add_option_function<std::string>(
           "--no-large-tensor", [&flags](const std::string& size) { flags.largest_tensor = size; },
           "Fold no tensor larger than this; 1KB by default")
        ->type_name("SIZE")
        ->expected(0, 1);
    // onnxsim's, for what is always done here or has no meaning.
    sub.add_flag(
           "--include-subgraph,--dynamic-input-shape,--enable-fuse-bn,--skip-shape-inference,--enable-onnxruntime-"
           "optimization")
        ->group("");
    add_writing_options(sub);
    sub.add_flag("--json", arguments_.json, "Print JSON");
  }

  void add_edit() {
    CLI::App& sub = add_command("edit", edit_command, "Retype, reshape, rename, cut or bypass", kEditExamples);
    EditArguments& flags = arguments_.edit;
    sub.add_option("-o,--output", arguments_.output, "The file to write")->required()->type_name("FILE");
    add_list(sub, "--bypass", flags.bypass, "NODE", "Let a node's readers read its input instead");
    add_list(sub, "--inputs", flags.inputs, "TENSOR", "Make these inputs, and cut off what made them");
    add_list(sub, "--outputs", flags.outputs, "TENSOR", "Make these the only outputs");
    add_list(sub, "--add-output", flags.add_outputs, "TENSOR", "One from a loop's body gets a row for each turn");
    add_list(sub, "--drop-output", flags.drop_outputs, "NAME", "Remove an output, and what only it needs");
    add_list(sub, "--dim", flags.dimensions, "NAME=SIZE", "Fix every input axis of this name, as batch=1");
    add_list(sub, "--shape", arguments_.shapes, "NAME=SHAPE", "An input's shape, where a name or ? frees an axis");
    add_list(sub, "--retype", flags.retype, "NAME=TYPE", "Of an input or an output, with a Cast");
    add_list(sub, "--rename", flags.rename, "OLD=NEW", "Of any tensor");
    add_writing_options(sub);
  }

  void add_compare() {
    CLI::App& sub =
        add_command("compare", compare_command, "Find the first node at which two runs differ", kCompareExamples);
    CompareArguments& flags = arguments_.compare;
    add_optional(sub, "--against", flags.against, "SIDE",
                 "reference (the default), onnxruntime, DEVICE[:PRECISION], or a folder of outputs");
    add_optional(sub, "--rtol", flags.rtol, "X", "Relative tolerance: 1e-3, or 2e-2 below float32");
    add_optional(sub, "--atol", flags.atol, "X", "Absolute tolerance: 1e-4, or 2e-2 below float32");
    add_optional(sub, "--reduce", flags.reduced, "FILE", "Write a small model that still shows the fault");
    sub.add_flag("--json", arguments_.json, "Print JSON");
    add_running_options(sub);
    add_compiling_options(sub, "The shape of a random input, as x=1x60x8; once for each input");
  }

  void add_plugin() {
    CLI::App& sub = add_command("plugin", plugin_command, "Write nodes as a plugin, to tune by hand", kPluginExamples);
    PluginArguments& flags = arguments_.plugin;
    sub.remove_option(sub.get_option("MODEL"));
    sub.add_option("-i,--input,--input_model_path", arguments_.model, "The model")->required()->type_name("FILE");
    sub.add_option("-o,--output,--output_model_path", arguments_.output, "The model that uses the plugin")
        ->required()
        ->type_name("FILE");
    add_list(sub, "-t,--node_types", flags.op_types, "OPTYPE", "Every node of these operators");
    add_list(sub, "-n,--node_names", flags.nodes, "NODE", "These nodes");
    sub.add_option("-p,--plugin_name_dict", flags.mapping, "These nodes, with names for their operators")
        ->type_name("JSON");
    sub.add_option("--dynamic,--min,--opt,--max")->take_all()->group("");
    add_writing_options(sub);
  }

  CLI::App app_{"Compiles ONNX models into engines, and runs them.", "ranvier"};
  Arguments arguments_;
};

}  // namespace

Arguments parse_arguments(const std::vector<std::string>& words) { return Parser().parse(words); }

}  // namespace ranvier::cli
