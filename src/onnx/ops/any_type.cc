#include "onnx/ops/any_type.h"

#include "onnx/ops/callback.h"

namespace ranvier::onnx {
namespace {

// The same bytes, as a vector of another type.
Term reinterpreted(const Node& n, Term x, DType dtype) {
  const auto run = [dtype](const std::vector<Tensor>& inputs, StringPool&) {
    Tensor result = inputs[0].kept();
    result.shape = {result.bytes() / static_cast<int64_t>(size_of(dtype))};
    result.dtype = dtype;
    return std::vector{result};
  };
  return call(n, {x}, {dtype}, run)[0];
}

}  // namespace

std::array<Term, 2> real_and_imaginary(const Node& n, Term x) {
  const DType part = x.dtype() == DType::Complex64 ? DType::Float32 : DType::Float64;
  const Term pairs = reinterpreted(n, x, part).reshape({x.count(), 2});
  return {pairs.at(1, 0).reshape(x.shape()), pairs.at(1, 1).reshape(x.shape())};
}

Term apply_linear(const Node& n, Term x, bool only_picks, const std::function<Term(Term)>& linear) {
  if (x.dtype() == DType::Bool) return linear(x.cast(DType::Float32)).cast(DType::Bool);
  if (x.dtype() == DType::String) {
    if (!only_picks) fail("it would have to add or interpolate strings");
    const Term positions = linear((n.iota(x.count()) + 1).cast(DType::Float64).reshape(x.shape()));
    return concat({n.strings({""}), x.reshape({x.count()})}, 0).gather(0, positions.cast(DType::Int64));
  }
  if (!is_complex(x.dtype())) return linear(x);
  const auto [real, imaginary] = real_and_imaginary(n, x);
  const Term first = linear(real);
  const Shape column{first.count(), 1};
  return reinterpreted(n, concat({first.reshape(column), linear(imaginary).reshape(column)}, 1), x.dtype())
      .reshape(first.shape());
}

}  // namespace ranvier::onnx
