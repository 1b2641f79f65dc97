// The custom operators that start TensorFlow's models of spoken commands. Their windows and filters are formulas of the
// sizes, in float64, which fold to constants.
#include <bit>
#include <cmath>
#include <numbers>

#include "formats/common/sequences.hpp"
#include "formats/tflite/option_map.hpp"
#include "formats/tflite/rules.hpp"
#include "ops/matmul.hpp"

namespace halfpixel::tflite {
namespace {

using enum Binary::Kind;
using enum Unary::Kind;

Var reals_up_to(Var count) { return count_to(count).as(DType::kFloat64); }

// Each frame has a Hann window, and is filled up to a power of two. (x [samples, channels]) -> [channels, frames, bins]
Results spectrogram(const NodeReader& node) {
  const OptionMap options(node.custom_options());
  const int32_t width = options.integer("window_size");
  if (width < 2 || width > (1 << 30)) throw invalid("its window has {} samples", width);
  node.expect_rank(0, 2, "input");
  const Var x = node.var(0).moved(0, 1).with_trailing_axes(1);
  const Var length = x.ints({std::bit_ceil(static_cast<uint32_t>(width))});
  const Var angles = reals_up_to(x.ints({width})) * (2 * std::numbers::pi / width);
  const Var window = (0.5 - 0.5 * angles.apply(kCos)).as(x.dtype()).resized(0, length);
  const Var framing = join({length, x.ints({options.integer("stride")})});
  const Var parts = x.resized(1, x.size(1) + length - width).apply(Fourier{.one_sided = true}, {framing, window});
  const Var power = (parts * parts).reduced(Reduce::Kind::kSum, {-1}, false);
  return {(options.integer("magnitude_squared") != 0 ? power : power.apply(kSqrt)).id};
}

Var to_mel(Var hertz) { return 1127 * (hertz / 700).apply(kLog1p); }

// Triangles whose peaks lie evenly on the mel scale, between the two limits: [bins, filters].
Var mel_filters(const OptionMap& options, Var bins, Var rate, Var filters) {
  const Var bin = reals_up_to(bins).unsqueezed({1});
  const Var hertz_per_bin = 0.5 * rate.as(bin.dtype()) / (bins - 1).as(bin.dtype());
  const Var low = bin.number(options.integer("lower_frequency_limit"));
  const Var high = bin.number(options.integer("upper_frequency_limit"));
  const Var spacing = (to_mel(high) - to_mel(low)) / (filters + 1).as(bin.dtype());
  const Var peaks_passed = (to_mel(bin * hertz_per_bin) - to_mel(low)) / spacing;
  const Var heights = (1 - (peaks_passed - 1 - reals_up_to(filters)).apply(kAbs)).apply(kMax, bin.number(0));
  return where((1.5 + low / hertz_per_bin).apply(kFloor) <= bin, heights, bin.number(0));
}

// Mel-frequency cepstral coefficients. (powers [channels, frames, bins], the sample rate)
Results cepstrum(const NodeReader& node) {
  constexpr double kLeastEnergy = 1e-12;
  const OptionMap options(node.custom_options());
  const Var x = node.var(0);
  const int32_t count = options.integer("filterbank_channel_count");
  if (count < 1) throw invalid("has {} filters", count);
  const Var filters = mel_filters(options, x.size(-1), x.other(node.list(1)), x.ints({count}));
  const Var energies = x.apply(kSqrt).apply(MatMul{}, {filters.as(x.dtype())}).apply(kMax, x.number(kLeastEnergy));
  const Var orders = reals_up_to(x.ints({options.integer("dct_coefficient_count")}));
  const Var angles = (reals_up_to(x.ints({count})).unsqueezed({1}) + 0.5) * orders * (std::numbers::pi / count);
  return {energies.apply(kLog).apply(MatMul{}, {(angles.apply(kCos) * std::sqrt(2.0 / count)).as(x.dtype())}).id};
}

constexpr Rule kRules[] = {
    {schema::Builtin::CUSTOM, {1}, spectrogram, "AudioSpectrogram"},
    {schema::Builtin::CUSTOM, {2}, cepstrum, "Mfcc"},
};

}  // namespace

std::span<const Rule> sound_rules() { return kRules; }

}  // namespace halfpixel::tflite
