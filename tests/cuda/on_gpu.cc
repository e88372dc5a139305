#include "cuda/on_gpu.h"

#include <sstream>

#include "cuda/device.h"
#include "ir/text.h"
#include "ir/verify.h"
#include "passes/pipeline.h"
#include "reference/interpreter.h"

namespace ranvier::test {
namespace {

[[maybe_unused]] const int kUsesTheDouble = setenv("RANVIER_CUDA_PATH", RANVIER_DOUBLE_FOLDER, 0);

runtime::Program compile(ir::Module module, const GpuOptions& options) {
  cuda::DeviceOptions settings;
  settings.precision = options.precision;
  settings.use_graphs = options.use_graphs;
  settings.use_conditionals = options.use_conditionals;
  settings.warn = [allowed = options.allows_fallback](std::string_view message) { EXPECT_TRUE(allowed) << message; };
  const std::shared_ptr<const runtime::Device> device = cuda::make_device(settings);
  const auto optimize = [device = device.get(), wanted = options.optimize](ir::Module& changed) {
    if (wanted) passes::optimize(changed);
    device->specialize(changed);
    ir::verify(changed);
  };
  optimize(module);
  return {std::move(module), device, optimize};
}

ir::Type type_of(const Datum& value) {
  if (!value.is_list()) return ir::Type::tensor(value.tensor().dtype, to_dims(value.tensor().shape));
  return ir::Type::list(value.items().empty() ? DType::Undefined : type_of(value.items()[0]).dtype, std::nullopt);
}

bool has_step(const std::string& plan, const std::string& start) {
  std::istringstream lines(plan);
  for (std::string line; std::getline(lines >> std::ws, line);) {
    if (line.starts_with(start)) return true;
  }
  return false;
}

}  // namespace

GpuProgram::GpuProgram(ir::Module module, const GpuOptions& options)
    : program_(compile(std::move(module), options)), executor_(program_, allowance_) {}

Data GpuProgram::run(const Data& inputs) {
  Data results;
  for (const Datum& result : executor_.run(inputs)) {
    results.push_back(result.is_list() ? result.kept() : result.tensor().clone());
  }
  return results;
}

testing::AssertionResult gpu_matches_reference_on_each(const BuildFunction& build, const std::vector<Data>& runs,
                                                       const GpuOptions& options) {
  std::vector<ir::Type> types;
  for (const Datum& input : runs.at(0)) types.push_back(type_of(input));
  for (const Data& inputs : runs) {
    for (size_t i = 0; i < types.size(); ++i) types[i] = join(types[i], type_of(inputs.at(i)));
  }
  const ir::Module plain = build_module(build, types);
  GpuProgram compiled(build_module(build, types), options);
  const std::string plan = compiled.plan();
  if (!has_step(plan, options.kernel))
    return testing::AssertionFailure() << "no step is '" << options.kernel << "'\n" << plan;
  if (!options.allows_host_steps && has_step(plan, "host."))
    return testing::AssertionFailure() << "a step is the host's\n" << plan;
  for (size_t run = 0; run < runs.size(); ++run) {
    const Datum expected = Datum::list(reference::interpret(plain, runs[run]));
    for (const char* time : {"first", "second"}) {
      testing::AssertionResult result = agree(Datum::list(compiled.run(runs[run])), expected, options.tolerance);
      if (!result) return result << " of the results of run " << run << ", the " << time << " time\n" << plan;
    }
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult gpu_matches_reference(const BuildFunction& build, const Data& inputs,
                                               const GpuOptions& options) {
  return gpu_matches_reference_on_each(build, {inputs}, options);
}

testing::AssertionResult gpu_matches_reference(const ir::Op& op, const Data& inputs, const GpuOptions& options) {
  return gpu_matches_reference([&](Builder& b, const ir::Values& x) { return b.add_multiple(op, x); }, inputs, options);
}

}  // namespace ranvier::test
