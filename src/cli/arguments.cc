#include "cli/arguments.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "cli/commands.h"
#include "ranvier/engine.h"

namespace ranvier::cli {
namespace {

constexpr const char* kExamples = R"(Examples:
  ranvier inspect model.onnx
  ranvier build model.onnx -o model.engine
  ranvier run model.engine --input x=x.npy --output results
  ranvier bench model.engine --shape x=8x60x8 --profile

'ranvier SUBCOMMAND --help' lists the options of each.)";

constexpr const char* kBuildExamples = R"(Examples:
  ranvier build model.onnx -o model.engine
  ranvier build model.onnx -o model.engine --shape image=1x3x224x224)";

constexpr const char* kRunExamples = R"(Examples:
  ranvier run model.onnx --input x=x.npy --output results
  ranvier run model.engine --input input:0=input_0.pb --input mask=mask.npy --output results

An output is written as NAME.npy, with '_' for any character that is unsafe in a file name.)";

constexpr const char* kBenchExamples = R"(Examples:
  ranvier bench model.onnx --shape image=8x3x224x224 --threads 4
  ranvier bench model.engine --input tokens=tokens.npy --profile --json

Inputs without a file are generated: floats from -1 to 1, any uint8, and 1 for other integers.
A size that nothing fixes is 1.)";

constexpr const char* kInspectExamples = R"(Examples:
  ranvier inspect model.onnx
  ranvier inspect model.onnx --ir --plan
  ranvier inspect model.onnx --ir-after import)";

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
  }

  Arguments parse(const std::vector<std::string>& words) {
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
      fail<UsageError>("a subcommand is needed: build, run, bench or inspect; see 'ranvier --help'");
    return arguments_;
  }

 private:
  CLI::App& add_command(const char* name, void (*command)(const Arguments&), const char* summary,
                        const char* examples) {
    CLI::App& sub = *app_.add_subcommand(name, summary);
    sub.footer(examples);
    sub.callback([this, command] { arguments_.command = command; });
    sub.add_option("MODEL", arguments_.model, "An ONNX model, or a saved engine")->required()->type_name("FILE");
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
    add_compiling_options(sub, kFixShape);
  }

  CLI::App app_{"Compiles ONNX models into engines, and runs them.", "ranvier"};
  Arguments arguments_;
};

}  // namespace

Arguments parse_arguments(const std::vector<std::string>& words) { return Parser().parse(words); }

}  // namespace ranvier::cli
