/* The first half of SVDF: its state of int16 drops the oldest step, and takes on the new sums. It may work in place. */
#ifndef HALFPIXEL_MICRO_SVDF_SHIFT_H
#define HALFPIXEL_MICRO_SVDF_SHIFT_H

#include "micro/kernels/rescale.h"

struct HpSvdfShift {
  int32_t filters, length;
  struct HpMultiplier multiplier;
};

static HP_NEVER_INLINE void hp_svdf_shift(const struct HpSvdfShift* op, const struct HpTensor* t, uint8_t* arena,
                                          int32_t row) {
  const struct HpSvdfShift f = *op;
  const HpWord* x = (const HpWord*)hp_input(&t[1], arena, row);
  const HpHalfword* before = (const HpHalfword*)hp_input(&t[2], arena, row);
  HpHalfword* const state = (HpHalfword*)hp_output(&t[0], arena, row);
  HpHalfword* const newest = state + f.length - f.filters;
  hp_copy((uint8_t*)state, (const uint8_t*)(before + f.filters), 2 * (f.length - f.filters));
  for (int32_t i = 0; i < f.filters; ++i) {
    newest[i] = (int16_t)hp_within_16(hp_scale_quickly(x[i], f.multiplier));
  }
}

#endif
