// The core operations. Each struct holds one operation's attributes; its comment gives (inputs) -> outputs.
// Axes are never negative. Images are channels-last: [batch, spatial..., channels].
#pragma once

#include <memory>
#include <string>

#include "base/tensor.h"
#include "ir/function.h"
#include "ir/type.h"

namespace ranvier::ir {

class DeferredRegion;
class Callback;

// ---- Constants and sizes

// () -> value
struct Constant {
  Tensor value;
};

// () -> a small tensor whose elements are expressions, each cast from int64 to `dtype`
struct Sizes {
  DType dtype = DType::Int64;
  Ints shape;
  Dims values;
};

// (int64 tensor of constant shape) -> nothing. Sets one of the node's symbols for each element; fails outside their
// range.
struct ReadSizes {
  int64_t low = 0;
  int64_t high = 0;
};

// () -> nothing. Fails unless `condition` holds. Each "{}" in `message` stands for the next of `values`.
struct Check {
  Dim condition;
  std::string message;
  Dims values;
};

// () -> int64 [count] holding 0, 1, 2...
struct Iota {
  Dim count;
};

// ---- Element-wise

// How a cast to an 8-bit or narrower float treats values out of range, and how one to float8_e8m0 rounds.
enum class Rounding : uint8_t { Up, Down, Nearest };

// (operands...) -> `fn` of each element. Operands broadcast as in NumPy.
struct Map {
  Fn fn = Fn::Cast;
  DType to = DType::Undefined;  // casts only, as are the next two
  bool saturate = true;
  Rounding rounding = Rounding::Up;
};

// ---- Movement

// (x) -> the same elements in another shape
struct Reshape {
  Shape shape;
};

// (x) -> x, where axis i of the result is axis perm[i] of x
struct Transpose {
  Ints perm;
};

// (x) -> x repeated to `shape`. Aligned at the last axis, each size of x is 1 or the result's.
struct Broadcast {
  Shape shape;
};

// (x) -> on each axis, `sizes` elements from `starts`, `steps` apart. Whoever makes the node keeps it within x.
struct Slice {
  Dims starts;
  Shape sizes;
  Dims steps;
};

// (parts...) -> the parts side by side on `axis`
struct Concat {
  int64_t axis = 0;
};

enum class PadMode : uint8_t { Constant, Reflect, Edge, Wrap };

// (x, scalar fill) -> x with `before` and `after` more elements on each axis. Negative counts crop, before any padding.
struct Pad {
  PadMode mode = PadMode::Constant;
  Dims before;
  Dims after;
};

// Indices are int32 or int64, and count from the end where negative. One that is out of range is an error.

// (x, indices) -> x with `axis` replaced by the axes of `indices`
struct Gather {
  int64_t axis = 0;
};

// (x, indices) -> the shape of `indices`, as ONNX's GatherElements
struct GatherElements {
  int64_t axis = 0;
};

// (x, indices [..., depth]) -> as ONNX's GatherND. The depth is constant.
struct GatherNd {
  int64_t batch_axes = 0;
};

enum class Combine : uint8_t { Replace, Sum, Product, Min, Max };

// (x, indices, updates) -> as ONNX's ScatterElements
struct ScatterElements {
  int64_t axis = 0;
  Combine combine = Combine::Replace;
};

// (x, indices [..., depth], updates) -> as ONNX's ScatterND. The depth is constant.
struct ScatterNd {
  Combine combine = Combine::Replace;
};

// ---- Reductions

enum class Reduction : uint8_t { Sum, Mean, Product, Min, Max };

// (x) -> x with each of `axes`, which ascend, reduced to size 1. Min and Max pass NaN on, and take bool too.
struct Reduce {
  Reduction reduction = Reduction::Sum;
  Ints axes;
};

// (x) -> the int64 position of the first (or last) extreme on `axis`, which is kept with size 1
struct ArgReduce {
  int64_t axis = 0;
  bool largest = true;
  bool last = false;
};

// (x) -> the running reduction along `axis`
struct Cumulate {
  Reduction reduction = Reduction::Sum;
  int64_t axis = 0;
  bool exclusive = false;
  bool reverse = false;
};

// (x) -> values, int64 positions, in order. Ties go to the lower position, and NaN is larger than any number.
struct TopK {
  int64_t axis = 0;
  Dim k;
  bool largest = true;
};

// (x) -> softmax, or its logarithm, along `axis`
struct Softmax {
  int64_t axis = 0;
  bool log = false;
};

// (x) or (x, gain, bias) -> (x - mean) / sqrt(variance + epsilon) * gain + bias over the last axis, with statistics
// in float32 or wider. Without `center` the mean is taken as 0, as in RMS normalisation. Gain and bias are [width].
struct Normalize {
  double epsilon = 0;
  bool center = true;
};

// ---- Products and windows

// (a [..., m, k], b [..., k, n]) -> [..., m, n]. Both have at least two axes; the leading ones broadcast.
struct MatMul {};

// (q [..., m, d], k [..., n, d], v [..., n, e]) or (q, k, v, mask) -> softmax(scale * q k' + mask) v, as [..., m, e].
// All have one rank and element type, but that the mask of 16-bit floats may be float32. Leading axes broadcast, and so
// does the mask to [..., m, n].
struct Attention {
  double scale = 1;
  bool zero_nan_rows = false;  // NaN weights, as a fully masked row gives, count as 0
};

// How a window moves over the spatial axes, with one entry for each. Padding is not negative.
struct Window {
  Ints strides;
  Ints dilations;
  Dims before;
  Dims after;
};

// (x [batch, spatial..., in], weights [out, in / groups, kernel...]) -> [batch, spatial..., out]
struct Conv {
  Window window;
  int64_t groups = 1;
};

// (x [batch, spatial..., in], weights [in, out / groups, kernel...]) -> [batch, spatial..., out].
// Each spatial size is stride * (size - 1) + dilation * (kernel - 1) + 1 - before - after; padding may be negative
// here.
struct ConvTranspose {
  Window window;
  int64_t groups = 1;
};

enum class Pooling : uint8_t {
  Max,
  ArgMax,  // the int64 position of the first maximum among the image's pixels, in row-major order
  Sum,
  Mean,        // of the pixels inside the image
  MeanPadded,  // of the pixels inside the image and its padding
};

// (x [batch, spatial..., channels]) -> [batch, sizes..., channels]. The last window may reach beyond the padding.
struct Pool {
  Pooling pooling = Pooling::Max;
  Ints kernel;
  Window window;
  Dims sizes;
};

// ---- Resampling

enum class Interpolation : uint8_t { Nearest, Linear, Cubic };
enum class Coordinates : uint8_t {
  HalfPixel,
  HalfPixelSymmetric,
  PytorchHalfPixel,
  AlignCorners,
  Asymmetric,
  TfHalfPixelForNearest,
  TfCropAndResize,
};
enum class NearestRule : uint8_t { RoundPreferFloor, RoundPreferCeil, Floor, Ceil };

// (x, float32 scales [axes], float32 region [2, axes]) -> x with `axes`, which ascend, resampled to `sizes`, as ONNX's
// Resize. A scale of 0 stands for the ratio of the sizes. Only TfCropAndResize reads the region.
struct Resize {
  Ints axes;
  Dims sizes;
  Interpolation interpolation = Interpolation::Nearest;
  Coordinates coordinates = Coordinates::HalfPixel;
  NearestRule nearest = NearestRule::RoundPreferFloor;
  double cubic_coefficient = -0.75;
  bool exclude_outside = false;
  bool antialias = false;
  double outside_value = 0;
};

enum class Border : uint8_t { Zeros, Clamp, Reflect };

// (x [batch, spatial..., channels], grid [batch, points..., spatial rank]) -> [batch, points..., channels]
struct GridSample {
  Interpolation interpolation = Interpolation::Linear;
  Border border = Border::Zeros;
  bool align_corners = false;
};

// ---- Results whose size depends on data

// (bool x) -> int64 [count, rank]: the positions that are true
struct NonZero {};

// (float32 boxes [batch, n, 4], float32 scores [batch, classes, n], and the scalars int64 limit per class,
// float32 overlap threshold, float32 score threshold) -> int64 [count, 3]
struct SuppressBoxes {
  bool centered = false;
  bool has_score_threshold = false;
};

// ---- Control flow

// (bool scalar condition, carried...) -> carried..., stacked...
// Its region takes the carried values and gives (condition, carried..., stacked...). The region's first symbol is the
// turn, from 0; the others are sizes of carried values that are set anew on each turn. `limit` is not negative.
struct Loop {
  Dim limit;
};

// (bool scalar condition) -> the results of its first region where it holds, and else those of its second
struct If {};

// ---- Lists and boxes. A list operand may also be a boxed value that holds one; an item may be boxed too.

// (items...) -> list
struct ListMake {
  DType dtype = DType::Undefined;
};

// (list, item) or (list, item, int64 scalar position) -> list
struct ListInsert {};

// (list, int64 scalar position) -> list
struct ListErase {};

// (list, int64 scalar position) -> item
struct ListAt {};

// (list) -> int64 scalar
struct ListLength {};

// (list) -> the items side by side on `axis`, or on a new axis there. Here the axis may count from the end.
struct ListConcat {
  int64_t axis = 0;
  bool new_axis = false;
};

// (x) -> x, boxed
struct Box {};

// (boxed x) -> x as `type`, a list type or a tensor type. Sizes given as Dim::unknown() are read from x, which must
// have that rank; where there are none, x may have any shape with the right number of elements.
struct Unbox {
  Type type;
};

// ---- Opaque

// (inputs...) -> boxed results of a part of the model that is lowered once its inputs' ranks are known
struct Deferred {
  std::shared_ptr<const DeferredRegion> region;
};

// (inputs...) -> whatever `callback` computes
struct Call {
  std::shared_ptr<const Callback> callback;
};

// clang-format off
#define RANVIER_OPS(X)                                                                                      \
  X(Constant) X(Sizes) X(ReadSizes) X(Check) X(Iota) X(Map)                                                 \
  X(Reshape) X(Transpose) X(Broadcast) X(Slice) X(Concat) X(Pad)                                            \
  X(Gather) X(GatherElements) X(GatherNd) X(ScatterElements) X(ScatterNd)                                   \
  X(Reduce) X(ArgReduce) X(Cumulate) X(TopK) X(Softmax) X(Normalize)                                        \
  X(MatMul) X(Attention) X(Conv) X(ConvTranspose) X(Pool) X(Resize) X(GridSample) X(NonZero)                \
  X(SuppressBoxes) X(Loop) X(If)                                                                            \
  X(ListMake) X(ListInsert) X(ListErase) X(ListAt) X(ListLength) X(ListConcat) X(Box) X(Unbox)              \
  X(Deferred) X(Call)
// clang-format on

enum class OpKind : uint8_t {
#define RANVIER_ENUMERATOR(Name) Name,
  RANVIER_OPS(RANVIER_ENUMERATOR)
#undef RANVIER_ENUMERATOR
};

// Any one operation with its attributes. Immutable, and cheap to copy.
class Op {
 public:
#define RANVIER_CONSTRUCTOR(Name) Op(Name attributes);
  RANVIER_OPS(RANVIER_CONSTRUCTOR)
#undef RANVIER_CONSTRUCTOR

  OpKind kind() const { return kind_; }

  template <class T>
  bool is() const {
    return kind_ == kind_of(static_cast<const T*>(nullptr));
  }
  template <class T>
  const T& as() const {
    return *static_cast<const T*>(attributes_.get());
  }
  template <class T>
  const T* get_if() const {
    return is<T>() ? &as<T>() : nullptr;
  }

  // Large constants are equal only where they are the same bytes in memory.
  bool operator==(const Op& other) const;
  size_t hash() const;

  // Every Dim among the attributes.
  Dims dims() const;
  Op with_dims(const std::function<Dim(Dim)>& replacement) const;

 private:
#define RANVIER_KIND_OF(Name) \
  static constexpr OpKind kind_of(const Name*) { return OpKind::Name; }
  RANVIER_OPS(RANVIER_KIND_OF)
#undef RANVIER_KIND_OF

  OpKind kind_;
  std::shared_ptr<const void> attributes_;
};

// In snake case, such as "mat_mul".
std::string_view name_of(OpKind kind);

// The message of a failed check, with `size_of` giving each of its values.
std::string describe_failure(const Check& check, const std::function<std::string(Dim)>& size_of);

}  // namespace ranvier::ir
