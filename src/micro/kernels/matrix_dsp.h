/* The functions of matrix.h with the DSP extension, in three instructions for four products.
 *
 * Two channels share each halfword of weights: b is its upper byte, and a + 128 its lower. SMLAD on the halfwords as
 * they are gives 256 * sum(b x) + sum((a + 128) x), and on their lower bytes it gives the second term alone. So the
 * difference has b's sum, as long as that fits 24 bits, and a's needs only the correction -128 * sum(x).
 *
 * A step is four words: the first two channels' weights 0 and 2, their weights 1 and 3, and the same for the other two.
 * The vector is read in whole words, and what lies past its end meets halfwords of 0. */
#ifndef HALFPIXEL_MICRO_MATRIX_DSP_H
#define HALFPIXEL_MICRO_MATRIX_DSP_H

#include "micro/kernels/panels.h"

#if defined(HP_HAS_DSP) && defined(__ARM_FEATURE_UNALIGNED)
#define HP_HAS_MATRIX
#include <arm_acle.h>

/* The most products of two int8, in whole pairs of steps, whose sum fits 24 bits. */
enum { kHpMostPairedDepth = 504 };

static inline struct HpVector hp_vector(const void* values, int32_t length) {
  const int8_t* x = (const int8_t*)values;
  const int8_t* const words_end = x + (length & ~3);
  uint32_t total = (uint32_t)(length & ~3) * (uint32_t)-128;
  for (; x != words_end; x += 4) total = __usada8((uint32_t)*(const HpUnalignedWord*)x ^ 0x80808080U, 0, total);
  for (int32_t i = 0; i < (length & 3); ++i) total += (uint32_t)x[i];
  const struct HpVector vector = {(const int8_t*)values, length, (int32_t)(total * (uint32_t)-128)};
  return vector;
}

/* clang-format off */
#define HP_PAIRED_STEP               \
  "   ldr r12, [r1], #4\n"           \
  "   ldm r0!, {r7-r10}\n"           \
  "   sxtb16 r11, r12\n"             \
  "   sxtb16 r12, r12, ror #8\n"     \
  "   smlad r4, r7, r11, r4\n"       \
  "   smlad r4, r8, r12, r4\n"       \
  "   smlad r6, r9, r11, r6\n"       \
  "   smlad r6, r10, r12, r6\n"      \
  "   .irp word, r7, r8, r9, r10\n"  \
  "   uxtb16 \\word, \\word\n"       \
  "   .endr\n"                       \
  "   smlad r3, r7, r11, r3\n"       \
  "   smlad r3, r8, r12, r3\n"       \
  "   smlad r5, r9, r11, r5\n"       \
  "   smlad r5, r10, r12, r5\n"

/* One stretch of the depth. The assembly code reads the members by their places, and advances the first two. */
struct HpStretch {
  const HpWord* from;
  HpWord* to;
  const HpWord* to_end;
  int32_t skip; /* The bytes of each panel that lie outside it. */
  int32_t bytes; /* Of x, in whole words. */
  int32_t correction;
};

/* It needs all fourteen registers, so it is a whole function. The sums of lower bytes are r3 and r5, and those of
 * halfwords r4 and r6. All four start from the correction. x is r1, and ends at r2. An odd number of steps enters the
 * loop in its middle. */
static HP_NEVER_INLINE __attribute__((naked)) void hp_add_stretch(HP_UNUSED const int8_t* weights,
                                                                  HP_UNUSED const int8_t* x_end,
                                                                  HP_UNUSED struct HpStretch* stretch) {
  __asm__(
      "   push {r4-r11, lr}\n"
      "   mov lr, r2\n"
      "   mov r2, r1\n"
      "1: ldrd r7, r3, [lr, #16]\n"
      "   mov r4, r3\n"
      "   mov r5, r3\n"
      "   mov r6, r3\n"
      "   subs r1, r2, r7\n"
      "   lsls r7, r7, #30\n"
      "   bcs 3f\n"
      "2:"
          HP_PAIRED_STEP
      "3:"
          HP_PAIRED_STEP
      "   cmp r1, r2\n"
      "   bne 2b\n"
      "   ldm lr, {r1, r7, r11, r12}\n"
      "   add r0, r0, r12\n"
      "   ldm r1!, {r8-r10, r12}\n"
      "   subs r4, r4, r3\n"
      "   subs r6, r6, r5\n"
      "   add r3, r3, r8\n"
      "   add r4, r9, r4, asr #8\n"
      "   add r5, r5, r10\n"
      "   add r6, r12, r6, asr #8\n"
      "   stm r7!, {r3-r6}\n"
      "   strd r1, r7, [lr]\n"
      "   cmp r7, r11\n"
      "   blo 1b\n"
      "   pop {r4-r11, pc}");
}
/* clang-format on */

static HP_NEVER_INLINE void hp_add_product(const int8_t* weights, const struct HpVector* x, int32_t count,
                                           const HpWord* from, HpWord* to) {
  const int32_t depth = hp_whole_words(x->length);
  for (int32_t done = 0; done < depth; done += kHpMostPairedDepth, from = to) {
    const int32_t bytes = hp_min(kHpMostPairedDepth, depth - done), skip = kHpPanelChannels * (depth - bytes);
    struct HpStretch stretch = {from, to, to + count, skip, bytes, done == 0 ? x->correction : 0};
    hp_add_stretch(weights + kHpPanelChannels * done, x->values + done + bytes, &stretch);
  }
}

#endif

#endif
