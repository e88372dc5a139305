// NVIDIA's libraries are opened at run time, so that one package serves machines with and without them.
#pragma once

#include <cstdint>
#include <string>

namespace ranvier::cuda {

enum class Component : uint8_t { Driver, Nvrtc, CublasLt, Cudnn };

class Library {
 public:
  Library(void* handle, std::string path) : handle_(handle), path_(std::move(path)) {}

  const std::string& path() const { return path_; }
  // Null where the library has no such symbol.
  void* find(const char* name) const;
  // Fails, naming the library, where it has no such symbol.
  void* require(const char* name) const;

 private:
  void* handle_;
  std::string path_;
};

// Opens it on first use, from any thread, and never closes it. Fails with the name of what is missing.
const Library& library(Component component);

}  // namespace ranvier::cuda

// A member of a table of functions, in a struct whose first member is `const Library& library`.
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is declared
#define RANVIER_IMPORT(name) decltype(&::name) name = reinterpret_cast<decltype(&::name)>(library.require(#name))
