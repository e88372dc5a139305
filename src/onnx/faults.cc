#include "onnx/faults.h"

#include <algorithm>
#include <memory>

namespace ranvier::onnx {
namespace {

constexpr size_t kMostShown = 20;

struct Placed {
  std::shared_ptr<const std::vector<std::string>> messages;
};

template <class Base>
struct PlacedError : Base, Placed {
  PlacedError(const std::string& text, const std::vector<std::string>& list)
      : Base(text), Placed{std::make_shared<const std::vector<std::string>>(list)} {}
};

std::string listed(const std::vector<std::string>& messages) {
  if (messages.size() == 1) return messages[0];
  std::string text = fmt::format("{} faults:", messages.size());
  for (size_t i = 0; i < std::min(messages.size(), kMostShown); ++i) text += "\n  " + messages[i];
  if (messages.size() > kMostShown) text += fmt::format("\n  and {} more", messages.size() - kMostShown);
  return text;
}

}  // namespace

void Faults::add(std::string message) {
  messages_.push_back(std::move(message));
  only_shapes_ = false;
}

void Faults::add(const std::string& place, const Error& error) {
  if (const auto* placed = dynamic_cast<const Placed*>(&error)) {
    messages_.insert(messages_.end(), placed->messages->begin(), placed->messages->end());
  } else {
    messages_.push_back(place + ": " + error.what());
  }
  only_shapes_ = only_shapes_ && dynamic_cast<const ShapeError*>(&error) != nullptr;
}

void Faults::raise() const {
  if (empty()) return;
  if (only_shapes_) throw PlacedError<ShapeError>(listed(messages_), messages_);
  throw PlacedError<Error>(listed(messages_), messages_);
}

void Faults::report(const std::string& label) const {
  if (!empty()) fail("{}: {}", label, listed(messages_));
}

}  // namespace ranvier::onnx
