#include "cuda/steps/cudnn_backend.h"

#include <algorithm>

#include "base/error.h"

namespace ranvier::cuda {

const CudnnTable& cudnn() {
  static const CudnnTable table;
  return table;
}

void require_cudnn(cudnnStatus_t status) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  char reason[512] = {};
  cudnn().cudnnGetLastErrorString(reason, sizeof(reason) - 1);
  fail("cuDNN failed with {}: {}", cudnn().cudnnGetErrorString(status), static_cast<const char*>(reason));
}

Descriptor::Descriptor(cudnnBackendDescriptorType_t type) {
  require_cudnn(cudnn().cudnnBackendCreateDescriptor(type, &state_->descriptor));
}

Descriptor& Descriptor::set_array(Name name, cudnnBackendAttributeType_t type, size_t count, const void* values) {
  require_cudnn(cudnn().cudnnBackendSetAttribute(get(), name, type, static_cast<int64_t>(count), values));
  return *this;
}

Descriptor& Descriptor::set(Name name, const std::vector<Descriptor>& parts) {
  std::vector<cudnnBackendDescriptor_t> handles;
  handles.reserve(parts.size());
  for (const Descriptor& part : parts) handles.push_back(state_->parts.emplace_back(part).get());
  return set_array(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, handles.size(), handles.data());
}

Descriptor& Descriptor::finalize() {
  require_cudnn(cudnn().cudnnBackendFinalize(get()));
  return *this;
}

bool Descriptor::try_finalize() {
  const cudnnStatus_t status = cudnn().cudnnBackendFinalize(get());
  // A broken installation is not to pass for a problem that has no engine, which would only be slow.
  if (status == CUDNN_STATUS_SUBLIBRARY_LOADING_FAILED || status == CUDNN_STATUS_SUBLIBRARY_VERSION_MISMATCH) {
    require_cudnn(status);
  }
  return status == CUDNN_STATUS_SUCCESS;
}

int64_t Descriptor::read(Name name, cudnnBackendAttributeType_t type, int64_t most, void* values) const {
  int64_t count = 0;
  const cudnnStatus_t status = cudnn().cudnnBackendGetAttribute(get(), name, type, most, &count, values);
  return status == CUDNN_STATUS_SUCCESS ? std::min(count, most) : 0;
}

std::vector<Descriptor> Descriptor::parts(Name name, cudnnBackendDescriptorType_t type, int64_t most) const {
  // cuDNN fills in descriptors that the caller has made.
  std::vector<Descriptor> found;
  std::vector<cudnnBackendDescriptor_t> handles;
  for (int64_t i = 0; i < most; ++i) {
    handles.push_back(found.emplace_back(type).get());
    found.back().state_->parts = {*this};
  }
  found.erase(found.begin() + read(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, most, handles.data()), found.end());
  return found;
}

}  // namespace ranvier::cuda
