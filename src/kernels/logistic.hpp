// The heart of the exponential, and the sigmoid, in either arithmetic.
#pragma once

#include <numbers>

#include "kernels/arithmetic.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {

// c0 + x * (c1 + x * (...))
template <class... Rest>
HWY_INLINE Vec polynomial(Vec x, float c0, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return splat(c0);
  } else {
    return mul_add(polynomial(x, rest...), x, splat(c0));
  }
}

// ln 2 is in two parts, so that the first's product with an exponent is exact. e^r = 1 + r + r^2 * series(r).
struct Format {
#ifdef HALFPIXEL_FLOAT16
  using Bits = hn::Repartition<int16_t, Floats>;
  static constexpr int kFractionBits = 10;
  static constexpr int kExponentBias = 15;
  static constexpr float kLn2[2] = {0.6875F, 0.00564718F};
  static constexpr float kNegligiblePower = -9;  // Of e, beside 1.
  static constexpr int kSigmoidBits = 0;

  static HWY_INLINE Vec series(Vec r, Vec /*square*/) { return polynomial(r, 0.5039F, 0.1677F); }
#else
  using Bits = Ints;
  static constexpr int kFractionBits = 23;
  static constexpr int kExponentBias = 127;
  static constexpr float kLn2[2] = {0.693145752F, 1.42860677e-6F};
  static constexpr float kNegligiblePower = -40;
  static constexpr int kSigmoidBits = 32;

  // In Estrin's order, whose chain is shorter than Horner's, and which copies fewer constants on Arm.
  static HWY_INLINE Vec series(Vec r, Vec square) {
    const Vec upper = mul_add(square, splat(1.0F / 720), polynomial(r, 1.0F / 24, 1.0F / 120));
    return mul_add(square, upper, polynomial(r, 1.0F / 2, 1.0F / 6));
  }
#endif
};

// e^x * 2^bias = scale * (1 + fraction), where scale is 2^(n + bias) for the nearest power 2^n. That must be a normal
// exponent, or the one below, which has the bits of 0, or the one above, which has those of infinity. For float32 with
// no bias, -88.3 < x < 89.
struct Exponential {
  Vec scale;
  Vec fraction;
  Vec n;

  HWY_INLINE Vec value() const { return mul_add(scale, fraction, scale); }
};

HWY_INLINE Exponential split_exp(Vec x, Vec bias) {
  // Adding 1.5 * 2^kFractionBits rounds to an integer, and leaves the result's exponent in the low bits.
  const Vec rounder = add(splat((3 << (Format::kFractionBits - 1)) + Format::kExponentBias), bias);
  const Vec shifted = mul_add(x, splat(std::numbers::log2e_v<float>), rounder);
  const Vec n = sub(shifted, rounder);
  // r = x - n * ln 2, and |r| <= ln 2 / 2.
  const Vec r = mul_add(n, splat(-Format::kLn2[1]), mul_add(n, splat(-Format::kLn2[0]), x));
  const Vec scale = hn::BitCast(Floats(), hn::ShiftLeft<Format::kFractionBits>(hn::BitCast(Format::Bits(), shifted)));
  const Vec square = mul(r, r);
  return {scale, mul_add(square, Format::series(r, square), r), n};
}

// (1 + e^y) / 2^kBits, or infinity where that is near the largest number.
template <int kBits>
HWY_INLINE Vec logistic_divisor(Vec y) {
  constexpr float kOverflowing = (Format::kExponentBias + 1 + kBits) * std::numbers::ln2_v<float>;
  const Vec power = at_most(at_least(y, splat(Format::kNegligiblePower)), splat(kOverflowing));
  const Exponential e = split_exp(power, splat(-kBits));
  return mul_add(e.scale, add(e.fraction, splat(1)), splat(1.0F / (int64_t{1} << kBits)));
}

// Both sides of the quotient are scaled down, so that the divisor stays finite while the result is subnormal.
HWY_INLINE Vec sigmoid(Vec x) {
  return div(splat(1.0F / (int64_t{1} << Format::kSigmoidBits)), logistic_divisor<Format::kSigmoidBits>(negated(x)));
}

// x / (1 + e^y), which is x * sigmoid(-y).
HWY_INLINE Vec over_logistic(Vec x, Vec y) { return div(x, logistic_divisor<0>(y)); }

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
