/* An LSTM cell in integers, which gives the same bits as TensorFlow Lite's. Freestanding C99.
 *
 * The input and the state h are int8, so their products with the weights are int32 sums. Those are scaled to 16 bits
 * with 3 before the point, and sigmoid or tanh takes them to Q15. The memory c has 16 bits too. */
#ifndef HALFPIXEL_ARITH_LSTM_H
#define HALFPIXEL_ARITH_LSTM_H

#include "arith/elementary.h"

enum { kHpGateIntegerBits = 3, kHpOneQ15 = 32767 };

/* The constants of hp_exp() and hp_reciprocal_1p(), rounded to 16 bits. */
enum { kHpAtCentreQ15 = 28918, kHpThirdQ15 = 10923, kHpLineStartQ13 = 23130, kHpLineSlopeQ13 = -15420 };
/* e^-(1/4), e^-(1/2), ..., e^-8. The next is 0. */
enum { kHpPowerCountQ15 = 6 };
static const int16_t kHpPowersQ15[kHpPowerCountQ15] = {25520, 19875, 12055, 4435, 600, 11};

struct HpLstmGate {
  struct HpMultiplier for_input;
  struct HpMultiplier for_state;
  struct HpMultiplier for_peephole;
  struct HpMultiplier for_norm;
  int32_t flat_variance; /* Stands in for a variance below 1. */
};

struct HpLstmCell {
  int32_t memory_integer_bits; /* From 0 to 6. */
  int32_t memory_limit;        /* On its magnitude; 32768 for none. */
  struct HpMultiplier for_output;
  int32_t output_zero_point;
};

static inline int32_t hp_clamp(int64_t a, int32_t low, int32_t high) {
  if (a > high) return high;
  return a < low ? low : (int32_t)a;
}

static inline int32_t hp_saturate_16(int64_t a) { return hp_clamp(a, INT16_MIN, INT16_MAX); }

static inline int32_t hp_multiply_q15(int32_t a, int32_t b) { return (a * b + (1 << 14)) >> 15; }

/* As hp_exp(), in Q15, for a < 0 of 16 bits with so many before the point. */
static inline int32_t hp_exp_16(int32_t a, int32_t integer_bits) {
  const int32_t quarter = 1 << (13 - integer_bits);
  const int32_t rest = (a & (quarter - 1)) - quarter;
  const int32_t quarters = (rest - a) / quarter;
  const int32_t x = rest * (1 << integer_bits) + (1 << 12);
  const int32_t x2 = hp_multiply_q15(x, x);
  const int32_t x3 = hp_multiply_q15(x2, x);
  const int32_t x4 = hp_multiply_q15(x2, x2);
  const int32_t tail = hp_shift_right(hp_multiply_q15(hp_shift_right(x4, 2) + x3, kHpThirdQ15) + x2, 1);
  int32_t result = hp_saturate_16(kHpAtCentreQ15 + hp_multiply_q15(kHpAtCentreQ15, x + tail));
  for (int32_t bit = 0; bit < kHpPowerCountQ15; ++bit) {
    if (((quarters >> bit) & 1) != 0) result = hp_multiply_q15(result, kHpPowersQ15[bit]);
  }
  return quarters >> kHpPowerCountQ15 != 0 ? 0 : result;
}

/* 2 / (1 + e^-|a|) in Q13, by the steps of hp_reciprocal_1p(). */
static inline int32_t hp_twice_sigmoid_16(int32_t a, int32_t integer_bits) {
  const int32_t half = (hp_exp_16(a < 0 ? a : -a, integer_bits) + kHpOneQ15 + 1) / 2;
  int32_t x = kHpLineStartQ13 + hp_multiply_q15(half, kHpLineSlopeQ13);
  for (int32_t step = 0; step < 3; ++step) x += 4 * hp_multiply_q15(x, (1 << 13) - hp_multiply_q15(half, x));
  return x;
}

/* These two give Q15. */
static inline int32_t hp_sigmoid_16(int32_t a) {
  if (a == 0) return 1 << 14;
  const int32_t upper = hp_saturate_16((int64_t)2 * hp_twice_sigmoid_16(a, kHpGateIntegerBits));
  return a > 0 ? upper : kHpOneQ15 - upper;
}

static inline int32_t hp_tanh_16(int32_t a, int32_t integer_bits) {
  if (a == 0) return 0;
  const int32_t upper = hp_saturate_16((int64_t)4 * (hp_twice_sigmoid_16(a, integer_bits + 1) - (1 << 13)));
  return a > 0 ? upper : -upper;
}

/* A gate before its function, from the products of its weights with the input, with h and with c. */
static inline int16_t hp_lstm_gate(const struct HpLstmGate* gate, int32_t input, int32_t state, int32_t peephole) {
  int32_t sum = hp_saturate_16(hp_scale(input, gate->for_input));
  sum = hp_saturate_16((int64_t)sum + hp_scale(state, gate->for_state));
  return (int16_t)hp_saturate_16((int64_t)sum + hp_scale(peephole, gate->for_peephole));
}

/* Layer normalisation of a whole gate, in place. The mean, and what is divided by the deviation, are in Q10. */
static inline void hp_lstm_normalize(const struct HpLstmGate* gate, const int16_t* weights, const int32_t* bias,
                                     int16_t* values, int32_t count) {
  int64_t sum = 0;
  int64_t squares = 0;
  for (int32_t i = 0; i < count; ++i) {
    sum += values[i];
    squares += (int64_t)values[i] * values[i];
  }
  const int64_t mean = sum * 1024 / count;
  const int32_t variance = (int32_t)((squares * ((1 << 20) / count) - mean * mean) / (1 << 20));
  const struct HpMultiplier inverse = hp_inverse_sqrt(variance < 1 ? gate->flat_variance : variance);
  for (int32_t i = 0; i < count; ++i) {
    const int64_t normal = hp_scale(values[i] * 1024 - (int32_t)mean, inverse);
    const int32_t weighted = (int32_t)(uint32_t)(normal * weights[i] + bias[i]);
    values[i] = (int16_t)hp_saturate_16(hp_scale(hp_shift_right(weighted, 10), gate->for_norm));
  }
}

/* kept * memory + taken * candidate, where the three gates are in Q15. */
static inline int16_t hp_lstm_memory(const struct HpLstmCell* cell, int32_t memory, int32_t kept, int32_t taken,
                                     int32_t candidate) {
  const int32_t added = hp_shift_right(taken * candidate, 15 + cell->memory_integer_bits);
  const int32_t sum = hp_saturate_16((int64_t)hp_shift_right(kept * memory, 15) + added);
  return (int16_t)hp_clamp(sum, -cell->memory_limit, cell->memory_limit);
}

/* shown * tanh(memory), where the gate is in Q15. */
static inline int8_t hp_lstm_output(const struct HpLstmCell* cell, int32_t memory, int32_t shown) {
  const int64_t scaled = hp_scale(shown * hp_tanh_16(memory, cell->memory_integer_bits), cell->for_output);
  return (int8_t)hp_clamp(scaled + cell->output_zero_point, INT8_MIN, INT8_MAX);
}

#endif
