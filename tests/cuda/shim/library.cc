// Compiles CUDA source into a shared library for this machine, and loads it.
#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>
#include <sstream>

#include "cuda/double/double.h"
#include "cuda/shim/scheduler.h"
#include "cuda/shim/shim.h"

namespace ranvier::shim {
namespace {

namespace fs = std::filesystem;

const fs::path kShimFolder = RANVIER_SHIM_FOLDER;
const fs::path kKernelFolder = kShimFolder / "../../../src/cuda/kernels";

std::string contents_of(const fs::path& path) { return (std::ostringstream() << std::ifstream(path).rdbuf()).str(); }

// The text with all that it includes, so that a change to one header keeps the libraries that do not use it.
std::string with_includes(const std::string& text) {
  static std::map<std::string, std::string> digests;
  const std::string_view directive = "#include ";
  std::string whole = text;
  for (size_t at = text.find(directive); at != std::string::npos; at = text.find(directive, at)) {
    at += directive.size() + 1;
    const std::string name = text.substr(at, text.find_first_of("\">", at) - at);
    if (!digests.contains(name)) {
      const fs::path path = fs::exists(kShimFolder / name) ? kShimFolder / name : kKernelFolder / name;
      digests[name] = std::to_string(std::hash<std::string>()(with_includes(contents_of(path))));
    }
    whole += digests[name];
  }
  return whole;
}

std::vector<std::string> compiler_options() {
  std::vector<std::string> options = {
      "-std=c++17",
      "-Og",
      "-g1",
      "-shared",
      "-fPIC",
      "-pipe",
      "-nostartfiles",
      "-fno-exceptions",
      "-fno-strict-aliasing",
      "-fno-sanitize-recover=all",
      "-fsanitize=alignment,bounds,shift,signed-integer-overflow,integer-divide-by-zero"};
  if (dlsym(RTLD_DEFAULT, "__asan_init") != nullptr)
    options.insert(options.end(), {"-fsanitize=address", "-fno-sanitize-address-use-after-scope"});
  return options;
}

bool succeeds(std::vector<std::string> command, const fs::path& log) {
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  // The compiler is not to inherit a preloaded sanitizer.
  std::vector<char*> variables;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (!std::string_view(*variable).starts_with("LD_PRELOAD=")) variables.push_back(*variable);
  }
  variables.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0644);
  pid_t child = 0;
  int status = posix_spawnp(&child, words[0], &actions, nullptr, words.data(), variables.data());
  posix_spawn_file_actions_destroy(&actions);
  return status == 0 && waitpid(child, &status, 0) == child && status == 0;
}

std::vector<std::string> entries_of(const std::string& source) {
  std::vector<std::string> entries;
  for (size_t at = source.find("__global__"); at != std::string::npos; at = source.find("__global__", at)) {
    at = source.find('(', at);
    if (std::string_view(source).substr(0, at).ends_with("__launch_bounds__")) at = source.find('(', at + 1);
    const size_t start = source.find_last_of(" \n", at) + 1;
    entries.push_back(source.substr(start, at - start));
  }
  return entries;
}

fs::path library_of(const std::string& source) {
  // ASan guards no static variable of a template unless it has internal linkage.
  std::string text = fmt::format("#include \"builtins.cuh\"\nnamespace {{\n{}\n}}\n", source);
  const std::vector<std::string> entries = entries_of(source);
  for (const std::string& entry : entries) text += fmt::format("RANVIER_SHIM_EXPORT({})\n", entry);
  std::vector<std::string> command = compiler_options();
  const char* chosen = std::getenv("RANVIER_SHIM_CACHE");
  const fs::path folder = chosen != nullptr ? chosen : RANVIER_SHIM_CACHE;
  const size_t key = std::hash<std::string>()(fmt::format("{}{}", fmt::join(command, " "), with_includes(text)));
  fs::path library = folder / fmt::format("{}-{:016x}.so", entries.at(0), key);
  if (fs::exists(library)) return library;

  fs::create_directories(folder);
  const std::string draft = fmt::format("{}.{}", library.string(), getpid());
  std::ofstream(draft + ".cc") << text;
  command.insert(command.begin(),
                 {"g++", "-I", kShimFolder, "-I", kKernelFolder, "-Wno-unknown-pragmas", draft + ".cc", "-o", draft});
  const bool compiled = succeeds(command, draft + ".log");
  const std::string log = contents_of(draft + ".log");
  fs::remove(draft + ".log");
  if (!compiled) cuda_double::violation(fmt::format("the shim cannot compile {}.cc:\n{}", draft, log));
  fs::remove(draft + ".cc");
  fs::rename(draft, library);
  return library;
}

class LoadedKernel final : public Kernel {
 public:
  LoadedKernel(void* library, const std::string& entry)
      : library_(*static_cast<LibraryState*>(dlsym(library, "shim_library"))),
        entry_(*static_cast<const EntryPoint*>(dlsym(library, ("shim_entry_" + entry).c_str()))) {}

  size_t parameter_bytes() const override { return entry_.parameter_bytes; }

  void run(std::array<unsigned, 3> blocks, std::array<unsigned, 3> threads, size_t shared_bytes,
           const void* parameter) const override {
    if (shared_bytes > 0) cuda_double::violation("the shim has only static shared memory");
    run_threads(entry_, library_, {blocks[0], blocks[1], blocks[2]}, {threads[0], threads[1], threads[2]}, parameter);
  }

 private:
  LibraryState& library_;
  const EntryPoint& entry_;
};

}  // namespace

bool has_kernel(const std::string& source, const std::string& entry) {
  return std::ranges::count(entries_of(source), entry) > 0;
}

std::shared_ptr<const Kernel> load(const std::string& source, const std::string& entry) {
  if (!has_kernel(source, entry)) cuda_double::violation("the source has no kernel named " + entry);
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  void* library = dlopen(library_of(source).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) cuda_double::violation(dlerror());
  return std::make_shared<LoadedKernel>(library, entry);
}

}  // namespace ranvier::shim
