/* From sums of products to bytes. */
#ifndef HALFPIXEL_MICRO_RESCALE_H
#define HALFPIXEL_MICRO_RESCALE_H

#include "arith/fixed_point.h"
#include "micro/kernels/floats.h"

/* The most channels whose sums are held at once, for each of kHpPixels pixels. The assembly code counts on it. */
enum { kHpChunk = 32 };

enum HpRounding {
  kHpTwice,     /* hp_scale() */
  kHpTwiceDown, /* The same, where every exponent is negative and no mantissa is below 2^30. */
  kHpFloatEven,
  kHpWide, /* A sum of 64 bits by a mantissa of 15, rounded once. Only hp_finish_wide() has it. */
  kHpNone  /* The results are the sums, as int32. */
};

/* The lists have an entry for each output channel, and enough more to fill a vector. The bounds do not include the zero
 * point. Assembly code reads the members by their places. */
struct HpRescale {
  const int32_t* biases;
  const int32_t* mantissas;
  const int8_t* exponents;
  const float* factors; /* For kHpFloatEven, in place of those two. */
  int32_t rounding, low, high, zero_point;
};

/* These clamp to a signed number of so many bits. Compilers miss SSAT in loops. */
#ifdef HP_HAS_DSP
#define HP_SATURATE(a, bits) __asm__("ssat %0, #" #bits ", %1" : "=r"(a) : "r"(a))
#else
#define HP_SATURATE(a, bits) ((a) = hp_within(a, -(1 << ((bits) - 1)), (1 << ((bits) - 1)) - 1))
#endif
static inline HP_ALWAYS_INLINE int32_t hp_within_8(int32_t a) {
  HP_SATURATE(a, 8);
  return a;
}
static inline HP_ALWAYS_INLINE int32_t hp_within_16(int32_t a) {
  HP_SATURATE(a, 16);
  return a;
}
static inline HP_ALWAYS_INLINE int32_t hp_within_17(int32_t a) {
  HP_SATURATE(a, 17);
  return a;
}

/* hp_multiply_q31() for a mantissa m from 2^30 up. That is 2^31 + (int32_t)(2 * m) / 2, so one SMMLAR does it. */
static inline HP_ALWAYS_INLINE int32_t hp_times_mantissa(int32_t a, int32_t mantissa) {
#ifdef HP_HAS_DSP
  __asm__("smmlar %0, %0, %1, %0" : "+r"(a) : "r"((uint32_t)mantissa << 1));
  return a;
#else
  return hp_multiply_q31(a, mantissa);
#endif
}

/* hp_scale() for a negative exponent, whose shift then needs only 32 bits, and whose mantissa is never 0. */
static inline int32_t hp_scale_down(int32_t a, int32_t mantissa, int32_t exponent) {
  const int32_t product = hp_times_mantissa(a, mantissa);
  return (((product + (product >> 31)) >> ~exponent) + 1) >> 1;
}

static inline HP_ALWAYS_INLINE int32_t hp_scale_quickly(int32_t a, struct HpMultiplier m) {
  return m.exponent < 0 ? hp_scale_down(a, m.mantissa, m.exponent) : hp_scale(a, m);
}

/* For `count` channels of one pixel. */
static HP_NEVER_INLINE void hp_rescale_each(const struct HpRescale* r, int32_t channel, int32_t count,
                                            const int32_t* sums, uint8_t* out) {
  const int32_t low = r->low, high = r->high, zero_point = r->zero_point;
  const int32_t* bias = r->biases + channel;
  const uint8_t* const end = out + count;
  if (r->rounding == kHpFloatEven) {
    for (const float* factor = r->factors + channel; out != end;) {
      const float scaled = (float)hp_wrapping_add(*sums++, *bias++) * *factor++;
      *out++ = (uint8_t)(hp_round_even(hp_limit(scaled, (float)low, (float)high)) + zero_point);
    }
  } else {
    const int32_t* mantissa = r->mantissas + channel;
    const int8_t* exponent = r->exponents + channel;
    if (r->rounding == kHpTwiceDown) {
      while (out != end) {
        const int32_t scaled = hp_scale_down(hp_wrapping_add(*sums++, *bias++), *mantissa++, *exponent++);
        *out++ = (uint8_t)(hp_within(scaled, low, high) + zero_point);
      }
    }
    while (out != end) {
      const struct HpMultiplier multiplier = {*mantissa++, *exponent++};
      *out++ = (uint8_t)(hp_within(hp_scale(hp_wrapping_add(*sums++, *bias++), multiplier), low, high) + zero_point);
    }
  }
}

#endif
