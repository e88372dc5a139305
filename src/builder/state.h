// The inside of Builder, shared by its source files.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "builder/builder.h"

namespace ranvier {

struct Builder::State {
  // A graph that is being built, with what it already computes and checks.
  struct Scope {
    ir::Graph* graph = nullptr;
    std::unordered_multimap<size_t, ir::Node*> nodes;
    std::unordered_set<Dim, DimHash> checked;
    int inlined_loops = 0;  // whose one turn is being built right here
  };

  // Makes new nodes go into a region for as long as it lives.
  class Inside {
   public:
    Inside(State& state, ir::Graph& region) : state_(state), origin_(state.origin) {
      state.scopes.push_back({&region});
    }
    Inside(const Inside&) = delete;
    Inside& operator=(const Inside&) = delete;
    ~Inside() {
      state_.scopes.pop_back();
      state_.origin = origin_;
    }

   private:
    State& state_;
    ir::OriginPtr origin_;
  };

  // Appends `node` with outputs of `types`, unless an equal node is in reach; gives whichever stands.
  ir::Node& insert(std::unique_ptr<ir::Node> node, const std::vector<ir::Type>& types);
  // `type` with a new symbol, also added to `symbols`, for each size that is unknown.
  ir::Type with_symbols(ir::Type type, std::string_view hint, Dims& symbols) const;

  ir::Module& module;
  std::vector<Scope> scopes;
  ir::OriginPtr origin;
};

ir::Values outputs_of(const ir::Node& node);

}  // namespace ranvier
