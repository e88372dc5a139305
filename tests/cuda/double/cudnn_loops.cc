#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <numeric>

#include "cuda/double/cudnn_records.h"
#include "cuda/double/double.h"
#include "cuda/double/vendor.h"

namespace ranvier::cuda_double {
namespace {

using Sizes = std::vector<int64_t>;

int64_t count_of(const Sizes& sizes, size_t first = 0) {
  return std::accumulate(sizes.begin() + first, sizes.end(), int64_t{1}, std::multiplies());
}

// Gives false after the last position.
bool advance(Sizes& position, const Sizes& sizes) {
  for (size_t axis = sizes.size(); axis-- > 0;) {
    if (++position[axis] < sizes[axis]) return true;
    position[axis] = 0;
  }
  return false;
}

// A tensor on the host, dense, with its second axis moved last.
struct Image {
  explicit Image(const Record& tensor)
      : sizes(tensor.values<int64_t>(CUDNN_ATTR_TENSOR_DIMENSIONS)),
        strides(tensor.values<int64_t>(CUDNN_ATTR_TENSOR_STRIDES)),
        values(count_of(sizes)) {
    std::rotate(sizes.begin() + 1, sizes.begin() + 2, sizes.end());
    std::rotate(strides.begin() + 1, strides.begin() + 2, strides.end());
  }

  // Calls `visit` with each value and its place in device memory.
  void for_each(const std::function<void(double&, int64_t)>& visit) {
    Sizes position(sizes.size());
    for (double& value : values) {
      visit(value, std::inner_product(position.begin(), position.end(), strides.begin(), int64_t{0}));
      advance(position, sizes);
    }
  }

  Sizes spatial() const { return {sizes.begin() + 1, sizes.end() - 1}; }

  Sizes sizes;
  Sizes strides;
  std::vector<double> values;
};

class Tensors {
 public:
  explicit Tensors(const Record& pack)
      : ids_(pack.values<int64_t>(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS)),
        addresses_(pack.values<void*>(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS)) {}

  Image read(const Record& tensor, bool rounds_to_tf32 = false) {
    if (is_virtual(tensor)) return virtual_.at(id_of(tensor));
    Image image(tensor);
    const Numbers numbers = numbers_of(tensor, image, rounds_to_tf32);
    image.for_each([&](double& value, int64_t place) { value = numbers.get(place); });
    return image;
  }

  void write(const Record& tensor, Image image) {
    if (is_virtual(tensor)) {
      virtual_.emplace(id_of(tensor), std::move(image));
      return;
    }
    const Numbers numbers = numbers_of(tensor, image, false);
    image.for_each([&](double& value, int64_t place) { numbers.set(place, value); });
  }

  bool are_all_used() const { return used_ == ids_.size(); }

 private:
  static int64_t id_of(const Record& tensor) { return tensor.value<int64_t>(CUDNN_ATTR_TENSOR_UNIQUE_ID); }
  static bool is_virtual(const Record& tensor) { return tensor.value<char>(CUDNN_ATTR_TENSOR_IS_VIRTUAL) != 0; }

  Numbers numbers_of(const Record& tensor, const Image& image, bool rounds_to_tf32) {
    const size_t index = std::ranges::find(ids_, id_of(tensor)) - ids_.begin();
    if (index == ids_.size()) violation(fmt::format("cuDNN got no address for tensor {}", id_of(tensor)));
    ++used_;
    int64_t extent = 1;
    for (size_t axis = 0; axis < image.sizes.size(); ++axis) extent += (image.sizes[axis] - 1) * image.strides[axis];
    const std::map<cudnnDataType_t, Number> numbers = {
        {CUDNN_DATA_HALF, Number::Float16},
        {CUDNN_DATA_BFLOAT16, Number::BFloat16},
        {CUDNN_DATA_FLOAT, rounds_to_tf32 ? Number::Tf32 : Number::Float32},
        {CUDNN_DATA_DOUBLE, Number::Float64}};
    return {numbers.at(tensor.value<cudnnDataType_t>(CUDNN_ATTR_TENSOR_DATA_TYPE)), addresses_.at(index), extent,
            tensor.value<int64_t>(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT), "a tensor of cuDNN's"};
  }

  Sizes ids_;
  std::vector<void*> addresses_;
  size_t used_ = 0;
  std::map<int64_t, Image> virtual_;
};

// Forwards it adds to `stops` from `image`, and backwards the other way.
void convolve(const Record& window, Image& image, const Image& weights, Image& stops, bool is_backward) {
  if (window.value<cudnnConvolutionMode_t>(CUDNN_ATTR_CONVOLUTION_CONV_MODE) != CUDNN_CROSS_CORRELATION)
    violation("ONNX does not flip its kernels");
  const Sizes strides = window.values<int64_t>(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES);
  const Sizes dilations = window.values<int64_t>(CUDNN_ATTR_CONVOLUTION_DILATIONS);
  const Sizes before = window.values<int64_t>(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS);
  const Sizes kernel = weights.spatial();
  const Sizes positions(stops.sizes.begin(), stops.sizes.end() - 1);
  const int64_t filters = weights.sizes[0];
  const int64_t depth = weights.sizes.back();
  const int64_t filter_stride = count_of(weights.sizes, 1);
  const int64_t filters_of_group = filters / (image.sizes.back() / depth);
  Sizes stop(positions.size());
  Sizes tap(kernel.size());
  double* sums = stops.values.data();
  do {
    const double* tap_weights = weights.values.data();
    do {
      int64_t pixel = stop[0];
      bool is_inside = true;
      for (size_t axis = 0; axis < kernel.size(); ++axis) {
        const int64_t at = stop[1 + axis] * strides[axis] - before[axis] + tap[axis] * dilations[axis];
        is_inside = is_inside && at >= 0 && at < image.sizes[1 + axis];
        pixel = pixel * image.sizes[1 + axis] + at;
      }
      for (int64_t filter = 0; filter < filters && is_inside; ++filter) {
        double* x = &image.values[pixel * image.sizes.back() + filter / filters_of_group * depth];
        const double* weight = tap_weights + filter * filter_stride;
        for (int64_t c = 0; c < depth && is_backward; ++c) x[c] += sums[filter] * weight[c];
        if (!is_backward) sums[filter] += dot(x, weight, depth);
      }
      tap_weights += depth;
    } while (advance(tap, kernel));
    sums += filters;
  } while (advance(stop, positions));
}

void run_pointwise(const Record& operation, Tensors& tensors) {
  Image x = tensors.read(operation.part(CUDNN_ATTR_OPERATION_POINTWISE_XDESC));
  const auto mode = operation.part(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR)
                        .value<cudnnPointwiseMode_t>(CUDNN_ATTR_POINTWISE_MODE);
  Image y(operation.part(CUDNN_ATTR_OPERATION_POINTWISE_YDESC));
  if (mode == CUDNN_POINTWISE_RELU_FWD) {
    std::ranges::transform(x.values, y.values.begin(), [](double value) { return std::max(value, 0.0); });
  } else if (mode == CUDNN_POINTWISE_ADD) {
    const Image b = tensors.read(operation.part(CUDNN_ATTR_OPERATION_POINTWISE_BDESC));
    if (b.sizes != x.sizes && std::ssize(b.values) != b.sizes.back())
      violation("cuDNN's double adds only an image or a bias");
    for (size_t i = 0; i < y.values.size(); ++i) y.values[i] = x.values[i] + b.values[i % b.values.size()];
  } else {
    violation("cuDNN's double has no such pointwise operation");
  }
  tensors.write(operation.part(CUDNN_ATTR_OPERATION_POINTWISE_YDESC), std::move(y));
}

}  // namespace

void run_operations(const Record& graph, const Record& pack, bool rounds_to_tf32) {
  Tensors tensors(pack);
  for (const auto& operation : graph.parts.at(CUDNN_ATTR_OPERATIONGRAPH_OPS)) {
    const auto read = [&](Record::Name name) { return tensors.read(operation->part(name), rounds_to_tf32); };
    if (operation->type == CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR) {
      const Record& result = operation->part(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y);
      Image x = read(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X);
      Image y(result);
      convolve(operation->part(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC), x,
               read(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W), y, false);
      tensors.write(result, std::move(y));
    } else if (operation->type == CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR) {
      const Record& result = operation->part(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX);
      Image dy = read(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY);
      Image dx(result);
      convolve(operation->part(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC), dx,
               read(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W), dy, true);
      tensors.write(result, std::move(dx));
    } else {
      run_pointwise(*operation, tensors);
    }
  }
  if (!tensors.are_all_used()) violation("cuDNN got an address for a tensor that its graph does not have");
}

}  // namespace ranvier::cuda_double
