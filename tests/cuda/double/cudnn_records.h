// What cuDNN's double remembers of the descriptors, and how it runs them.
#pragma once

#include <cudnn_graph.h>

#include <cstring>
#include <map>
#include <memory>
#include <vector>

namespace ranvier::cuda_double {

// The attributes that were set in one descriptor.
struct Record {
  using Name = cudnnBackendAttributeName_t;

  template <class T>
  std::vector<T> values(Name name) const {
    const std::vector<char>& bytes = attributes.at(name);
    std::vector<T> found(bytes.size() / sizeof(T));  // NOLINT(bugprone-sizeof-expression): T may be a pointer
    std::memcpy(found.data(), bytes.data(), bytes.size());
    return found;
  }
  template <class T>
  T value(Name name) const {
    return values<T>(name).at(0);
  }
  const Record& part(Name name) const { return *parts.at(name).at(0); }

  cudnnBackendDescriptorType_t type;
  std::map<Name, std::vector<char>> attributes;
  std::map<Name, std::vector<std::shared_ptr<Record>>> parts;
};

// Runs a convolution and the pointwise operations after it by plain loops.
void run_operations(const Record& graph, const Record& pack, bool rounds_to_tf32);

}  // namespace ranvier::cuda_double
