// The arithmetic of a table of kernels: on float32, or with HALFPIXEL_FLOAT16 on the pairs of float16 that each lane
// then holds (see kernels.hpp). A kernel that uses only these, and not Highway's, serves both.
//
// at_least and at_most pass on a NaN in x, and maximum and minimum one in either operand. greater skips a NaN in x.
#pragma once

#include "kernels/simd.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {

#ifdef HALFPIXEL_FLOAT16

// They are assembly, so that the files need no target of their own. A multiply by lane takes only the first 16
// registers.
#define HALFPIXEL_ARCH ".arch armv8.2-a+fp16\n\t"
#define HALFPIXEL_LANES ".8h"
#define HALFPIXEL_LANE ".h"
#define HALFPIXEL_LANE_REGISTER "x"
#define HALFPIXEL_BINARY(name, instruction)                                                        \
  HWY_INLINE Vec name(Vec a, Vec b) {                                                              \
    asm(HALFPIXEL_ARCH instruction " %0.8h, %1.8h, %2.8h" : "=w"(a.raw) : "w"(a.raw), "w"(b.raw)); \
    return a;                                                                                      \
  }
HALFPIXEL_BINARY(add, "fadd")
HALFPIXEL_BINARY(sub, "fsub")
HALFPIXEL_BINARY(mul, "fmul")
HALFPIXEL_BINARY(div, "fdiv")
HALFPIXEL_BINARY(maximum, "fmax")
HALFPIXEL_BINARY(minimum, "fmin")
HALFPIXEL_BINARY(greater, "fmaxnm")
HALFPIXEL_BINARY(is_above, "fcmgt")
#undef HALFPIXEL_BINARY

inline constexpr float kLowest = -65504;

HWY_INLINE Vec splat(float value) { return Vec(vreinterpretq_f32_f16(vdupq_n_f16(static_cast<float16_t>(value)))); }
HWY_INLINE Vec splat_first(const float* pixel) {
  uint16_t first = 0;
  __builtin_memcpy(&first, pixel, sizeof first);
  return Vec(vreinterpretq_f32_u16(vdupq_n_u16(first)));
}
HWY_INLINE Vec four_lanes(const float* values) {
  return Vec(vreinterpretq_f32_f16(vcombine_f16(vcvt_f16_f32(vld1q_f32(values)), vdup_n_f16(0))));
}
HWY_INLINE Vec mul_add(Vec a, Vec b, Vec sum) {
  asm(HALFPIXEL_ARCH "fmla %0.8h, %1.8h, %2.8h" : "+w"(sum.raw) : "w"(a.raw), "w"(b.raw));
  return sum;
}
HWY_INLINE Vec negated(Vec x) { return hn::Xor(x, splat(-0.0F)); }
HWY_INLINE Vec at_least(Vec x, Vec low) { return maximum(x, low); }
HWY_INLINE Vec at_most(Vec x, Vec high) { return minimum(x, high); }
HWY_INLINE Vec leaky(Vec x, Vec slope) {
  return Vec(vbslq_f32(vreinterpretq_u32_f32(is_above(zero(), x).raw), mul(x, slope).raw, x.raw));
}

#else

#define HALFPIXEL_ARCH ""
#define HALFPIXEL_LANES ".4s"
#define HALFPIXEL_LANE ".s"
#define HALFPIXEL_LANE_REGISTER "w"

inline constexpr float kLowest = std::numeric_limits<float>::lowest();

HWY_INLINE Vec splat(float value) { return hn::Set(Floats(), value); }
HWY_INLINE Vec splat_first(const float* pixel) { return splat(*pixel); }
HWY_INLINE Vec negated(Vec x) { return hn::Neg(x); }
HWY_INLINE Vec add(Vec a, Vec b) { return hn::Add(a, b); }
HWY_INLINE Vec sub(Vec a, Vec b) { return hn::Sub(a, b); }
HWY_INLINE Vec mul(Vec a, Vec b) { return hn::Mul(a, b); }
HWY_INLINE Vec div(Vec a, Vec b) { return hn::Div(a, b); }
HWY_INLINE Vec mul_add(Vec a, Vec b, Vec sum) { return hn::MulAdd(a, b, sum); }
HWY_INLINE Vec greater(Vec so_far, Vec x) { return hn::Max(x, so_far); }
HWY_INLINE Vec leaky(Vec x, Vec slope) { return hn::IfThenElse(hn::Lt(x, zero()), hn::Mul(x, slope), x); }

#if HWY_TARGET != HWY_NEON
HWY_INLINE Vec at_least(Vec x, Vec low) { return hn::Max(low, x); }
HWY_INLINE Vec at_most(Vec x, Vec high) { return hn::Min(high, x); }
HWY_INLINE Vec maximum(Vec a, Vec b) { return hn::IfThenElse(hn::Eq(b, b), at_least(a, b), b); }
HWY_INLINE Vec minimum(Vec a, Vec b) { return hn::IfThenElse(hn::Eq(b, b), at_most(a, b), b); }
#else
HWY_INLINE Vec four_lanes(const float* values) { return load(values); }
HWY_INLINE Vec maximum(Vec a, Vec b) { return Vec(vmaxq_f32(a.raw, b.raw)); }
HWY_INLINE Vec minimum(Vec a, Vec b) { return Vec(vminq_f32(a.raw, b.raw)); }
HWY_INLINE Vec at_least(Vec x, Vec low) { return maximum(x, low); }
HWY_INLINE Vec at_most(Vec x, Vec high) { return minimum(x, high); }
#endif

#endif

HWY_INLINE Vec hard_sigmoid(Vec x, Vec alpha, Vec beta) {
  return at_most(at_least(mul_add(x, alpha, beta), zero()), splat(1));
}

#if HALFPIXEL_ARM64

// These keep the order in which they are written, among themselves and the loads of moves.hpp.
HWY_INLINE Vec add_product(Vec sum, Vec a, Vec b) {
  asm volatile(HALFPIXEL_ARCH "fmla %0" HALFPIXEL_LANES ", %1" HALFPIXEL_LANES ", %2" HALFPIXEL_LANES
               : "+w"(sum.raw)
               : "w"(a.raw), "w"(b.raw));
  return sum;
}

#define HALFPIXEL_BY_LANE(name, instruction)                                                                           \
  template <int kLane>                                                                                                 \
  HWY_INLINE Vec name(Vec sum, Vec x, Vec lanes) {                                                                     \
    asm volatile(HALFPIXEL_ARCH instruction " %0" HALFPIXEL_LANES ", %1" HALFPIXEL_LANES ", %2" HALFPIXEL_LANE "[%c3]" \
                 : "+w"(sum.raw)                                                                                       \
                 : "w"(x.raw), HALFPIXEL_LANE_REGISTER(lanes.raw), "i"(kLane));                                        \
    return sum;                                                                                                        \
  }
HALFPIXEL_BY_LANE(add_lane_product, "fmla")
HALFPIXEL_BY_LANE(subtract_lane_product, "fmls")
#undef HALFPIXEL_BY_LANE

#else

HWY_INLINE Vec add_product(Vec sum, Vec a, Vec b) { return mul_add(a, b, sum); }

#endif

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
