#include "kernels/logistic.hpp"
#include "kernels/sweep.hpp"

#ifdef HALFPIXEL_FLOAT16
#include "kernels/float16/conversions.hpp"
#else
#include "kernels/elementary.hpp"
#endif

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {
namespace {

using enum Unary::Kind;

constexpr int64_t kFloatsAhead = 512;

template <Unary::Kind kKind>
HWY_INLINE Vec apply(Vec x, [[maybe_unused]] Vec alpha, [[maybe_unused]] Vec beta) {
  if constexpr (kKind == kNeg) return negated(x);
  if constexpr (kKind == kClamp) return at_most(at_least(x, alpha), beta);
  if constexpr (kKind == kLeakyRelu) return leaky(x, alpha);
  if constexpr (kKind == kHardSigmoid) return hard_sigmoid(x, alpha, beta);
  if constexpr (kKind == kHardSwish) return mul(x, hard_sigmoid(x, alpha, beta));
  if constexpr (kKind == kSigmoid) return sigmoid(x);
  if constexpr (kKind == kSwish) return over_logistic(x, mul(negated(alpha), x));
#ifndef HALFPIXEL_FLOAT16
  if constexpr (kKind == kAbs) return hn::Abs(x);
  if constexpr (kKind == kFloor) return hn::Floor(x);
  if constexpr (kKind == kCeil) return hn::Ceil(x);
  if constexpr (kKind == kRound) return hn::Round(x);
  if constexpr (kKind == kSqrt) return hn::Sqrt(x);
  if constexpr (kKind == kRsqrt) return hn::Div(splat(1), hn::Sqrt(x));
  if constexpr (kKind == kReciprocal) return hn::Div(splat(1), x);
  if constexpr (kKind == kExp) return exp(x);
  if constexpr (kKind == kErf) return erf(x);
  if constexpr (kKind == kTanh) return tanh(x);
  if constexpr (kKind == kSoftplus) return softplus(x);
  if constexpr (kKind == kElu) return hn::IfThenElse(hn::Lt(x, zero()), hn::Mul(alpha, expm1(x)), x);
  if constexpr (kKind == kGelu) return gelu(x);
  if constexpr (kKind == kGeluTanh) return gelu_tanh(x);
  if constexpr (kKind == kSign) return hn::IfThenElse(hn::Gt(hn::Abs(x), zero()), hn::CopySign(splat(1), x), x);
  if constexpr (kKind == kLog) return log(x);
  if constexpr (kKind == kSin || kKind == kCos) return sine_of_any<kKind == kCos>(x);
  if constexpr (kKind == kAsin || kKind == kAcos) return arcsine<kKind == kAcos>(x);
  if constexpr (kKind == kAtan) return atan(x);
  if constexpr (kKind == kSinh || kKind == kCosh) return hyperbolic_sine<kKind == kCosh>(x);
  if constexpr (kKind == kAsinh) return asinh(x);
  if constexpr (kKind == kAcosh) return acosh(x);
  if constexpr (kKind == kAtanh) return atanh(x);
  if constexpr (kKind == kExpm1) return hn::IfThenElse(hn::Gt(x, splat(20)), exp(x), expm1(x));
  if constexpr (kKind == kLog1p) return log1p(x);
#endif
}

#if HWY_TARGET == HWY_AVX3
// x / (1 + 2^t), from a cubic in t's fraction and a reciprocal of 14 bits.
HWY_INLINE Vec over_rough_logistic(Vec x, Vec t) {
  const Vec fraction{_mm512_maskz_reduce_ps(0xFFFF, t.raw, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC)};
  const Vec power{
      _mm512_maskz_scalef_ps(0xFFFF, polynomial(fraction, 1, 0.69511679F, 0.22764499F, 0.07706704F).raw, t.raw)};
  return mul(x, Vec{_mm512_maskz_rcp14_ps(0xFFFF, add(power, splat(1)).raw)});
}

// Each is x * sigmoid(x * s). For GELU, s is a polynomial fitted to |x| < 7, beyond which the sigmoid is 0 or 1.
template <Unary::Kind kKind>
HWY_INLINE Vec apply_roughly(Vec x, [[maybe_unused]] Vec alpha, Vec /*beta*/) {
  constexpr float kToT = -std::numbers::log2e_v<float>;
  if constexpr (kKind == kSwish) {
    return over_rough_logistic(x, mul(x, mul(alpha, splat(kToT))));
  } else {
    const Vec square = hn::Min(mul(x, x), splat(49));
    const Vec s = polynomial(square, kToT * 1.59501577F, kToT * 0.0740112921F, kToT * -0.000703033579F);
    return over_rough_logistic(x, mul(x, s));
  }
}
#endif

// The input may be the output. Of the epilogue, only a residual with every channel applies.
template <Unary::Kind kKind, auto kApply = apply<kKind>>
void map(const Unary& op, Pixels input, const Output& given) {
  const Output out = is_flat(given) && input.stride == given.channels ? flattened(given) : given;
  const Vec alpha = splat(op.alpha);
  const Vec beta = splat(op.beta);
  const Pixels residual = out.epilogue.residual;
  const int64_t last = (out.channels - 1) / kLanes * kLanes;
  const FirstLanes tail(out.channels - last);
  for (int64_t pixel = 0; pixel < out.pixels; ++pixel) {
    const float* from = input.data + pixel * input.stride;
    float* to = out.data + pixel * out.stride;
    int64_t channel = 0;
#if HALFPIXEL_ARM64
    // One vector's chain of operations is too long for these cores to overlap enough of them by themselves.
    if ((kKind == kSigmoid || kKind == kSwish) && residual.data == nullptr) {
      for (float* next = to; channel + 4 * kLanes <= out.channels; channel += 4 * kLanes) {
        Vec values[4];
        load_vectors(from + channel, values);
        HALFPIXEL_UNROLL
        for (Vec& value : values) value = kApply(value, alpha, beta);
        store_run_and_advance<0, 4>(values, next, 4 * kVectorBytes);
      }
    }
#endif
    for (; channel <= last; channel += kLanes) {
      // A long function fills the core's window, which then no longer reaches the next loads by itself.
      if constexpr (HALFPIXEL_X86) {
        __builtin_prefetch(from + channel + kFloatsAhead);
        __builtin_prefetch(to + channel + kFloatsAhead);
      }
      Vec result = kApply(load(from + channel), alpha, beta);
      if (residual.data != nullptr) result = add(result, load(residual.data + pixel * residual.stride + channel));
      if (channel < last) {
        store(result, to + channel);
      } else {
        tail.store(result, to + channel);
      }
    }
  }
}

template <Unary::Kind... kKinds>
Kernels::UnaryKernel choose(Unary::Kind kind) {
  Kernels::UnaryKernel chosen = nullptr;
  ((chosen = kind == kKinds ? map<kKinds> : chosen), ...);
  return chosen;
}

}  // namespace

Kernels::UnaryKernel unary(Unary::Kind kind) {
  if (const auto kernel = choose<kNeg, kClamp, kLeakyRelu, kHardSigmoid, kHardSwish, kSigmoid, kSwish>(kind))
    return kernel;
#ifdef HALFPIXEL_FLOAT16
  return map_as_float32;
#else
  return choose<kAbs, kFloor, kCeil, kRound, kSqrt, kRsqrt, kReciprocal, kExp, kErf, kTanh, kSoftplus, kElu, kGelu,
                kGeluTanh, kSign, kLog, kSin, kCos, kAsin, kAcos, kAtan, kSinh, kCosh, kAsinh, kAcosh, kAtanh, kExpm1,
                kLog1p>(kind);
#endif
}

Kernels::UnaryKernel rough_unary(Unary::Kind kind) {
#if HWY_TARGET == HWY_AVX3
  if (kind == kSwish) return map<kSwish, apply_roughly<kSwish>>;
  if (kind == kGelu) return map<kGelu, apply_roughly<kGelu>>;
#endif
  return unary(kind);
}

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
