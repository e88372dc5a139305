#include "trtexec/json.h"

#include <nlohmann/json.hpp>

namespace ranvier::trtexec {
namespace {

using nlohmann::json;
using Ranges = std::map<std::string, ShapeRange>;

// A name need not be UTF-8.
std::string dump(const json& value) { return value.dump(-1, ' ', false, json::error_handler_t::replace); }

json encode(const Ranges& ranges) {
  json object = json::object();
  for (const auto& [name, range] : ranges) object[name] = json::array({range.min, range.opt, range.max});
  return object;
}

Ranges decode(const json& object) {
  Ranges ranges;
  for (const auto& [name, range] : object.items()) ranges[name] = {range.at(0), range.at(1), range.at(2)};
  return ranges;
}

}  // namespace

std::string to_json(const std::vector<Profile>& profiles) {
  json list = json::array();
  for (const Profile& profile : profiles) {
    list.push_back({{"shapes", encode(profile.shapes)}, {"values", encode(profile.values)}});
  }
  return dump(list);
}

std::vector<Profile> profiles_of(const Engine& engine) {
  const std::map<std::string, std::string> metadata = engine.metadata();
  std::vector<Profile> profiles;
  if (metadata.contains(kProfilesKey)) {
    for (const json& each : json::parse(metadata.at(kProfilesKey))) {
      profiles.push_back({decode(each.at("shapes")), decode(each.at("values"))});
    }
  }
  if (profiles.empty()) profiles.push_back({engine.shapes()});
  return profiles;
}

std::string json_string(const std::string& text) { return dump(text); }

}  // namespace ranvier::trtexec
