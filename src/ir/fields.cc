#include "ir/fields.h"

#include <type_traits>

namespace ranvier::ir {
namespace {

using Names = std::initializer_list<std::string_view>;

std::string_view pick(Names names, uint8_t value) { return value < names.size() ? names.begin()[value] : ""; }

std::string_view choice(bool /*type*/, uint8_t value) { return pick({"false", "true"}, value); }
std::string_view choice(DType /*type*/, uint8_t value) { return value < kDTypeCount ? name_of(DType{value}) : ""; }
std::string_view choice(Fn /*type*/, uint8_t value) {
#define RANVIER_NAME(enumerator, name, arity) name,
  static constexpr std::string_view kNames[] = {RANVIER_FUNCTIONS(RANVIER_NAME)};
#undef RANVIER_NAME
  return value < std::size(kNames) ? kNames[value] : "";
}
std::string_view choice(Rounding /*type*/, uint8_t value) { return pick({"up", "down", "nearest"}, value); }
std::string_view choice(PadMode /*type*/, uint8_t value) {
  return pick({"constant", "reflect", "edge", "wrap"}, value);
}
std::string_view choice(Combine /*type*/, uint8_t value) {
  return pick({"replace", "sum", "product", "min", "max"}, value);
}
std::string_view choice(Reduction /*type*/, uint8_t value) {
  return pick({"sum", "mean", "product", "min", "max"}, value);
}
std::string_view choice(Pooling /*type*/, uint8_t value) {
  return pick({"max", "arg_max", "sum", "mean", "mean_padded"}, value);
}
std::string_view choice(Interpolation /*type*/, uint8_t value) { return pick({"nearest", "linear", "cubic"}, value); }
std::string_view choice(Coordinates /*type*/, uint8_t value) {
  return pick({"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric",
               "tf_half_pixel_for_nearest", "tf_crop_and_resize"},
              value);
}
std::string_view choice(NearestRule /*type*/, uint8_t value) {
  return pick({"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}, value);
}
std::string_view choice(Border /*type*/, uint8_t value) { return pick({"zeros", "clamp", "reflect"}, value); }

template <class T>
constexpr Field::Kind kind_of() {
  if (std::is_same_v<T, bool> || std::is_enum_v<T>) return Field::Kind::Choice;
  if (std::is_same_v<T, int64_t>) return Field::Kind::Integer;
  if (std::is_same_v<T, double>) return Field::Kind::Real;
  if (std::is_same_v<T, std::string>) return Field::Kind::Text;
  if (std::is_same_v<T, Dim>) return Field::Kind::Dim;
  if (std::is_same_v<T, Ints>) return Field::Kind::Ints;
  if (std::is_same_v<T, Dims>) return Field::Kind::Dims;
  if (std::is_same_v<T, Tensor>) return Field::Kind::Tensor;
  if (std::is_same_v<T, Type>) return Field::Kind::Type;
  return Field::Kind::Opaque;
}

template <class T>
constexpr Field describe(std::string_view name, void* (*locate)(void*)) {
  Field field{name, kind_of<T>(), locate};
  if constexpr (kind_of<T>() == Field::Kind::Choice) {
    static_assert(sizeof(T) == 1);
    field.choice_name = [](uint8_t value) { return choice(T{}, value); };
  } else if constexpr (kind_of<T>() == Field::Kind::Opaque) {
    field.identity = [](const void* member) -> const void* { return static_cast<const T*>(member)->get(); };
  }
  return field;
}

#define FIELD_AT(name, member) \
  describe<decltype(T::member)>(name, [](void* attributes) -> void* { return &static_cast<T*>(attributes)->member; })
#define FIELD(member) FIELD_AT(#member, member)
#define WINDOW                                                                                                     \
  FIELD_AT("strides", window.strides), FIELD_AT("dilations", window.dilations), FIELD_AT("before", window.before), \
      FIELD_AT("after", window.after)
#define OP(Name, ...)                                 \
  case OpKind::Name: {                                \
    using T = Name;                                   \
    static constexpr Field kFields[] = {__VA_ARGS__}; \
    return kFields;                                   \
  }

}  // namespace

std::span<const Field> fields_of(OpKind kind) {
  switch (kind) {
    OP(Constant, FIELD(value))
    OP(Sizes, FIELD(dtype), FIELD(shape), FIELD(values))
    OP(ReadSizes, FIELD(low), FIELD(high))
    OP(Check, FIELD(condition), FIELD(message), FIELD(values))
    OP(Iota, FIELD(count))
    OP(Map, FIELD(fn), FIELD(to), FIELD(saturate), FIELD(rounding))
    OP(Reshape, FIELD(shape))
    OP(Transpose, FIELD(perm))
    OP(Broadcast, FIELD(shape))
    OP(Slice, FIELD(starts), FIELD(sizes), FIELD(steps))
    OP(Concat, FIELD(axis))
    OP(Pad, FIELD(mode), FIELD(before), FIELD(after))
    OP(Gather, FIELD(axis))
    OP(GatherElements, FIELD(axis))
    OP(GatherNd, FIELD(batch_axes))
    OP(ScatterElements, FIELD(axis), FIELD(combine))
    OP(ScatterNd, FIELD(combine))
    OP(Reduce, FIELD(reduction), FIELD(axes))
    OP(ArgReduce, FIELD(axis), FIELD(largest), FIELD(last))
    OP(Cumulate, FIELD(reduction), FIELD(axis), FIELD(exclusive), FIELD(reverse))
    OP(TopK, FIELD(axis), FIELD(k), FIELD(largest))
    OP(Softmax, FIELD(axis), FIELD(log))
    OP(Normalize, FIELD(epsilon), FIELD(center))
    OP(Attention, FIELD(scale), FIELD(zero_nan_rows))
    OP(Conv, WINDOW, FIELD(groups))
    OP(ConvTranspose, WINDOW, FIELD(groups))
    OP(Pool, FIELD(pooling), FIELD(kernel), WINDOW, FIELD(sizes))
    OP(Resize, FIELD(axes), FIELD(sizes), FIELD(interpolation), FIELD(coordinates), FIELD(nearest),
       FIELD(cubic_coefficient), FIELD(exclude_outside), FIELD(antialias), FIELD(outside_value))
    OP(GridSample, FIELD(interpolation), FIELD(border), FIELD(align_corners))
    OP(SuppressBoxes, FIELD(centered), FIELD(has_score_threshold))
    OP(Loop, FIELD(limit))
    OP(ListMake, FIELD(dtype))
    OP(ListConcat, FIELD(axis), FIELD(new_axis))
    OP(Unbox, FIELD(type))
    OP(Deferred, FIELD(region))
    OP(Call, FIELD(callback))
    case OpKind::MatMul:
    case OpKind::NonZero:
    case OpKind::If:
    case OpKind::ListInsert:
    case OpKind::ListErase:
    case OpKind::ListAt:
    case OpKind::ListLength:
    case OpKind::Box: break;
  }
  return {};
}

}  // namespace ranvier::ir
