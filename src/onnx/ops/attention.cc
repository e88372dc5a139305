#include "onnx/ops/attention.h"

#include <cmath>

#include "onnx/ops/control.h"
#include "onnx/ops/family.h"

namespace ranvier::onnx {
namespace {

Term as_bias(Term is_allowed, Term like) { return where(is_allowed, like.like(0), like.like(-INFINITY)); }

// Which keys each query may see by its position; left out where that is all of them.
Term visible_keys(const Node& n, Term q, Dim keys) {
  const Term key = n.iota(keys);
  const Term lengths = n.has(6) ? n.shaped(n.input(6), {q.dim(0)}, "nonpad_kv_seqlen").along(0, 4) : Term();
  const Term offset = lengths ? lengths - n.index(q.dim(2)) : n.index(n.has(4) ? n.input(4, 4, 4).dim(2) : 0);
  const Term ahead = key - (n.iota(q.dim(2)).unsqueeze(1) + offset);
  Term visible = lengths ? key < lengths : Term();
  const auto also = [&](Term condition) { visible = visible ? visible & condition : condition; };
  const int64_t left = n.integer("left_window_size", -1);
  const int64_t right = n.flag("is_causal") ? 0 : n.integer("right_window_size", -1);
  if (left >= 0) also(n.index(-left) <= ahead);
  if (right >= 0) also(ahead <= n.index(right));
  return visible;
}

Term bias_for(const Node& n, Term q, Dim keys) {
  const Term visible = visible_keys(n, q, keys);
  if (!n.has(3)) return visible ? as_bias(visible, q).with_rank(4) : Term();
  const Term mask = n.input(3, 1, 4).with_rank(4);
  Term bias = mask.dtype() == DType::Bool ? as_bias(mask, q) : mask.cast(q.dtype());
  if (bias.dim(3) != keys) {
    n.require(less_equal(bias.dim(3), keys), "the mask covers {} keys, but there are {}", {bias.dim(3), keys});
    bias = make(ir::Pad{ir::PadMode::Constant, Dims(4, 0), {0, 0, 0, keys - bias.dim(3)}}, {bias, q.like(-INFINITY)})
               .reshape(bias.dims(0, 3) + Shape{keys});
  }
  return visible ? where(visible, bias, q.like(-INFINITY)) : bias;
}

Terms attention(const Node& n) {
  const int rank = n.input(0, 3, 4).rank();
  const auto heads_of = [&](size_t index, const char* count) {
    return rank == 4 ? n.input(index, 4, 4) : split_heads(n, n.input(index, 3, 3), n.integer(count));
  };
  const auto with_past = [&](size_t index, Term x) { return n.has(index) ? concat({n.input(index), x}, 2) : x; };
  const DType dtype = n.input(0).dtype();
  const Term q = heads_of(0, "q_num_heads").widened();
  const Term keys = with_past(4, heads_of(1, "kv_num_heads"));
  const Term values = with_past(5, heads_of(2, "kv_num_heads"));
  const Term k = keys.cast(q.dtype());
  const Term v = values.cast(q.dtype());
  const Term bias = bias_for(n, q, k.dim(2));
  const double scale = n.has_attribute("scale") ? n.real("scale") : scale_for(n, q.dim(3));
  const double cap = n.real("softcap", 0);
  // A query that sees no key gives zeros.
  const bool may_see_none = n.has(3) || n.has(6) || n.integer("left_window_size", -1) >= 0;
  const auto guarded = [&](Term x) {
    return may_see_none ? where(map(Fn::Equal, bias.reduce(Reduction::Max, {3}), q.like(-INFINITY)), x.like(0), x) : x;
  };
  const auto finished = [&](Term y) { return (rank == 4 ? y : merge_heads(y)).cast(dtype); };
  if (cap <= 0 && !n.wants(3)) return {finished(guarded(attend(n, q, k, v, bias, scale))), keys, values};

  Terms stages{matmul(q, repeat_heads(n, k, q.dim(1)).transpose({0, 1, 3, 2})) * scale};
  stages.push_back(cap > 0 ? map(Fn::Tanh, stages[0] / cap) * cap : stages[0]);
  stages.push_back(bias ? stages[1] + bias : stages[1]);
  stages.push_back(guarded(make(ir::Softmax{3}, {stages[2]})));
  const int64_t stage = n.integer("qk_matmul_output_mode", 0);
  if (stage < 0 || stage > 3) fail("the attribute 'qk_matmul_output_mode' is {}, but it must be from 0 to 3", stage);
  return {finished(matmul(stages[3], repeat_heads(n, v, q.dim(1)))), keys, values, stages[stage].cast(dtype)};
}

Terms rotary_embedding(const Node& n) {
  const Term given = n.input(0, 3, 4);
  const Term x = given.rank() == 4 ? given : split_heads(n, given, n.integer("num_heads"));
  const int64_t width = n.integer("rotary_embedding_dim", 0);
  const auto angles = [&](size_t index) {
    const Term table = n.has(3) ? n.input(index, 2, 2).gather(0, n.input(3, 2, 2)) : n.input(index, 3, 3);
    return n.shaped(table, table.dims(0, 2) + Shape{floor_div(width > 0 ? Dim(width) : x.dim(3), 2)}, "a cache")
        .unsqueeze(1);
  };
  const Term y = rotate(n, x, angles(1), angles(2), n.flag("interleaved"));
  return {given.rank() == 4 ? y : merge_heads(y)};
}

Terms linear_attention(const Node& n) {
  const size_t rule = n.choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  if (n.has(4) != (rule == 0 || rule == 2) || n.has(5) != (rule == 0 || rule == 3)) {
    fail("a gated rule, and only that, takes the input 'decay'; a delta rule, and only that, takes 'beta'");
  }
  const int64_t key_heads = n.integer("kv_num_heads");
  const int64_t heads = n.integer("v_num_heads", 0) != 0 ? n.integer("v_num_heads") : key_heads;
  const auto operand = [&](size_t index, int64_t count) {
    const Term x = n.input(index, 3, 3);
    return split_heads(n, n.shaped(x, n.input(0, 3, 3).dims(0, 2) + Shape{x.dim(2)}, "each input").cast(DType::Float32),
                       count);
  };
  const Term v = operand(2, heads);
  const Term k = repeat_heads(n, operand(1, key_heads), heads);
  const Term q = repeat_heads(n, operand(0, n.integer("q_num_heads")), std::max(heads, n.integer("q_num_heads")));
  const Term queries = q.reshape({q.dim(0), heads, floor_div(q.dim(1), heads), q.dim(2), q.dim(3)});
  const Term decay = n.has(4) ? map(Fn::Exp, operand(4, heads)) : Term();
  const Term rate = n.has(5) ? operand(5, 1) : Term();
  const Shape shape{v.dim(0), heads, k.dim(3), v.dim(3)};
  const Term initial = n.has(3) ? n.shaped(n.input(3), shape, "past_state") : n.zeros(n.input(0).dtype(), shape);
  const Terms results =
      repeat(n.builder(), v.dim(2), {initial.cast(DType::Float32)}, [&](Dim turn, const Terms& carried) {
        const Term key = k.slice(2, turn, 1);
        Term state = decay ? carried[0] * decay.at(2, turn).unsqueeze(3) : carried[0];
        Term update = v.slice(2, turn, 1);
        if (rate) update = rate.slice(2, turn, 1).transpose({0, 3, 1, 2}) * (update - matmul(key, state));
        state = n.shaped(state + key.transpose({0, 1, 3, 2}) * update, shape, "the state");
        Terms next{state, matmul(queries.at(3, turn), state)};
        if (n.wants(2)) next.push_back(state);
        return next;
      });
  const Term y = results[1].move_axis(0, 1).reshape({v.dim(0), v.dim(2), q.dim(1) * v.dim(3)}) * scale_for(n, k.dim(3));
  return {y.cast(n.input(0).dtype()), results[0].cast(initial.dtype()),
          n.wants(2) ? results[2].move_axis(0, 1).cast(initial.dtype()) : Term()};
}

constexpr Operator kAttentionOperators[] = {
    {"Attention", 23, attention},
    {"LinearAttention", 27, linear_attention},
    {"RotaryEmbedding", 23, rotary_embedding},
};

}  // namespace

Term split_heads(const Node& n, Term x, int64_t heads) {
  if (heads < 1) fail("it has {} heads, but it needs at least one", heads);
  const Dim size = floor_div(x.dim(2), heads);
  n.require(equal(size * heads, x.dim(2)), "a width of {} does not make {} heads", {x.dim(2), heads});
  return x.reshape({x.dim(0), x.dim(1), heads, size}).transpose({0, 2, 1, 3});
}

Term merge_heads(Term x) { return x.transpose({0, 2, 1, 3}).reshape({x.dim(0), x.dim(2), x.dim(1) * x.dim(3)}); }

Term repeat_heads(const Node& n, Term x, Dim heads) {
  if (x.dim(1) == heads) return x;
  const Dim group = floor_div(heads, x.dim(1));
  n.require(equal(group * x.dim(1), heads), "{} heads cannot share {}", {heads, x.dim(1)});
  return x.unsqueeze(2)
      .broadcast({x.dim(0), x.dim(1), group, x.dim(2), x.dim(3)})
      .reshape({x.dim(0), heads, x.dim(2), x.dim(3)});
}

double scale_for(const Node& n, Dim head_size) {
  const double scale = n.real("scale", 0);
  return scale != 0 ? scale : 1 / std::sqrt(static_cast<double>(n.decide({head_size}, "head size")[0]));
}

Term attend(const Node& n, Term q, Term k, Term v, Term bias, double scale) {
  Terms operands{q, k, v};
  if (bias) operands.push_back(bias.with_rank(4));
  if (k.dim(1) == q.dim(1)) return make(ir::Attention{scale}, operands);
  // Heads that share their keys get an axis of their own, so that nothing is copied.
  const Shape heads{k.dim(1), floor_div(q.dim(1), k.dim(1))};
  n.require(equal(product(heads), q.dim(1)), "{} heads cannot share {}", {q.dim(1), k.dim(1)});
  for (size_t i = 0; i < operands.size(); ++i) {
    Term& x = operands[i];
    x = i == 1 || i == 2 || (i == 3 && x.dim(1) == 1)
            ? x.unsqueeze(2)
            : x.broadcast({x.dim(0), q.dim(1), x.dim(2), x.dim(3)}).reshape(Shape{x.dim(0)} + heads + x.dims(2, 4));
  }
  const Term y = make(ir::Attention{scale}, operands);
  return y.reshape({y.dim(0), q.dim(1), y.dim(3), y.dim(4)});
}

Term rotate(const Node& n, Term x, Term cos, Term sin, bool interleaved) {
  const Dim half = cos.dim(-1);
  n.require(less_equal(half * 2, x.dim(-1)), "cannot turn {} pairs in a head of size {}", {half, x.dim(-1)});
  const Term a = x.slice(-1, 0, half, interleaved ? 2 : 1).widened();
  const Term b = (interleaved ? x.slice(-1, 1, half, 2) : x.slice(-1, half, half)).widened();
  cos = cos.widened();
  sin = sin.widened();
  const int64_t axis = interleaved ? -1 : -2;
  const Term pairs = concat({(cos * a - sin * b).unsqueeze(axis), (sin * a + cos * b).unsqueeze(axis)}, axis);
  const Term turned = pairs.reshape(x.dims(0, -1) + Shape{half * 2}).cast(x.dtype());
  return concat({turned, x.slice(-1, half * 2, x.dim(-1) - half * 2)}, -1);
}

std::span<const Operator> attention_operators() { return kAttentionOperators; }

}  // namespace ranvier::onnx
