/* A dense layer of bytes, for one vector a row. Only uint8 needs scratch space, to become int8 in. */
#ifndef HALFPIXEL_MICRO_DENSE_H
#define HALFPIXEL_MICRO_DENSE_H

#include "micro/kernels/matrix.h"
#include "micro/kernels/products.h"

struct HpDense {
  int32_t inputs, outputs, is_unsigned;
  const int8_t* weights;
  struct HpRescale rescale;
};

/* The biases are added with the rescaling. */
static const int32_t kHpZeroSums[kHpChunk] = {0};

static inline struct HpVector hp_dense_input(const struct HpDense* op, const struct HpTensor* t, uint8_t* arena,
                                             int32_t row) {
  const uint8_t* x = (const uint8_t*)hp_input(&t[1], arena, row);
  if (op->is_unsigned) {
    uint8_t* const scratch = arena + t[2].offset;
    hp_copy(scratch, x, op->inputs);
    hp_make_signed(scratch, op->inputs);
    x = scratch;
  }
  return hp_vector(x, op->inputs);
}

static HP_NEVER_INLINE void hp_dense(const struct HpDense* op, const struct HpTensor* t, uint8_t* arena, int32_t row) {
  const struct HpVector x = hp_dense_input(op, t, arena, row);
  void* const out = hp_output(&t[0], arena, row);
  int32_t sums[kHpChunk];
  for (int32_t first = 0; first < op->outputs; first += kHpChunk) {
    const int32_t count = hp_min(kHpChunk, op->outputs - first);
    hp_add_product(op->weights + hp_panel_bytes(x.length, first), &x, count, kHpZeroSums, sums);
    hp_finish(&op->rescale, first, count, 1, sums, out, first, 0);
  }
}

#endif
