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

// For x >= 0, within 1.5e-7: formula 7.1.26 of Abramowitz and Stegun.
HWY_INLINE Vec erfc(Vec x) {
  const Vec t = hn::Div(splat(1), hn::MulAdd(x, splat(0.3275911F), splat(1)));
  const Vec series = polynomial(t, 0.254829592F, -0.284496736F, 1.421413741F, -1.453152027F, 1.061405429F);
  return hn::Mul(hn::Mul(t, series), flushed_exp(hn::Neg(hn::Mul(x, x))));
}

// Near 0, where 1 - erfc would lose its digits, the Taylor series takes over.
HWY_INLINE Vec erf(Vec x) {
  const Vec series = polynomial(hn::Mul(x, x), 1, -1.0F / 3, 1.0F / 10, -1.0F / 42, 1.0F / 216, -1.0F / 1320);
  const Vec near = hn::Mul(hn::Mul(x, splat(2 * std::numbers::inv_sqrtpi_v<float>)), series);
  const Vec far = hn::CopySign(hn::Sub(splat(1), erfc(hn::Abs(x))), x);
  return hn::IfThenElse(hn::Lt(hn::Abs(x), splat(0.5F)), near, far);
}

HWY_INLINE Vec gelu(Vec x) {
  const Vec tail = hn::Mul(splat(0.5F), erfc(hn::Mul(hn::Abs(x), splat(1 / std::numbers::sqrt2_v<float>))));
  return hn::Mul(x, hn::IfThenElse(hn::Lt(x, zero()), tail, hn::Sub(splat(1), tail)));
}

HWY_INLINE Vec gelu_tanh(Vec x) {
  constexpr float kScale = 2 * std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
  return over_logistic(x, hn::Mul(x, polynomial(hn::Mul(x, x), -kScale, -kScale * 0.044715F)));
}

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
