// What a release of TensorRT would refuse.
#include <algorithm>

#include "tools/tensorrt/tensorrt.h"

namespace ranvier::tools::tensorrt {
namespace {

constexpr int kMostAxes = 8;
constexpr int64_t kMostTopK = 3840;

// Up to the release `until`, this operand must be known when the engine is built.
struct ConstantOperand {
  std::string_view op_type;
  size_t index;
  std::string_view role;
  int until;
};

constexpr ConstantOperand kConstantOperands[] = {
    {"Clip", 1, "min", 7},
    {"Clip", 2, "max", 7},
    {"Conv", 1, "weights", 6},
    {"ConvTranspose", 1, "weights", 7},
    {"CumSum", 1, "axis", 10},
    {"DequantizeLinear", 1, "scale", 7},
    {"Dropout", 2, "training_mode", 10},
    {"InstanceNormalization", 1, "scale", 8},
    {"InstanceNormalization", 2, "bias", 8},
    {"OneHot", 1, "depth", 10},
    {"QuantizeLinear", 1, "scale", 7},
    {"Reduce", 1, "axes", 10},
    {"STFT", 1, "frame_step", 10},
    {"STFT", 2, "window", 10},
    {"Slice", 3, "axes", 8},
    {"Squeeze", 1, "axes", 10},
    {"TopK", 1, "K", 8},
    {"Unsqueeze", 1, "axes", 10},
};

class Inspector {
 public:
  Inspector(const Document& document, const Facts& facts, const Release& release)
      : document_(document), facts_(facts), release_(release), name_(fmt::format("TensorRT {}", release.number)) {}

  std::vector<Remark> run() {
    if (document_.opset() > release_.newest_opset) {
      refuse(fmt::format("reads opsets up to {}, and the model has {}", release_.newest_opset, document_.opset()),
             "export it with an older opset");
    }
    for (const auto& [ports, role] :
         {std::pair(&document_.graph().inputs, "input"), {&document_.graph().outputs, "output"}}) {
      for (const Port& port : *ports) {
        if (port.has_default) continue;
        subject_ = fmt::format("{} '{}'", role, port.name);
        check_port(port, ports == &document_.graph().inputs);
      }
    }
    subject_.clear();
    for_each_node(document_.graph(), [&](const Node& node, const ir::OriginPtr& origin) {
      origin_ = origin;
      check_node(node);
    });
    return std::move(faults_);
  }

 private:
  void refuse(const std::string& cause, std::string remedy) {
    faults_.push_back({name_ + ' ' + cause, std::move(remedy), origin_, subject_});
  }

  std::string simplify_to(std::string_view effect) const {
    return fmt::format("'ranvier simplify --target tensorrt:{}' {}", release_.number, effect);
  }

  // Release 8 and later narrow float64 by themselves, and all narrow int64.
  bool has_type(DType dtype, bool is_port) const {
    switch (dtype) {
      case DType::Undefined:
      case DType::Float32:
      case DType::Float16:
      case DType::Int8:
      case DType::Int32:
      case DType::Int64: return true;
      case DType::Bool: return release_.number >= 7;
      case DType::Float64: return release_.number >= 8;
      case DType::UInt8: return release_.number >= 10 && is_port;
      case DType::BFloat16: return release_.number >= 10;
      default: return release_.number >= 10 && bits_of(dtype) <= 8 && (is_float(dtype) || dtype == DType::Int4);
    }
  }

  void check_type(DType dtype, bool is_port) {
    if (has_type(dtype, is_port)) return;
    const bool is_mendable = dtype == DType::UInt8 || dtype == DType::Float64;
    refuse(
        fmt::format("has no {} {}", name_of(dtype),
                    dtype == DType::UInt8 && release_.number >= 10 ? "but for inputs and outputs" : "tensors"),
        is_mendable ? simplify_to("makes them float32 where that keeps their values") : "export it with another type");
  }

  void check_port(const Port& port, bool is_input) {
    if (port.is_sequence || port.is_optional || port.key_dtype != DType::Undefined) {
      return refuse("takes and gives only tensors", "export it as one or more tensors");
    }
    check_type(port.dtype, true);
    if (is_input && !port.shape) refuse("needs the rank of every input", "give it a shape with 'ranvier edit --shape'");
  }

  void check_node(const Node& node) {
    if (document_.source().function_called_by(node) != nullptr) {
      if (release_.number < 10) refuse("does not read a model's own functions", "expand them with onnx.inliner");
      return;
    }
    if (!node.domain.empty() || facts_.unknown_operators().contains(node.op_type)) {
      return refuse(fmt::format("has no operator {}", node.op_type), "it needs a plugin of that name");
    }
    if (!release_.supports(node.op_type))
      return refuse(fmt::format("does not support {}", node.op_type), remedy_for(node));
    check_results(node);
    for (const ConstantOperand& operand : kConstantOperands) {
      const bool applies =
          operand.op_type == node.op_type || (operand.op_type == "Reduce" && node.op_type.starts_with("Reduce"));
      const ir::Value* value =
          applies && release_.number <= operand.until ? facts_.value(input(node, operand.index)) : nullptr;
      if (value == nullptr || value->is_constant) continue;
      refuse(fmt::format("needs its {} to be a constant", operand.role),
             "fix the shapes that it follows from, or export it as a constant");
    }
    if (is(node, "Loop")) check_loop(node);
    if (is(node, "If")) check_branch(node);
    if (is(node, "Resize")) check_resize(node);
    if (is(node, "Pad")) check_pad(node);
    check_attributes(node);
  }

  std::string remedy_for(const Node& node) const {
    if (is_any(node, {"IsInf", "IsNaN", "Reciprocal", "LayerNormalization"}) && release_.number > 6) {
      return simplify_to("spells it with other operators");
    }
    if (is(node, "If")) return simplify_to("removes one that fixed shapes decide, or that has cheap branches");
    if (is(node, "Loop")) return simplify_to("unrolls one whose trip count is a constant");
    if (is(node, "NonMaxSuppression"))
      return "cut the model before it with 'ranvier edit --outputs', or use an NMS plugin";
    return "cut it off with 'ranvier edit', write a plugin, or move to a later release";
  }

  // A type is blamed on the node that brings it in, and not on all that follow.
  void check_results(const Node& node) {
    const ir::Value* first = facts_.value(input(node, 0));
    for (const std::string& name : node.outputs) {
      const ir::Value* result = facts_.tensor(name);
      if (result == nullptr || is(node, "Constant")) continue;
      const bool is_port = is(node, "Cast") && find_port(document_.graph().outputs, name);
      const bool reads_port = find_port(document_.graph().inputs, input(node, 0)) && has_type(result->dtype(), true);
      if (first == nullptr || first->is_constant || first->dtype() != result->dtype() || reads_port) {
        check_type(result->dtype(), is_port);
      }
      if (result->rank() > kMostAxes && (first == nullptr || first->rank() <= kMostAxes)) {
        refuse(fmt::format("takes at most {} axes, and its result has {}", kMostAxes, result->rank()),
               "merge some axes");
      }
    }
  }

  void check_loop(const Node& node) {
    const Graph* body = subgraph(node, "body");
    if (body == nullptr || body->inputs.size() != node.inputs.size() || body->outputs.size() + 1 < node.inputs.size())
      return;
    if (const Port* state = changing_state(facts_, node)) {
      refuse(fmt::format("needs a carried value to keep its shape, and '{}' does not",
                         document_.original_name(state->name)),
             "pad it to its greatest size, or run the loop outside the engine");
    }
    if (body->outputs.size() + 1 > node.inputs.size() && !is_counted(facts_, node)) {
      refuse("must know the length of a scan output before the loop starts, and this loop ends on a condition",
             simplify_to("gives it its true trip count, where the condition only counts turns"));
    }
  }

  void check_branch(const Node& node) {
    const Graph* first = subgraph(node, "then_branch");
    const Graph* second = subgraph(node, "else_branch");
    for (size_t i = 0; first && second && i < std::min(first->outputs.size(), second->outputs.size()); ++i) {
      const ir::Value* a = facts_.tensor(first->outputs[i].name);
      const ir::Value* b = facts_.tensor(second->outputs[i].name);
      if (a == nullptr || b == nullptr) continue;
      const auto may_agree = [](Dim x, Dim y) { return can_broadcast(x, y) != 0; };
      if (a->rank() == b->rank() && (release_.number >= 10 || std::ranges::equal(a->shape(), b->shape(), may_agree)))
        continue;
      refuse(fmt::format("needs its branches to agree in {}, and they give {} and {}",
                         release_.number >= 10 ? "rank" : "shape", to_string(a->shape()), to_string(b->shape())),
             "fix the input shapes, if they decide the branch, and simplify");
    }
  }

  void check_resize(const Node& node) {
    const std::string mode = text(node, "mode", "nearest");
    const std::string coordinates =
        text(node, "coordinate_transformation_mode", document_.opset() < 11 ? "asymmetric" : "half_pixel");
    const std::string rounding = text(node, "nearest_mode", document_.opset() < 11 ? "floor" : "round_prefer_floor");
    const auto refuse_mode = [&](const std::string& what) {
      refuse("cannot resize with " + what, "export it with another mode");
    };
    if (mode != "nearest" && mode != "linear") refuse_mode("the mode " + mode);
    if (integer(node, "antialias", 0) != 0) refuse_mode("antialias");
    if (coordinates == "tf_crop_and_resize" || (release_.number <= 7 && coordinates != "asymmetric")) {
      refuse_mode("the coordinates " + coordinates);
    }
    if (release_.number <= 7 && mode == "nearest" && rounding != "floor") refuse_mode("the nearest_mode " + rounding);
  }

  void check_pad(const Node& node) {
    const ir::Value* result = release_.number <= 7 ? facts_.tensor(node.outputs[0]) : nullptr;
    const ir::Pad* pad = result ? ir::made_by<ir::Pad>(result) : nullptr;
    if (pad == nullptr) return;
    bool is_plain = pad->mode == ir::PadMode::Constant && uniform_value(result->node->inputs[1]) == 0;
    for (int axis = 0; axis + 2 < result->rank(); ++axis) is_plain &= pad->before[axis] == 0 && pad->after[axis] == 0;
    if (!is_plain) refuse("pads only with zeros, and only the last two axes", "pad before the engine, or use Concat");
  }

  void check_attributes(const Node& node) {
    const auto unless = [&](bool is_allowed, const char* limit) {
      if (!is_allowed) refuse(limit, "export the model without that");
    };
    const auto has_output = [&](size_t i) { return i < node.outputs.size() && !node.outputs[i].empty(); };
    const ir::Value* x = facts_.tensor(input(node, 0));
    if (is_any(node, {"MaxPool", "AveragePool"})) {
      const size_t axes = integers(node, "kernel_shape").size();
      unless(axes == 2 || axes == 3, "pools only in two or three dimensions");
      unless(std::ranges::all_of(integers(node, "dilations"), [](int64_t each) { return each == 1; }),
             "has no dilated pooling");
      unless(!has_output(1), "does not give the indices of a MaxPool");
    } else if (is_any(node, {"Conv", "ConvTranspose"}) && release_.number <= 7) {
      unless(x == nullptr || x->rank() == 4 || x->rank() == 5, "convolves only in two or three dimensions");
    } else if (is(node, "TopK")) {
      const Dim k = facts_.element(input(node, 1)).value_or(integer(node, "k", 0));
      unless(k.range().low < kMostTopK, "needs K to be below 3840");
      unless(integer(node, "sorted", 1) != 0, "gives only a sorted TopK");
    } else if (is_any(node, {"QuantizeLinear", "DequantizeLinear"}) && release_.number >= 8) {
      const ir::Value* zero = facts_.tensor(input(node, 2));
      unless(zero == nullptr || uniform_value(zero) == 0, "needs a zero point of 0");
    } else if (is(node, "ScatterND")) {
      unless(text(node, "reduction", "none") == "none", "has no reduction in ScatterND");
    } else if (is(node, "GridSample")) {
      unless(x == nullptr || x->rank() == 4, "samples only tensors of four axes");
    } else if (is(node, "LSTM")) {
      unless(integer(node, "layout", 0) == 0 && integer(node, "input_forget", 0) == 0,
             "needs layout and input_forget to be 0");
    } else if (is(node, "LayerNormalization")) {
      unless(!has_output(1) && !has_output(2), "gives only the first output of a LayerNormalization");
    } else if (is(node, "Einsum") && release_.number <= 8) {
      unless(text(node, "equation", "").find("...") == std::string::npos, "has no ellipsis in Einsum");
    } else if (is(node, "ReverseSequence") && release_.number <= 8) {
      unless(x == nullptr || constants_of(x->shape()), "needs a fixed shape for ReverseSequence");
    }
  }

  const Document& document_;
  const Facts& facts_;
  Release release_;
  std::string name_;
  ir::OriginPtr origin_;
  std::string subject_;
  std::vector<Remark> faults_;
};

}  // namespace

std::vector<Remark> find_faults(const Document& document, const Facts& facts, const Release& release) {
  return Inspector(document, facts, release).run();
}

}  // namespace ranvier::tools::tensorrt
