// The operators that this process has been given: by plugins, and from Python.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "ir/opaque.h"

namespace ranvier::plugins {

struct Attribute {
  std::string name;
  Tensor value;
};

// How one node uses an operator. Its callback is given only the inputs that are present.
struct Usage {
  std::vector<Attribute> attributes;
  std::vector<bool> has_input;
  size_t output_count = 0;
};

struct Identity {
  std::string domain;
  std::string name;
  int64_t version = 1;
  std::string library;  // the name of its file, without a folder; empty for one from Python
};

// It has either `instantiate` or `function`.
struct Definition {
  Identity identity;
  // The callback may give more outputs than the node has.
  std::function<std::shared_ptr<const ir::Callback>(const Usage&)> instantiate;
  std::string function;  // a serialised ONNX FunctionProto
};

// It takes the place of any other with the same domain, name and version.
void define(Definition definition);

// Opens a plugin, and gives its operators for `define`. It is never closed.
std::vector<Definition> open_library(const std::filesystem::path& path);

// The newest up to `version`, or null. It looks into every library that has been opened by any means, and opens none.
std::shared_ptr<const Definition> find(const std::string& domain, const std::string& name, int64_t version);

}  // namespace ranvier::plugins
