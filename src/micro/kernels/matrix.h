/* A matrix of int8 times one vector, which is read where it lies. A header for an instruction set may come first and
 * define HP_HAS_MATRIX and the same two functions. */
#ifndef HALFPIXEL_MICRO_MATRIX_H
#define HALFPIXEL_MICRO_MATRIX_H

#include "micro/kernels/panels.h"

#ifndef HP_HAS_MATRIX

static inline struct HpVector hp_vector(const void* values, int32_t length) {
  const struct HpVector vector = {(const int8_t*)values, length, 0};
  return vector;
}

static inline HP_ALWAYS_INLINE void hp_add_terms_of(int32_t value, const int8_t* step, int32_t k, uint32_t* sums) {
  HP_UNROLL
  for (int32_t c = 0; c < kHpPanelChannels; ++c) sums[c] += (uint32_t)(value * hp_panel_weight(step, c, k));
}

/* to = from + weights * x, for `count` channels, which it rounds up to whole panels. It may work in place. */
static HP_NEVER_INLINE void hp_add_product(const int8_t* weights, const struct HpVector* x, int32_t count,
                                           const HpWord* from, HpWord* to) {
  const int32_t rest = x->length % kHpStep;
  const int8_t* const first = x->values;
  const int8_t* const last = first + (x->length - rest);
  for (; count > 0; count -= kHpPanelChannels) {
    uint32_t sums[kHpPanelChannels];
    HP_UNROLL
    for (int32_t c = 0; c < kHpPanelChannels; ++c) sums[c] = (uint32_t)*from++;
    for (const int8_t* value = first; value != last; value += kHpStep, weights += kHpPanelChannels * kHpStep) {
      HP_UNROLL
      for (int32_t k = 0; k < kHpStep; ++k) hp_add_terms_of(value[k], weights, k, sums);
    }
    for (int32_t k = 0; k < rest; ++k) hp_add_terms_of(last[k], weights, k, sums);
    if (rest > 0) weights += kHpPanelChannels * kHpStep;
    HP_UNROLL
    for (int32_t c = 0; c < kHpPanelChannels; ++c) *to++ = (int32_t)sums[c];
  }
}

#endif

#endif
