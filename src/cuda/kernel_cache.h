#pragma once

#include <map>
#include <mutex>
#include <string>

#include "cuda/card.h"

namespace ranvier::cuda {

struct Function {
  CUfunction handle = nullptr;  // null until its source has been built
};

// The generated kernels of one engine. Any thread may use it, with the card's context current.
class KernelCache {
 public:
  // `saved` may hold what `save` gave for this hardware.
  KernelCache(const Card& card, const runtime::Caches& saved);
  ~KernelCache();

  const Function& request(const std::string& source, std::string_view entry);
  // Compiles, in parallel, and loads all that has been requested. `poll` may throw to stop it.
  void build(int threads, const std::function<void()>& poll);
  void save(runtime::Caches& caches) const;

 private:
  struct Unit {
    std::string source;  // until it is loaded
    std::string image;
    CUmodule module = nullptr;
    std::map<std::string, Function, std::less<>> functions;
  };

  void compile(const std::vector<Unit*>& units, int threads, const std::function<void()>& poll) const;
  void find_functions(Unit& unit) const;

  const Card& card_;
  mutable std::mutex mutex_;
  std::map<std::string, Unit> units_;  // by their keys among the caches
};

}  // namespace ranvier::cuda
