// The CUDA device, as the engine sees it. This header needs none of NVIDIA's.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "cuda/workshop.h"
#include "runtime/device.h"

namespace ranvier::cuda {

struct DeviceOptions {
  int ordinal = 0;
  Precision precision = Precision::Fp32;
  int threads = 1;  // that compile kernels
  bool use_graphs = true;
  bool use_conditionals = true;  // where the driver has them
  double tuning_seconds = 3;     // for each `prepare`
  runtime::Caches saved;         // by an engine on any hardware, or none
  std::function<void(std::string_view)> inform;
  std::function<void(std::string_view)> warn;
  std::function<void()> poll;  // may throw to stop a build
};

// Fails, naming the cause, where the driver, a library or the GPU is missing.
std::shared_ptr<const runtime::Device> make_device(DeviceOptions options);

// The name of each GPU by its ordinal, or nothing where the device cannot be used.
std::vector<std::string> usable_gpus();

// Names a folder of Python packages, in which NVIDIA's wheels may be installed.
void add_package_folder(const std::string& folder);

}  // namespace ranvier::cuda
