// ONNX Runtime's own attention operators.
#include <limits>

#include "onnx/ops/attention.h"
#include "onnx/ops/family.h"
#include "onnx/ops/microsoft/layers.h"

namespace ranvier::onnx {
namespace {

// Finite, so that a padded query, which may see no key, gives no NaN.
constexpr float kHidden = std::numeric_limits<float>::lowest();

// Which keys a mask lets through: it gives ends [batch], ends and starts [2 * batch], or a flag for each key.
Term unmasked_keys(const Node& n, Term mask, Dim batch, Dim keys) {
  if (mask.rank() > 1) return (mask > 0).reshape({mask.dim(0), 1, mask.rank() == 3 ? mask.dim(1) : 1, keys});
  const Dim length = mask.dim(0);
  n.require(either(equal(length, batch), equal(length, batch * 2)), "a mask of {} values does not fit a batch of {}",
            {length, batch});
  const Term bounds = mask.cast(DType::Int64).pad(0, 0, batch * 2 - length).reshape({2, batch, 1, 1, 1});
  return (bounds.at(0, 1) <= n.iota(keys)) & (n.iota(keys) < bounds.at(0, 0));
}

// All are [batch, heads, steps, size], and the keys include those of the past. The mask and the bias may be left out.
Term attend_with_masks(const Node& n, Term q, Term k, Term v, Dim past, Term mask, Term given_bias) {
  const DType dtype = q.dtype();
  q = q.widened();
  Term bias;
  if (mask) {
    bias = where(unmasked_keys(n, mask, q.dim(0), k.dim(2)), q.like(0), q.like(n.real("mask_filter_value", -10000)));
  }
  if (n.flag("unidirectional")) {
    // The last query sees every key, also where there are more keys than queries.
    const Term query = n.iota(q.dim(2)).unsqueeze(1);
    const Term last_seen = where(query < n.index(q.dim(2) - 1), query + n.index(past), n.index(k.dim(2)));
    bias = where(n.iota(k.dim(2)) <= last_seen, bias ? bias : q.like(0), q.like(kHidden));
  }
  if (given_bias) bias = bias ? bias + given_bias.widened() : given_bias.widened();
  return merge_heads(attend(n, q, k.widened(), v.widened(), bias, scale_for(n, q.dim(3)))).cast(dtype);
}

Term optional(const Node& n, size_t index, int least_rank, int most_rank) {
  return n.has(index) ? n.input(index, least_rank, most_rank) : Term();
}

// `projected` holds the queries, keys and values side by side, and `past` the keys and values.
Terms attend_to_self(const Node& n, Term projected, Term mask, Term past, Term bias) {
  const Dims widths = n.has_attribute("qkv_hidden_sizes") ? to_dims(n.integers("qkv_hidden_sizes"))
                                                          : Dims(3, floor_div(projected.dim(2), 3));
  if (widths.size() != 3) fail("the attribute 'qkv_hidden_sizes' must have three values");
  for (const Dim width : widths) {
    n.require(both(less(0, width), less_equal(width, projected.dim(2))), "it cannot project to a width of {}", {width});
  }
  projected =
      n.shaped(projected, projected.dims(0, 2) + Shape{widths[0] + widths[1] + widths[2]}, "the projected input");
  const auto part = [&](Dim start, Dim width) {
    return split_heads(n, projected.slice(2, start, width), n.integer("num_heads"));
  };
  Term k = part(widths[0], widths[1]);
  Term v = part(widths[0] + widths[1], widths[2]);
  if (past) {
    past = n.shaped(past, Shape{2} + past.dims(1, 5), "the past");
    k = concat({past.at(0, 0), k}, 2);
    v = concat({past.at(0, 1), v}, 2);
  }
  const Term y = attend_with_masks(n, part(0, widths[0]), k, v, k.dim(2) - projected.dim(1), mask, bias);
  return {y, n.wants(1) ? concat({k.unsqueeze(0), v.unsqueeze(0)}, 0) : Term()};
}

Terms attention(const Node& n) {
  n.accept_only({"num_heads", "scale", "mask_filter_value", "qkv_hidden_sizes", "unidirectional"});
  const Term projected = plus_input(n, matmul(n.input(0, 3, 3), n.input(1, 2, 2)), 2);
  return attend_to_self(n, projected, optional(n, 3, 1, 3), optional(n, 4, 5, 5), optional(n, 5, 4, 4));
}

Terms quantized_attention(const Node& n) {
  n.accept_only({"num_heads", "scale", "mask_filter_value", "unidirectional"});
  const Term product = quantized_product(n, {n.input(0, 3, 3), n.scalar(3), n.optional(6)},
                                         {n.input(1, 2, 2), n.input(4, 0, 1), n.optional(7)});
  const Term projected = product.cast(n.input(2).dtype()) + n.input(2, 1, 1);
  return attend_to_self(n, projected, optional(n, 5, 1, 3), optional(n, 8, 5, 5), Term());
}

// The queries (0), keys (1) or values (2) of MultiHeadAttention, as [batch, heads, steps, size].
Term heads_of(const Node& n, int64_t index, Dim& bias_start) {
  // All three may be packed into the first input, or the last two into the second: [batch, steps, heads, parts, size].
  const int64_t source = std::min<int64_t>(index, n.has(2) ? 2 : n.has(1) ? 1 : 0);
  Term x;
  if (n.has(2) || (n.has(1) && index == 0)) {
    x = n.input(index, 3, index == 0 ? 3 : 4);
  } else {
    x = n.input(source, 5, 5);
    x = n.shaped(x, x.dims(0, 3) + Shape{3 - source, x.dim(4)}, "a packed input").at(3, index - source);
    x = x.reshape(x.dims(0, 2) + Shape{x.dim(2) * x.dim(3)});
  }
  // Keys and values that are split into heads already, as a decoder keeps them for cross attention, have their bias.
  if (x.rank() == 4) return x;
  if (n.has(3)) {
    const Term bias = n.input(3, 1, 1);
    n.require(less_equal(bias_start + x.dim(2), bias.dim(0)), "a bias of {} values is too short", {bias.dim(0)});
    x = x + bias.slice(0, bias_start, x.dim(2));
    bias_start = bias_start + x.dim(2);
  }
  return split_heads(n, x, n.integer("num_heads"));
}

Terms multi_head_attention(const Node& n) {
  n.accept_only({"num_heads", "scale", "mask_filter_value", "unidirectional"});
  const auto with_past = [&](size_t index, Term x) { return n.has(index) ? concat({n.input(index), x}, 2) : x; };
  Dim bias_start = 0;
  const Term q = heads_of(n, 0, bias_start);
  const Term k = with_past(6, heads_of(n, 1, bias_start));
  const Term v = with_past(7, heads_of(n, 2, bias_start));
  const Dim past = n.has(6) ? n.input(6).dim(2) : 0;
  return {attend_with_masks(n, q, k, v, past, optional(n, 4, 1, 3), optional(n, 5, 4, 4)), k, v};
}

// x is [batch, heads, steps, size], and `positions` [batch, steps].
Term rotate_at(const Node& n, Term x, Term positions, size_t cos_index, bool interleaved) {
  const auto angles = [&](size_t index) { return n.input(index, 2, 2).gather(0, positions).unsqueeze(1); };
  const Term cos = angles(cos_index);
  const Term sin = n.shaped(angles(cos_index + 1), cos.shape(), "the cache of sines");
  const int64_t width = n.integer("rotary_embedding_dim", 0);
  if (width <= 0) return rotate(n, x, cos, sin, interleaved);
  n.require(less_equal(width / 2, cos.dim(3)), "a cache of {} angles is too narrow", {cos.dim(3)});
  return rotate(n, x, cos.slice(3, 0, width / 2), sin.slice(3, 0, width / 2), interleaved);
}

Terms rotary_embedding(const Node& n) {
  n.accept_only({"num_heads", "rotary_embedding_dim", "interleaved", "scale"});
  if (n.real("scale", 1) != 1) fail("a 'scale' other than 1 is not supported");
  const Term given = n.input(0, 3, 4);
  int64_t heads = n.integer("num_heads", 0);
  if (heads == 0 && given.rank() == 3)
    heads = n.decide({floor_div(given.dim(2), max(n.input(2, 2, 2).dim(1) * 2, 1))}, "heads")[0];
  const Term x = given.rank() == 4 ? given : split_heads(n, given, heads);
  const Term positions = n.input(1).rank() == 2 ? n.input(1) : (n.iota(x.dim(2)) + n.scalar(1)).unsqueeze(0);
  const Term y = rotate_at(n, x, positions, 2, n.flag("interleaved"));
  return {given.rank() == 4 ? y : merge_heads(y)};
}

// As `attend`, where the scores may have a soft limit, and each head a sink: a score that belongs to no value.
Term attend_softly(const Node& n, Term q, Term k, Term v, Term bias, Term sinks) {
  const double scale = scale_for(n, q.dim(3));
  const double cap = n.real("softcap", 0);
  if (cap <= 0 && !sinks) return attend(n, q, k, v, bias, scale);
  Term scores = matmul(q, repeat_heads(n, k, q.dim(1)).transpose({0, 1, 3, 2})) * scale;
  scores = (cap > 0 ? map(Fn::Tanh, scores / cap) * cap : scores) + bias;
  if (sinks) scores = concat({scores, sinks.cast(q.dtype()).along(1, 4).broadcast(scores.dims(0, 3) + Shape{1})}, 3);
  return matmul(make(ir::Softmax{3}, {scores}).slice(3, 0, k.dim(2)), repeat_heads(n, v, q.dim(1)));
}

// Each sequence of the batch has a length of its own, and its new keys go right after its old ones.
Terms group_query_attention(const Node& n) {
  // The last three matter only to inputs that are refused.
  n.accept_only({"num_heads", "kv_num_heads", "scale", "local_window_size", "do_rotary", "rotary_interleaved", "causal",
                 "smooth_softmax", "softcap", "qk_norm_epsilon", "k_quant_type", "v_quant_type"});
  const int64_t heads = n.integer("num_heads");
  const int64_t kv_heads = n.integer("kv_num_heads");
  if (heads < 1 || kv_heads < 1 || std::max(heads, kv_heads) > kSizeRange.high)
    fail("'num_heads' and 'kv_num_heads' must be positive");
  const Term packed = n.has(1) ? Term() : split_heads(n, n.input(0, 3, 3), heads + 2 * kv_heads);
  const auto operand = [&](size_t index, int64_t first, int64_t count) {
    return packed ? packed.slice(1, first, count) : split_heads(n, n.input(index, 3, 3), count);
  };
  Term q = operand(0, 0, heads);
  Term k = operand(1, heads, kv_heads);
  const Dim steps = q.dim(2);
  const Dim total = n.size(6, kSizeRange);
  const Term lengths = n.input(5).reshape({q.dim(0), 1}).cast(DType::Int64) + 1;
  // In a first prompt, sequences that are shorter than the longest are padded at their end.
  const Term positions = where(n.index(steps) < n.index(total), lengths - n.index(steps), n.index(0)) + n.iota(steps);
  if (n.flag("do_rotary")) {
    const Term angles = n.has(9) ? n.shaped(n.input(9), positions.shape(), "position_ids") : positions;
    q = rotate_at(n, q, angles, 7, n.flag("rotary_interleaved"));
    k = rotate_at(n, k, angles, 7, n.flag("rotary_interleaved"));
  }
  const Dim room = n.has(3) ? max(n.input(3, 4, 4).dim(2), total) : total;
  const Term places = positions.reshape({q.dim(0), 1, steps, 1});
  const auto present = [&](size_t index, Term x) {
    const Term past = n.has(index) ? n.input(index, 4, 4) : n.zeros(x.dtype(), {x.dim(0), kv_heads, 0, x.dim(3)});
    return make(ir::ScatterElements{2}, {past.pad(2, 0, room - past.dim(2)), places.broadcast(x.shape()), x});
  };
  const Term keys = present(3, k);
  const Term values = present(4, operand(2, heads + kv_heads, kv_heads));
  const Term key = n.iota(total);
  Term visible = key < lengths.along(0, 4);
  if (n.flag("causal", true)) visible = visible & (key <= places);
  if (const int64_t window = n.integer("local_window_size", -1); window >= 0)
    visible = visible & (places - key < n.index(window));
  const Term wide = q.widened();
  const Term bias = where(visible, n.has(10) ? n.input(10, 4, 4).widened() : wide.like(0), wide.like(kHidden));
  const Term sinks = n.has(11)                             ? n.shaped(n.input(11), {heads}, "head_sink")
                     : n.integer("smooth_softmax", 0) == 1 ? wide.like(0)
                                                           : Term();
  const auto used = [&](Term x) { return x.slice(2, 0, total).widened(); };
  return {merge_heads(attend_softly(n, wide, used(keys), used(values), bias, sinks)).cast(q.dtype()), keys, values};
}

constexpr Operator kFusedAttentionOperators[] = {
    {"Attention", 1, attention, kMicrosoftDomain},
    {"GroupQueryAttention", 1, group_query_attention, kMicrosoftDomain},
    {"MultiHeadAttention", 1, multi_head_attention, kMicrosoftDomain},
    {"QAttention", 1, quantized_attention, kMicrosoftDomain},
    {"RotaryEmbedding", 1, rotary_embedding, kMicrosoftDomain},
};

}  // namespace

std::span<const Operator> fused_attention_operators() { return kFusedAttentionOperators; }

}  // namespace ranvier::onnx
