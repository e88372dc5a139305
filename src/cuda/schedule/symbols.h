// The sizes that a step of a plan reads and sets, without the steps inside it.
#pragma once

#include <span>

#include "plan/plan.h"

namespace ranvier::cuda {

Dims symbols_in(const Dims& dims);
bool share_a_symbol(const Dims& some, const Dims& others);

Dims symbols_read(const plan::Plan& plan, const plan::Step& step);
Dims symbols_set(const plan::Step& step);

// The Dims from which a step is bound, which are never the card's alone.
Dims bound_dims(const plan::Plan& plan, const plan::Step& step);

// The symbols that a turn of the loop sets for the next, with their values.
std::span<const std::pair<Dim, Dim>> carried_symbols(const plan::Step& loop);

}  // namespace ranvier::cuda
