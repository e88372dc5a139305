#include "cpu/steps/step.h"

namespace ranvier::cpu {

const StepKind* step_for(ir::OpKind kind) {
  switch (kind) {
    default: return nullptr;
  }
}

}  // namespace ranvier::cpu
