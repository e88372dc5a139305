// Which flags there are, from trtexec 7 to 11, and how a command line is cut into them.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"

namespace ranvier::trtexec {

// Flags by name, without their dashes, and each under its newest name.
class Flags {
 public:
  void add(const std::string& name, std::string value);
  bool has(const std::string& name) const { return values_.contains(name); }
  bool empty() const { return values_.empty(); }
  std::optional<std::string> text(const std::string& name) const;

  // What `convert` makes of the flag's value, or of `fallback`. Its errors come to name the flag.
  template <class Convert>
  auto read(const std::string& name, const std::string& fallback, const Convert& convert) const {
    const std::string value = text(name).value_or(fallback);
    try {
      return convert(value);
    } catch (const Error& error) {
      fail("--{}={}: {}", name, value, error.what());
    }
  }

 private:
  std::map<std::string, std::string> values_;
};

struct CommandLine {
  Flags flags;
  // The shape flags after each --profile=N, and the files after each --refPair=N. Each has at least one group.
  std::vector<Flags> profiles;
  std::vector<Flags> pairs;
  std::vector<std::string> plugins;
};

// Warns of each flag that has no meaning here, and throws for one that is unknown or refused.
CommandLine parse(const std::vector<std::string>& arguments);

std::string help();

}  // namespace ranvier::trtexec
