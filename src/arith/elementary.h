/* Elementary functions in fixed point, which give the same bits as TensorFlow Lite's. Freestanding C99.
 * A number in Qn is an int32_t with n bits after the point. hp_multiply_q31() takes Qm and Qn to Q(m + n - 31). */
#ifndef HALFPIXEL_ARITH_ELEMENTARY_H
#define HALFPIXEL_ARITH_ELEMENTARY_H

#include "arith/fixed_point.h"

enum { kHpSqrtHalfQ31 = 1518500250 };

/* a * 2^shift, saturated. */
static inline int32_t hp_shift_left(int32_t a, int32_t shift) {
  const int64_t wide = a * ((int64_t)1 << shift);
  if (wide > INT32_MAX) return INT32_MAX;
  return wide < INT32_MIN ? INT32_MIN : (int32_t)wide;
}

/* How far a positive number must move left to lie in [2^30, 2^31). */
static inline int32_t hp_headroom(int32_t a) {
  int32_t shift = 0;
  while ((a >> (30 - shift)) == 0) ++shift;
  return shift;
}

/* e^a in Q31, for a <= 0 in Q26. */
static inline int32_t hp_exp(int32_t a) {
  /* e^-(1/4), e^-(1/2), e^-1, ..., e^-16 */
  static const int32_t kPowers[] = {1672461947, 1302514674, 790015084, 290630308, 39332535, 720401, 242};
  const int32_t at_centre = 1895147668; /* e^-(1/8) */
  const int32_t third = 715827883;
  const int32_t quarter = 1 << 24;

  /* a = rest - quarters / 4, with the rest in [-1/4, 0), where four terms of the series about -1/8 are enough. */
  const int32_t rest = (a & (quarter - 1)) - quarter;
  const int32_t quarters = (rest - a) / quarter;
  const int32_t x = rest * 32 + (1 << 28);
  const int32_t x2 = hp_multiply_q31(x, x);
  const int32_t x3 = hp_multiply_q31(x2, x);
  const int32_t x4 = hp_multiply_q31(x2, x2);
  const int32_t tail = hp_shift_right(hp_multiply_q31(hp_shift_right(x4, 2) + x3, third) + x2, 1);
  int32_t result = at_centre + hp_multiply_q31(at_centre, x + tail);
  if (a == 0) return INT32_MAX;
  for (int32_t bit = 0; bit < 7; ++bit) {
    if (((quarters >> bit) & 1) != 0) result = hp_multiply_q31(result, kPowers[bit]);
  }
  return result;
}

/* 1 / (1 + a), for a in [0, 1), both in Q31: three of Newton's steps in Q29, from the line 48/17 - 32/17 * half. */
static inline int32_t hp_reciprocal_1p(int32_t a) {
  const int32_t half = (int32_t)(((int64_t)a + INT32_MAX + 1) / 2);
  int32_t x = 1515870810 + hp_multiply_q31(half, -1010580540);
  for (int32_t step = 0; step < 3; ++step) {
    x += hp_shift_left(hp_multiply_q31(x, (1 << 29) - hp_multiply_q31(half, x)), 2);
  }
  return hp_shift_left(x, 1);
}

/* 1 / a, for a positive integer. */
static inline struct HpMultiplier hp_reciprocal(int32_t a) {
  const int32_t headroom = hp_headroom(a);
  const struct HpMultiplier result = {hp_reciprocal_1p(((a << headroom) - (1 << 30)) * 2), headroom - 30};
  return result;
}

/* 1 / sqrt(a), for an integer; 1 if a is 0. Five of Newton's steps in Q28, on a times a power of 4 in [1/4, 1).
 * The mantissa may be below 2^30. */
static inline struct HpMultiplier hp_inverse_sqrt(int32_t a) {
  struct HpMultiplier result = {INT32_MAX, 0};
  int32_t exponent = -11;
  int32_t x = 1 << 28;
  if (a <= 1) return result;
  for (; a >= 1 << 29; a /= 4) --exponent;
  for (; a < 1 << 27; a *= 4) ++exponent;
  for (int32_t step = 0; step < 5; ++step) {
    const int32_t cube = hp_shift_left(hp_multiply_q31(hp_multiply_q31(x, x), x), 6);
    x = hp_shift_left(hp_multiply_q31(3 << 27, x) - hp_multiply_q31(hp_shift_right(a >> 1, 1), cube), 3);
  }
  result.mantissa = hp_multiply_q31(x, kHpSqrtHalfQ31) << (exponent > 0 ? exponent : 0);
  result.exponent = exponent > 0 ? 0 : exponent;
  return result;
}

/* log(a) in Q26, for a >= 1 in Q19. With a = r * 2^power, where the power is an odd number of quarters and r is near
 * 2^-(1/4), it is a ratio of polynomials in r plus a multiple of log 2. */
static inline int32_t hp_log(int32_t a) {
  const int32_t log_2 = 1488522236;
  const int32_t centre = 1805811301; /* 2^-(1/4) */

  /* Of the two ways to bring a into [2^-(1/2), 1), with a factor of sqrt(2) or without, one overflows. */
  const int32_t headroom = hp_headroom(a);
  const int32_t reduced_headroom = hp_headroom(hp_multiply_q31(a, kHpSqrtHalfQ31));
  const int32_t with_factor = hp_shift_left(hp_multiply_q31(a << headroom, kHpSqrtHalfQ31), 1);
  const int32_t without = hp_shift_left(a, reduced_headroom);
  const int32_t r = with_factor < without ? with_factor : without;
  const int32_t quarters = reduced_headroom > headroom ? 45 - 4 * headroom : 47 - 4 * headroom;

  const int32_t mean = (int32_t)(((int64_t)r + centre + 1) / 2);
  const int32_t q = 2 * (r - centre);
  const int32_t q2 = hp_multiply_q31(q, q);
  const int32_t above = hp_multiply_q31(q, r) + hp_multiply_q31(hp_multiply_q31(q, q2), 117049297);
  const int32_t below =
      hp_multiply_q31(mean, 1057819769 + q + hp_multiply_q31(127690142, q2)) + hp_multiply_q31(638450708, q);
  const int32_t ratio = hp_multiply_q31(hp_shift_right(above, 6), hp_reciprocal_1p(below));
  return hp_shift_left(hp_multiply_q31(quarters * (1 << 23), log_2) + ratio, 1);
}

/* A function of an int16_t, by straight lines between 513 samples that are 128 apart. */
static inline int16_t hp_interpolate(const int16_t* samples, int32_t a) {
  const int16_t* left = samples + 256 + (a >> 7);
  return (int16_t)(left[0] + (((int16_t)(left[1] - left[0]) * (a & 127) + 64) >> 7));
}

#endif
