#include "reference/kernels.h"

#include "ir/opaque.h"
#include "reference/kernels/kernel.h"

namespace ranvier::reference {
namespace {

[[noreturn]] void refuse(const Call& call) { fail("{} has no kernel of its own", name_of(call.node.op.kind())); }

}  // namespace

void run(const ir::ReadSizes& /*op*/, const Call& call) { refuse(call); }
void run(const ir::Check& /*op*/, const Call& call) { refuse(call); }
void run(const ir::Loop& /*op*/, const Call& call) { refuse(call); }
void run(const ir::If& /*op*/, const Call& call) { refuse(call); }
void run(const ir::Deferred& /*op*/, const Call& call) { refuse(call); }

void run_kernel(const ir::Node& node, Invocation& invocation) {
  const Call call{node, invocation};
  switch (node.op.kind()) {
#define RANVIER_CASE(Name) \
  case ir::OpKind::Name: return run(node.op.as<ir::Name>(), call);
    RANVIER_OPS(RANVIER_CASE)
#undef RANVIER_CASE
  }
}

bool allocates(const ir::Node& node) {
  using Kind = ir::OpKind;
  switch (node.op.kind()) {
    case Kind::Constant:
    case Kind::Sizes:
    case Kind::Iota:
    case Kind::Reshape:
    case Kind::Transpose:
    case Kind::Broadcast:
    case Kind::Slice:
    case Kind::Concat:
    case Kind::Pad:
    case Kind::Gather:
    case Kind::GatherElements:
    case Kind::GatherNd:
    case Kind::ScatterElements:
    case Kind::ScatterNd:
    case Kind::NonZero:
    case Kind::ListLength: return false;
    case Kind::ListAt:
    case Kind::Unbox: return !node.output()->type.is_tensor();
    case Kind::Map: return node.op.as<ir::Map>().to == DType::String;
    case Kind::Reduce:
    case Kind::ArgReduce:
    case Kind::Cumulate: return !is_computed_directly(node.inputs[0]->dtype());
    default: return true;
  }
}

void WideOutput::store() const {
  if (dtype != output_.dtype) convert_row(output_.dtype, output_.data, dtype, data, count());
}

void WideOutput::store_saturated() const {
  if (dtype == DType::Int64 && bits_of(output_.dtype) < 64) {
    const bool is_signed = is_signed_integer(output_.dtype);
    const int bits = output_.dtype == DType::Bool ? 1 : bits_of(output_.dtype) - (is_signed ? 1 : 0);
    const int64_t high = (int64_t{1} << bits) - 1;
    for (int64_t& value : std::span(as<int64_t>(), count())) value = std::clamp(value, is_signed ? -high - 1 : 0, high);
  }
  store();
}

}  // namespace ranvier::reference
