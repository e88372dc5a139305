#include "engine/gpu_memory.h"

#include "base/error.h"
#include "engine/devices.h"

namespace ranvier::detail {

GpuMemory::GpuMemory(const std::string& device) {
  Settings settings;
  settings.device = device;
  settings.check();
  if (!settings.gpu()) fail("device '{}' is not a GPU", device);
  device_ = open_device(settings);
  allowance_.queue = device_->make_queue(allowance_);
}

}  // namespace ranvier::detail
