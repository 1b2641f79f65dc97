/* The arithmetic of arith/lstm.h, as passes over lists of int16. Each list has room for whole vectors of eight. A
 * header for an instruction set may come first and define HP_HAS_LSTM_CELL and the same five functions. */
#ifndef HALFPIXEL_MICRO_LSTM_CELL_H
#define HALFPIXEL_MICRO_LSTM_CELL_H

#include "arith/lstm.h"
#include "micro/kernels/packed_table.h"
#include "micro/kernels/rescale.h"

#ifndef HP_HAS_LSTM_CELL

/* hp_shift_right() for a shift above 0, and a magnitude of at most 2^30. */
static inline HP_ALWAYS_INLINE int32_t hp_round_off(int32_t a, int32_t shift) {
  return (a + (a >> 31) + (1 << (shift - 1))) >> shift;
}

/* Adds one of the terms of hp_lstm_gate() to each value. */
static HP_NEVER_INLINE void hp_add_scaled(const HpWord* sums, struct HpMultiplier m, int32_t count,
                                          HpHalfword* values) {
  const HpWord* const end = sums + count;
  if (m.exponent < 0) {
    do {
      *values = (int16_t)hp_within_16(*values + hp_scale_down(*sums, m.mantissa, m.exponent));
    } while (++values, ++sums != end);
  } else {
    do {
      const int32_t scaled = hp_multiply_q31((int32_t)((uint32_t)*sums << m.exponent), m.mantissa);
      *values = (int16_t)hp_within_16(*values + hp_within_17(scaled));
    } while (++values, ++sums != end);
  }
}

/* In these two, the table has hp_twice_sigmoid_16() of each magnitude, with kHpGateIntegerBits. */
static HP_NEVER_INLINE void hp_sigmoids(struct HpPackedTable table, int32_t count, HpHalfword* values) {
  const HpHalfword* const end = values + count;
  for (; !kHpHasSigmoidTable && values != end; ++values) *values = (int16_t)hp_sigmoid_16(*values);
  for (; values != end; ++values) {
    const int32_t a = *values, upper = hp_within_16(2 * hp_entry(table, a < 0 ? -a : a));
    *values = (int16_t)(a < 0 ? kHpOneQ15 - upper : upper);
  }
}

static HP_NEVER_INLINE void hp_tanhs(struct HpPackedTable table, int32_t integer_bits, int32_t count,
                                     HpHalfword* values) {
  const int32_t shift = integer_bits + 1 - kHpGateIntegerBits;
  const HpHalfword* const end = values + count;
  if (!kHpHasSigmoidTable || shift < 0) {
    for (; values != end; ++values) *values = (int16_t)hp_tanh_16(*values, integer_bits);
  }
  for (; values != end; ++values) {
    const int32_t a = *values, magnitude = hp_within_17((a < 0 ? -a : a) << shift);
    const int32_t upper = hp_within_16(4 * (hp_entry(table, magnitude) - (1 << 13)));
    *values = (int16_t)(a < 0 ? -upper : upper);
  }
}

/* hp_lstm_memory(). The new c replaces the candidates too. */
static HP_NEVER_INLINE void hp_update_memory(const struct HpLstmCell* cell, const HpHalfword* kept,
                                             const HpHalfword* taken, HpHalfword* candidates, int32_t count,
                                             HpHalfword* c) {
  const int32_t shift = 15 + cell->memory_integer_bits;
  const int32_t low = -cell->memory_limit, high = hp_min(cell->memory_limit, INT16_MAX);
  for (const HpHalfword* const end = c + count; c != end; ++c, ++candidates) {
    const int32_t sum = hp_round_off(*kept++ * *c, 15) + hp_round_off(*taken++ * *candidates, shift);
    *c = *candidates = (int16_t)hp_within(sum, low, high);
  }
}

/* hp_lstm_output(), from the gates and tanh(c). */
static HP_NEVER_INLINE void hp_show_memory(const struct HpLstmCell* cell, const HpHalfword* gates,
                                           const HpHalfword* squashed, int32_t count, int8_t* out) {
  const struct HpMultiplier m = cell->for_output;
  const int32_t zero_point = cell->output_zero_point;
  for (const int8_t* const end = out + count; out != end; ++out) {
    const int32_t scaled = hp_within_16(hp_scale_quickly(*gates++ * *squashed++, m));
    *out = (int8_t)hp_within_8(scaled + zero_point);
  }
}

#endif

#endif
