#include "plugins/invoker.h"

#include <deque>

#include "base/error.h"
#include "plugins/first_failure.h"
#include "runtime/kernel.h"

namespace ranvier::plugins {
namespace {

RanvierTensor lend(DType dtype, IntSpan shape, void* data) {
  return {static_cast<int32_t>(dtype), static_cast<int32_t>(shape.size()), shape.data(), data};
}

// Lends tensors, and keeps the form that a plugin reads strings in.
class Lender {
 public:
  RanvierTensor operator()(const Tensor& tensor) {
    if (tensor.dtype != DType::String) return lend(tensor.dtype, tensor.shape, tensor.data);
    std::vector<RanvierString>& strings = strings_.emplace_back();
    for (const StringElement element : std::span(tensor.as<StringElement>(), tensor.count())) {
      strings.push_back({element ? element->c_str() : "", text_of(element).size()});
    }
    return lend(tensor.dtype, tensor.shape, strings.data());
  }

 private:
  std::deque<std::vector<RanvierString>> strings_;
};

}  // namespace

// One call of the plugin.
class Invoker::Exchange : public RanvierCall, FirstFailure {
 public:
  // An output whose shape is null is one that the plugin must allocate.
  Exchange(const Invoker& invoker, std::span<RanvierTensor> operands)
      : RanvierCall(), invoker_(invoker), results_(operands.last(invoker.output_count_)) {
    input_count = invoker.has_input_.size();
    inputs = operands.data();
    output_count = results_.size();
    outputs = results_.data();
    allocate = [](RanvierCall* self, size_t output, const int64_t* shape) {
      auto& exchange = *static_cast<Exchange*>(self);
      void* data = nullptr;
      exchange.guard([&] { data = exchange.allocate_output(output, shape); });
      return data;
    };
    set_string = [](RanvierCall* self, size_t output, size_t element, RanvierString text) {
      auto& exchange = *static_cast<Exchange*>(self);
      exchange.guard([&] { exchange.store(output, element, {text.data, text.size}); });
    };
  }

  void call(std::optional<void*> stream) {
    const auto is_empty = [](const RanvierTensor& result) {
      return result.shape != nullptr && element_count(IntSpan(result.shape, result.rank)) == 0;
    };
    if (std::ranges::all_of(results_, is_empty)) return;
    const RanvierOperator& op = invoker_.op_;
    const char* message = stream ? op.run_cuda(invoker_.state_, this, *stream) : op.run_cpu(invoker_.state_, this);
    rethrow();
    if (message != nullptr) fail("{}", message);
    for (size_t i = 0; i < results_.size(); ++i) {
      if (awaits_shape(i)) fail("its plugin did not allocate output {}", i);
    }
  }

  StringPool* strings = nullptr;

 protected:
  ~Exchange() = default;

  // What `infer` said of one size of an output; nothing where data decides it.
  virtual std::optional<int64_t> planned_size(size_t output, size_t axis) const = 0;
  virtual RanvierTensor make_room(size_t output, IntSpan shape) = 0;

 private:
  bool awaits_shape(size_t output) const { return results_[output].rank > 0 && results_[output].shape == nullptr; }

  void* allocate_output(size_t output, const int64_t* sizes) {
    if (output >= results_.size() || !awaits_shape(output)) {
      fail("its plugin allocates output {}, which is not waiting for data to decide a size", output);
    }
    const IntSpan shape(sizes, results_[output].rank);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (!kSizeRange.contains(shape[axis]) || planned_size(output, axis).value_or(shape[axis]) != shape[axis]) {
        fail("its plugin allocates output {} as {}, against what it inferred for axis {}", output, to_string(shape),
             axis);
      }
    }
    results_[output] = make_room(output, shape);
    // Null would mean failure, and an empty tensor need have no address.
    return results_[output].data ? results_[output].data : this;
  }

  void store(size_t output, size_t element, std::string_view text) {
    if (output >= results_.size() || results_[output].dtype != RANVIER_STRING || awaits_shape(output) ||
        element >= element_count(IntSpan(results_[output].shape, results_[output].rank))) {
      fail("its plugin sets string {} of output {}, which does not exist", element, output);
    }
    static_cast<StringElement*>(results_[output].data)[element] = strings->intern(text);
  }

  const Invoker& invoker_;
  std::span<RanvierTensor> results_;
};

Invoker::Invoker(const RanvierOperator& op, const Usage& usage)
    : op_(op), has_input_(usage.has_input), output_count_(usage.output_count) {
  if (op.create == nullptr) return;
  Lender lender;
  std::vector<RanvierAttribute> attributes;
  attributes.reserve(usage.attributes.size());
  for (const Attribute& attribute : usage.attributes) {
    attributes.push_back({attribute.name.c_str(), lender(attribute.value)});
  }
  if (const char* message = op.create(attributes.data(), attributes.size(), &state_)) fail("{}", message);
}

Invoker::~Invoker() {
  if (op_.destroy != nullptr) op_.destroy(state_);
}

const Invoker* Invoker::of(const ir::Node& node) {
  const auto is_text = [](const auto& value) { return value->dtype() == DType::String; };
  const auto* call = node.op.get_if<ir::Call>();
  if (!call || std::ranges::any_of(node.inputs, is_text) || std::ranges::any_of(node.outputs, is_text)) return nullptr;
  return dynamic_cast<const Invoker*>(call->callback.get());
}

std::vector<Datum> Invoker::run(std::span<const Datum> inputs, StringPool& strings) const {
  struct OnHeap final : Exchange {
    using Exchange::Exchange;

    std::optional<int64_t> planned_size(size_t output, size_t axis) const override {
      const Dim size = types[output].shape[axis];
      return size.is_constant() ? std::optional(size.constant()) : std::nullopt;
    }
    RanvierTensor make_room(size_t output, IntSpan shape) override {
      const Tensor& tensor = tensors[output].tensor() = Tensor::zeros(types[output].dtype, shape);
      return lend(tensor.dtype, tensor.shape, tensor.data);
    }

    std::vector<ir::Type> types;
    std::vector<Datum> tensors;
  };

  Lender lender;
  std::vector<RanvierTensor> operands(operand_count());
  std::vector<ir::Type> types;
  for (size_t i = 0; i < has_input_.size(); ++i) {
    if (!has_input_[i]) continue;
    const Tensor& input = inputs[types.size()].tensor();
    operands[i] = lender(input);
    types.push_back(ir::Type::tensor(input.dtype, to_dims(input.shape)));
  }

  OnHeap exchange(*this, operands);
  exchange.strings = &strings;
  exchange.types = infer(types).types;
  exchange.tensors.resize(exchange.types.size());
  for (size_t i = 0; i < output_count_; ++i) {
    const ir::Type& type = exchange.types[i];
    const std::optional<Ints> shape = constants_of(type.shape);
    operands[has_input_.size() + i] =
        shape ? exchange.make_room(i, *shape)
              : RanvierTensor{static_cast<int32_t>(type.dtype), static_cast<int32_t>(type.shape.size())};
  }
  exchange.workspace = exchange.make_room(output_count_, Ints{exchange.types.back().shape[0].constant()}).data;
  exchange.call({});
  return std::move(exchange.tensors);
}

void Invoker::run(const ir::Node& node, runtime::Launch& launch, Room& room, std::optional<void*> stream) const {
  struct InPlace final : Exchange {
    InPlace(const Invoker& invoker, Room& room, const ir::Node& node, runtime::Launch& launch)
        : Exchange(invoker, room.operands), node(node), launch(launch), shapes(room.shapes) {}

    bool is_decided(Dim size) const { return std::ranges::count(node.symbols, size) > 0; }
    std::optional<int64_t> planned_size(size_t output, size_t axis) const override {
      const Dim size = node.output(output)->shape()[axis];
      return is_decided(size) ? std::nullopt : std::optional(launch.size(size));
    }
    RanvierTensor make_room(size_t output, IntSpan shape) override {
      // The plugin's own array of sizes may not outlast its call of `allocate`.
      return lend(node.output(output)->dtype(), shapes[output] = shape, launch.resize_output(output, shape));
    }

    // In a step that decides any size, even an output with a planned shape has to be asked for.
    RanvierTensor place(size_t output) {
      const runtime::Operand& operand = launch.outputs[output];
      if (node.symbols.empty()) return lend(operand.dtype, operand.shape, operand.data());
      Extents shape;
      for (const Dim size : node.output(output)->shape()) {
        if (is_decided(size)) return {static_cast<int32_t>(operand.dtype), node.output(output)->rank()};
        shape.push_back(launch.size(size));
      }
      return make_room(output, shape);
    }

    const ir::Node& node;
    runtime::Launch& launch;
    std::span<Extents> shapes;
  };

  const runtime::Operand* input = launch.inputs.data();
  for (size_t i = 0; i < has_input_.size(); ++i) {
    if (!has_input_[i]) continue;
    room.operands[i] = lend(input->dtype, input->shape, input->data());
    ++input;
  }
  InPlace exchange(*this, room, node, launch);
  for (size_t i = 0; i < output_count_; ++i) room.operands[has_input_.size() + i] = exchange.place(i);
  exchange.workspace = exchange.place(output_count_).data;
  exchange.call(stream);
}

}  // namespace ranvier::plugins
