#include "support/on_cpu.h"

#include <map>

#include "base/error.h"
#include "cpu/device.h"
#include "ir/text.h"
#include "ir/verify.h"
#include "passes/pipeline.h"
#include "reference/interpreter.h"

namespace ranvier::test {
namespace {

// Tests make thousands of programs, and a device starts threads.
std::shared_ptr<const runtime::Device> shared_device(int threads) {
  static std::map<int, std::shared_ptr<const runtime::Device>> devices;
  if (!devices.contains(threads)) devices[threads] = cpu::make_device(threads);
  return devices[threads];
}

void optimize(ir::Module& module) {
  passes::optimize(module, [](std::string_view pass, const ir::Module& result) {
    try {
      ir::verify(result);
    } catch (const Error& error) {
      fail("after the pass '{}', {}\n{}", pass, error.what(), ir::print(result));
    }
  });
}

ir::Module prepared(ir::Module module, const RunOptions& options) {
  if (options.optimize) optimize(module);
  return module;
}

ir::Type type_of(const Datum& value) {
  if (!value.is_list()) return ir::Type::tensor(value.tensor().dtype, to_dims(value.tensor().shape));
  return ir::Type::list(value.items().empty() ? DType::Undefined : type_of(value.items()[0]).dtype, std::nullopt);
}

}  // namespace

ir::Module build_module(const BuildFunction& build, const std::vector<ir::Type>& parameters) {
  ir::Module module;
  {
    Builder builder(module);
    ir::Values values;
    for (const ir::Type& type : parameters)
      values.push_back(builder.parameter(type, fmt::format("x{}", values.size())));
    builder.finish(build(builder, values));
  }
  ir::verify(module);
  return module;
}

CpuProgram::CpuProgram(ir::Module module, const RunOptions& options)
    : program_(prepared(std::move(module), options), shared_device(options.threads), optimize),
      executor_(program_, allowance_) {
  allowance_.profile = !options.kernel.empty();
}

Data CpuProgram::run(const Data& inputs) {
  Data results;
  for (const Datum& result : executor_.run(inputs))
    results.push_back(result.is_list() ? result.kept() : result.tensor().clone());
  return results;
}

std::vector<std::string> CpuProgram::kernels() const {
  std::vector<std::string> names;
  for (const runtime::StepProfile& step : executor_.profile()) names.push_back(step.kernel);
  return names;
}

testing::AssertionResult matches_reference_on_each(const BuildFunction& build, const std::vector<Data>& runs,
                                                   const RunOptions& options) {
  std::vector<ir::Type> types;
  for (const Datum& input : runs.at(0)) types.push_back(type_of(input));
  for (const Data& inputs : runs) {
    for (size_t i = 0; i < types.size(); ++i) types[i] = join(types[i], type_of(inputs.at(i)));
  }
  const ir::Module plain = build_module(build, types);
  CpuProgram compiled(build_module(build, types), options);
  const auto context = [&] { return "\n" + ir::print(compiled.program().module()) + compiled.program().describe(); };
  for (size_t run = 0; run < runs.size(); ++run) {
    const Data expected = reference::interpret(plain, runs[run]);
    testing::AssertionResult result =
        agree(Datum::list(compiled.run(runs[run])), Datum::list(expected), options.tolerance);
    if (!result) return result << " of the results of run " << run << context();
  }
  const std::vector<std::string> kernels = compiled.kernels();
  const auto is_wanted = [&](const std::string& name) { return name.starts_with(options.kernel); };
  if (options.kernel.empty() || std::any_of(kernels.begin(), kernels.end(), is_wanted))
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << "no step ran the kernel '" << options.kernel << "'" << context();
}

testing::AssertionResult matches_reference(const BuildFunction& build, const Data& inputs, const RunOptions& options) {
  return matches_reference_on_each(build, {inputs, inputs}, options);
}

testing::AssertionResult matches_reference(const ir::Op& op, const Data& inputs, const RunOptions& options) {
  return matches_reference([&](Builder& b, const ir::Values& x) { return b.add_multiple(op, x); }, inputs, options);
}

}  // namespace ranvier::test
