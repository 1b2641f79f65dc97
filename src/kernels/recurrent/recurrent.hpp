// The kernels of recurrent cells. A step of a cell multiplies its state by the weights, mostly on the table of GEMM
// kernels, and then one of these takes the sums through the gates, with a cell in each lane.
//
// They write whole vectors, so states and sums lie in scratch memory, in rows padded to whole cache lines.
#pragma once

#include "kernels/kernels.hpp"
#include "ops/integer_lstm.hpp"
#include "ops/recurrent.hpp"

namespace halfpixel::cpu {

// One row by one panel of weights, as a GEMM kernel packs them. A word is one float, or four bytes.
struct RowArgs {
  const void* row = nullptr;
  int64_t words = 0;
  const std::byte* weights = nullptr;  // It reads up to a step of the widest panel too many.
  int64_t outputs = 0;
  const void* bias = nullptr;  // May be null.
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

// In the terms of IntegerSvdf.
struct SvdfArgs {
  int64_t filters = 0;
  int64_t taps = 0;
  int64_t units = 0;
  const int16_t* weights = nullptr;
  const int32_t* bias = nullptr;    // May be null.
  const int32_t* scales = nullptr;  // The state's multiplier, and then the output's.
  int32_t zero_point = 0;
};

struct RecurrentKernels {
  using Cell = void (*)(const CellArgs& args);
  using RowKernel = void (*)(const RowArgs& args, void* sums);

  // A lone row has too few sums in a panel to keep the multipliers busy, so these sum several parts of the depth.
  // Null for a row of the table that has no such kernel.
  RowKernel (*row_kernel)(const GemmKernel& row);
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
  // The state has been moved along, and lacks only its last numbers.
  void (*svdf)(const SvdfArgs& args, const int32_t* x, int16_t* state, uint8_t* y);
};

}  // namespace halfpixel::cpu
