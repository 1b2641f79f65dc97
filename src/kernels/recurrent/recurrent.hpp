// The kernels of recurrent cells. A step of a cell multiplies its state by the weights, mostly on the table of GEMM
// kernels, and then one of these takes the sums through the gates, with a cell in each lane.
//
// They write whole vectors, so states and sums lie in scratch memory, in rows padded to whole cache lines.
#pragma once

#include "kernels/kernels.hpp"
#include "ops/integer_lstm.hpp"
#include "ops/recurrent.hpp"

namespace halfpixel::cpu {

// One row by one panel of float32 weights, as the GEMM kernel packs them.
struct RowArgs {
  const float* row = nullptr;
  int64_t depth = 0;
  const float* weights = nullptr;  // It reads up to a step of the widest panel too many.
  int64_t outputs = 0;
  const float* bias = nullptr;  // May be null.
};

// float(sum + factor * weight_sums[j] + term) * (scale * scales[j]) + bias[j], for each of a row's int32 sums.
struct DequantizeSumsArgs {
  const int32_t* weight_sums = nullptr;
  int32_t factor = 0;
  int32_t term = 0;
  float scale = 1;
  const float* scales = nullptr;
  const float* bias = nullptr;  // May be null.
};

// One sequence's part in a step, in the terms of Recurrent.
struct CellRow {
  const float* x = nullptr;
  float* sums = nullptr;
  float* hidden = nullptr;  // Only a GRU's kernels read it.
  float* memory = nullptr;
  float* result = nullptr;  // It may be `hidden`.
};

// One step of some sequences.
struct CellArgs {
  const Recurrent* op = nullptr;
  int64_t cells = 0;
  int64_t count = 0;
  CellRow first = {};
  int64_t x_stride = 0;
  int64_t sums_stride = 0;
  int64_t cells_stride = 0;  // Of the other three.
  const float* peepholes = nullptr;
  const float* norm_scales = nullptr;
  const float* norm_shifts = nullptr;
};

// One step of one sequence, in the terms of IntegerLstm.
struct IntegerCellArgs {
  // Each gate has three multipliers in `scales`, in this order. The next two are the output's and the projection's.
  enum Scale { kOfInput, kOfState, kOfPeephole, kScalesOfGate };
  static constexpr int64_t kOutputScale = 4 * kScalesOfGate;
  static constexpr int64_t kProjectionScale = kOutputScale + 1;

  const IntegerLstm* op = nullptr;
  int64_t cells = 0;
  const int32_t* scales = nullptr;
  const int32_t* x = nullptr;
  const int32_t* sums = nullptr;
  int16_t* memory = nullptr;
  int16_t* work = nullptr;  // Three padded rows.
  uint8_t* result = nullptr;
  const int16_t* peepholes = nullptr;
  const int16_t* norm_weights = nullptr;
  const int32_t* norm_bias = nullptr;
};

struct RecurrentKernels {
  using Cell = void (*)(const CellArgs& args);

  // A lone row has too few sums in a panel to keep the multipliers busy, so this sums several parts of the depth.
  void (*multiply_row)(const RowArgs& args, float* sums);
  void (*dequantize_sums)(const DequantizeSumsArgs& args, float* sums, int64_t count);

  bool (*has_function)(Unary::Kind kind);
  Cell lstm;
  Cell gru;
  Cell plain;
  Cell reset;  // For a GRU that resets first: the result is r * h.

  // Makes kScaleVectors vectors.
  void (*pack_multiplier)(HpMultiplier multiplier, int32_t* to);
  void (*integer_lstm)(const IntegerCellArgs& args);
  void (*requantize)(const int32_t* sums, const int32_t* multiplier, Narrowing narrowing, uint8_t* to, int64_t count);
};

}  // namespace halfpixel::cpu
