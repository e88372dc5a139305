// Operators that read an image between its pixels, at places that their inputs give.
#include <cmath>

#include "onnx/ops/control.h"
#include "onnx/ops/family.h"
#include "onnx/ops/window.h"

namespace ranvier::onnx {
namespace {

// One of the two pixels on an axis that a sample lies between.
struct Tap {
  Term index;
  Term weight;
};

// For one side of a box, as [bins, samples in a bin].
std::array<Tap, 2> box_taps(const Node& n, Term start, Term end, int64_t bins, Dim size) {
  const bool is_centered =
      n.version() >= 16 && n.choice("coordinate_transformation_mode", {"half_pixel", "output_half_pixel"}) == 0;
  const Term bin = (is_centered ? end - start : map(Fn::Max, end - start, start.like(1))) / static_cast<double>(bins);
  const int64_t ratio = n.integer("sampling_ratio", 0);
  const Dim samples = ratio > 0 ? Dim(ratio) : n.read_size(map(Fn::Relu, map(Fn::Ceil, bin)));
  const auto real = [&](Term x) { return x.cast(start.dtype()); };
  const Term place = (is_centered ? start - 0.5 : start) + real(n.iota(bins)).unsqueeze(1) * bin +
                     (real(n.iota(samples)) + 0.5) * bin / real(n.index(samples));
  const Term inside = (start.like(-1) <= place) & (place <= real(n.index(size)));
  const Term clamped =
      make(ir::Map{Fn::Clip}, {where(inside, place, start.like(0)), start.like(0), real(n.index(size - 1))});
  const Term low = map(Fn::Floor, clamped);
  return {{{low.cast(DType::Int64), real(inside) * (1 - (clamped - low))},
           {map(Fn::Min, low.cast(DType::Int64) + 1, n.index(size - 1)), real(inside) * (clamped - low)}}};
}

Terms roi_align(const Node& n) {
  const Term x = n.input(0, 4, 4).widened();
  // Gathering checks them, before they are multiplied and might wrap.
  const Term images = n.iota(x.dim(0)).gather(0, n.input(2, 1, 1));
  const Term boxes =
      n.shaped(n.input(1), {images.dim(0), 4}, "the tensor of boxes").widened() * n.real("spatial_scale", 1);
  const Shape bins{n.integer("output_height", 1), n.integer("output_width", 1)};
  const bool averages = n.choice("mode", {"avg", "max"}) == 0;
  const Term pixels = channels_last(x).reshape({x.dim(0) * x.dim(2) * x.dim(3), x.dim(1)});
  const Term pooled = repeat(n.builder(), images.dim(0), {}, [&](Dim turn, const Terms&) {
    const Term box = boxes.at(0, turn);
    const Term first_row = images.at(0, turn) * n.index(x.dim(2));
    const auto spread = [](Term rows) { return rows.reshape(rows.shape() + Shape{1, 1}); };
    Term samples;
    for (const Tap& row : box_taps(n, box.at(0, 1), box.at(0, 3), bins[0].constant(), x.dim(2))) {
      for (const Tap& column : box_taps(n, box.at(0, 0), box.at(0, 2), bins[1].constant(), x.dim(3))) {
        const Term corner = pixels.gather(0, spread((first_row + row.index) * n.index(x.dim(3))) + column.index) *
                            (spread(row.weight) * column.weight).unsqueeze(4);
        samples = samples ? map(averages ? Fn::Add : Fn::Max, samples, corner) : corner;
      }
    }
    const Term has_samples = n.index(samples.dim(1) * samples.dim(3)) > 0;
    return Terms{where(has_samples, samples.reduce(averages ? Reduction::Mean : Reduction::Max, {1, 3}), x.like(0))
                     .reshape(bins + Shape{x.dim(1)})};
  })[0];
  return {channels_first(pooled).cast(n.input(0).dtype())};
}

// Reads `planes` [batch, groups, channels, pixels] at `places`, one [batch, groups, 1, samples] for each axis.
// Beyond the image there are zeros.
Term interpolate(const Node& n, Term planes, const Shape& image, const Terms& places) {
  Term sum;
  for (size_t corner = 0; corner < size_t{1} << image.size(); ++corner) {
    Tap tap{n.index(0), planes.like(1)};
    for (size_t axis = 0; axis < image.size(); ++axis) {
      const Term pixel = map(Fn::Floor, places[axis]) + static_cast<double>(corner >> axis & 1);
      const Term inside = (pixel > -1) & (pixel < n.index(image[axis]).cast(pixel.dtype()));
      tap.index = tap.index * n.index(image[axis]) + where(inside, pixel, pixel.like(0)).cast(DType::Int64);
      tap.weight = tap.weight * where(inside, 1 - map(Fn::Abs, places[axis] - pixel), pixel.like(0));
    }
    const Term indices = tap.index.broadcast(planes.dims(0, 3) + Shape{tap.index.dim(3)});
    const Term part = make(ir::GatherElements{3}, {planes, indices}) * tap.weight;
    sum = sum ? sum + part : part;
  }
  return sum;
}

Terms deform_conv(const Node& n) {
  const Term x = n.input(0, 3, 5).widened();
  const Term weights = n.input(1, x.rank(), x.rank()).widened();
  const int axes = x.rank() - 2;
  const ir::Window window = window_of(n, axes);
  const Shape kernel = spatial_sizes(weights);
  const Shape sizes = spatial_sizes(convolve(n, x, weights));
  const int64_t groups = n.integer("group", 1);
  const Shape lead{x.dim(0), n.integer("offset_group", 1)};
  const Shape flat = lead + Shape{1, product(kernel + sizes)};
  const Term offsets =
      n.shaped(n.input(2), Shape{lead[0], lead[1] * product(kernel) * axes} + sizes, "the tensor of offsets")
          .widened()
          .reshape(lead + kernel + Shape{axes} + sizes);
  Terms places;
  for (int axis = 0; axis < axes; ++axis) {
    const Term regular = (n.iota(kernel[axis]) * n.index(window.dilations[axis])).along(axis, 2 * axes) +
                         (n.iota(sizes[axis]) * n.index(window.strides[axis]) - n.index(window.before[axis]))
                             .along(axes + axis, 2 * axes);
    places.push_back((offsets.at(2 + axes, axis) + regular.cast(x.dtype())).reshape(flat));
  }
  const Term planes = x.reshape(lead + Shape{floor_div(x.dim(1), lead[1]), product(spatial_sizes(x))});
  Term samples = interpolate(n, planes, spatial_sizes(x), places);
  if (n.has(4)) samples = samples * n.input(4).widened().reshape(flat);
  const Dim depth = weights.dim(1) * product(kernel);
  Term y = matmul(weights.reshape({groups, floor_div(weights.dim(0), groups), depth}),
                  samples.reshape({x.dim(0), groups, depth, product(sizes)}))
               .reshape(Shape{x.dim(0), weights.dim(0)} + sizes);
  if (n.has(3)) y = y + n.shaped(n.input(3), {y.dim(1)}, "the bias").widened().along(1, y.rank());
  return {y.cast(n.input(0).dtype())};
}

// Takes the maximum of each of `bins` runs of the first axis of x, from `start` to `end`. A run without pixels gives 0.
Term max_of_bins(const Node& n, Term x, Term start, Term end, Dim bins) {
  const auto rounded = [](Term place) { return map(Fn::Sign, place) * map(Fn::Floor, map(Fn::Abs, place) + 0.5); };
  const Term first = rounded(start);
  const Term width = map(Fn::Max, rounded(end) - first + 1, first.like(1)) / n.index(bins).cast(first.dtype());
  const Term bin = n.iota(bins).cast(first.dtype()).along(0, 4);
  const Term pixel = n.iota(x.dim(0)).cast(first.dtype()).along(1, 4) - first;
  const Term inside = (map(Fn::Floor, bin * width) <= pixel) & (pixel < map(Fn::Ceil, (bin + 1) * width));
  const Term largest = where(inside, x.unsqueeze(0), x.like(-INFINITY)).reduce(Reduction::Max, {1});
  return where(inside.with_rank(4).reduce(Reduction::Max, {1}), largest, x.like(0)).squeeze(1);
}

Terms max_roi_pool(const Node& n) {
  const Term images = channels_last(n.input(0, 4, 4));
  const Term boxes = n.shaped(n.input(1), {n.input(1, 2, 2).dim(0), 5}, "the tensor of boxes").widened();
  if (n.integers("pooled_shape").empty()) fail("the attribute 'pooled_shape' is empty");
  const Ints bins = per_axis(n, "pooled_shape", 2, 1);
  const Term pooled = repeat(n.builder(), boxes.dim(0), {}, [&](Dim turn, const Terms&) {
    const Term box = boxes.at(0, turn) * n.real("spatial_scale", 1);
    const Term image = images.gather(0, boxes.at(0, turn).at(0, 0).cast(DType::Int64));
    const Term rows = max_of_bins(n, image, box.at(0, 2), box.at(0, 4), bins[0]);
    return Terms{max_of_bins(n, rows.move_axis(1, 0), box.at(0, 1), box.at(0, 3), bins[1])};
  })[0];
  return {pooled.transpose({0, 3, 2, 1})};
}

constexpr Operator kSamplingOperators[] = {
    {"DeformConv", 19, deform_conv},
    {"MaxRoiPool", 1, max_roi_pool},
    {"RoiAlign", 10, roi_align},
};

}  // namespace

std::span<const Operator> sampling_operators() { return kSamplingOperators; }

}  // namespace ranvier::onnx
