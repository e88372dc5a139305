// Fourier transforms, windows and mel filters.
#include <complex>
#include <numbers>

#include "onnx/ops/callback.h"
#include "onnx/ops/family.h"

namespace ranvier::onnx {
namespace {

using Complex = std::complex<double>;

// Mixed-radix Cooley-Tukey. `roots` are those of the whole transform, whose length is `stride` times this one's.
void transform(const Complex* in, int64_t stride, std::span<Complex> out, const std::vector<Complex>& roots,
               std::vector<Complex>& scratch) {
  const int64_t length = std::ssize(out);
  if (length == 1) {
    out[0] = *in;
    return;
  }
  int64_t radix = 2;
  while (length % radix != 0) radix = radix * radix > length ? length : radix + 1;
  const int64_t part = length / radix;
  for (int64_t i = 0; i < radix; ++i)
    transform(in + i * stride, stride * radix, out.subspan(i * part, part), roots, scratch);
  for (int64_t k = 0; k < part; ++k) {
    for (int64_t i = 0; i < radix; ++i) scratch[i] = out[i * part + k];
    for (int64_t bin = k; bin < length; bin += part) {
      Complex sum = scratch[0];
      for (int64_t i = 1; i < radix; ++i) sum += scratch[i] * roots[i * bin % length * stride];
      out[bin] = sum;
    }
  }
}

// Of x [..., length, 1 or 2], as float64 [..., length, 2]. The inverse is not scaled.
Term fourier(const Node& n, Term x, bool inverse) {
  n.require(either(equal(x.dim(-1), 1), equal(x.dim(-1), 2)), "the last size must be 1 or 2, but it is {}",
            {x.dim(-1)});
  const auto run = [inverse](const std::vector<Tensor>& inputs, StringPool&) {
    const Tensor& signals = inputs[0];
    const int64_t length = signals.shape[signals.rank() - 2];
    std::vector<Complex> roots(length);
    std::vector<Complex> scratch(length);
    for (int64_t i = 0; i < length; ++i) roots[i] = std::polar(1.0, (inverse ? 2 : -2) * std::numbers::pi * i / length);
    // Exact, so that the middle bin of a real signal is real, and its phase does not hang on a rounding.
    if (length % 2 == 0 && length > 0) roots[length / 2] = -1;
    const Tensor spectra = Tensor::allocate(DType::Float64, signals.shape);
    for (int64_t at = 0; at < signals.count() / 2; at += length) {
      transform(signals.as<Complex>() + at, 1, std::span(spectra.as<Complex>() + at, length), roots, scratch);
    }
    return std::vector{spectra};
  };
  const Term pairs = x.cast(DType::Float64).pad(-1, 0, 2 - x.dim(-1));
  return call(n, {pairs}, {DType::Float64}, run)[0].reshape(x.dims(0, -1) + Shape{2});
}

Term one_side(Term spectrum) {
  return spectrum.slice(-2, 0, min(floor_div(spectrum.dim(-2), 2) + 1, spectrum.dim(-2)));
}

Terms dft(const Node& n) {
  const Term given = n.input(0, 2);
  const int64_t axis = given.axis(n.has(2) ? n.constant_integer(2) : n.integer("axis", n.version() < 20 ? 1 : -2));
  if (axis == given.rank() - 1)
    fail<ShapeError>("the last axis holds real and imaginary parts, and cannot be transformed");
  const bool inverse = n.flag("inverse");
  const bool onesided = n.flag("onesided");
  Term x = given.move_axis(axis, -2).cast(DType::Float64);
  const Dim length = n.has(1) ? n.size(1, {1, kSizeRange.high}) : inverse && onesided ? (x.dim(-2) - 1) * 2 : x.dim(-2);
  x = x.pad(-2, 0, length - x.dim(-2));
  if (inverse && onesided) {
    // Each bin that has a mirror image counts twice, and those beyond the middle not at all.
    const Term bins = n.iota(length).unsqueeze(1);
    const Term twice = bins + bins;
    x = x * ((twice <= n.index(length)).cast(x.dtype()) + ((bins > 0) & (twice < n.index(length))).cast(x.dtype()));
  }
  Term y = fourier(n, x, inverse);
  if (onesided) y = inverse ? y.slice(-1, 0, 1) : one_side(y);
  if (inverse) y = y / n.index(length).cast(y.dtype());
  return {y.move_axis(-2, axis).cast(given.dtype())};
}

Terms stft(const Node& n) {
  const Term given = n.input(0, 2, 3);
  const Term signal = given.rank() == 2 ? given.unsqueeze(2) : given;
  const Dim step = n.size(1, {1, kSizeRange.high});
  const Dim length = n.has(3) ? n.size(3, {1, kSizeRange.high}) : n.has(2) ? n.input(2, 1, 1).dim(0) : signal.dim(1);
  const Term starts = n.iota(max(floor_div(signal.dim(1) - length, step) + 1, 0)) * n.index(step);
  Term frames = signal.gather(1, starts.unsqueeze(1) + n.iota(length)).cast(DType::Float64);
  if (n.has(2)) frames = frames * n.shaped(n.input(2), {length}, "the window").cast(DType::Float64).unsqueeze(1);
  const Term y = fourier(n, frames, false);
  return {(n.flag("onesided", true) ? one_side(y) : y).cast(signal.dtype())};
}

Terms cosine_window(const Node& n, double constant, double first, double second) {
  const Dim size = n.size(0, kSizeRange);
  const Term period = n.index(n.flag("periodic", true) ? size : size - 1).cast(DType::Float64);
  const Term phase = n.iota(size).cast(DType::Float64) * (2 * std::numbers::pi) / period;
  const Term window = constant - map(Fn::Cos, phase) * first + map(Fn::Cos, phase * 2) * second;
  return {window.cast(n.dtype("output_datatype", DType::Float32))};
}

Terms hann_window(const Node& n) { return cosine_window(n, 0.5, 0.5, 0); }
Terms blackman_window(const Node& n) { return cosine_window(n, 0.42, 0.5, 0.08); }

Terms hamming_window(const Node& n) {
  if (n.version() < 29) return cosine_window(n, 25.0 / 46, 21.0 / 46, 0);
  return cosine_window(n, n.real("alpha", 0.54F), n.real("beta", 0.46F), 0);
}

Terms mel_weight_matrix(const Node& n) {
  const Dim filters = n.size(0, kSizeRange);
  const Dim length = n.size(1, kSizeRange);
  const auto real = [&](Dim size) { return n.index(size).cast(DType::Float64); };
  // The mel scale, without its constant factor.
  const auto mel = [&](size_t index) { return map(Fn::Log1p, n.scalar(index).cast(DType::Float64) / 700); };
  const Term mels = n.iota(filters + 2).cast(DType::Float64) * ((mel(4) - mel(3)) / real(filters + 2)) + mel(3);
  const Term edges = map(Fn::Floor, map(Fn::Expm1, mels) * 700 * real(length + 1) / n.scalar(2).cast(DType::Float64));
  const Term low = edges.slice(0, 0, filters);
  const Term peak = edges.slice(0, 1, filters);
  const Term high = edges.slice(0, 2, filters);
  const Term bin = n.iota(floor_div(length, 2) + 1).cast(DType::Float64).unsqueeze(1);
  const Term slope = where(bin < peak, (bin - low) / (peak - low), (high - bin) / (high - peak));
  const Term weights =
      where(map(Fn::Equal, bin, peak), bin.like(1), where((low < bin) & (bin < high), slope, bin.like(0)));
  return {weights.cast(n.dtype("output_datatype", DType::Float32))};
}

constexpr Operator kSignalOperators[] = {
    {"BlackmanWindow", 17, blackman_window},    {"DFT", 17, dft},
    {"HammingWindow", 17, hamming_window},      {"HannWindow", 17, hann_window},
    {"MelWeightMatrix", 17, mel_weight_matrix}, {"STFT", 17, stft},
};

}  // namespace

std::span<const Operator> signal_operators() { return kSignalOperators; }

}  // namespace ranvier::onnx
