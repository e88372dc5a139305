#include "onnx/attributes.h"

#include <algorithm>
#include <tuple>

#include "onnx/faults.h"

namespace ranvier::onnx {
namespace {

// The attributes of an operator from one opset on, with spaces between them.
struct Row {
  std::string_view domain;
  std::string_view op_type;
  int64_t since;
  std::string_view names;

  bool has(const std::string& name) const {
    return name.find(' ') == std::string::npos &&
           fmt::format(" {} ", names).find(" " + name + " ") != std::string::npos;
  }
};

constexpr Row kRows[] = {
#include "onnx/standard/attributes.inc"
};

}  // namespace

void check_attributes(const source::Node& node, int64_t version) {
  if (node.attributes.empty()) return;
  const auto precedes = [](const Row& a, const Row& b) {
    return std::tie(a.domain, a.op_type) < std::tie(b.domain, b.op_type);
  };
  const auto [first, last] =
      std::equal_range(std::begin(kRows), std::end(kRows), Row{node.domain, node.op_type}, precedes);
  const Row* later = std::find_if(first, last, [&](const Row& each) { return each.since > version; });
  if (later == first) return;
  const Row& row = *(later - 1);
  for (const source::Attribute& attribute : node.attributes) {
    const std::string& name = attribute.name;
    // The standard leaves names that start so to tools.
    if (name.starts_with("__")) continue;
    if (row.has(name)) {
      if (std::ranges::count(node.attributes, name, &source::Attribute::name) == 1) continue;
      fail_with_remedy(fmt::format("it has the attribute '{}' twice", name), "remove one");
    }
    const std::string cause = fmt::format("{} has no attribute '{}' in opset {}", node.op_type, name, version);
    if (std::any_of(first, last, [&](const Row& other) { return other.has(name); })) {
      fail_with_remedy(cause,
                       "it belongs to another opset, so change a model's opset only with onnx.version_converter");
    }
    fail_with_remedy(cause, row.names.empty() ? "remove it" : fmt::format("use one of: {}", row.names));
  }
}

}  // namespace ranvier::onnx
