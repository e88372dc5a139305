#include "onnx/faults.h"

#include <algorithm>

namespace ranvier::onnx {
namespace {

constexpr size_t kMostShown = 20;

struct Carrier {
  std::shared_ptr<const std::vector<Fault>> faults;
  bool are_placed = true;
};

template <class Base>
struct CarryingError : Base, Carrier {
  CarryingError(const std::string& text, const std::vector<Fault>& list, bool placed = true)
      : Base(text), Carrier{std::make_shared<const std::vector<Fault>>(list), placed} {}
};

std::string listed(const std::vector<Fault>& faults) {
  if (faults.size() == 1) return to_string(faults[0]);
  std::string text = fmt::format("{} faults:", faults.size());
  for (size_t i = 0; i < std::min(faults.size(), kMostShown); ++i) text += "\n  " + to_string(faults[i]);
  if (faults.size() > kMostShown) text += fmt::format("\n  and {} more", faults.size() - kMostShown);
  return text;
}

}  // namespace

std::string to_string(const Fault& fault) {
  const std::string place = fault.node ? ir::describe(fault.node.get()) : fault.subject;
  return fmt::format("{}{}{}{}{}", place, place.empty() ? "" : ": ", fault.cause, fault.remedy.empty() ? "" : "; ",
                     fault.remedy);
}

ModelError::ModelError(const std::string& label, std::vector<Fault> faults)
    : Error(label + ": " + listed(faults)), faults_(std::make_shared<const std::vector<Fault>>(std::move(faults))) {}

void fail_with_remedy(const std::string& cause, const std::string& remedy) {
  const Fault fault{cause, remedy};
  throw CarryingError<Error>(to_string(fault), {fault}, false);
}

void pass_over() { throw CarryingError<Error>("it depends on a fault elsewhere", {}); }

void Faults::add(Fault fault) {
  faults_.push_back(std::move(fault));
  only_shapes_ = false;
}

void Faults::add(const ir::OriginPtr& node, const Error& error) { add(Fault{.node = node}, error); }
void Faults::add(const std::string& subject, const Error& error) { add(Fault{.subject = subject}, error); }

void Faults::add(Fault place, const Error& error) {
  const auto* carrier = dynamic_cast<const Carrier*>(&error);
  if (carrier != nullptr && carrier->faults->empty()) {
    passed_over_ = true;
    return;
  }
  only_shapes_ = only_shapes_ && dynamic_cast<const ShapeError*>(&error) != nullptr;
  if (carrier != nullptr && carrier->are_placed) {
    faults_.insert(faults_.end(), carrier->faults->begin(), carrier->faults->end());
    return;
  }
  place.cause = carrier ? carrier->faults->front().cause : error.what();
  if (carrier != nullptr) place.remedy = carrier->faults->front().remedy;
  faults_.push_back(std::move(place));
}

void Faults::raise() const {
  if (!only_shapes_) throw CarryingError<Error>(listed(faults_), faults_);
  if (!empty()) throw CarryingError<ShapeError>(listed(faults_), faults_);
  if (passed_over_) pass_over();
}

void Faults::report(const std::string& label) const {
  if (!empty()) throw ModelError(label, faults_);
}

}  // namespace ranvier::onnx
