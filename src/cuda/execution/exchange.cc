#include "cuda/execution/exchange.h"

#include <algorithm>

namespace ranvier::cuda {
namespace {

constexpr size_t kTrustedAddresses = 8;
constexpr size_t kRememberedAddresses = 32;

bool overlap(const std::byte* a, size_t a_bytes, const std::byte* b, size_t b_bytes) {
  const auto first = reinterpret_cast<uintptr_t>(a);
  const auto second = reinterpret_cast<uintptr_t>(b);
  return first < second + b_bytes && second < first + a_bytes;
}

// A value that the host can read and may keep.
Datum on_host(Frame& frame, const Datum& value) {
  if (value.is_list()) {
    std::vector<Datum> items;
    for (const Datum& item : value.items()) items.push_back(on_host(frame, item));
    return Datum::list(std::move(items));
  }
  Tensor tensor = value.tensor();
  if (frame.queue.holds(tensor.data)) frame.fetch(tensor);
  return tensor.kept();
}

}  // namespace

Exchange::Exchange(Frame& frame)
    : frame_(frame), queue_(frame.queue), plan_(frame.program.plan), results_(plan_.results.size()) {
  for (size_t i = 0; i < plan_.parameters.size(); ++i) inputs_.push_back({&frame.new_memory()});
  for (size_t i = 0; i < plan_.results.size(); ++i) outputs_.push_back({&frame.new_memory()});
  addresses_.reserve(inputs_.size() + outputs_.size());
}

std::byte* Exchange::own_memory(runtime::Memory& memory, size_t bytes) {
  frame_.ensure(memory, bytes);
  return memory.data;
}

std::byte* Exchange::pinned_memory(Result& result, size_t bytes) {
  if (bytes > result.pinned_bytes) {
    frame_.permit("allocate memory");
    bytes = std::max(bytes, result.pinned_bytes + result.pinned_bytes / 2);
    result.pinned = queue_.facilities().card.allocate_pinned(bytes);
    result.pinned_bytes = bytes;
  }
  return result.pinned.get();
}

bool Exchange::has_own_block(size_t result) const {
  const plan::Place& place = plan_.results[result];
  return place.is_view() && plan_.blocks[plan_.buffers[place.view.buffer].block].result == static_cast<int>(result);
}

void Exchange::take_inputs(std::span<const Datum> inputs) {
  size_t staged = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const plan::Place& place = plan_.parameters[i];
    const Tensor& tensor = inputs[i].tensor();
    inputs_[i].borrowed = {};
    if (place.is_box()) {
      frame_.permit("allocate memory for a sequence or a value of unknown rank");
      frame_.boxes[place.box] = on_host(frame_, inputs[i]);
      continue;
    }
    frame_.take_sizes(i, inputs[i]);
    const size_t bytes = tensor.bytes();
    if (bytes > 0 && queue_.holds(tensor.data)) {
      inputs_[i].borrowed = {tensor.data, bytes};
      if (is_in_a_result(tensor.data)) copy_input(i);  // this run will overwrite it
      continue;
    }
    block_of(place) = own_memory(*inputs_[i].own, bytes);
    if (!frame_.allowance.strict) queue_.reserve_staging(staged += round_up(bytes, frame_.alignment));
    queue_.upload(block_of(place), tensor.data, bytes);
  }
  for (Datum& result : results_) result = {};
  for (Result& result : outputs_) result.kept.reset();
}

bool Exchange::is_in_a_result(const std::byte* data) const {
  for (size_t i = 0; i < results_.size(); ++i) {
    const Tensor& result = results_[i].tensor();
    if (result.data && !outputs_[i].target && overlap(data, 1, result.data, result.bytes())) return true;
  }
  return false;
}

void Exchange::copy_input(size_t index) {
  const std::span<std::byte> from = std::exchange(inputs_[index].borrowed, {});
  std::byte* const to = block_of(plan_.parameters[index]) = own_memory(*inputs_[index].own, from.size());
  queue_.copy_on_card(to, from.data(), from.size());
}

void Exchange::choose_target(size_t index, DType dtype, size_t bytes, const runtime::Delivery& delivery) {
  Result& result = outputs_[index];
  const std::span<std::byte> buffer =
      index < delivery.buffers.size() ? delivery.buffers[index] : std::span<std::byte>();
  result.target = nullptr;
  if (dtype == DType::String) return;
  if (buffer.data()) {
    if (bytes <= buffer.size() && queue_.holds(buffer.data())) result.target = buffer.data();
  } else if (delivery.to_keep) {
    result.kept = result.pool.take(queue_.facilities().card, bytes);
    result.target = result.kept->data();
  }
}

bool Exchange::may_write_in_place(const std::byte* target, size_t bytes) const {
  return std::ranges::none_of(inputs_, [&](const Input& input) {
    return overlap(target, bytes, input.borrowed.data(), input.borrowed.size());
  });
}

// A graph is good for one set of addresses. A caller whose addresses never come back is better served by a copy.
bool Exchange::addresses_recur() {
  addresses_.clear();
  for (const Input& input : inputs_) addresses_.push_back(reinterpret_cast<intptr_t>(input.borrowed.data()));
  for (const Result& result : outputs_) addresses_.push_back(reinterpret_cast<intptr_t>(result.target));
  if (std::ranges::count(addresses_, 0) == std::ssize(addresses_)) return true;
  if (frame_.allowance.strict) return false;  // only the frame's own have been recorded
  if (std::ranges::count(known_addresses_, addresses_) > 0) return true;
  if (known_addresses_.size() == kRememberedAddresses) known_addresses_.pop_front();
  known_addresses_.push_back(addresses_);
  return known_addresses_.size() <= kTrustedAddresses;
}

void Exchange::place(const runtime::Delivery& delivery) {
  for (size_t i = 0; i < outputs_.size(); ++i) {
    outputs_[i].target = nullptr;
    const plan::View& view = plan_.results[i].view;
    if (has_own_block(i)) choose_target(i, view.dtype, bytes_of(view), delivery);
  }
  const bool borrows = addresses_recur();
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (inputs_[i].borrowed.empty()) continue;
    block_of(plan_.parameters[i]) = inputs_[i].borrowed.data();
    if (!borrows) copy_input(i);
  }
  for (size_t i = 0; i < outputs_.size(); ++i) {
    if (!has_own_block(i)) continue;
    const plan::View& view = plan_.results[i].view;
    std::byte* const target = outputs_[i].target;
    const bool is_aligned = reinterpret_cast<uintptr_t>(target) % size_of(view.dtype) == 0;
    const bool in_place = borrows && target && is_aligned && may_write_in_place(target, bytes_of(view));
    block_of(plan_.results[i]) = in_place ? target : own_memory(*outputs_[i].own, bytes_of(view));
  }
}

bool Exchange::give_results(const runtime::Delivery& delivery) {
  bool any = false;
  for (size_t i = 0; i < results_.size(); ++i) any |= give_result(i, delivery);
  return any;
}

bool Exchange::give_result(size_t index, const runtime::Delivery& delivery) {
  const plan::Place& place = plan_.results[index];
  Result& result = outputs_[index];
  if (place.is_box()) {
    results_[index] = frame_.boxes[place.box];
  } else {
    std::byte* const data = block_of(place) + frame_[frame_.program.results[index].offset];
    results_[index] = Tensor{place.view.dtype, frame_.extents(place.view.shape), data};
  }
  Tensor& tensor = results_[index].tensor();
  if (results_[index].is_list() || tensor.dtype == DType::Undefined) return true;
  const size_t bytes = tensor.bytes();
  if (!has_own_block(index)) choose_target(index, tensor.dtype, bytes, delivery);

  const bool has_buffer = index < delivery.buffers.size() && delivery.buffers[index].data();
  if (!result.target && (has_buffer || !delivery.on_device || tensor.dtype == DType::String)) {
    if (place.is_box()) return true;
    std::byte* const pinned = pinned_memory(result, bytes);
    queue_.download(pinned, std::exchange(tensor.data, pinned), bytes);
    return true;
  }
  std::byte* to = result.target;
  if (place.is_box()) {
    if (!to) to = own_memory(*result.own, bytes);
    queue_.upload(to, tensor.data, bytes);
  } else if (to) {
    queue_.copy_on_card(to, tensor.data, bytes);
  }
  if (to) tensor.data = to;
  tensor.owner = result.kept;
  if (result.kept) result.kept->mark(queue_);
  return false;
}

void Exchange::take_shapes(std::span<const Datum> inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) frame_.take_sizes(i, inputs[i]);
  for (Datum& result : results_) result = {};
}

void Exchange::place_own() {
  size_t staged = 0;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const plan::Place& place = plan_.parameters[i];
    if (place.is_box()) continue;
    block_of(place) = own_memory(*inputs_[i].own, bytes_of(place.view));
    staged += round_up(bytes_of(place.view), frame_.alignment);
  }
  queue_.reserve_staging(staged);
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const plan::Place& place = plan_.results[i];
    if (has_own_block(i)) block_of(place) = own_memory(*outputs_[i].own, bytes_of(place.view));
  }
}

void Exchange::pin_results() {
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const plan::Place& place = plan_.results[i];
    if (place.is_box()) continue;
    const bool is_growing = frame_.is_growing(place.view.buffer);
    pinned_memory(outputs_[i], is_growing ? frame_.block_of(place.view.buffer).capacity : bytes_of(place.view));
  }
}

}  // namespace ranvier::cuda
