// What trtexec prints and exports, in its own formats, which scripts parse.
#pragma once

#include "trtexec/request.h"

namespace ranvier::trtexec {

void print_summary(const Trace& trace, const Request& request);
std::string times_json(const Trace& trace);

void print_layer_times(const LayerTimes& times);
std::string layer_times_json(const LayerTimes& times);

std::string layers_json(const Engine& engine, LayerDetail detail);

// The tensors among the outputs, with item N of a sequence as "name.N".
struct NamedTensor {
  std::string name;
  Value value;
};
std::vector<NamedTensor> tensors_of(const std::vector<Port>& ports, const Outputs& outputs);

void print_outputs(const std::vector<NamedTensor>& outputs);
std::string outputs_json(const std::vector<NamedTensor>& outputs);
// Into the current folder. `role` is "input" or "output".
void write_raw(const NamedTensor& tensor, std::string_view role);

// Whole, or not at all.
void write_file(const std::string& path, std::string_view contents);

}  // namespace ranvier::trtexec
