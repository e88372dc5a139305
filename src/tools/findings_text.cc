#include "tools/findings.h"
#include "tools/report.h"

namespace ranvier::tools {
namespace {

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count == 0 ? "no" : std::to_string(count), noun, count == 1 ? "" : "s");
}

}  // namespace

std::string to_text(std::string_view kind, const std::vector<Remark>& remarks) {
  std::string text;
  for (Remark remark : remarks) {
    const std::string remedy = std::exchange(remark.remedy, "");
    text += fmt::format("{}: {}\n", kind, printable(to_string(remark)));
    if (!remedy.empty()) text += fmt::format("  remedy: {}\n", printable(remedy));
  }
  return text;
}

std::string to_text(const Findings& findings) {
  return to_text("fault", findings.faults) + to_text("note", findings.notes) +
         fmt::format("{}: {}, {}\n", printable(findings.model), counted(std::ssize(findings.faults), "fault"),
                     counted(std::ssize(findings.notes), "note"));
}

std::string to_text(const Simplification& simplification) {
  constexpr std::string_view kRow = "{:<24}{:>8}{:>8}\n";
  std::string text = fmt::format(kRow, "operator", "before", "after");
  for (const auto& [name, counts] : simplification.operators) {
    if (counts.first != counts.second) text += fmt::format(kRow, printable(name), counts.first, counts.second);
  }
  text += fmt::format(kRow, "all nodes", simplification.nodes().first, simplification.nodes().second);
  text += to_text("changed", simplification.changes) + to_text("not mended", simplification.faults) +
          to_text("note", simplification.notes);
  if (simplification.checks_passed == 0 || simplification.mismatch) return text;
  return text + fmt::format("it agrees with the original on {}\n", counted(simplification.checks_passed, "sample"));
}

std::string to_text(const Comparison& comparison) {
  std::string text =
      fmt::format("{} against {}, with rtol {} and atol {}\n", printable(comparison.sides[0]),
                  printable(comparison.sides[1]), comparison.tolerance.relative, comparison.tolerance.absolute);
  for (const Comparison::Output& output : comparison.outputs) {
    text += fmt::format("  {}: {}{}\n", printable(output.name), output.difference.value_or("agrees"),
                        output.is_finite ? "" : "; not all of it is finite");
  }
  if (const std::optional<Culprit>& culprit = comparison.culprit) {
    text += printable(fmt::format("{}: node '{}' ({}): {}", comparison.passed() ? "note" : "first fault",
                                  culprit->node->name, culprit->node->op_type, comparison.verdict())) +
            '\n';
    for (auto visit = culprit->within.rbegin(); visit != culprit->within.rend(); ++visit) {
      text +=
          printable(fmt::format("  {} node '{}' ({})", visit->turn ? fmt::format("on turn {} of", *visit->turn) : "in",
                                visit->node->name, visit->node->op_type)) +
          '\n';
    }
  }
  if (comparison.reduced_nodes > 0) text += fmt::format("reduced to {}\n", counted(comparison.reduced_nodes, "node"));
  return text + (comparison.passed() ? "passed\n" : "failed\n");
}

}  // namespace ranvier::tools
