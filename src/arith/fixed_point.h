/* Scaling an integer by a real number with integers alone, as TensorFlow Lite does. This is freestanding C99, so that
 * firmware can share it. It assumes that >> on a negative number keeps the sign. */
#ifndef HALFPIXEL_ARITH_FIXED_POINT_H
#define HALFPIXEL_ARITH_FIXED_POINT_H

#include <stdint.h>

/* mantissa * 2^(exponent - 31), with the mantissa in [2^30, 2^31), or 0. The exponent is from -31 to 30. */
struct HpMultiplier {
  int32_t mantissa;
  int32_t exponent;
};

/* a * b / 2^31, with halves rounded up. They must not both be INT32_MIN. */
static inline int32_t hp_multiply_q31(int32_t a, int32_t b) {
  return (int32_t)(((int64_t)a * b + ((int64_t)1 << 30)) >> 31);
}

/* a / 2^shift, with halves rounded away from zero. */
static inline int32_t hp_shift_right(int32_t a, int32_t shift) {
  return shift == 0 ? a : (int32_t)(((int64_t)a + ((int64_t)1 << (shift - 1)) - (a < 0)) >> shift);
}

/* a * multiplier, rounded twice: after the product and after the shift. A shift to the left wraps. */
static inline int32_t hp_scale(int32_t a, struct HpMultiplier multiplier) {
  const int32_t left = multiplier.exponent > 0 ? multiplier.exponent : 0;
  const int32_t product = hp_multiply_q31((int32_t)((uint32_t)a << left), multiplier.mantissa);
  return hp_shift_right(product, left - multiplier.exponent);
}

#endif
