// From the shape flags to profiles, and to the shapes of a run.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "ranvier/engine.h"
#include "trtexec/flags.h"

namespace ranvier::trtexec {

struct Profile {
  std::map<std::string, ShapeRange> shapes;
  std::map<std::string, ShapeRange> values;  // of shape tensors: inputs whose contents are sizes
};

// What one input gets.
struct Sizes {
  std::vector<int64_t> numbers;
  bool are_values = false;
};

// The profiles that the flags describe. As in trtexec, --shapes fills the gaps in the one that is `used`.
std::vector<Profile> profiles_from(const CommandLine& line, const std::vector<Port>& inputs, size_t used);
// Gives a size of 1, with a warning, to each axis that still has none.
void complete(Profile& profile, const std::vector<Port>& inputs);

// By input: --shapes, and else the profile's opt. An input that needs neither has its own shape.
std::map<std::string, Sizes> sizes_to_run(const Flags& flags, const std::vector<Port>& inputs, const Profile& profile);

// With -1 for each size that varies.
std::vector<int64_t> declared_sizes(const Port& port);

}  // namespace ranvier::trtexec
