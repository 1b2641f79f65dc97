/* A dense layer over a flattened image, which it takes a row at a time. Its sums lie after its result. */
#ifndef HALFPIXEL_MICRO_RUNNING_DENSE_H
#define HALFPIXEL_MICRO_RUNNING_DENSE_H

#include "micro/kernels/dense.h"

struct HpRunningDense {
  struct HpDense dense; /* Its inputs are one row, and it has a matrix for each. */
  int32_t rows;
};

static HP_NEVER_INLINE void hp_running_dense(const struct HpRunningDense* op, const struct HpTensor* t, uint8_t* arena,
                                             int32_t row) {
  const struct HpVector x = hp_dense_input(&op->dense, t, arena, row);
  const int32_t outputs = op->dense.outputs;
  uint8_t* const out = (uint8_t*)hp_output(&t[0], arena, 0);
  HpWord* const sums = (HpWord*)(void*)(out + hp_whole_words(outputs));
  if (row == 0) hp_fill((uint8_t*)sums, 4 * hp_whole_words(outputs), 0);
  hp_add_product(op->dense.weights + row * hp_panel_bytes(x.length, outputs), &x, outputs, sums, sums);
  if (row == op->rows - 1) hp_rescale_each(&op->dense.rescale, 0, outputs, sums, out);
}

#endif
