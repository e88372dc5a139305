// Runs nodes and graphs that are written in the text form, with tensors written as "int8[2]{1, -1}".
#pragma once

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "support/tensors.h"

namespace ranvier::test {

using Texts = std::vector<std::string>;

// The results of a graph, side by side, or the message of its error.
std::string run_graph(const std::string& graph, const Texts& inputs);

// The same for one node, such as "gather axis=1", which takes all the inputs.
std::string run_node(const std::string& node, const Texts& inputs);

// For a node whose one result is rounded.
testing::AssertionResult gives_about(const std::string& node, const Texts& inputs, const std::string& expected);

}  // namespace ranvier::test
