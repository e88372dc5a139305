#include "tools/plugin/source.h"

#include <algorithm>

#include "base/error.h"
#include "tools/plugin/stages.h"

namespace ranvier::tools::plugin {
namespace {

using Lines = std::vector<std::string>;

constexpr const char* kHeader =
    R"(// {op_type}, as Ranvier lowers it. plugin.cc and plugin.cu hold the loops that call each stage.
#pragma once

#include "support.h"

namespace generated {{

struct {type} {{
  void infer(Inference& types) const {{
{infer}  }}

  void run_cpu(Call& call) const;
#ifdef WITH_CUDA
  void run_cuda(Call& call, void* stream) const;
#endif

  struct Operands {{
    explicit Operands(Call& call) {{
{bind}    }}
{stages}
{members}    bool* fault = nullptr;  // set by an index that is out of range
  }};
}};

}}  // namespace generated
)";

constexpr const char* kCpu = R"(
void {type}::run_cpu(Call& call) const {{
  bool fault = false;
  Operands o(call);
  o.fault = &fault;
{loops}  if (fault) throw std::out_of_range("an index is out of range");
}}
)";

constexpr const char* kKernel = R"(
static __global__ void {type}_{stage}({type}::Operands o, int64_t count) {{
  FOR_EACH(i, count) o.{stage}({index});
}}
)";

std::string indented(const Lines& lines, int depth) {
  std::string text;
  for (const std::string& line : lines) text.append(2 * depth, ' ').append(line).append("\n");
  return text;
}

// What is safe inside a string or a comment.
std::string plain(std::string text) {
  std::ranges::replace_if(
      text, [](char c) { return c < ' ' || c > '~' || c == '"' || c == '\\' || c == '?'; }, '_');
  return text;
}

std::string constant_of(DType dtype) {
  stored_type(dtype);
  std::string name = "RANVIER_" + std::string(name_of(dtype));
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::toupper(c); });
  return name;
}

std::string type_of(const std::string& name) { return "Op_" + name; }

// As code outside the operands spells it. Every symbol is the size of an input, and is named "in...".
std::string outside(Dim dim) {
  std::string text = factor(dim);
  for (size_t at = 0; (at = text.find("in", at)) != std::string::npos; at += 2) {
    if (std::isdigit(text[at + 2]) == 0) continue;
    text.insert(at, "o.");
    at += 2;
  }
  return text;
}

class OperatorWriter {
 public:
  explicit OperatorWriter(const ir::Graph& graph) : graph_(graph) {
    for (size_t i = 0; i < graph.parameters.size(); ++i) add_input(i, graph.parameters[i].get());
    for (const auto& node : graph.nodes) add_node(*node);
    for (size_t i = 0; i < graph.results.size(); ++i) add_output(i, graph.results[i]);
    if (!room_.empty()) infer_.push_back("types.set_workspace(" + joined(room_, " + ") + ");");
    for (size_t i = 0; i < stages_.size(); ++i) stages_[i].name += fmt::format("_{}", i);
  }

  std::string header(const std::string& type, const std::string& op_type) const {
    std::string stages;
    for (const Stage& stage : stages_) {
      Lines parameters;
      for (const size_t axis : axes_of(stage)) parameters.push_back(fmt::format("int64_t i{}", axis));
      stages +=
          fmt::format("\n    ANYWHERE void {}({}) const {{\n{}    }}\n", stage.name, joined(parameters), stage.body);
    }
    return fmt::format(fmt::runtime(kHeader), fmt::arg("op_type", plain(op_type)), fmt::arg("type", type),
                       fmt::arg("infer", indented(infer_, 2)), fmt::arg("bind", indented(bind_, 3)),
                       fmt::arg("stages", stages), fmt::arg("members", indented(members_, 2)));
  }

  std::string cpu(const std::string& type) const {
    std::string loops;
    for (const Stage& stage : stages_) {
      Lines index;
      for (const size_t axis : axes_of(stage)) {
        index.push_back(fmt::format("i{}", axis));
        loops += indented(
            {fmt::format("for (int64_t {0} = 0; {0} < {1}; ++{0})", index.back(), outside(stage.extent[axis]))},
            std::ssize(index));
      }
      loops += indented({fmt::format("o.{}({});", stage.name, joined(index))}, std::ssize(index) + 1);
    }
    return fmt::format(fmt::runtime(kCpu), fmt::arg("type", type), fmt::arg("loops", loops));
  }

  std::string cuda(const std::string& type) const {
    std::string kernels;
    Lines launches{"const Operands o(call);"};
    for (const Stage& stage : stages_) {
      Lines index;
      for (const size_t axis : axes_of(stage)) {
        const Dim stride = product({stage.extent.begin() + axis + 1, stage.extent.end()});
        index.push_back((stride == 1 ? "i" : "i / " + outside(stride == 0 ? 1 : stride)) +
                        (index.empty() || stage.extent[axis] == 0 ? "" : " % " + outside(stage.extent[axis])));
      }
      kernels += fmt::format(fmt::runtime(kKernel), fmt::arg("type", type), fmt::arg("stage", stage.name),
                             fmt::arg("index", joined(index)));
      launches.push_back(
          fmt::format("launch({}_{}, o, {}, stream);", type, stage.name, outside(product(stage.extent))));
    }
    return fmt::format("{}\nvoid {}::run_cuda(Call& call, void* stream) const {{\n{}}}\n", kernels, type,
                       indented(launches, 1));
  }

 private:
  static std::vector<size_t> axes_of(const Stage& stage) {
    std::vector<size_t> axes;
    for (size_t axis = 0; axis < stage.extent.size(); ++axis) {
      if (stage.extent[axis] != 1) axes.push_back(axis);
    }
    return axes;
  }

  void add_input(size_t index, const ir::Value* input) {
    const std::string name = buffers_[input] = fmt::format("in{}", index);
    const std::string type = stored_type(input->dtype());
    infer_.push_back(
        fmt::format(R"(const Shape {0} = expect(types, {1}, {2}, {3}, "input {1} must be {4} of rank {3}");)", name,
                    index, constant_of(input->dtype()), input->rank(), name_of(input->dtype())));
    members_.push_back(fmt::format("const {}* {};", type, name));
    bind_.push_back(fmt::format("{} = call.input({}).data<{}>();", name, index, type));
    for (int axis = 0; axis < input->rank(); ++axis) {
      const std::string size = to_string(input->dim(axis));
      if (input->dim(axis).is_constant()) {
        infer_.push_back(fmt::format(R"(types.require(equal({0}[{1}], {2}), "axis {1} of input {3} must be {2}");)",
                                     name, axis, size, index));
        continue;
      }
      infer_.push_back(fmt::format("const Size {} = {}[{}];", size, name, axis));
      members_.push_back(fmt::format("int64_t {};", size));
      bind_.push_back(fmt::format("{} = call.input({}).dim({});", size, index, axis));
    }
  }

  void add_node(const ir::Node& node) {
    if (node.op.is<ir::ReadSizes>() || !node.symbols.empty()) fail("the data of its inputs decides a size");
    if (const auto* check = node.op.get_if<ir::Check>()) {
      const std::string message = describe_failure(*check, [](Dim size) { return to_string(size); });
      infer_.push_back(fmt::format(R"(types.require({}, "{}");)", to_string(check->condition), plain(message)));
    }
    if (!is_stored(node)) return;
    for (const auto& output : node.outputs) {
      const auto result = std::ranges::find(graph_.results, output.get());
      buffers_[output.get()] = result != graph_.results.end() ? fmt::format("out{}", result - graph_.results.begin())
                                                              : add_temporary(*output);
    }
    for (Stage& stage : stages_of(node, buffers_)) stages_.push_back(std::move(stage));
  }

  std::string add_temporary(const ir::Value& value) {
    if (room_.empty()) bind_.emplace_back("char* workspace = static_cast<char*>(call.workspace());");
    std::string name = fmt::format("temporary{}", room_.size());
    const std::string type = stored_type(value.dtype());
    const std::string count = to_string(product(value.shape()));
    room_.push_back(fmt::format("room<Size>({}, sizeof({}))", count, type));
    members_.push_back(fmt::format("{}* {};", type, name));
    bind_.push_back(fmt::format("{} = take<{}>(workspace, {});", name, type, count));
    return name;
  }

  void add_output(size_t index, const ir::Value* output) {
    if (!output->type.is_tensor()) fail("its output is not a tensor of a rank that is known ahead");
    const std::string name = fmt::format("out{}", index);
    const std::string type = stored_type(output->dtype());
    Lines sizes;
    for (const Dim size : output->shape()) sizes.push_back(to_string(size));
    infer_.push_back(
        fmt::format("types.set_output({}, {}, {{{}}});", index, constant_of(output->dtype()), joined(sizes)));
    members_.push_back(fmt::format("{}* {};", type, name));
    bind_.push_back(fmt::format("{} = call.output({}).data<{}>();", name, index, type));
    if (!buffers_.contains(output) || buffers_[output] != name)
      stages_.push_back(stage_storing(output, name, buffers_));
  }

  const ir::Graph& graph_;
  Buffers buffers_;
  std::vector<Stage> stages_;
  Lines infer_;
  Lines bind_;
  Lines members_;
  Lines room_;  // in the workspace, for each temporary
};

}  // namespace

OperatorSource write_operator(const ir::Graph& graph, const std::string& name, const std::string& op_type) {
  const OperatorWriter writer(graph);
  const std::string type = type_of(name);
  return {name, writer.header(type, op_type), writer.cpu(type), writer.cuda(type)};
}

Files write_library(const std::vector<OperatorSource>& operators, const std::string& domain) {
  Files files = common_files();
  std::string includes;
  std::string cpu;
  std::string cuda;
  Lines descriptions;
  for (const OperatorSource& each : operators) {
    files[type_of(each.name) + ".h"] = each.header;
    includes += fmt::format("#include \"{}.h\"\n", type_of(each.name));
    cpu += each.cpu;
    cuda += each.cuda;
    descriptions.push_back(
        fmt::format(R"(ranvier::plugin::describe<generated::{}>("{}", "{}"))", type_of(each.name), each.name, domain));
  }
  const auto enclosed = [](const std::string& code) {
    return "\nnamespace generated {\n" + code + "\n}  // namespace generated\n";
  };
  files["plugin.cc"] =
      fmt::format("// The operators on the CPU. After a change, run: sh build.sh\n{}{}\nRANVIER_PLUGIN({})\n", includes,
                  enclosed(cpu), joined(descriptions, ",\n               "));
  files["plugin.cu"] = fmt::format(
      "// The operators on a GPU, where an index that is out of range is passed over. After a change, run: sh "
      "build.sh\n"
      "{}#include \"launch.cuh\"\n{}",
      includes, enclosed(cuda));
  return files;
}

}  // namespace ranvier::tools::plugin
