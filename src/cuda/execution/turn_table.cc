#include "cuda/execution/turn_table.h"

#include <algorithm>

namespace ranvier::cuda {
namespace {

constexpr size_t kGridWords = 2;  // which come before the arguments

}  // namespace

void TurnTable::note(const plan::Step& step, const Function& function, const Grid& grid, const Arguments& arguments) {
  if (std::ranges::count(grid.blocks, 0) > 0) return;
  auto& [nodes, in_this_turn] = launches_[&step];
  const int64_t position = in_this_turn++;
  const std::span<const int64_t> given = arguments.words();
  auto node = std::ranges::find_if(nodes, [&](const Node& each) {
    return each.position == position && each.function == &function && each.grid.threads == grid.threads;
  });
  if (node == nodes.end()) {
    Ints words(kGridWords + given.size());
    std::ranges::copy(given, words.begin() + kGridWords);
    node = nodes.insert(std::ranges::upper_bound(nodes, position, {}, &Node::position),
                        {position, &function, grid, words, std::vector<Ints>(words.size())});
  }
  for (size_t i = 0; i < kGridWords; ++i) node->grid.blocks[i] = std::max(node->grid.blocks[i], grid.blocks[i]);
  for (size_t i = 0; i < node->words.size(); ++i) {
    const int64_t word = i < kGridWords ? grid.blocks[i] : given[i - kGridWords];
    if (word == node->words[i]) continue;
    node->changes[i].resize(turns_, node->words[i]);
    node->changes[i].push_back(word);
  }
}

void TurnTable::end_turn() {
  for (auto& [step, launches] : launches_) launches.in_this_turn = 0;
  ++turns_;
}

runtime::DeviceMemory TurnTable::upload(Queue& queue, int64_t first_turn) {
  if (launches_.empty()) return nullptr;
  Ints table;
  Ints places;
  std::vector<const Ints*> columns;
  for (auto& [step, launches] : launches_) {
    for (Node& node : launches.nodes) {
      node.first_word = table.size();
      table.insert(table.end(), node.words.begin(), node.words.end());
      for (size_t i = 0; i < node.words.size(); ++i) {
        if (node.changes[i].empty()) continue;
        node.changes[i].resize(turns_, node.words[i]);
        places.push_back(static_cast<int64_t>(node.first_word + i));
        columns.push_back(&node.changes[i]);
      }
    }
  }
  const size_t places_at = table.size() * sizeof(int64_t);
  table.insert(table.end(), places.begin(), places.end());
  const size_t rows_at = table.size() * sizeof(int64_t);
  for (int64_t turn = 0; turn < turns_; ++turn) {
    for (const Ints* column : columns) table.push_back((*column)[turn]);
  }

  const std::span<const std::byte> bytes = std::as_bytes(std::span(table));
  runtime::DeviceMemory memory = queue.allocate_table(bytes.size());
  queue.facilities().card.copy(memory.get(), bytes.data(), bytes.size());
  rows_ = {memory.get(), memory.get() + places_at, memory.get() + rows_at, std::ssize(places), first_turn};
  return memory;
}

void TurnTable::start_turn(Queue& queue, const int64_t* turn) const {
  if (!launches_.empty()) queue.facilities().transfers.spread_row(queue, rows_, turn);
}

void TurnTable::launch(Queue& queue, const plan::Step& step) const {
  const auto found = launches_.find(&step);
  if (found == launches_.end()) return;
  for (const Node& node : found->second.nodes) {
    queue.launch(*node.function, node.grid, Arguments().pointer(rows_.words + node.first_word * sizeof(int64_t)));
  }
}

}  // namespace ranvier::cuda
