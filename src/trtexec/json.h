// All that needs a JSON library, which is slow to compile.
#pragma once

#include "trtexec/shapes.h"

namespace ranvier::trtexec {

// The key in an engine's metadata under which its profiles lie. ranvier.tensorrt reads and writes it too.
inline constexpr const char* kProfilesKey = "tensorrt.profiles";

// [{"shapes": {name: [min, opt, max]}, "values": {...}}, ...]
std::string to_json(const std::vector<Profile>& profiles);
// There is at least one: an engine that was built in another way has that of its own shapes.
std::vector<Profile> profiles_of(const Engine& engine);

std::string json_string(const std::string& text);

}  // namespace ranvier::trtexec
