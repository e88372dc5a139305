// cuDNN's functions and descriptors.
#pragma once

#include <cudnn_graph.h>

#include <memory>
#include <span>
#include <vector>

#include "cuda/library.h"

namespace ranvier::cuda {

struct CudnnTable {
  const Library& library = cuda::library(Component::Cudnn);
  RANVIER_IMPORT(cudnnCreate);
  RANVIER_IMPORT(cudnnDestroy);
  RANVIER_IMPORT(cudnnSetStream);
  RANVIER_IMPORT(cudnnGetErrorString);
  RANVIER_IMPORT(cudnnGetLastErrorString);
  RANVIER_IMPORT(cudnnBackendCreateDescriptor);
  RANVIER_IMPORT(cudnnBackendDestroyDescriptor);
  RANVIER_IMPORT(cudnnBackendSetAttribute);
  RANVIER_IMPORT(cudnnBackendGetAttribute);
  RANVIER_IMPORT(cudnnBackendFinalize);
  RANVIER_IMPORT(cudnnBackendExecute);
};

const CudnnTable& cudnn();
void require_cudnn(cudnnStatus_t status);

// Copies share one descriptor, which keeps alive those that were set in it.
class Descriptor {
 public:
  using Name = cudnnBackendAttributeName_t;

  explicit Descriptor(cudnnBackendDescriptorType_t type);

  cudnnBackendDescriptor_t get() const { return state_->descriptor; }

  Descriptor& set_array(Name name, cudnnBackendAttributeType_t type, size_t count, const void* values);
  template <class T>
  Descriptor& set(Name name, cudnnBackendAttributeType_t type, const T& value) {
    return set_array(name, type, 1, &value);
  }
  Descriptor& set(Name name, std::span<const int64_t> values) {
    return set_array(name, CUDNN_TYPE_INT64, values.size(), values.data());
  }
  Descriptor& set(Name name, const std::vector<Descriptor>& parts);
  Descriptor& set(Name name, const Descriptor& part) { return set(name, std::vector{part}); }

  Descriptor& finalize();
  // False where cuDNN does not take what is described.
  bool try_finalize();

  // Up to `most` values, and none where this cuDNN lacks the attribute.
  template <class T>
  std::vector<T> values(Name name, cudnnBackendAttributeType_t type, int64_t most) const {
    std::vector<T> found(most);
    found.resize(read(name, type, most, found.data()));
    return found;
  }
  std::vector<Descriptor> parts(Name name, cudnnBackendDescriptorType_t type, int64_t most) const;

 private:
  struct State {
    ~State() { cudnn().cudnnBackendDestroyDescriptor(descriptor); }

    cudnnBackendDescriptor_t descriptor = nullptr;
    std::vector<Descriptor> parts;
  };

  int64_t read(Name name, cudnnBackendAttributeType_t type, int64_t most, void* values) const;

  std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace ranvier::cuda
