// Whether a loop's body works on each sequence of a batch alone, and where its tensors would then live.
#pragma once

#include <optional>
#include <vector>

#include "plan/plan.h"

namespace ranvier::cuda {

// As many bytes of float32 weights as one multiprocessor reads in about the time that a turn of a graph takes.
inline constexpr int64_t kMostRecurrentWeightBytes = 1 << 20;

struct Recurrence {
  // One sequence's part of a buffer that the body writes.
  struct Local {
    DType dtype = DType::Undefined;
    int64_t count = 0;
    bool is_per_sequence = false;  // or else every sequence computes all of it
    bool is_stacked = false;       // each turn's values also go to the buffer itself
    int carried_buffer = -1;       // where the first and last values of a carried tensor lie
  };

  // How the elements of a step lead into one of its views.
  struct Access {
    const plan::View* view = nullptr;
    int local = -1;        // or else the body only reads it
    bool is_next = false;  // of a carried tensor: the value for the next turn
    Dims strides;          // on each of Stage::sizes
    Dim sequence_stride;
    int64_t local_offset = 0;
  };

  // A formula, a copy, a product with constant weights, or the writing of one size.
  struct Stage {
    const plan::Step* step = nullptr;
    Ints sizes;                  // of one sequence's part of the result
    std::vector<Access> inputs;  // without a product's weights
    std::vector<Access> outputs;

    bool is_product() const {
      return step->kind == plan::Step::Kind::Compute && step->task.kind == plan::Task::Kind::Node;
    }
  };

  Dims batch_sizes;  // all must be equal when it runs
  std::vector<Local> locals;
  std::vector<Stage> stages;
};

std::optional<Recurrence> find_recurrence(const plan::Plan& plan, const plan::Step& loop);

}  // namespace ranvier::cuda
