#include "cuda/choices.h"

#include <cstdlib>

namespace ranvier::cuda {
namespace {

constexpr std::string_view kPrefix = "choice ";
// Endless new shapes must not take endless memory.
constexpr size_t kMostChoices = 1 << 16;

}  // namespace

Choices::Choices(const runtime::Caches& saved) {
  for (const auto& [key, index] : saved) {
    if (key.starts_with(kPrefix))
      choices_[key.substr(kPrefix.size())] = {std::strtoul(index.c_str(), nullptr, 10), true};
  }
}

std::optional<Choices::Choice> Choices::find(const std::string& problem) const {
  const std::lock_guard lock(mutex_);
  const auto found = choices_.find(problem);
  return found == choices_.end() ? std::nullopt : std::optional(found->second);
}

void Choices::set(const std::string& problem, Choice choice) {
  const std::lock_guard lock(mutex_);
  if (choices_.size() >= kMostChoices) choices_.clear();
  choices_[problem] = choice;
}

void Choices::save(runtime::Caches& caches) const {
  const std::lock_guard lock(mutex_);
  for (const auto& [problem, choice] : choices_) {
    if (choice.timed) caches[std::string(kPrefix) + problem] = std::to_string(choice.index);
  }
}

}  // namespace ranvier::cuda
