#include "onnx/table.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>
#include <iterator>

namespace ranvier::onnx {
namespace {

std::string operator_tables() {
  std::map<std::string_view, std::map<int64_t, std::string>> domains;
  for (const Operator* entry : all_operators()) {
    std::string& names = domains[entry->domain][entry->since];
    names += fmt::format("{}{}", names.empty() ? "" : ", ", entry->name);
  }
  std::string text;
  for (const auto& [domain, rows] : domains) {
    text += fmt::format("\n### {}\n\n| From opset | Operators |\n|---|---|\n", domain.empty() ? "ai.onnx" : domain);
    for (const auto& [since, names] : rows) text += fmt::format("| {} | {} |\n", since, names);
  }
  return text;
}

TEST(Table, IsWhatTheManualLists) {
  const char* path = RANVIER_SOURCE_DIR "/docs/operators.md";
  std::ifstream file(path);
  const std::string manual{std::istreambuf_iterator<char>(file), {}};
  const size_t tables = manual.find("\n### ai.onnx\n");
  ASSERT_NE(tables, std::string::npos);
  if (std::getenv("RANVIER_UPDATE_DOCS") != nullptr) {
    std::ofstream(path) << manual.substr(0, tables) << operator_tables();
    GTEST_SKIP() << "wrote " << path;
  }
  EXPECT_EQ(manual.substr(tables), operator_tables()) << "set RANVIER_UPDATE_DOCS=1 to write them anew";
}

}  // namespace
}  // namespace ranvier::onnx
