/* The functions of products.h with the DSP extension, whose SMLAD adds two products of int16. kHpStep and
 * kHpLanes are 4, kHpPixels is 2, and the depth is a multiple of 8. */
#ifndef HALFPIXEL_MICRO_PRODUCTS_DSP_H
#define HALFPIXEL_MICRO_PRODUCTS_DSP_H

#include "micro/kernels/columns.h"
#include "micro/kernels/rescale.h"

#ifdef HP_HAS_DSP
#define HP_HAS_PRODUCTS
#include <arm_acle.h>

/* Bytes 0 and 2 of a word, or 1 and 3, as two int16. Compilers do not fold the rotation into the intrinsic. */
static inline HP_ALWAYS_INLINE int32_t hp_even_bytes(int32_t word, int is_signed) {
  return is_signed ? __sxtb16(word) : (int32_t)__uxtb16((uint32_t)word);
}
static inline HP_ALWAYS_INLINE int32_t hp_odd_bytes(int32_t word, int is_signed) {
  int32_t pair;
  if (is_signed) {
    __asm__("sxtb16 %0, %1, ror #8" : "=r"(pair) : "r"(word));
  } else {
    __asm__("uxtb16 %0, %1, ror #8" : "=r"(pair) : "r"(word));
  }
  return pair;
}

/* Two words, and steps past them. Being volatile, it also keeps the compiler from loading ahead into registers that it
 * does not have. */
#define HP_LOAD_PAIR(first, second, pointer) \
  __asm__ volatile("ldrd %0, %1, [%2], #8" : "=&r"(first), "=&r"(second), "+r"(pointer) : : "memory")

/* Widens the columns once, for all channels. Each four of the depth become two words for each pixel. */
static HP_NEVER_INLINE const void* hp_prepare(uint8_t* columns, const struct HpColumns* layout, int32_t pixels) {
  const HpWord* first = (const HpWord*)(void*)columns;
  const HpWord* second = first + layout->pitch / 4;
  const HpWord* const end = first + layout->depth / 4;
  HpWord* const widened = (HpWord*)(void*)(columns + (pixels - 1) * layout->pitch + layout->depth);
  HpWord* to = widened;
  if (pixels == 2) {
    do {
      const int32_t a = *first++, b = *second++;
      to[0] = hp_even_bytes(a, 1), to[1] = hp_even_bytes(b, 1);
      to[2] = hp_odd_bytes(a, 1), to[3] = hp_odd_bytes(b, 1);
      to += 4;
    } while (first != end);
  } else {
    do {
      const int32_t a = first[0], b = first[1];
      to[0] = hp_even_bytes(a, 1), to[1] = hp_odd_bytes(a, 1);
      to[2] = hp_even_bytes(b, 1), to[3] = hp_odd_bytes(b, 1);
      to += 4, first += 2;
    } while (first != end);
  }
  return widened;
}

/* The next two need all fourteen registers, so they are whole functions in assembly. They come with the weights in r0,
 * the columns in r1 and their end in r2, and the sums in r3. The end of the sums is on the stack. */
#define HP_DOT_FUNCTION(name)                                                                                     \
  static HP_NEVER_INLINE __attribute__((naked)) void name(HP_UNUSED const int8_t* w, HP_UNUSED const HpWord* x,   \
                                                          HP_UNUSED const HpWord* x_end, HP_UNUSED int32_t* sums, \
                                                          HP_UNUSED const int32_t* sums_end)

/* Two pixels by two channels at a time, whose sums are r3 to r6. */
HP_DOT_FUNCTION(hp_dot_two) {
  __asm__(
      "   push {r1, r3-r11, lr}\n"
      "1: movs r3, #0\n"
      "   movs r4, #0\n"
      "   movs r5, #0\n"
      "   movs r6, #0\n"
      "2: .rept 2\n"
      "   ldm r0!, {r7, r8}\n"
      "   ldm r1!, {r9-r12}\n"
      "   sxtb16 lr, r7\n"
      "   smlad r3, r9, lr, r3\n"
      "   smlad r5, r10, lr, r5\n"
      "   sxtb16 lr, r7, ror #8\n"
      "   smlad r3, r11, lr, r3\n"
      "   smlad r5, r12, lr, r5\n"
      "   sxtb16 lr, r8\n"
      "   smlad r4, r9, lr, r4\n"
      "   smlad r6, r10, lr, r6\n"
      "   sxtb16 lr, r8, ror #8\n"
      "   smlad r4, r11, lr, r4\n"
      "   smlad r6, r12, lr, r6\n"
      "   .endr\n"
      "   cmp r1, r2\n"
      "   bne 2b\n"
      "   ldrd r1, r7, [sp]\n"
      "   ldr r8, [sp, #44]\n"
      "   strd r5, r6, [r7, #128]\n"
      "   stm r7!, {r3, r4}\n"
      "   str r7, [sp, #4]\n"
      "   cmp r7, r8\n"
      "   blo 1b\n"
      "   pop {r1, r3-r11, pc}");
}

/* One pixel by two channels, whose sums are r3 and r4. */
HP_DOT_FUNCTION(hp_dot_one) {
  __asm__(
      "   push {r1, r3-r11, lr}\n"
      "1: movs r3, #0\n"
      "   movs r4, #0\n"
      "2: ldm r0!, {r5-r8}\n"
      "   ldm r1!, {r9-r12}\n"
      "   sxtb16 lr, r5\n"
      "   smlad r3, r9, lr, r3\n"
      "   sxtb16 lr, r6\n"
      "   smlad r4, r9, lr, r4\n"
      "   sxtb16 lr, r5, ror #8\n"
      "   smlad r3, r10, lr, r3\n"
      "   sxtb16 lr, r6, ror #8\n"
      "   smlad r4, r10, lr, r4\n"
      "   sxtb16 lr, r7\n"
      "   smlad r3, r11, lr, r3\n"
      "   sxtb16 lr, r8\n"
      "   smlad r4, r11, lr, r4\n"
      "   sxtb16 lr, r7, ror #8\n"
      "   smlad r3, r12, lr, r3\n"
      "   sxtb16 lr, r8, ror #8\n"
      "   smlad r4, r12, lr, r4\n"
      "   cmp r1, r2\n"
      "   bne 2b\n"
      "   ldrd r1, r7, [sp]\n"
      "   ldr r8, [sp, #44]\n"
      "   stm r7!, {r3, r4}\n"
      "   str r7, [sp, #4]\n"
      "   cmp r7, r8\n"
      "   blo 1b\n"
      "   pop {r1, r3-r11, pc}");
}

static inline void hp_dot(const int8_t* weights, const void* prepared, const struct HpColumns* layout, int32_t count,
                          int32_t pixels, int32_t* sums) {
  const HpWord* x = (const HpWord*)prepared;
  if (pixels == 2) {
    hp_dot_two(weights, x, x + layout->depth, sums, sums + count);
  } else {
    hp_dot_one(weights, x, x + layout->depth / 2, sums, sums + count);
  }
}

static inline HP_ALWAYS_INLINE void hp_add_quad(int32_t* s, const uint8_t* x, int is_signed, const HpWord** w) {
  const int32_t cell = *(const HpUnalignedWord*)x;
  const int32_t x02 = hp_even_bytes(cell, is_signed), x13 = hp_odd_bytes(cell, is_signed);
  int32_t w01, w23;
  HP_LOAD_PAIR(w01, w23, *w);
  __asm__ volatile("smlabb %0, %1, %2, %0" : "+r"(s[0]) : "r"(x02), "r"(w01));
  __asm__ volatile("smlabt %0, %1, %2, %0" : "+r"(s[1]) : "r"(x13), "r"(w01));
  __asm__ volatile("smlatb %0, %1, %2, %0" : "+r"(s[2]) : "r"(x02), "r"(w23));
  __asm__ volatile("smlatt %0, %1, %2, %0" : "+r"(s[3]) : "r"(x13), "r"(w23));
}

static inline HP_ALWAYS_INLINE void hp_dot_quads(const HpWord* w, const uint8_t* x, int is_signed,
                                                 const HpWord* offsets, int32_t taps, int is_nine, int32_t quads,
                                                 int32_t* sums) {
  for (const uint8_t* const last = x + 4 * quads; x != last; x += 4, sums += 4) {
    int32_t s[4] = {0, 0, 0, 0};
    if (is_nine) {
      HP_UNROLL
      for (int32_t tap = 0; tap < 9; ++tap) hp_add_quad(s, x + offsets[tap], is_signed, &w);
    } else {
      const HpWord* offset = offsets;
      do {
        hp_add_quad(s, x + *offset++, is_signed, &w);
      } while (offset != offsets + taps);
    }
    sums[0] = s[0], sums[1] = s[1], sums[2] = s[2], sums[3] = s[3];
  }
}

static HP_NEVER_INLINE void hp_dot_channels(const int16_t* weights, const uint8_t* x, int32_t sign,
                                            const HpWord* offsets, int32_t taps, int32_t count, int32_t pixels,
                                            int32_t* sums) {
  const HpWord* w = (const HpWord*)(const void*)weights;
  const int32_t quads = (count + 3) >> 2;
  for (; pixels > 0; --pixels, offsets += taps, sums += kHpChunk) {
    if (sign == 0) {
      hp_dot_quads(w, x, 0, offsets, taps, 0, quads, sums);
    } else if (taps == 9) {
      hp_dot_quads(w, x, 1, offsets, taps, 1, quads, sums);
    } else {
      hp_dot_quads(w, x, 1, offsets, taps, 0, quads, sums);
    }
  }
}

/* Where the bounds are those of the type, SSAT does the last shift and the clamp. */
static inline HP_ALWAYS_INLINE uint8_t hp_saturated(int32_t a, int32_t mantissa, int32_t shift, int32_t offset,
                                                    int is_signed) {
  a = hp_times_mantissa(a, mantissa);
  __asm__("qadd %0, %1, %2" : "=r"(a) : "r"((a + (a >> 31)) >> shift), "r"(offset));
  if (is_signed) {
    __asm__("ssat %0, #8, %0, asr #1" : "+r"(a));
  } else {
    __asm__("usat %0, #8, %0, asr #1" : "+r"(a));
  }
  return (uint8_t)a;
}

static inline HP_ALWAYS_INLINE void hp_rescale_saturating(const struct HpRescale* r, int32_t channel, int32_t count,
                                                          int has_two, int is_signed, const int32_t* sums, uint8_t* out,
                                                          int32_t stride) {
  const int32_t* biases = r->biases + channel;
  const int32_t* mantissas = r->mantissas + channel;
  const int8_t* exponents = r->exponents + channel;
  const int32_t offset = 2 * r->zero_point + 1;
  const uint8_t* const end = out + count;
  do {
    const int32_t bias = *biases++, shift = ~*exponents++;
    const int32_t factor = *mantissas++;
    if (has_two) out[stride] = hp_saturated(hp_wrapping_add(sums[kHpChunk], bias), factor, shift, offset, is_signed);
    *out++ = hp_saturated(hp_wrapping_add(*sums++, bias), factor, shift, offset, is_signed);
  } while (out != end);
}

static HP_NEVER_INLINE void hp_rescale(const struct HpRescale* r, int32_t channel, int32_t count, int32_t pixels,
                                       const int32_t* sums, uint8_t* out, int32_t stride) {
  const int saturates = r->rounding == kHpTwiceDown && r->high - r->low == 255;
  const int is_signed = r->low + r->zero_point < 0;
  if (saturates && is_signed && pixels == 2) {
    hp_rescale_saturating(r, channel, count, 1, 1, sums, out, stride);
    return;
  }
  for (; pixels > 0; --pixels, sums += kHpChunk, out += stride) {
    if (!saturates) {
      hp_rescale_each(r, channel, count, sums, out);
    } else if (is_signed) {
      hp_rescale_saturating(r, channel, count, 0, 1, sums, out, 0);
    } else {
      hp_rescale_saturating(r, channel, count, 0, 0, sums, out, 0);
    }
  }
}

#endif

#endif
