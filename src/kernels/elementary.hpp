// Logarithms, and the circular and hyperbolic functions, of vectors. Each is good to a few units in the last place.
#pragma once

#include <cmath>

#include "kernels/math.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {

inline constexpr float kHalfPi = std::numbers::pi_v<float> / 2;
inline constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

// A positive, finite x is fraction * 2^exponent, with the fraction between sqrt(1/2) and sqrt(2).
struct Scientific {
  Vec fraction;
  Vec exponent;
};

HWY_INLINE Scientific scientific(Vec x) {
  const auto is_subnormal = hn::Lt(x, splat(std::numeric_limits<float>::min()));
  const auto bits = hn::BitCast(Ints(), hn::IfThenElse(is_subnormal, hn::Mul(x, splat(0x1p24F)), x));
  const auto exponent = hn::ShiftRight<23>(hn::Sub(bits, hn::BitCast(Ints(), splat(1 / std::numbers::sqrt2_v<float>))));
  return {hn::BitCast(Floats(), hn::Sub(bits, hn::ShiftLeft<23>(exponent))),
          hn::Sub(hn::ConvertTo(Floats(), exponent), hn::IfThenElseZero(is_subnormal, splat(24)))};
}

// log(m) = 2 atanh(s) for s = (m - 1) / (m + 1), and here |s| < 0.172.
HWY_INLINE Vec log(Vec x) {
  const Scientific parts = scientific(x);
  const Vec s = hn::Div(hn::Sub(parts.fraction, splat(1)), hn::Add(parts.fraction, splat(1)));
  const Vec series = polynomial(hn::Mul(s, s), 2, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9);
  const Vec result = hn::MulAdd(parts.exponent, splat(std::numbers::ln2_v<float>), hn::Mul(s, series));
  const Vec otherwise = hn::IfThenElse(hn::Eq(x, zero()), splat(-kInfinity), splat(kNan));
  return hn::IfThenElse(hn::Gt(x, zero()), hn::IfThenElse(hn::Lt(x, splat(kInfinity)), result, x), otherwise);
}

// The second term makes up for the rounding of 1 + x.
HWY_INLINE Vec log1p(Vec x) {
  const Vec sum = hn::Add(x, splat(1));
  const Vec lost = hn::Div(hn::Sub(x, hn::Sub(sum, splat(1))), sum);
  return hn::Add(log(sum), hn::IfThenElseZero(hn::Eq(lost, lost), lost));
}

// Beyond this, the multiple of pi that sine() takes away is no longer exact.
inline constexpr float kLargestReducedAngle = HWY_NATIVE_FMA ? 0x1p19F : 0x1p14F;

// sin(x) = (-1)^n sin(x - n pi), and cos(x) = (-1)^n sin(x - (n - 1/2) pi). Pi is in four parts (Cody and Waite).
template <bool kIsCosine>
HWY_INLINE Vec sine(Vec x) {
  const Vec rounder = splat(0x1.8p23F);
  const Vec offset = splat(kIsCosine ? 0.5F : 0.0F);
  const Vec shifted = hn::Add(hn::MulAdd(x, splat(std::numbers::inv_pi_v<float>), offset), rounder);
  const Vec n = hn::Sub(shifted, rounder);
  const Vec turns = kIsCosine ? hn::Sub(n, offset) : n;
  constexpr double kFirstParts[] = {0x1.92p1, 1015 * 0x1p-20, -700 * 0x1p-31};
  constexpr double kLastPart = std::numbers::pi - kFirstParts[0] - kFirstParts[1] - kFirstParts[2];
  Vec r = x;
  HALFPIXEL_UNROLL
  for (const double part : {kFirstParts[0], kFirstParts[1], kFirstParts[2], kLastPart})
    r = hn::NegMulAdd(turns, splat(static_cast<float>(part)), r);
  const Vec series = polynomial(hn::Mul(r, r), 1, -0.16666657F, 8.33299851e-3F, -1.98045013e-4F, 2.59430048e-6F);
  return hn::Xor(hn::Mul(r, series), hn::BitCast(Floats(), hn::ShiftLeft<31>(hn::BitCast(Ints(), shifted))));
}

// atan(a) = pi/2 - atan(1/a)
HWY_INLINE Vec atan(Vec x) {
  const Vec a = hn::Abs(x);
  const auto is_steep = hn::Gt(a, splat(1));
  const Vec t = hn::IfThenElse(is_steep, hn::Div(splat(1), a), a);
  const Vec angle = hn::Mul(t, polynomial(hn::Mul(t, t), 1, -0.333323916F, 0.199742139F, -0.140413265F, 0.0996846935F,
                                          -0.0602030721F, 0.0247340191F, -0.00482252104F));
  return hn::CopySign(hn::IfThenElse(is_steep, hn::Sub(splat(kHalfPi), angle), angle), x);
}

// Beyond 1/2, acos(a) = 2 asin(sqrt((1 - a) / 2)).
template <bool kIsCosine>
HWY_INLINE Vec arcsine(Vec x) {
  const Vec a = hn::Abs(x);
  const auto is_far = hn::Gt(a, splat(0.5F));
  const Vec t = hn::IfThenElse(is_far, hn::Sqrt(hn::NegMulAdd(a, splat(0.5F), splat(0.5F))), a);
  const Vec angle = hn::Mul(
      t, polynomial(hn::Mul(t, t), 1, 0.166667525F, 0.0749529762F, 0.0454703786F, 0.0241795009F, 0.0421663334F));
  const Vec twice = hn::Add(angle, angle);
  if (!kIsCosine) return hn::CopySign(hn::IfThenElse(is_far, hn::Sub(splat(kHalfPi), twice), angle), x);
  const Vec far = hn::IfThenElse(hn::Lt(x, zero()), hn::Sub(splat(2 * kHalfPi), twice), twice);
  return hn::IfThenElse(is_far, far, hn::Sub(splat(kHalfPi), hn::CopySign(angle, x)));
}

// From the half angle, so that they overflow only when they should: sinh(x) = 2 sinh(x/2) cosh(x/2), and
// cosh(x) = 1 + 2 sinh(x/2)^2.
template <bool kIsCosine>
HWY_INLINE Vec hyperbolic_sine(Vec x) {
  const Vec less_one = expm1(hn::Mul(hn::Abs(x), splat(0.5F)));
  const Vec power = hn::Add(less_one, splat(1));
  const Vec inverse = hn::Div(splat(1), power);
  const Vec twice_sine = hn::MulAdd(less_one, inverse, less_one);
  const Vec sine = hn::Mul(twice_sine, splat(0.5F));
  return kIsCosine ? hn::MulAdd(sine, twice_sine, splat(1)) : hn::CopySign(hn::Mul(sine, hn::Add(power, inverse)), x);
}

// log(1 + near), or log(2 * (1 + a)) where a is so large that its square would overflow.
HWY_INLINE Vec log1p_or_doubled(Vec near, Vec a) {
  const auto is_huge = hn::Gt(a, splat(0x1p30F));
  return hn::Add(log1p(hn::IfThenElse(is_huge, a, near)),
                 hn::IfThenElseZero(is_huge, splat(std::numbers::ln2_v<float>)));
}

HWY_INLINE Vec asinh(Vec x) {
  const Vec a = hn::Abs(x);
  const Vec square = hn::Mul(a, a);
  const Vec near = hn::Add(a, hn::Div(square, hn::Add(hn::Sqrt(hn::Add(square, splat(1))), splat(1))));
  return hn::CopySign(log1p_or_doubled(near, a), x);
}

HWY_INLINE Vec acosh(Vec x) {
  const Vec t = hn::Sub(x, splat(1));
  const Vec near = hn::Add(t, hn::Sqrt(hn::Mul(t, hn::Add(t, splat(2)))));
  return hn::IfThenElse(hn::Lt(t, zero()), splat(kNan), log1p_or_doubled(near, t));
}

HWY_INLINE Vec atanh(Vec x) {
  const Vec a = hn::Abs(x);
  return hn::CopySign(hn::Mul(splat(0.5F), log1p(hn::Div(hn::Add(a, a), hn::Sub(splat(1), a)))), x);
}

// For arguments too rare to be worth vector code: the lanes outside `is_right` become function(a, b).
// Each lane's bits depend on that lane alone, and so not on where a step is divided.
HWY_INLINE Vec mended(Vec result, hn::Mask<Floats> is_right, Vec a, Vec b, float (*function)(float, float)) {
  if (HWY_LIKELY(hn::AllTrue(Floats(), is_right))) return result;
  float firsts[kLanes];
  float seconds[kLanes];
  store(a, firsts);
  store(b, seconds);
  for (int64_t i = 0; i < kLanes; ++i) firsts[i] = function(firsts[i], seconds[i]);
  return hn::IfThenElse(is_right, result, load(firsts));
}

template <bool kIsCosine>
HWY_INLINE Vec sine_of_any(Vec x) {
  return mended(sine<kIsCosine>(x), hn::Not(hn::Gt(hn::Abs(x), splat(kLargestReducedAngle))), x, x,
                [](float angle, float /*unused*/) { return kIsCosine ? std::cos(angle) : std::sin(angle); });
}

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
