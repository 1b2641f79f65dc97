/* The functions of matrix.h with Helium. The loop is tail-predicated, so it reads nothing past the vector. */
#ifndef HALFPIXEL_MICRO_MATRIX_HELIUM_H
#define HALFPIXEL_MICRO_MATRIX_HELIUM_H

#include "micro/kernels/panels.h"

#ifdef HP_HAS_HELIUM
#define HP_HAS_MATRIX

static inline struct HpVector hp_vector(const void* values, int32_t length) {
  const struct HpVector vector = {(const int8_t*)values, length, 0};
  return vector;
}

/* VMLADAVA adds to even registers only, so this is a whole function. The vector is r5 and its length r7; the sums go to
 * r12, and r1 counts the channels. */
static HP_NEVER_INLINE __attribute__((naked)) void hp_add_product(HP_UNUSED const int8_t* weights,
                                                                  HP_UNUSED const struct HpVector* x,
                                                                  HP_UNUSED int32_t count, HP_UNUSED const HpWord* from,
                                                                  HP_UNUSED HpWord* to) {
  __asm__(
      "   ldr r12, [sp]\n"
      "   push {r4-r8, r10, lr}\n"
      "   ldrd r5, r7, [r1]\n"
      "   mov r1, r2\n"
      "1: ldm r3!, {r2, r4, r6, r8}\n"
      "   mov r10, r5\n"
      "   dlstp.8 lr, r7\n"
      "2: vldrb.8 q1, [r10], #16\n"
      "   .irp sum, r2, r4, r6, r8\n"
      "   vldrb.8 q0, [r0], #16\n"
      "   vmladava.s8 \\sum, q0, q1\n"
      "   .endr\n"
      "   letp lr, 2b\n"
      "   stm r12!, {r2, r4, r6, r8}\n"
      "   subs r1, r1, #4\n"
      "   bgt 1b\n"
      "   pop {r4-r8, r10, pc}");
}

#endif

#endif
