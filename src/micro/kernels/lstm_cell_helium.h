/* The functions of lstm_cell.h with Helium. VQRDMULH on int16 is hp_multiply_q15(), so computing eight sigmoids takes
 * fewer instructions than looking them up, and there is no table. */
#ifndef HALFPIXEL_MICRO_LSTM_CELL_HELIUM_H
#define HALFPIXEL_MICRO_LSTM_CELL_HELIUM_H

#include "arith/lstm.h"
#include "micro/kernels/packed_table.h"
#include "micro/kernels/rescale_helium.h"

#ifdef HP_HAS_HELIUM
#define HP_HAS_LSTM_CELL

/* hp_exp_16() of -|a|, where a is not 0. */
static inline HP_ALWAYS_INLINE int16x8_t hp_exp_lanes(int16x8_t a, int32_t integer_bits) {
  const int16x8_t negative = vminq_s16(a, vnegq_s16(a));
  const int16x8_t quarters = vshlq_r_s16(vmvnq_s16(negative), integer_bits - 13);
  const int16x8_t x = vsubq_n_s16(vandq_s16(vshlq_r_s16(negative, integer_bits), vdupq_n_s16(8191)), 1 << 12);
  const int16x8_t x2 = vqrdmulhq_s16(x, x);
  const int16x8_t higher = vaddq_s16(vrshrq_n_s16(vqrdmulhq_s16(x2, x2), 2), vqrdmulhq_s16(x2, x));
  const int16x8_t tail = vrshrq_n_s16(vaddq_s16(vqrdmulhq_n_s16(higher, kHpThirdQ15), x2), 1);
  int16x8_t result = vqaddq_n_s16(vqrdmulhq_n_s16(vaddq_s16(x, tail), kHpAtCentreQ15), kHpAtCentreQ15);
  int16x8_t bits = vbrsrq_n_s16(quarters, 16); /* Reversed, so that each in turn is the sign. */
  HP_UNROLL
  for (int32_t bit = 0; bit < kHpPowerCountQ15; ++bit) {
    result = vqrdmulhq_m_n_s16(result, result, kHpPowersQ15[bit], vcmpltq_n_s16(bits, 0));
    bits = vshlq_n_s16(bits, 1);
  }
  return vdupq_m_n_s16(result, 0, vcmpneq_n_s16(bits, 0));
}

/* hp_twice_sigmoid_16(). */
static inline HP_ALWAYS_INLINE int16x8_t hp_twice_sigmoid_lanes(int16x8_t a, int32_t integer_bits) {
  const int16x8_t half = vaddq_n_s16(vshrq_n_s16(hp_exp_lanes(a, integer_bits), 1), 1 << 14);
  int16x8_t x = vaddq_n_s16(vqrdmulhq_n_s16(half, kHpLineSlopeQ13), kHpLineStartQ13);
  HP_UNROLL
  for (int32_t step = 0; step < 3; ++step) {
    const int16x8_t error = vsubq_s16(vdupq_n_s16(1 << 13), vqrdmulhq_s16(half, x));
    x = vmlaq_n_s16(x, vqrdmulhq_s16(x, error), 4);
  }
  return x;
}

static HP_NEVER_INLINE void hp_sigmoids(HP_UNUSED struct HpPackedTable table, int32_t count, HpHalfword* values) {
  for (; count > 0; count -= 8, values += 8) {
    const int16x8_t a = vldrhq_s16((const int16_t*)values);
    const int16x8_t upper = vqshlq_n_s16(hp_twice_sigmoid_lanes(a, kHpGateIntegerBits), 1);
    const int16x8_t result = vsubq_m_s16(upper, vdupq_n_s16(kHpOneQ15), upper, vcmpltq_n_s16(a, 0));
    vstrhq_s16((int16_t*)values, vdupq_m_n_s16(result, 1 << 14, vcmpeqq_n_s16(a, 0)));
  }
}

static HP_NEVER_INLINE void hp_tanhs(HP_UNUSED struct HpPackedTable table, int32_t integer_bits, int32_t count,
                                     HpHalfword* values) {
  for (; count > 0; count -= 8, values += 8) {
    const int16x8_t a = vldrhq_s16((const int16_t*)values);
    const int16x8_t upper = vqshlq_n_s16(vsubq_n_s16(hp_twice_sigmoid_lanes(a, integer_bits + 1), 1 << 13), 2);
    const int16x8_t sign = vminq_s16(vmaxq_s16(a, vdupq_n_s16(-1)), vdupq_n_s16(1));
    vstrhq_s16((int16_t*)values, vmulq_s16(upper, sign));
  }
}

/* hp_scale(). */
static inline HP_ALWAYS_INLINE int32x4_t hp_scale_any_lanes(int32x4_t a, struct HpMultiplier m) {
  return m.exponent < 0 ? hp_scale_lanes(a, m) : vqrdmulhq_n_s32(vshlq_r_s32(a, m.exponent), m.mantissa);
}

/* The lower half of each lane is that lane, saturated. */
static inline HP_ALWAYS_INLINE int32x4_t hp_narrow_lanes(int32x4_t a) {
  return vreinterpretq_s32_s16(vqmovnbq_s32(vreinterpretq_s16_s32(a), a));
}

/* The sums too have room for whole vectors. */
static HP_NEVER_INLINE void hp_add_scaled(const HpWord* sums, struct HpMultiplier m, int32_t count,
                                          HpHalfword* values) {
  for (; count > 0; count -= 4, sums += 4, values += 4) {
    const int32x4_t scaled = hp_scale_any_lanes(vldrwq_s32((const int32_t*)sums), m);
    vstrhq_s32((int16_t*)values, hp_narrow_lanes(vqaddq_s32(scaled, vldrhq_s32((const int16_t*)values))));
  }
}

static inline HP_ALWAYS_INLINE int32x4_t hp_product_lanes(const HpHalfword* a, const HpHalfword* b) {
  return vmulq_s32(vldrhq_s32((const int16_t*)a), vldrhq_s32((const int16_t*)b));
}

static HP_NEVER_INLINE void hp_update_memory(const struct HpLstmCell* cell, const HpHalfword* kept,
                                             const HpHalfword* taken, HpHalfword* candidates, int32_t count,
                                             HpHalfword* c) {
  const int32_t shift = -15 - cell->memory_integer_bits;
  const int32x4_t low = vdupq_n_s32(-cell->memory_limit), high = vdupq_n_s32(hp_min(cell->memory_limit, INT16_MAX));
  for (; count > 0; count -= 4, kept += 4, taken += 4, candidates += 4, c += 4) {
    const mve_pred16_t lanes = vctp32q((uint32_t)count);
    const int32x4_t old = vmulq_s32(vldrhq_s32((const int16_t*)kept), vldrhq_z_s32((const int16_t*)c, lanes));
    const int32x4_t added = vrshlq_n_s32(hp_before_rounding(hp_product_lanes(taken, candidates)), shift);
    const int32x4_t sum = vaddq_s32(vrshrq_n_s32(hp_before_rounding(old), 15), added);
    const int32x4_t next = vminq_s32(vmaxq_s32(sum, low), high);
    vstrhq_p_s32((int16_t*)c, next, lanes);
    vstrhq_s32((int16_t*)candidates, next);
  }
}

static HP_NEVER_INLINE void hp_show_memory(const struct HpLstmCell* cell, const HpHalfword* gates,
                                           const HpHalfword* squashed, int32_t count, int8_t* out) {
  const struct HpMultiplier m = cell->for_output;
  const int32_t zero_point = cell->output_zero_point;
  const int32x4_t low = vdupq_n_s32(INT8_MIN), high = vdupq_n_s32(INT8_MAX);
  for (; count > 0; count -= 4, gates += 4, squashed += 4, out += 4) {
    const int32x4_t moved = vqaddq_n_s32(hp_scale_any_lanes(hp_product_lanes(gates, squashed), m), zero_point);
    vstrbq_p_s32(out, vminq_s32(vmaxq_s32(moved, low), high), vctp32q((uint32_t)count));
  }
}

#endif

#endif
