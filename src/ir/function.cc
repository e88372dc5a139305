#include "ir/function.h"

namespace ranvier::ir {
namespace {

struct Traits {
  std::string_view name;
  int arity;
};

constexpr Traits kTraits[] = {
#define RANVIER_TRAITS(enumerator, name, arity) {name, arity},
    RANVIER_FUNCTIONS(RANVIER_TRAITS)
#undef RANVIER_TRAITS
};

}  // namespace

std::string_view name_of(Fn fn) { return kTraits[static_cast<size_t>(fn)].name; }
int arity_of(Fn fn) { return kTraits[static_cast<size_t>(fn)].arity; }

}  // namespace ranvier::ir
