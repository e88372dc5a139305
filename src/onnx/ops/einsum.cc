#include "onnx/ops/family.h"

namespace ranvier::onnx {
namespace {

// A tensor with a label for each axis. The axes of an ellipsis have labels below any letter, counted from its end.
struct Operand {
  Term term;
  std::string labels;

  bool has(char label) const { return labels.find(label) != std::string::npos; }
  int64_t axis_of(char label) const { return static_cast<int64_t>(labels.find(label)); }

  Shape sizes_of(const std::string& some) const {
    Shape sizes;
    for (const char label : some) sizes.push_back(term.dim(axis_of(label)));
    return sizes;
  }

  Term ordered(const std::string& order) const {
    Ints perm;
    for (const char label : order) perm.push_back(axis_of(label));
    return term.transpose(std::move(perm));
  }
};

std::string ellipsis_labels(size_t count) {
  std::string labels;
  for (size_t i = count; i > 0; --i) labels.push_back(static_cast<char>(i));
  return labels;
}

// `text` with its ellipsis spelled out as `count` labels.
std::string expanded(std::string text, size_t count) {
  const size_t dots = text.find("...");
  if (dots != std::string::npos) text.erase(dots, 3);
  for (const char label : text) {
    if ((label < 'a' || label > 'z') && (label < 'A' || label > 'Z'))
      fail("its equation has a '{}' where a letter must stand", label);
  }
  return dots == std::string::npos ? text : text.insert(dots, ellipsis_labels(count));
}

Operand take_diagonals(const Node& n, Operand x) {
  for (size_t second = x.labels.size(); second-- > 1;) {
    const auto first = static_cast<size_t>(x.axis_of(x.labels[second]));
    if (first == second) continue;
    const Dim size = x.term.dim(first);
    n.require(equal(size, x.term.dim(second)), "one label stands for the sizes {} and {}", {size, x.term.dim(second)});
    const Term square = x.term.move_axis(second, -1).move_axis(first, -2);
    x.term = square.reshape(square.dims(0, -2) + Shape{size * size}).slice(-1, 0, size, size + 1).move_axis(-1, first);
    x.labels.erase(second, 1);
  }
  return x;
}

Operand sum_all_but(const Operand& x, const std::string& kept) {
  Ints axes;
  std::string labels;
  for (const char label : x.labels) {
    if (kept.find(label) == std::string::npos) {
      axes.push_back(x.axis_of(label));
    } else {
      labels.push_back(label);
    }
  }
  return {x.term.reduce(Reduction::Sum, axes).reshape(x.sizes_of(labels)), labels};
}

Operand contract(Operand a, Operand b, const std::string& kept) {
  a = sum_all_but(a, kept + b.labels);
  b = sum_all_but(b, kept + a.labels);
  std::string batch;
  std::string left;
  std::string inner;
  std::string right;
  for (const char label : a.labels)
    (!b.has(label) ? left : kept.find(label) == std::string::npos ? inner : batch).push_back(label);
  for (const char label : b.labels) {
    if (!a.has(label)) right.push_back(label);
  }
  Shape depth = a.sizes_of(inner);
  for (size_t i = 0; i < inner.size(); ++i) depth[i] = broadcast(depth[i], b.sizes_of(inner)[i]);
  const Term rows = a.ordered(batch + left + inner)
                        .broadcast(a.sizes_of(batch + left) + depth)
                        .reshape(a.sizes_of(batch) + Shape{product(a.sizes_of(left)), product(depth)});
  const Term columns = b.ordered(batch + inner + right)
                           .broadcast(b.sizes_of(batch) + depth + b.sizes_of(right))
                           .reshape(b.sizes_of(batch) + Shape{product(depth), product(b.sizes_of(right))});
  const Term y = matmul(rows, columns);
  return {y.reshape(y.dims(0, -2) + a.sizes_of(left) + b.sizes_of(right)), batch + left + right};
}

// The ellipsis, then the letters that appear once, in order.
std::string implicit_output(std::string labels) {
  std::sort(labels.begin(), labels.end());
  std::string output = "...";
  for (const char label : labels) {
    if (label >= 'A' && std::count(labels.begin(), labels.end(), label) == 1) output.push_back(label);
  }
  return output;
}

Terms einsum(const Node& n) {
  std::string equation = n.text("equation");
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  std::string terms = equation.substr(0, arrow) + ",";
  if (std::count(terms.begin(), terms.end(), ',') != n.input_count())
    fail("the equation '{}' does not have {} operands", equation, n.input_count());

  std::vector<Operand> operands;
  std::string all_labels;
  size_t longest_ellipsis = 0;
  for (const Term x : n.inputs()) {
    const std::string text = terms.substr(0, terms.find(','));
    terms.erase(0, text.size() + 1);
    const size_t spare = std::max<int64_t>(x.rank() - std::ssize(expanded(text, 0)), 0);
    const std::string labels = expanded(text, spare);
    if (labels.size() != x.rank()) fail<ShapeError>("'{}' does not fit the shape {}", text, to_string(x.shape()));
    longest_ellipsis = std::max(longest_ellipsis, spare);
    all_labels += labels;
    operands.push_back(take_diagonals(n, {x.widened(), labels}));
  }
  const std::string output =
      expanded(arrow == std::string::npos ? implicit_output(all_labels) : equation.substr(arrow + 2), longest_ellipsis);
  for (const char label : output) {
    if (all_labels.find(label) == std::string::npos || std::count(output.begin(), output.end(), label) > 1) {
      fail("in the equation '{}', the output's '{}' must appear once there, and in an operand", equation, label);
    }
  }

  Operand result = operands[0];
  for (size_t i = 1; i < operands.size(); ++i) {
    std::string kept = output;
    for (size_t later = i + 1; later < operands.size(); ++later) kept += operands[later].labels;
    result = contract(result, operands[i], kept);
  }
  return {sum_all_but(result, output).ordered(output).cast(n.input(0).dtype())};
}

constexpr Operator kEinsumOperators[] = {
    {"Einsum", 12, einsum},
};

}  // namespace

std::span<const Operator> einsum_operators() { return kEinsumOperators; }

}  // namespace ranvier::onnx
