// Prints a recurrence as one kernel. Each stage gives a thread one element, and a barrier follows it.
#include "base/numeric.h"
#include "cuda/size_source.h"
#include "cuda/steps/formula.h"
#include "cuda/steps/generated.h"
#include "cuda/steps/recurrence.h"
#include "cuda/steps/steps.h"

namespace ranvier::cuda {
namespace {

using Access = Recurrence::Access;
using Stage = Recurrence::Stage;

constexpr int64_t kChunk = 4;

// How the threads share the weights of a product, as kernels::Weights.
struct WeightShares {
  WeightShares(const Stage& stage, int64_t threads)
      : depth(stage.step->task.node->inputs[1]->dim(-2).constant()), columns(stage.sizes.back()) {
    // A shuffle takes as long as a few chunks.
    constexpr int64_t kLeastDepth = 2 * kChunk;
    while (parts < kernels::kWarp && 2 * parts * columns <= threads && 2 * parts * kLeastDepth <= depth) parts *= 2;
    chunks = divide_up(depth, kChunk * parts);
  }

  int64_t depth;
  int64_t columns;
  int64_t parts = 1;
  int64_t chunks;
};

Tensor packed_weights(const plan::Task& task, const WeightShares& shares, const runtime::ConstantSource& constants) {
  const Tensor weights = converted(constants(*task.node->inputs[1]), DType::Float32);
  const int64_t users = shares.columns * shares.parts;
  Tensor packed = Tensor::zeros(DType::Float32, {shares.chunks * users * kChunk + shares.columns});
  for (int64_t k = 0; k < shares.depth; ++k) {
    float* row =
        packed.as<float>() + (k / kChunk / shares.parts * users + k / kChunk % shares.parts) * kChunk + k % kChunk;
    for (int64_t i = 0; i < shares.columns; ++i)
      row[i * shares.parts * kChunk] = weights.as<float>()[k * shares.columns + i];
  }
  if (task.epilogue.bias == nullptr) return packed;
  const Tensor bias = converted(constants(*task.epilogue.bias), DType::Float32);
  float* biases = packed.as<float>() + shares.chunks * users * kChunk;
  for (int64_t i = 0; i < shares.columns; ++i) biases[i] = bias.as<float>()[i % bias.count()];
  return packed;
}

// What the kernel is launched with.
struct LoopKernel final : PersistentLoop {
  bool suits(const LoopLaunch& launch) const override {
    const int64_t sequences = launch.size(batch_sizes[0]);
    return sequences > 0 && sequences <= most_sequences &&
           std::ranges::all_of(batch_sizes, [&](Dim size) { return launch.size(size) == sequences; });
  }

  void enqueue(LoopLaunch& launch) const override {
    Arguments arguments;
    arguments.integer(launch.size(limit));
    for (const Dim symbol : symbols) arguments.integer(launch.symbol(symbol));
    arguments.integer(0);
    for (const auto& [index, weights] : buffers) arguments.pointer(weights ? weights.get() : launch.buffer(index));
    arguments.pointer(nullptr);
    launch.launch(*function, grid_of(launch.size(batch_sizes[0]), threads), arguments);
  }

  const Function* function = nullptr;
  int64_t threads = 0;
  int64_t most_sequences = 0;
  Dim limit;
  Dims batch_sizes;
  Dims symbols;
  std::vector<std::pair<int, runtime::DeviceMemory>> buffers;  // one of the plan's, or packed weights
};

class LoopPrinter {
 public:
  LoopPrinter(const Recurrence& recurrence, Dim turn, LoopKernel& kernel, const runtime::ConstantSource& constants,
              const Workshop& workshop)
      : recurrence_(recurrence), turn_(turn), kernel_(kernel), constants_(constants), workshop_(workshop) {
    // The registers of a multiprocessor, less those that a thread needs for all else.
    spare_chunks_ = (std::min<int64_t>(65536 / round_up(kernel.threads, 128), 255) - 56) / kChunk;
  }

  std::string print() {
    std::string finish;
    for (size_t i = 0; i < recurrence_.locals.size(); ++i) {
      const Recurrence::Local& local = recurrence_.locals[i];
      const bool is_carried = local.carried_buffer >= 0;
      setup_ += fmt::format("  __shared__ Local<{}, {}> local{}{};\n", type_name(local.dtype), local.count, i,
                            is_carried ? "[2]" : "");
      if (!is_carried) continue;
      setup_ += fmt::format("  local{}[0].load({});\n", i, buffer(local.carried_buffer));
      finish += fmt::format("  local{}[a.turns % 2].store({});\n", i, buffer(local.carried_buffer));
    }
    std::string stages;
    for (const Stage& stage : recurrence_.stages)
      stages += stage.is_product() ? print_product(stage) : print_elements(stage);
    return fmt::format(R"({}  __syncthreads();
  for (i64 turn = 0; turn < a.turns; ++turn) {{
    const int side = turn & 1;
{}{}  }}
{})",
                       setup_, reads_, stages, finish);
  }

 private:
  std::string buffer(int index, runtime::DeviceMemory weights = nullptr) {
    const std::pair entry(index, std::move(weights));
    const size_t place = std::ranges::find(kernel_.buffers, entry) - kernel_.buffers.begin();
    if (place == kernel_.buffers.size()) kernel_.buffers.push_back(entry);
    return fmt::format("a.buffers[{}]", place);
  }

  std::string size(Dim dim) {
    return size_expression(dim, [&](Dim symbol) -> std::string {
      if (symbol == turn_) return "turn";
      const size_t place = std::ranges::find(kernel_.symbols, symbol) - kernel_.symbols.begin();
      if (place == kernel_.symbols.size()) kernel_.symbols.push_back(symbol);
      return fmt::format("a.symbols[{}]", place);
    });
  }

  // The terms that lead to element `i` of the stage.
  std::string terms(const Access& access, const Stage& stage) {
    std::string text;
    for (int64_t axis = std::ssize(stage.sizes) - 1, inner = 1; axis >= 0; inner *= stage.sizes[axis--]) {
      const Dim stride = access.strides[axis];
      if (stride == 0 || stage.sizes[axis] == 1) continue;
      text += fmt::format(" + i / {} % {} * {}", inner, stage.sizes[axis],
                          access.local >= 0 ? std::to_string(stride.constant()) : size(stride));
    }
    return text;
  }

  std::string in_local(const Access& access, const std::string& terms) const {
    const bool is_carried = recurrence_.locals[access.local].carried_buffer >= 0;
    return fmt::format("local{}{}.at[{}{}]", access.local,
                       !is_carried      ? ""
                       : access.is_next ? "[1 - side]"
                                        : "[side]",
                       access.local_offset, terms);
  }

  std::string in_buffer(const Access& access, const Stage& stage) {
    const std::string base = buffer(access.view->buffer);
    const std::string offset = size(access.view->offset);
    const std::string sequence_stride = size(access.sequence_stride);
    return fmt::format("reinterpret_cast<{}*>({})[{} + blockIdx.x * {}{}]", type_name(access.view->dtype), base, offset,
                       sequence_stride, terms(access, stage));
  }

  // What lies outside the block is read a turn ahead, which hides the wait for it.
  std::string read(const Access& access, const Stage& stage, int64_t parts = 1) {
    if (access.local >= 0) return in_local(access, terms(access, stage));
    const int id = read_count_++;
    setup_ +=
        fmt::format(R"(  const auto read{0} = [&](i64 turn) {{
    const int i = threadIdx.x / {1};
    return i < {2} ? {3} : {4}{{}};
  }};
  auto ahead{0} = read{0}(0);
)",
                    id, parts, element_count(stage.sizes), in_buffer(access, stage), type_name(access.view->dtype));
    reads_ += fmt::format("    const auto given{0} = ahead{0};\n", id);
    if (depends_on(access.view->offset, turn_))
      reads_ += fmt::format("    if (turn + 1 < a.turns) ahead{0} = read{0}(turn + 1);\n", id);
    return fmt::format("given{}", id);
  }

  std::string write(const Access& access, const Stage& stage, const std::string& value) {
    const std::string stack = recurrence_.locals[access.local].is_stacked ? in_buffer(access, stage) + " = " : "";
    return fmt::format("      {}{} = {};\n", stack, in_local(access, terms(access, stage)), value);
  }

  std::string print_elements(const Stage& stage) {
    const plan::Step& step = *stage.step;
    std::string text;
    if (step.kind == plan::Step::Kind::WriteSizes) {
      text = write(stage.outputs[0], stage,
                   fmt::format("narrow<{}>({})", type_name(step.outputs[0].view.dtype), size(step.dims[0])));
    } else if (step.task.kind == plan::Task::Kind::Copy) {
      text = write(stage.outputs[0], stage, read(stage.inputs[0], stage));
    } else {
      const plan::Formula& formula = step.task.formula;
      for (size_t i = 0; i < stage.inputs.size(); ++i)
        text += fmt::format("      const auto r{} = loaded({});\n", i, read(stage.inputs[i], stage));
      text += formula_statements(formula, "      ");
      for (size_t i = 0; i < stage.outputs.size(); ++i)
        text += write(stage.outputs[i], stage, fmt::format("r{}.stored", formula.outputs[i]));
    }
    return fmt::format("    if (const int i = threadIdx.x; i < {}) {{\n{}    }}\n    __syncthreads();\n",
                       element_count(stage.sizes), text);
  }

  std::string print_product(const Stage& stage) {
    const plan::Task& task = stage.step->task;
    const WeightShares shares(stage, kernel_.threads);
    const int64_t held = std::clamp<int64_t>(spare_chunks_, 0, shares.chunks);
    spare_chunks_ -= held;
    const int id = product_count_++;
    const std::string weights = buffer(-1, workshop_.upload(packed_weights(task, shares, constants_)));
    setup_ += fmt::format("  const Weights<{}, {}, {}, {}> weights{}({});\n", shares.depth, shares.columns,
                          shares.parts, held, id, weights);

    std::string value = fmt::format("sum{}", id);
    if (task.epilogue.has_addend) value += fmt::format(" + widen({})", read(stage.inputs.back(), stage, shares.parts));
    if (task.epilogue.activation) value = fmt::format("{}_of({})", name_of(*task.epilogue.activation), value);
    const Access& row = stage.inputs[0];
    return fmt::format(
        R"(    const float sum{0} = weights{0}.multiply<{1}>(&{2});
    if (const int i = threadIdx.x / {3}; i < {4} && threadIdx.x % {3} == 0) {{
{5}    }}
    __syncthreads();
)",
        id, row.local_offset % kChunk == 0, in_local(row, ""), shares.parts, shares.columns,
        write(stage.outputs[0], stage, fmt::format("narrow<{}>({})", type_name(task.node->output()->dtype()), value)));
  }

  const Recurrence& recurrence_;
  Dim turn_;
  LoopKernel& kernel_;
  const runtime::ConstantSource& constants_;
  const Workshop& workshop_;
  int64_t spare_chunks_;
  int read_count_ = 0;
  int product_count_ = 0;
  std::string setup_;  // before the loop
  std::string reads_;  // at the start of a turn
};

}  // namespace

std::unique_ptr<PersistentLoop> compile_persistent_loop(const plan::Plan& plan, const plan::Step& loop,
                                                        const runtime::ConstantSource& constants,
                                                        const Workshop& workshop) {
  constexpr int64_t kStaticSharedBytes = 48 << 10;
  constexpr size_t kMostOperands = 128;
  constexpr int64_t kWeightsOfAThread = 32;
  constexpr int64_t kUsualThreads = 512;

  const std::optional<Recurrence> recurrence = find_recurrence(plan, loop);
  if (!recurrence) return nullptr;
  int64_t shared_bytes = 0;
  for (const Recurrence::Local& local : recurrence->locals) {
    shared_bytes +=
        round_up(local.count * size_of(local.dtype), kernels::kPackBytes) * (local.carried_buffer >= 0 ? 2 : 1);
  }
  int64_t elements = 0;
  int64_t weights = 0;
  size_t operands = 0;
  for (const Stage& stage : recurrence->stages) {
    elements = std::max(elements, element_count(stage.sizes));
    weights += stage.is_product() ? product(stage.step->task.node->inputs[1]->shape()).constant() : 0;
    operands += stage.inputs.size() + stage.outputs.size();
  }
  const int64_t weight_bytes = weights * int64_t{sizeof(float)};
  if (shared_bytes > kStaticSharedBytes || elements > kernels::kMostThreads ||
      weight_bytes > kMostRecurrentWeightBytes || operands > kMostOperands) {
    return nullptr;
  }

  auto kernel = std::make_unique<LoopKernel>();
  kernel->threads = round_up(std::max(elements, std::min(weights / kWeightsOfAThread, kUsualThreads)), kernels::kWarp);
  // Blocks beyond those that run at once wait for a whole loop, and each reads all the weights again.
  const int64_t rounds = std::clamp<int64_t>(kMostRecurrentWeightBytes / std::max<int64_t>(2 * weight_bytes, 1), 1, 32);
  kernel->most_sequences = rounds * workshop.hardware().multiprocessors;
  kernel->limit = loop.limit;
  kernel->batch_sizes = recurrence->batch_sizes;
  std::string body = LoopPrinter(*recurrence, loop.turn, *kernel, constants, workshop).print();
  const std::string arguments = fmt::format("LoopArguments<{}, {}>", kernel->symbols.size(), kernel->buffers.size());
  kernel->function = &generate(workshop, {"recurrent.cuh", "recurrent_loop", arguments, std::move(body),
                                          static_cast<int>(kernel->threads), kSizeFunctions});
  return kernel;
}

}  // namespace ranvier::cuda
