#pragma once

#include <map>
#include <string>

#include "onnx/model.h"

namespace ranvier::onnx {

// What a model says about itself, none of which changes a result.
struct Header {
  std::string producer_name;
  std::string graph_name;
  std::string domain;
  std::string description;
  std::string graph_description;
  int64_t version = 0;
  std::map<std::string, std::string> metadata;
};

Header header_of(const Model& model);

}  // namespace ranvier::onnx
