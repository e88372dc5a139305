#include "onnx/ops/normalization.h"

#include "onnx/ops/family.h"

namespace ranvier::onnx {
namespace {

Term rsqrt(Term x) { return x.like(1) / map(Fn::Sqrt, x); }

// The statistics of x over some axes, which are kept.
struct Moments {
  Moments(Term x, const Ints& axes)
      : mean(x.reduce(Reduction::Mean, axes)),
        centered(x - mean),
        variance((centered * centered).reduce(Reduction::Mean, axes)) {}

  Term mean;
  Term centered;
  Term variance;
};

Terms batch_normalization(const Node& n) {
  const Term x = n.input(0, 1).widened();
  const bool per_channel = n.flag("spatial", true);
  const Shape channels = x.rank() == 1 ? Shape{1} : per_channel ? Shape{x.dim(1)} : x.dims(1, x.rank());
  const auto parameter = [&](size_t index, const char* role) {
    const Term given = n.shaped(n.input(index), channels, role).cast(x.dtype());
    return per_channel ? given.along(std::min(1, x.rank() - 1), x.rank()) : given;
  };
  Term mean = parameter(3, "the mean");
  Term variance = parameter(4, "the variance");
  Terms results(1);
  if (n.flag("training_mode")) {
    Ints axes = axis_range(2, x.rank());
    axes.push_back(0);
    const Moments batch(x, axes);
    const double momentum = n.real("momentum", 0.9F);
    const auto running = [&](Term before, Term now, size_t index) {
      return (before * momentum + now * (1 - momentum)).reshape(channels).cast(n.input(index).dtype());
    };
    results = {Term(), running(mean, batch.mean, 3), running(variance, batch.variance, 4)};
    mean = batch.mean;
    variance = batch.variance;
  }
  const Term gain = parameter(1, "the scale") / map(Fn::Sqrt, variance + n.real("epsilon", 1e-5F));
  results[0] = (x * gain + (parameter(2, "the bias") - mean * gain)).cast(n.input(0).dtype());
  return results;
}

Terms instance_normalization(const Node& n) { return {normalize_groups(n, n.input(0, 2).dim(1), false)}; }

Terms group_normalization(const Node& n) {
  const int64_t groups = n.integer("num_groups");
  if (groups < 1) fail("the attribute 'num_groups' is {}, but it must be positive", groups);
  return {normalize_groups(n, groups, n.version() < 21)};
}

// Over the axes from `axis` on. The bias may be left out.
Term normalize_rows(const Node& n, bool center, Term gain, Term bias) {
  const Term x = n.input(0, 1);
  const int64_t axis = x.axis(n.integer("axis", -1));
  const Shape row = x.dims(axis, x.rank());
  const Term rows = x.reshape(x.dims(0, axis) + Shape{product(row)});
  const ir::Normalize op{n.real("epsilon", 1e-5F), center};
  const auto is_row = [&](Term weights) {
    return weights.dtype() == x.dtype() && weights.rank() == row.size() && constants_of(weights.shape()) &&
           std::equal(row.begin(), row.end(), weights.shape().begin(),
                      [](Dim size, Dim given) { return given == size || given != 1; });
  };
  if (is_row(gain) && (!bias || (bias.shape() == gain.shape() && is_row(bias)))) {
    n.shaped(gain, row, "the scale");
    const Shape flat{gain.count()};
    return make(op, {rows, gain.reshape(flat), bias ? bias.reshape(flat) : n.zeros(x.dtype(), flat)})
        .reshape(x.shape());
  }
  const Term y = make(op, {rows}).reshape(x.shape()).cast(gain.dtype()) * gain;
  return bias ? y + bias : y;
}

// ONNX Runtime's optimiser wrote this operator long before opset 17 defined it.
Terms layer_normalization(const Node& n) {
  const Term y = normalize_rows(n, true, n.input(1), n.optional(2));
  if (!n.wants(1) && !n.wants(2)) return {y};
  const Term x = n.input(0).widened();
  const Moments moments(x, axis_range(x.axis(n.integer("axis", -1)), x.rank()));
  const DType stash = n.dtype("stash_type", DType::Float32);
  return {y, moments.mean.cast(stash), rsqrt(moments.variance + n.real("epsilon", 1e-5F)).cast(stash)};
}

Terms rms_normalization(const Node& n) { return {normalize_rows(n, false, n.input(1), Term())}; }

Terms mean_variance_normalization(const Node& n) {
  const Moments moments(n.input(0).widened(), n.integers("axes", {0, 2, 3}));
  return {(moments.centered / (map(Fn::Sqrt, moments.variance) + n.real("epsilon", 1e-9F))).cast(n.input(0).dtype())};
}

Terms lp_normalization(const Node& n) {
  const Term x = n.input(0).widened();
  const int64_t p = n.integer("p", 2);
  if (p != 1 && p != 2) fail("the attribute 'p' is {}, but it must be 1 or 2", p);
  const Term sum = (p == 1 ? map(Fn::Abs, x) : x * x).reduce(Reduction::Sum, {n.integer("axis", -1)});
  const Term norm = p == 1 ? sum : map(Fn::Sqrt, sum);
  return {where(map(Fn::Equal, norm, x.like(0)), x.like(0), x / norm).cast(n.input(0).dtype())};
}

Terms local_response_normalization(const Node& n) {
  const Term x = n.input(0, 2).widened();
  const int64_t size = n.integer("size");
  if (size < 1) fail("the attribute 'size' is {}, but it must be positive", size);
  // The channels are pooled as the one spatial axis of an image.
  const ir::Pool window{ir::Pooling::Sum, {size}, {{1}, {1}, {(size - 1) / 2}, {size / 2}}, {x.dim(1)}};
  const Term squares = (x * x).reshape({x.dim(0), x.dim(1), product(x.dims(2, x.rank()))});
  const Term sums = make(window, {squares}).reshape(x.shape());
  const Term base = sums * (n.real("alpha", 1e-4F) / static_cast<double>(size)) + n.real("bias", 1);
  return {(x / map(Fn::Pow, base, x.like(n.real("beta", 0.75F)))).cast(n.input(0).dtype())};
}

constexpr Operator kNormalizationOperators[] = {
    {"BatchNormalization", 7, batch_normalization},
    {"GroupNormalization", 18, group_normalization},
    {"InstanceNormalization", 6, instance_normalization},
    {"LRN", 1, local_response_normalization},
    {"LayerNormalization", 1, layer_normalization},
    {"LpNormalization", 1, lp_normalization},
    {"MeanVarianceNormalization", 9, mean_variance_normalization},
    {"RMSNormalization", 23, rms_normalization},
    {"SimplifiedLayerNormalization", 1, rms_normalization},
};

}  // namespace

Term normalize_groups(const Node& n, Dim groups, bool scales_groups) {
  const Term x = n.input(0, 2);
  const Dim members = floor_div(x.dim(1), groups);
  n.require(equal(members * groups, x.dim(1)), "{} channels do not make {} groups", {x.dim(1), groups});
  const Term rows = x.widened().reshape({x.dim(0), groups, members * product(x.dims(2, x.rank()))});
  Term y = make(ir::Normalize{n.real("epsilon", 1e-5F)}, {rows});
  if (!scales_groups) y = y.reshape(x.shape());
  const auto parameter = [&](size_t index, const char* role) {
    return n.shaped(n.input(index), {y.dim(1)}, role).widened().along(1, y.rank());
  };
  return (y * parameter(1, "the scale") + parameter(2, "the bias")).reshape(x.shape()).cast(x.dtype());
}

std::span<const Operator> normalization_operators() { return kNormalizationOperators; }

}  // namespace ranvier::onnx
