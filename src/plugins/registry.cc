#include "plugins/registry.h"

#include <dlfcn.h>
#include <link.h>

#include <map>
#include <mutex>
#include <set>

#include "base/error.h"
#include "plugins/invoker.h"

namespace ranvier::plugins {
namespace {

using Entry = const RanvierPlugin* (*)();
using Key = std::tuple<std::string, std::string, int64_t>;

Entry entry_of(void* library) { return reinterpret_cast<Entry>(dlsym(library, "ranvier_plugin")); }

std::vector<Definition> definitions_in(Entry entry) {
  Dl_info place{};
  dladdr(reinterpret_cast<void*>(entry), &place);
  const std::string file = std::filesystem::path(place.dli_fname ? place.dli_fname : "").filename();
  const RanvierPlugin* plugin = entry();
  if (plugin == nullptr) fail("the plugin {} gives no description of itself", file);
  if (plugin->interface_version < 1 || plugin->interface_version > RANVIER_PLUGIN_VERSION) {
    fail("the plugin {} is for version {} of the interface, and this release knows version {}; upgrade Ranvier", file,
         plugin->interface_version, RANVIER_PLUGIN_VERSION);
  }
  std::vector<Definition> definitions;
  for (const RanvierOperator& op : std::span(plugin->operators, plugin->operator_count)) {
    if (op.name == nullptr || op.infer == nullptr || op.run_cpu == nullptr || op.version < 1) {
      fail("operator {} of the plugin {} needs a name, a version from 1 up, infer and run_cpu", definitions.size(),
           file);
    }
    const std::string domain = op.domain == nullptr || op.domain == std::string_view("ai.onnx") ? "" : op.domain;
    definitions.push_back({{domain, op.name, op.version, file},
                           [&op](const Usage& usage) { return std::make_shared<const Invoker>(op, usage); }});
  }
  return definitions;
}

// In the order of loading. Empty where none has been added since `additions`, which is brought up to date.
std::vector<std::string> open_libraries(uint64_t& additions) {
  struct Listing {
    uint64_t before;
    uint64_t now = 0;
    std::vector<std::string> paths;
  } listing{additions};
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t /*size*/, void* data) {
        auto& found = *static_cast<Listing*>(data);
        found.now = library->dlpi_adds;
        if (found.now == found.before) return 1;
        found.paths.emplace_back(library->dlpi_name);
        return 0;
      },
      &listing);
  additions = listing.now;
  return std::move(listing.paths);
}

// A plugin cannot call us when it is opened: the engine may come into the process later, or twice, and Python's module
// exports nothing. So we look for plugins whenever an operator is defined or sought.
class Registry {
 public:
  void define(Definition definition) {
    const std::lock_guard lock(mutex_);
    discover();
    add(std::move(definition));
  }

  // Keeps `discover` away from a plugin whose operators are about to be checked and defined.
  void claim(Entry entry) {
    const std::lock_guard lock(mutex_);
    seen_.insert(entry);
  }

  std::shared_ptr<const Definition> find(const Key& key) {
    const std::lock_guard lock(mutex_);
    discover();
    if (auto after = definitions_.upper_bound(key); after != definitions_.begin()) {
      const auto& [found, definition] = *--after;
      if (get<0>(found) == get<0>(key) && get<1>(found) == get<1>(key)) return definition;
    }
    return nullptr;
  }

 private:
  void add(Definition definition) {
    const Identity& identity = definition.identity;
    const Key key{identity.domain, identity.name, identity.version};
    definitions_[key] = std::make_shared<const Definition>(std::move(definition));
  }

  void discover() {
    for (const std::string& path : open_libraries(additions_)) {
      void* library = dlopen(path.empty() ? nullptr : path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
      if (library == nullptr) continue;
      const Entry entry = entry_of(library);
      if (entry == nullptr || !seen_.insert(entry).second) {
        dlclose(library);
        continue;
      }
      try {
        for (Definition& definition : definitions_in(entry)) add(std::move(definition));
      } catch (const Error&) {
        // It must not spoil models that do not use it. The error for one that does advises load_plugin, which tells.
      }
    }
  }

  std::mutex mutex_;
  uint64_t additions_ = 0;
  std::set<Entry> seen_;
  std::map<Key, std::shared_ptr<const Definition>> definitions_;
};

// Never destroyed, as a daemon thread may still build at exit.
Registry& registry() {
  static auto* const instance = new Registry();
  return *instance;
}

}  // namespace

void define(Definition definition) { registry().define(std::move(definition)); }

std::vector<Definition> open_library(const std::filesystem::path& path) {
  // A bare name is a file in the current folder if there is one, and is otherwise sought as dlopen does.
  std::error_code ignored;
  const bool is_file = std::filesystem::exists(path, ignored);
  if (path.empty()) fail("the path of the plugin is empty");
  void* library = dlopen((is_file ? std::filesystem::absolute(path) : path).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) fail("cannot load the plugin {}: {}", path.string(), dlerror());
  const Entry entry = entry_of(library);
  if (entry == nullptr) {
    fail("{} is not a Ranvier plugin, as it does not export ranvier_plugin; one for TensorRT cannot be used",
         path.string());
  }
  registry().claim(entry);
  return definitions_in(entry);
}

std::shared_ptr<const Definition> find(const std::string& domain, const std::string& name, int64_t version) {
  return registry().find({domain, name, version});
}

}  // namespace ranvier::plugins
