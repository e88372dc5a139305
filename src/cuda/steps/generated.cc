#include "cuda/steps/generated.h"

namespace ranvier::cuda {
namespace {

// Without __grid_constant__, an argument that is indexed is first copied to each thread's own memory.
constexpr std::string_view kHead = "(const __grid_constant__ {} a) {{";
constexpr std::string_view kVaryingHead = R"((const ThisTurn<{}>* __restrict__ turn) {{
  if (blockIdx.x >= turn->blocks[0] || blockIdx.y >= turn->blocks[1]) return;
  const auto& a = turn->arguments;)";

}  // namespace

std::string_view type_name(DType dtype) { return dtype == DType::Bool ? "boolean" : name_of(dtype); }

const Function& generate(const Workshop& workshop, const KernelText& text) {
  const std::string entry = fmt::format("ranvier_{}", text.name);
  const std::string head = fmt::format(fmt::runtime(workshop.sizes_vary() ? kVaryingHead : kHead), text.arguments);
  return workshop.function(fmt::format(R"(#include "{}"
{}
namespace ranvier::cuda::kernels {{
extern "C" __global__ void __launch_bounds__({}) {}{}
{}}}
}}
)",
                                       text.file, text.preamble, text.most_threads, entry, head, text.body),
                           entry);
}

const Function& instantiate(const Workshop& workshop, std::string_view file, std::string_view name,
                            std::string_view arguments, const std::string& template_arguments, int most_threads) {
  const std::string brackets = template_arguments.empty() ? "" : fmt::format("<{}>", template_arguments);
  return generate(workshop, {file, name, arguments, fmt::format("  {}{}(a);\n", name, brackets), most_threads});
}

Grid grid_of(int64_t blocks, int64_t threads, int64_t second_dimension) {
  if (blocks > INT32_MAX) fail("the work needs {} blocks, which is more than a GPU can launch", blocks);
  return {{static_cast<uint32_t>(blocks), static_cast<uint32_t>(second_dimension), 1},
          {static_cast<uint32_t>(threads), 1, 1}};
}

}  // namespace ranvier::cuda
