#include "cpu/steps/dense.h"
#include "cpu/steps/step.h"

namespace ranvier::cpu {

const StepKind* step_for(ir::OpKind kind) {
  switch (kind) {
    case ir::OpKind::MatMul: return &kMatMulStep;
    case ir::OpKind::Attention: return &kAttentionStep;
    case ir::OpKind::Conv: return &kConvStep;
    case ir::OpKind::Pool: return &kPoolStep;
    case ir::OpKind::Softmax: return &kSoftmaxStep;
    case ir::OpKind::Normalize: return &kNormalizeStep;
    default: return nullptr;
  }
}

}  // namespace ranvier::cpu
