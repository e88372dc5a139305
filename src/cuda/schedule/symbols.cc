#include "cuda/schedule/symbols.h"

#include <algorithm>

namespace ranvier::cuda {
namespace {

void append(Dims& to, const Dims& more) { to.insert(to.end(), more.begin(), more.end()); }

}  // namespace

Dims symbols_in(const Dims& dims) {
  Dims symbols;
  for (const Dim dim : dims) {
    for_each_symbol(dim, [&](Dim symbol) {
      if (std::ranges::count(symbols, symbol) == 0) symbols.push_back(symbol);
    });
  }
  return symbols;
}

bool share_a_symbol(const Dims& some, const Dims& others) {
  return std::ranges::find_first_of(some, others) != some.end();
}

Dims symbols_read(const plan::Plan& plan, const plan::Step& step) {
  Dims read = bound_dims(plan, step);
  for (const auto* places : {&step.inputs, &step.outputs}) {
    for (const plan::Place& place : *places) read.push_back(place.view.offset);
  }
  append(read, {step.condition, step.limit, step.check.condition});
  append(read, step.check.values);
  if (step.kind != plan::Step::Kind::ReadSizes) append(read, step.dims);
  for (const auto& [symbol, value] : step.assignment.symbols) read.push_back(value);
  return symbols_in(read);
}

Dims symbols_set(const plan::Step& step) {
  Dims set = step.kind == plan::Step::Kind::ReadSizes ? step.dims : Dims{};
  for (const auto& [symbol, value] : step.assignment.symbols) set.push_back(symbol);
  append(set, {step.turn, step.turns, step.reservation.capacity});
  if (step.task.node) append(set, step.task.node->symbols);
  return symbols_in(set);
}

Dims bound_dims(const plan::Plan& plan, const plan::Step& step) {
  Dims dims;
  for (const auto* places : {&step.inputs, &step.outputs}) {
    for (const plan::Place& place : *places) {
      append(dims, place.view.shape);
      append(dims, place.view.strides);
      if (places == &step.outputs && place.is_view() && !plan.buffers[place.view.buffer].reserved) {
        append(dims, plan.buffers[place.view.buffer].shape);
      }
    }
  }
  if (step.task.node) append(dims, step.task.node->op.dims());
  const plan::Reservation& room = step.reservation;
  append(dims, {room.outer, room.inner, room.kept, room.needed});
  if (room.kept != 0) dims.push_back(room.capacity);
  return dims;
}

std::span<const std::pair<Dim, Dim>> carried_symbols(const plan::Step& loop) {
  const std::vector<plan::Step>& body = loop.routines[0].steps;
  if (body.empty()) return {};
  return body.back().assignment.symbols;
}

}  // namespace ranvier::cuda
