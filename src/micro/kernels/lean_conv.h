/* conv.h in less RAM, for one group: a pixel at a time, whose column is not widened. It has at most kHpChunk outputs,
 * and its weights lie as in panels.h. */
#ifndef HALFPIXEL_MICRO_LEAN_CONV_H
#define HALFPIXEL_MICRO_LEAN_CONV_H

#include "micro/kernels/conv.h"
#include "micro/kernels/dense.h"

static HP_NEVER_INLINE void hp_lean_conv(const struct HpConv* op, const struct HpTensor* t, uint8_t* arena,
                                         int32_t row) {
  void* const out = hp_output(&t[0], arena, row);
  HpWord* const lines = (HpWord*)hp_output(&t[2], arena, 0);
  uint8_t* const column = (uint8_t*)(lines + op->down.kernel);
  const int32_t length = op->down.kernel * op->across.kernel * op->inputs;
  const int has_all_lines = hp_locate_lines(&op->down, &t[1], row, lines);
  int32_t sums[kHpChunk];
  for (int32_t x = 0; x < op->across.output; ++x) {
    hp_gather_columns(op, arena, lines, has_all_lines, x, 1, column);
    if (op->is_unsigned) hp_make_signed(column, length);
    const struct HpVector vector = hp_vector(column, length);
    hp_add_product(op->weights, &vector, op->outputs, kHpZeroSums, sums);
    hp_finish(&op->rescale, 0, op->outputs, 1, sums, out, x * op->outputs, 0);
  }
}

#endif
