/* An LSTM in integers. A call takes one step of one sequence. Its inputs are x, h and c.
 *
 * If h and c are the model's state, they are updated where they lie. Otherwise the inputs are only their first values,
 * and the latest of each sequence follow the steps in the output. The scratch space is three lists of int16, with an
 * entry for each cell, in whole vectors of eight. */
#ifndef HALFPIXEL_MICRO_LSTM_H
#define HALFPIXEL_MICRO_LSTM_H

#include "micro/kernels/lstm_cell.h"
#include "micro/kernels/matrix.h"
#include "micro/kernels/rescale.h"

enum { kHpForget, kHpCandidate, kHpOutputGate, kHpInputGate };

/* Each gate's channels fill whole panels. The biases allow for the vector's zero point. */
struct HpLstmProduct {
  const int8_t* weights;
  const int32_t* biases;
};

struct HpLstm {
  int32_t batch, inputs, cells, state;
  int32_t hidden_offset, memory_offset; /* In the output, or 0 for in place. */
  int32_t couples_gates;
  struct HpLstmGate gates[4];
  struct HpLstmCell cell;
  struct HpPackedTable sigmoids;
  struct HpLstmProduct input; /* Its weights are null if x is that product already. */
  struct HpLstmProduct recurrence;
  const int16_t* peepholes; /* These three may be null. */
  const int16_t* norm_weights;
  const int32_t* norm_biases;
  struct HpLstmProduct projection; /* Its weights are null if there is none. */
  struct HpMultiplier for_projection;
  int32_t state_zero_point, low, high; /* The bounds of a projection, without the zero point. */
};

struct HpLstmStep {
  struct HpVector x, h;
  const HpHalfword* c;
  int32_t sums[kHpChunk];
};

static inline HP_ALWAYS_INLINE void hp_lstm_multiply(struct HpLstmProduct product, const struct HpVector* vector,
                                                     int32_t channel, int32_t count, int32_t* sums) {
  hp_add_product(product.weights + hp_panel_bytes(vector->length, channel), vector, count, product.biases + channel,
                 sums);
}

/* One gate of every cell, before its function. */
static HP_NEVER_INLINE void hp_lstm_gates(const struct HpLstm* op, int32_t index, struct HpLstmStep* step,
                                          HpHalfword* values) {
  const struct HpLstmGate* gate = &op->gates[index];
  const int32_t cells = op->cells, start = index * cells;
  int32_t* const sums = step->sums;
  hp_fill((uint8_t*)values, hp_whole_words(2 * cells), 0);
  for (int32_t first = 0; first < cells; first += kHpChunk) {
    const int32_t count = hp_min(kHpChunk, cells - first), channel = index * hp_whole_words(cells) + first;
    if (op->input.weights) {
      hp_lstm_multiply(op->input, &step->x, channel, count, sums);
    } else {
      hp_copy((uint8_t*)sums, (const uint8_t*)step->x.values + 4 * (start + first), 4 * count);
    }
    hp_add_scaled(sums, gate->for_input, count, values + first);
    hp_lstm_multiply(op->recurrence, &step->h, channel, count, sums);
    hp_add_scaled(sums, gate->for_state, count, values + first);
    if (!op->peepholes) continue;
    for (int32_t i = 0; i < count; ++i) sums[i] = op->peepholes[start + first + i] * step->c[first + i];
    hp_add_scaled(sums, gate->for_peephole, count, values + first);
  }
  if (op->norm_weights) {
    hp_lstm_normalize(gate, op->norm_weights + start, op->norm_biases + start, (int16_t*)values, cells);
  }
}

static inline void hp_lstm_project(const struct HpLstm* op, const int8_t* shown, int32_t* sums, int8_t* out) {
  const struct HpVector vector = hp_vector(shown, op->cells);
  for (int32_t first = 0; first < op->state; first += kHpChunk) {
    const int32_t count = hp_min(kHpChunk, op->state - first);
    hp_lstm_multiply(op->projection, &vector, first, count, sums);
    for (int32_t i = 0; i < count; ++i) {
      const int32_t scaled = hp_scale_quickly(sums[i], op->for_projection);
      *out++ = (int8_t)(hp_within(scaled, op->low, op->high) + op->state_zero_point);
    }
  }
}

/* Writes the next h to `out`, and updates c. */
static HP_NEVER_INLINE void hp_lstm_step(const struct HpLstm* op, const void* x, const int8_t* h, HpHalfword* c,
                                         HpHalfword* scratch, int8_t* out) {
  const int32_t cells = op->cells, room = (cells + 7) & ~7;
  HpHalfword* const kept = scratch;
  HpHalfword* const taken = kept + room;
  HpHalfword* const candidates = taken + room;
  struct HpLstmStep step;
  step.x = hp_vector(x, op->inputs);
  step.h = hp_vector(h, op->state);
  step.c = c;

  hp_lstm_gates(op, kHpForget, &step, kept);
  hp_sigmoids(op->sigmoids, cells, kept);
  if (op->couples_gates) {
    for (int32_t i = 0; i < cells; ++i) taken[i] = (int16_t)(kHpOneQ15 - kept[i]);
  } else {
    hp_lstm_gates(op, kHpInputGate, &step, taken);
    hp_sigmoids(op->sigmoids, cells, taken);
  }
  hp_lstm_gates(op, kHpCandidate, &step, candidates);
  hp_tanhs(op->sigmoids, kHpGateIntegerBits, cells, candidates);
  hp_update_memory(&op->cell, kept, taken, candidates, cells, c);

  HpHalfword* const gates = kept;
  HpHalfword* const squashed = candidates;
  int8_t* const shown = op->projection.weights ? (int8_t*)taken : out;
  hp_lstm_gates(op, kHpOutputGate, &step, gates);
  hp_sigmoids(op->sigmoids, cells, gates);
  hp_tanhs(op->sigmoids, op->cell.memory_integer_bits, cells, squashed);
  hp_show_memory(&op->cell, gates, squashed, cells, shown);
  if (op->projection.weights) hp_lstm_project(op, shown, step.sums, out);
}

static HP_NEVER_INLINE void hp_lstm(const struct HpLstm* op, const struct HpTensor* t, uint8_t* arena, int32_t row) {
  const int32_t cells = op->cells, state = op->state, sequence = row % op->batch;
  uint8_t *h, *c, *out;
  if (op->hidden_offset == 0) {
    h = (uint8_t*)hp_output(&t[2], arena, sequence);
    c = (uint8_t*)hp_output(&t[3], arena, sequence);
    out = (uint8_t*)hp_output(&t[0], arena, row);
  } else {
    uint8_t* const all = (uint8_t*)hp_output(&t[0], arena, 0);
    h = all + op->hidden_offset + sequence * state;
    c = all + op->memory_offset + 2 * sequence * cells;
    out = all + row * state;
    if (row < op->batch) {
      hp_copy(h, (const uint8_t*)hp_input(&t[2], arena, row), state);
      hp_copy(c, (const uint8_t*)hp_input(&t[3], arena, row), 2 * cells);
    }
  }
  hp_lstm_step(op, hp_input(&t[1], arena, row), (const int8_t*)h, (HpHalfword*)(void*)c,
               (HpHalfword*)hp_output(&t[4], arena, 0), (int8_t*)out);
  hp_copy(h, out, state);
}

#endif
