#pragma once

#include <string>

namespace ranvier::cuda {

// Such as 13000 for 13.0.
int nvrtc_version();

// What the driver loads on a GPU of this architecture (90 for sm_90): a cubin, or PTX that ends in a NUL where the GPU
// is newer than NVRTC. It may be called from several threads at once.
std::string compile_source(const std::string& source, int architecture);

}  // namespace ranvier::cuda
