#pragma once

#include <memory>
#include <optional>

#include "runtime/device.h"

namespace ranvier::cpu {

// With no count of threads, it takes as many as the process's affinity and CPU quota allow.
std::shared_ptr<const runtime::Device> make_device(std::optional<int> threads = std::nullopt);

}  // namespace ranvier::cpu
