#include "cpu/steps/dense.h"
#include "cpu/steps/indexing.h"
#include "cpu/steps/plugin.h"
#include "cpu/steps/step.h"

namespace ranvier::cpu {

const StepKind* step_for(ir::OpKind kind) {
  switch (kind) {
    case ir::OpKind::MatMul: return &kMatMulStep;
    case ir::OpKind::Attention: return &kAttentionStep;
    case ir::OpKind::Conv: return &kConvStep;
    case ir::OpKind::ConvTranspose: return &kConvTransposeStep;
    case ir::OpKind::Pool: return &kPoolStep;
    case ir::OpKind::Resize: return &kResizeStep;
    case ir::OpKind::Softmax: return &kSoftmaxStep;
    case ir::OpKind::Normalize: return &kNormalizeStep;
    case ir::OpKind::Gather: return &kGatherStep;
    case ir::OpKind::Reduce: return &kReduceStep;
    case ir::OpKind::ArgReduce: return &kArgReduceStep;
    case ir::OpKind::Call: return &kPluginStep;
    default: return direct_step_for(kind);
  }
}

}  // namespace ranvier::cpu
