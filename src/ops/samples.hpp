#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

namespace halfpixel {

// What hp_interpolate() reads.
using Samples = std::array<int16_t, 513>;

// Samples a function between quantised int16 values, as TensorFlow Lite does, with all arithmetic in Real. Each sample
// moves by half of the error that a straight line would make midway to the next.
template <class Real, class Function>
Samples sample(const Function& function, Real input_scale, int32_t input_zero, Real output_scale) {
  const Real first = input_scale * static_cast<Real>(INT16_MIN - input_zero);
  const Real last = input_scale * static_cast<Real>(INT16_MAX - input_zero);
  const Real step = (last - first) / 512;
  const Real per_unit = 65536 / (output_scale * INT16_MAX - output_scale * INT16_MIN);
  const auto scaled = [&](Real x) -> Real { return function(x) * per_unit; };
  // Where the function overflows, the error is NaN.
  const auto narrow = [](Real y) {
    return static_cast<int16_t>(y < INT16_MAX ? std::max<Real>(y, INT16_MIN) : INT16_MAX);
  };

  Samples samples{};
  for (int32_t i = 0; i < 512; ++i) {
    const Real x = first + static_cast<Real>(i) * step;
    const Real here = std::round(scaled(x));
    const Real line = std::round((scaled(first + static_cast<Real>(i + 1) * step) + here) / 2);
    samples[i] = narrow(here - std::round((line - std::round(scaled(x + step / 2))) / 2));
  }
  samples.back() = narrow(std::round(scaled(last)));
  return samples;
}

}  // namespace halfpixel
