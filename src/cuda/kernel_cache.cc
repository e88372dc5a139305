#include "cuda/kernel_cache.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <atomic>
#include <future>

#include "cuda/nvrtc.h"

namespace ranvier::cuda {
namespace {

constexpr std::string_view kPrefix = "cubin ";

std::string key_of(const std::string& source) {
  return fmt::format("{}{:016x}{:016x}", kPrefix, XXH64(source.data(), source.size(), 0),
                     XXH64(source.data(), source.size(), 1));
}

}  // namespace

KernelCache::KernelCache(const Card& card, const runtime::Caches& saved) : card_(card) {
  for (const auto& [key, image] : saved) {
    if (key.starts_with(kPrefix)) units_[key].image = image;
  }
}

KernelCache::~KernelCache() {
  const Card::Use use(card_);
  for (const auto& [key, unit] : units_) {
    if (unit.module) driver().cuModuleUnload(unit.module);
  }
}

const Function& KernelCache::request(const std::string& source, std::string_view entry) {
  const std::string key = key_of(source);
  const std::lock_guard lock(mutex_);
  Unit& unit = units_[key];
  if (!unit.module) unit.source = source;
  return unit.functions[std::string(entry)];
}

void KernelCache::build(int threads, const std::function<void()>& poll) {
  const std::lock_guard lock(mutex_);
  std::vector<Unit*> missing;
  for (auto& [key, unit] : units_) {
    if (unit.source.empty()) continue;
    // A saved image that the driver refuses is simply made again.
    if (unit.image.empty() || driver().cuModuleLoadData(&unit.module, unit.image.data()) != CUDA_SUCCESS) {
      unit.module = nullptr;
      missing.push_back(&unit);
    } else {
      unit.source = std::string();
    }
  }
  compile(missing, threads, poll);
  for (Unit* unit : missing) {
    CUmodule module = nullptr;
    check(driver().cuModuleLoadData(&module, unit->image.data()), "loading a kernel");
    unit->module = module;
    unit->source = std::string();
  }
  for (auto& [key, unit] : units_) find_functions(unit);
}

void KernelCache::compile(const std::vector<Unit*>& units, int threads, const std::function<void()>& poll) const {
  std::atomic<size_t> next = 0;
  const auto work = [&](const std::function<void()>& between) {
    try {
      for (size_t i = next++; i < units.size(); i = next++) {
        units[i]->image = compile_source(units[i]->source, card_.hardware().architecture);
        if (between) between();
      }
    } catch (...) {
      next = units.size();
      throw;
    }
  };
  std::vector<std::future<void>> helpers;
  for (size_t i = 1; i < std::min<size_t>(threads, units.size()); ++i) {
    helpers.push_back(std::async(std::launch::async, [&] { work({}); }));
  }
  work(poll);
  for (std::future<void>& helper : helpers) helper.get();
}

void KernelCache::find_functions(Unit& unit) const {
  const Driver& cu = driver();
  for (auto& [entry, function] : unit.functions) {
    if (function.handle) continue;
    CUfunction handle = nullptr;
    check(cu.cuModuleGetFunction(&handle, unit.module, entry.c_str()), "loading a kernel");
    // Above 48 KiB, dynamic shared memory has to be asked for.
    int fixed = 0;
    check(cu.cuFuncGetAttribute(&fixed, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, handle), "loading a kernel");
    check(cu.cuFuncSetAttribute(handle, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                card_.hardware().shared_bytes_per_block - fixed),
          "loading a kernel");
    function.handle = handle;
  }
}

void KernelCache::save(runtime::Caches& caches) const {
  const std::lock_guard lock(mutex_);
  for (const auto& [key, unit] : units_) {
    if (!unit.image.empty()) caches[key] = unit.image;
  }
}

}  // namespace ranvier::cuda
