// Convolutions and pooling.
#include <cmath>
#include <functional>
#include <limits>

#include "reference/kernels/kernel.h"

namespace ranvier::reference {
namespace {

IntSpan spatial_sizes(const Tensor& image) { return IntSpan(image.shape).subspan(1, image.rank() - 2); }

// A pixel under a window, and the place in the kernel that it meets, each in row-major order.
struct Tap {
  int64_t pixel;
  int64_t place;
};

// One position of a window over one image.
struct Stop {
  int64_t index = 0;        // in row-major order, through all batches
  int64_t first_pixel = 0;  // of its image, through all batches
  std::vector<Tap> taps;    // those inside the image
  double padded_taps = 1;   // the number inside the image and its padding
};

// Moves a window over `image`, once for each pixel of `stops`.
void slide(const Call& call, const ir::Window& window, IntSpan kernel, const Tensor& image, const Tensor& stops,
           const std::function<void(const Stop&)>& visit) {
  const IntSpan sizes = spatial_sizes(image);
  const Extents before = call.sizes(window.before);
  const Extents after = call.sizes(window.after);
  const int64_t per_image = count_of(spatial_sizes(stops));
  Extents position = Extents::filled(sizes.size(), 0);
  Stop stop;
  std::vector<Tap> outer;
  for (; stop.index < stops.shape[0] * per_image; ++stop.index, advance(position, spatial_sizes(stops))) {
    stop.first_pixel = stop.index / per_image * count_of(sizes);
    stop.taps = {{0, 0}};
    stop.padded_taps = 1;
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      const int64_t dilation = window.dilations[axis];
      const int64_t start = position[axis] * window.strides[axis] - before[axis];
      const auto taps_below = [&](int64_t end) {
        return std::clamp<int64_t>(divide_up(end - start, dilation), 0, kernel[axis]);
      };
      stop.padded_taps *= static_cast<double>(taps_below(sizes[axis] + after[axis]));
      outer.swap(stop.taps);
      stop.taps.clear();
      for (const Tap& tap : outer) {
        for (int64_t i = taps_below(0), end = taps_below(sizes[axis]); i < end; ++i) {
          // A pooling kernel may be too large to count, and makes no use of the place.
          const auto place = static_cast<int64_t>(static_cast<uint64_t>(tap.place) * kernel[axis] + i);
          stop.taps.push_back({tap.pixel * sizes[axis] + start + i * dilation, place});
        }
      }
    }
    visit(stop);
  }
}

// A transposed convolution is the same walk, with data flowing from the window's stops to the image under it.
void convolve(const Call& call, const ir::Window& window, int64_t groups, bool transposed) {
  const DType wide = widest_type(call.in(0).dtype);
  const WideOutput result(call.out(), wide);
  if (result.count() == 0) return;
  std::fill_n(result.data, result.bytes(), std::byte{0});
  const Tensor x = converted(call.in(0), wide);
  const Tensor weights = converted(call.in(1), wide);
  const Tensor& image = transposed ? result : x;
  const Tensor& stops = transposed ? x : result;
  const IntSpan kernel = IntSpan(weights.shape).subspan(2);
  const int64_t places = count_of(kernel);
  const int64_t filters = weights.shape[0];
  const int64_t depth = weights.shape[1];
  with_summing_type(wide, [&]<class T>(T) {
    slide(call, window, kernel, image, stops, [&](const Stop& stop) {
      for (int64_t filter = 0; filter < filters; ++filter) {
        T& center = stops.as<T>()[stop.index * filters + filter];
        for (const Tap& tap : stop.taps) {
          T* pixel = image.as<T>() + ((stop.first_pixel + tap.pixel) * groups + filter / (filters / groups)) * depth;
          const T* weight = weights.as<T>() + filter * depth * places + tap.place;
          if (transposed) {
            for (int64_t c = 0; c < depth; ++c) pixel[c] += center * weight[c * places];
          } else {
            T sum = 0;
            for (int64_t c = 0; c < depth; ++c) sum += pixel[c] * weight[c * places];
            center += sum;
          }
        }
      }
    });
  });
  result.store();
}

// The first tap with the largest value, or the first NaN. Null where there is none.
template <class T>
const Tap* find_maximum(const Stop& stop, const T* values, int64_t stride) {
  const Tap* best = nullptr;
  for (const Tap& tap : stop.taps) {
    const T value = values[tap.pixel * stride];
    if (std::isnan(value)) return &tap;
    if (best == nullptr || value > values[best->pixel * stride]) best = &tap;
  }
  return best;
}

template <class T>
T pooled(ir::Pooling pooling, const Stop& stop, const T* values, int64_t stride) {
  using Limits = std::numeric_limits<T>;
  if (pooling == ir::Pooling::Max) {
    const Tap* best = find_maximum(stop, values, stride);
    return best != nullptr ? values[best->pixel * stride] : Limits::has_infinity ? -Limits::infinity() : Limits::min();
  }
  std::conditional_t<std::is_integral_v<T>, uint64_t, T> sum = 0;
  for (const Tap& tap : stop.taps) sum += values[tap.pixel * stride];
  if (pooling == ir::Pooling::Sum || stop.taps.empty()) return static_cast<T>(sum);
  const double count = pooling == ir::Pooling::Mean ? static_cast<double>(stop.taps.size()) : stop.padded_taps;
  return static_cast<T>(sum) / static_cast<T>(std::min(count, 0x1p62));
}

template <class T>
void pool(const ir::Pool& op, const Call& call) {
  const bool gives_positions = op.pooling == ir::Pooling::ArgMax;
  const Tensor x = converted(call.in(0), dtype_of<T>());
  const WideOutput result(call.out(), gives_positions ? DType::Int64 : x.dtype);
  if (result.count() == 0) return;
  const int64_t channels = x.shape.back();
  slide(call, op.window, op.kernel, x, result, [&](const Stop& stop) {
    for (int64_t c = 0; c < channels; ++c) {
      const T* values = x.as<T>() + stop.first_pixel * channels + c;
      if (gives_positions) {
        const Tap* best = find_maximum(stop, values, channels);
        result.as<int64_t>()[stop.index * channels + c] = best != nullptr ? best->pixel : 0;
      } else {
        result.as<T>()[stop.index * channels + c] = pooled(op.pooling, stop, values, channels);
      }
    }
  });
  op.pooling == ir::Pooling::Max ? result.store_saturated() : result.store();
}

}  // namespace

void run(const ir::Conv& op, const Call& call) { convolve(call, op.window, op.groups, false); }
void run(const ir::ConvTranspose& op, const Call& call) { convolve(call, op.window, op.groups, true); }

void run(const ir::Pool& op, const Call& call) {
  is_float(call.in(0).dtype) ? pool<double>(op, call) : pool<int64_t>(op, call);
}

}  // namespace ranvier::reference
