#include "trtexec/shapes.h"

#include <algorithm>

#include "base/dtype.h"
#include "trtexec/log.h"
#include "trtexec/text.h"

namespace ranvier::trtexec {
namespace {

using SizesByInput = std::map<std::string, Sizes>;

bool is_static(const Port& port) { return port.shape() && std::ranges::count(declared_sizes(port), -1) == 0; }

// A scalar or a short vector of integers has no shape to set, so numbers for it can only be its contents.
bool takes_values(const Port& port, const Ints& numbers) {
  return is_integer(port.dtype()) && !port.is_sequence() && is_static(port) && port.shape()->size() <= 1 &&
         element_count(declared_sizes(port)) == std::ssize(numbers) && !numbers.empty();
}

void check_shape(const Port& port, const Ints& shape) {
  const Ints declared = port.shape() ? declared_sizes(port) : Ints(shape.size(), -1);
  const auto fits = [](int64_t size, int64_t fixed) { return size >= 0 && (fixed == -1 || size == fixed); };
  if (!std::ranges::equal(shape, declared, fits)) {
    fail("input '{}' cannot have the shape {}: the model declares {}", port.name(), sizes_text(shape),
         sizes_text(declared));
  }
}

SizesByInput read_sizes(const Flags& flags, const std::string& flag, const std::vector<Port>& inputs) {
  return flags.read(flag, "", [&](const std::string& text) {
    const Entries entries = to_entries(text);
    const std::vector<const std::string*> matched = match(entries, inputs, "input");
    SizesByInput sizes;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (matched[i] == nullptr) continue;
      const Ints numbers = to_sizes(*matched[i]);
      const bool are_values = takes_values(inputs[i], numbers);
      if (!are_values) check_shape(inputs[i], numbers);
      sizes[inputs[i].name()] = {numbers, are_values};
    }
    return sizes;
  });
}

bool contains(const ShapeRange& range, const Ints& sizes) {
  return std::ranges::equal(range.min, sizes, std::less_equal()) &&
         std::ranges::equal(sizes, range.max, std::less_equal());
}

const ShapeRange* find(const Profile& profile, const std::string& name) {
  if (profile.shapes.contains(name)) return &profile.shapes.at(name);
  return profile.values.contains(name) ? &profile.values.at(name) : nullptr;
}

Profile profile_from(const Flags& flags, const std::vector<Port>& inputs) {
  constexpr std::array kFlags = {"minShapes", "optShapes", "maxShapes"};
  // For each of them, where its shape is taken from, the best source first.
  constexpr std::array<std::array<size_t, 3>, 3> kSources = {{{0, 1, 2}, {1, 2, 0}, {2, 1, 0}}};
  std::array<SizesByInput, 3> given;
  for (size_t i = 0; i < given.size(); ++i) given[i] = read_sizes(flags, kFlags[i], inputs);

  Profile profile;
  for (const Port& port : inputs) {
    const std::string& name = port.name();
    const auto has_it = [&](size_t source) { return given[source].contains(name); };
    if (std::ranges::none_of(kSources[0], has_it)) continue;
    std::array<Sizes, 3> chosen;
    for (size_t i = 0; i < chosen.size(); ++i) {
      const size_t source = *std::ranges::find_if(kSources[i], has_it);
      chosen[i] = given[source].at(name);
      if (source != i) warn("--{} has no shape for '{}', so that of --{} is used.", kFlags[i], name, kFlags[source]);
    }
    const ShapeRange range{chosen[0].numbers, chosen[1].numbers, chosen[2].numbers};
    if (!contains(range, range.opt)) {
      fail("input '{}' needs --minShapes <= --optShapes <= --maxShapes on every axis, but has {}, {} and {}", name,
           sizes_text(range.min), sizes_text(range.opt), sizes_text(range.max));
    }
    (chosen[1].are_values ? profile.values : profile.shapes)[name] = range;
  }
  return profile;
}

Ints smallest_shape(const Port& port) {
  if (!port.shape()) fail("input '{}' has no declared rank: give its shape with --shapes", port.name());
  Ints shape = declared_sizes(port);
  if (is_static(port)) return shape;
  std::ranges::replace(shape, -1, 1);
  warn("Dynamic dimensions required for input: {}, but no shapes were provided. Automatically overriding shape to: {}",
       port.name(), sizes_text(shape));
  return shape;
}

}  // namespace

Ints declared_sizes(const Port& port) {
  Ints sizes;
  for (const Dimension& size : port.shape().value_or(std::vector<Dimension>())) {
    sizes.push_back(std::holds_alternative<int64_t>(size) ? std::get<int64_t>(size) : -1);
  }
  return sizes;
}

std::vector<Profile> profiles_from(const CommandLine& line, const std::vector<Port>& inputs, size_t used) {
  std::vector<Profile> profiles;
  profiles.reserve(line.profiles.size());
  for (const Flags& flags : line.profiles) profiles.push_back(profile_from(flags, inputs));
  if (used >= profiles.size()) fail("--useProfile={}: the last profile is {}", used, profiles.size() - 1);
  for (const auto& [name, sizes] : read_sizes(line.flags, "shapes", inputs)) {
    if (find(profiles[used], name)) continue;
    const Ints& numbers = sizes.numbers;
    (sizes.are_values ? profiles[used].values : profiles[used].shapes)[name] = {numbers, numbers, numbers};
  }
  return profiles;
}

void complete(Profile& profile, const std::vector<Port>& inputs) {
  for (const Port& port : inputs) {
    if (!port.shape() || is_static(port) || port.is_optional() || find(profile, port.name())) continue;
    const Ints shape = smallest_shape(port);
    profile.shapes[port.name()] = {shape, shape, shape};
  }
}

SizesByInput sizes_to_run(const Flags& flags, const std::vector<Port>& inputs, const Profile& profile) {
  SizesByInput sizes = read_sizes(flags, "shapes", inputs);
  for (const Port& port : inputs) {
    const std::string& name = port.name();
    const ShapeRange* range = find(profile, name);
    if (sizes.contains(name)) {
      if (range && !contains(*range, sizes[name].numbers)) {
        warn("Input '{}' is {}, which lies outside its profile of {} to {}. It runs, but was not tuned for.", name,
             sizes_text(sizes[name].numbers), sizes_text(range->min), sizes_text(range->max));
      }
    } else if (range) {
      sizes[name] = {range->opt, profile.values.contains(name)};
    } else if (!port.is_optional()) {
      sizes[name] = {smallest_shape(port)};
    }
  }
  return sizes;
}

}  // namespace ranvier::trtexec
