// From the name of a device to the device.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/settings.h"
#include "runtime/device.h"

namespace ranvier::detail {

// Uses up the caches in `settings`.
std::shared_ptr<const runtime::Device> open_device(Settings& settings);

// As ranvier::gpus.
std::vector<std::string> usable_gpus();

// Names a folder of Python packages, in which NVIDIA's wheels may be installed.
void add_package_folder(const std::string& folder);

}  // namespace ranvier::detail
