#include "cuda/library.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <mutex>
#include <optional>
#include <vector>

#include "base/error.h"
#include "cuda/device.h"

namespace ranvier::cuda {
namespace {

namespace fs = std::filesystem;

constexpr std::array kMajorVersions{13, 12};

struct Search {
  std::recursive_mutex mutex;
  std::array<std::optional<Library>, 4> opened;
  std::vector<fs::path> package_folders;
  int major = 0;  // of the NVRTC that was found, which cuBLASLt must share
};

Search& search() {
  static Search state;
  return state;
}

std::vector<fs::path> chosen_folders() {
  std::vector<fs::path> folders;
  const char* variable = std::getenv("RANVIER_CUDA_PATH");
  for (std::string_view rest = variable ? variable : ""; !rest.empty();) {
    const size_t length = std::min(rest.find(':'), rest.size());
    if (length > 0) folders.emplace_back(rest.substr(0, length));
    rest.remove_prefix(std::min(length + 1, rest.size()));
  }
  return folders;
}

// An empty path stands for the dynamic linker's own search.
std::vector<fs::path> usual_folders() {
  std::vector<fs::path> folders{{}};
  if (const char* home = std::getenv("CUDA_HOME")) folders.push_back(fs::path(home) / "lib64");
  folders.emplace_back("/usr/local/cuda/lib64");
  return folders;
}

std::vector<fs::path> wheel_folders() {
  std::vector<fs::path> folders;
  for (const fs::path& packages : search().package_folders) {
    for (const char* wheel : {"cu13", "cuda_nvrtc", "cublas", "cudnn"}) {
      folders.push_back(packages / "nvidia" / wheel / "lib");
    }
  }
  return folders;
}

std::string path_of(void* handle, const char* symbol, const fs::path& asked) {
  Dl_info info{};
  return dladdr(dlsym(handle, symbol), &info) != 0 ? info.dli_fname : asked.string();
}

class Finder {
 public:
  // `symbol` is any that the library defines.
  explicit Finder(const char* symbol) : symbol_(symbol) {}

  std::optional<Library> open(const std::string& name, const std::vector<fs::path>& folders, int flags = 0) {
    for (const fs::path& folder : folders) {
      const fs::path path = folder / name;
      if (void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL | flags)) {
        return Library(handle, path_of(handle, symbol_, path));
      }
      const char* reason = dlerror();
      std::error_code ignored;
      if (reason && !folder.empty() && fs::exists(path, ignored)) trouble_ = fmt::format(" ({})", reason);
    }
    return std::nullopt;
  }

  // The user's folders come first. Then comes what the process has loaded, since two copies of cuDNN do not mix, and
  // then the wheels, which were installed for this environment and so are the likeliest to match it.
  std::optional<Library> find(const std::vector<std::string>& names) {
    const std::pair<std::vector<fs::path>, int> rounds[] = {
        {chosen_folders(), 0}, {{fs::path()}, RTLD_NOLOAD}, {wheel_folders(), 0}, {usual_folders(), 0}};
    for (const auto& [folders, flags] : rounds) {
      for (found_ = 0; found_ < names.size(); ++found_) {
        if (auto library = open(names[found_], folders, flags)) return library;
      }
    }
    return std::nullopt;
  }

  size_t found() const { return found_; }
  // Why a file that is there would not load.
  const std::string& trouble() const { return trouble_; }

 private:
  const char* symbol_;
  size_t found_ = 0;
  std::string trouble_;
};

[[noreturn]] void fail_to_find(std::string_view what, std::string_view names, const Finder& finder, int major) {
  fail(
      "the CUDA device needs {}, and {} was not found{}; install it with `pip install 'ranvier[cuda{}]'`, or name its "
      "folder in RANVIER_CUDA_PATH",
      what, names, finder.trouble(), major);
}

Library open_driver() {
  Finder finder("cuDriverGetVersion");
  if (auto driver = finder.find({"libcuda.so.1"})) return *driver;
  fail("the CUDA device needs NVIDIA's driver, and libcuda.so.1 was not found{}; install the driver, or use the CPU",
       finder.trouble());
}

// What a newer NVRTC compiles, the driver would refuse. Compiling alone needs no driver.
int newest_usable_major() {
  int version = 0;
  try {
    reinterpret_cast<int (*)(int*)>(library(Component::Driver).require("cuDriverGetVersion"))(&version);
  } catch (const Error&) {
    return kMajorVersions.front();
  }
  return version > 0 ? std::clamp(version / 1000, kMajorVersions.back(), kMajorVersions.front())
                     : kMajorVersions.front();
}

// NVRTC opens this by name and has no run path, so it must have been loaded from beside it.
void open_builtins(const Library& nvrtc) {
  int major = 0;
  int minor = 0;
  reinterpret_cast<int (*)(int*, int*)>(nvrtc.require("nvrtcVersion"))(&major, &minor);
  Finder("").open(fmt::format("libnvrtc-builtins.so.{}.{}", major, minor), {fs::path(nvrtc.path()).parent_path()});
}

Library open_nvrtc() {
  const int newest = newest_usable_major();
  std::vector<std::string> names;
  for (int major = newest; major >= kMajorVersions.back(); --major)
    names.push_back(fmt::format("libnvrtc.so.{}", major));
  Finder finder("nvrtcVersion");
  const std::optional<Library> nvrtc = finder.find(names);
  if (!nvrtc) fail_to_find("NVRTC", names.front(), finder, newest);
  search().major = newest - static_cast<int>(finder.found());
  open_builtins(*nvrtc);
  return *nvrtc;
}

Library open_cublas_lt() {
  library(Component::Nvrtc);
  const std::string name = fmt::format("libcublasLt.so.{}", search().major);
  Finder finder("cublasLtGetVersion");
  if (auto cublas = finder.find({name})) return *cublas;
  fail_to_find("cuBLASLt", name, finder, search().major);
}

Library open_cudnn() {
  library(Component::CublasLt);  // cuDNN loads it and NVRTC by name
  Finder finder("cudnnGetVersion");
  if (auto cudnn = finder.find({"libcudnn.so.9"})) return *cudnn;
  fail_to_find("cuDNN 9", "libcudnn.so.9", finder, search().major);
}

}  // namespace

void* Library::find(const char* name) const { return dlsym(handle_, name); }

void* Library::require(const char* name) const {
  void* symbol = find(name);
  if (symbol == nullptr) fail("{} is too old: it has no {}", path_, name);
  return symbol;
}

const Library& library(Component component) {
  constexpr std::array kOpeners{open_driver, open_nvrtc, open_cublas_lt, open_cudnn};
  const std::lock_guard lock(search().mutex);
  std::optional<Library>& slot = search().opened[static_cast<size_t>(component)];
  if (!slot) slot = kOpeners[static_cast<size_t>(component)]();
  return *slot;
}

void add_package_folder(const std::string& folder) {
  const std::lock_guard lock(search().mutex);
  search().package_folders.emplace_back(folder);
}

}  // namespace ranvier::cuda
