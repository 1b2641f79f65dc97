// Transcendental functions of vectors, each good to a few units in the last place, or of 1 where it says so.
#pragma once

#include <numbers>

#include "kernels/logistic.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {

// For x <= 0. Results that would be subnormal are 0.
HWY_INLINE Vec flushed_exp(Vec x) { return split_exp(at_least(x, splat(-88)), zero()).value(); }

// e^x * 2^64, for x <= 0. It is normal wherever e^x is not 0, so only the caller's last product rounds to a subnormal.
inline constexpr int kLiftBits = 64;
inline constexpr float kUnlift = 0x1p-64F;
inline constexpr float kLeastLifted = -132.4F;  // Where n is -191, and the result 0.
HWY_INLINE Vec lifted_exp(Vec x) { return split_exp(at_least(x, splat(kLeastLifted)), splat(kLiftBits)).value(); }

// Large results are worked out at a quarter of their size, so that they overflow only when they should.
// AVX-512 has an instruction for that.
HWY_INLINE Vec exp(Vec x) {
#if HWY_TARGET == HWY_AVX3
  const Exponential parts = split_exp(at_most(at_least(x, splat(kLeastLifted)), splat(89)), zero());
  return Vec{_mm512_maskz_scalef_ps(0xFFFF, hn::Add(parts.fraction, splat(1)).raw, parts.n.raw)};
#else
  const auto is_small = hn::Lt(x, zero());
  const Vec bounded = at_most(at_least(x, splat(kLeastLifted)), splat(89));
  const Exponential e = split_exp(bounded, hn::IfThenElse(is_small, splat(kLiftBits), splat(-2)));
  return hn::Mul(e.value(), hn::IfThenElse(is_small, splat(kUnlift), splat(4)));
#endif
}

// e^min(x, 88) - 1
HWY_INLINE Vec expm1(Vec x) {
  const Exponential e = split_exp(at_most(at_least(x, splat(-88)), splat(88)), zero());
  return hn::MulAdd(e.scale, e.fraction, hn::Sub(e.scale, splat(1)));
}

HWY_INLINE Vec tanh(Vec x) {
  const Vec e = expm1(hn::Add(x, x));
  return hn::Div(e, hn::Add(e, splat(2)));
}

// log(1 + t) = 2 atanh(s) for s = t / (2 + t), and here s <= 1/3.
HWY_INLINE Vec softplus(Vec x) {
  const Vec t = hn::Mul(lifted_exp(hn::Neg(hn::Abs(x))), splat(kUnlift));
  const Vec inverse = hn::Div(splat(1), hn::Add(t, splat(2)));
  const Vec s = hn::Mul(t, inverse);
  const Vec series = polynomial(hn::Mul(s, s), 2, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9, 2.0F / 11, 2.0F / 13);
  return hn::MulAdd(t, hn::Mul(inverse, series), at_least(x, zero()));
}

// For x <= 0. Results that would be subnormal are 0.
HWY_INLINE Vec flushed_exp2(Vec x) {
  const Vec rounder = splat(0x1.8p23F + Format::kExponentBias);
  const Vec bounded = at_least(x, splat(-Format::kExponentBias));
  const Vec shifted = hn::Add(bounded, rounder);
  const Vec fraction = hn::Sub(bounded, hn::Sub(shifted, rounder));
  const Vec scale = hn::BitCast(Floats(), hn::ShiftLeft<Format::kFractionBits>(hn::BitCast(Ints(), shifted)));
  return hn::Mul(scale,
                 polynomial(fraction, 1, 0.693146978F, 0.24022242F, 0.0555073375F, 0.00967151667F, 0.00132647387F));
}

// The chance that a standard normal variable exceeds |x|, within 1e-7. Its logarithm is nearly a parabola, so a
// polynomial fitted to that needs no division. It falls all the way to 14, where the result is 0.
HWY_INLINE Vec normal_tail(Vec x) {
  const Vec a = at_most(hn::Abs(x), splat(14));
  const Vec square = hn::Mul(a, a);
  const Vec even = polynomial(square, -1, -0.459165048F, 0.00732996828F, -8.60551443e-5F, -9.86978089e-7F);
  const Vec odd = polynomial(square, -1.15110893F, -0.0526560953F, -0.000362805641F, 1.74706752e-5F);
  return flushed_exp2(hn::MulAdd(odd, a, even));
}

// Near 0, where 1 - 2 * tail would lose its digits, the Taylor series takes over.
HWY_INLINE Vec erf(Vec x) {
  const Vec series = polynomial(hn::Mul(x, x), 1, -1.0F / 3, 1.0F / 10, -1.0F / 42, 1.0F / 216, -1.0F / 1320);
  const Vec near = hn::Mul(hn::Mul(x, splat(2 * std::numbers::inv_sqrtpi_v<float>)), series);
  const Vec tail = normal_tail(hn::Mul(x, splat(std::numbers::sqrt2_v<float>)));
  const Vec far = hn::CopySign(hn::NegMulAdd(tail, splat(2), splat(1)), x);
  return hn::IfThenElse(hn::Lt(hn::Abs(x), splat(0.5F)), near, far);
}

HWY_INLINE Vec gelu(Vec x) {
  const Vec tail = normal_tail(x);
  return hn::Mul(x, hn::IfThenElse(hn::Lt(x, zero()), tail, hn::Sub(splat(1), tail)));
}

HWY_INLINE Vec gelu_tanh(Vec x) {
  constexpr float kScale = 2 * std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
  return over_logistic(x, hn::Mul(x, polynomial(hn::Mul(x, x), -kScale, -kScale * 0.044715F)));
}

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
