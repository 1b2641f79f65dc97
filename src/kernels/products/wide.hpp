// Kernels around the GEMMs of bytes and floats: for numbers that are wider than those, for a range that is known only
// in a run, for a lone row, and for Winograd's method along a line. As elsewhere, int8 is held as unsigned bytes, and a
// kernel may read a vector past its input.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "kernels/kernels.hpp"

namespace halfpixel::cpu {

// One channel's scaling. With s for its sum, each rounding gives:
//   kWide       (s * factor + half) >> right, in 64 bits
//   kTwice      (t + half - (t < 0 ? away : 0)) >> right, where t = (int32(s << left) * factor + 2^30) >> 31
//   kFloatEven  the nearest integer to float32(int32(s)) * the float32 whose bits are `factor`
enum WideScale { kWideFactor, kWideLeft, kWideHalf, kWideRight, kWideAway, kWideScaleParts };
inline constexpr int64_t kMaxWideLanes = 8;
inline constexpr size_t kMaxWideTerms = 12;

// Sums of 64 bits, each the bias plus some terms of 32 that are shifted left, on their way to results.
struct RescaleArgs {
  std::array<const int32_t*, kMaxWideTerms> terms = {};
  std::array<int, kMaxWideTerms> shifts = {};
  size_t count = 0;
  int64_t pixels = 0;
  int64_t channels = 0;
  const int64_t* bias = nullptr;  // Null for none.
  // Part p for channel c is at scales[p * part_step + c * channel_step]. With a step of 0, one vector serves all.
  const int64_t* scales = nullptr;
  int64_t part_step = 0;
  int64_t channel_step = 1;
  Rescale::Rounding rounding = {};
  Narrowing narrowing = {};
  int64_t result_bytes = 4;  // With 4, the sums are not scaled, but only wrapped.
};

// One row of output of a pool. Averages are only of integers.
struct AnyPoolArgs {
  DType dtype = DType::kUint8;  // A byte, int16 or float64.
  bool is_average = false;
  const std::byte* const* rows = nullptr;
  int64_t count = 0;
  WindowAxis across;
  int64_t channels = 0;
  // The divisor is this number times that of the taps that fall on those columns.
  int64_t counted_rows = 0;
  Interval counted_columns;
};

// out[row][column] = the sum over k of a[row][k] * panel[k][column]. Integers wrap. Exact in its input.
struct WideMatrixArgs {
  DType dtype = DType::kFloat64;  // Or an integer of 32 or 64 bits.
  const std::byte* a = nullptr;
  const std::byte* panel = nullptr;  // Its rows are WideKernels::panel_bytes long.
  int64_t rows = 0;
  int64_t depth = 0;
  int64_t columns = 0;
  int64_t stride = 0;  // Of the output, in elements.
};

// The least and the greatest of some floats and 0. A NaN is skipped.
struct Extremes {
  float least = 0;
  float most = 0;
};

// to[n] = the sum over k of row[k] * matrix[k * stride + n], or of matrix[n * stride + k] if it is transposed. All
// three are floats, or else the matrix is bytes and the others int32. Whichever of the depth and the columns lies
// together in the matrix is whole vectors. Exact in its input.
struct LoneRowArgs {
  const void* row = nullptr;
  const void* matrix = nullptr;
  bool has_bytes = false;
  bool is_transposed = false;
  int64_t depth = 0;
  int64_t columns = 0;
  int64_t stride = 0;
};

// In each block, run j of the output is the sum over k of factors[j * inputs + k] * run k of the input.
struct MixArgs {
  const float* factors = nullptr;
  int64_t inputs = 0;  // From 5 to 8.
  int64_t outputs = 0;
  int64_t blocks = 0;
  int64_t length = 0;  // Of a run.
  // Each has a step from run to run, and one from block to block.
  const float* from = nullptr;
  int64_t from_run = 0;
  int64_t from_block = 0;
  float* to = nullptr;
  int64_t to_run = 0;
  int64_t to_block = 0;
};

struct WideKernels {
  int64_t panel_bytes;

  // to[i] = the byte of from[i] + 2^15 that starts at this bit.
  void (*take_bytes)(const int16_t* from, int64_t count, int bit, uint8_t* to);
  void (*rescale)(const RescaleArgs& args, std::byte* to);
  void (*pool)(const AnyPoolArgs& args, std::byte* to);
  void (*matrix)(const WideMatrixArgs& args, std::byte* to);
  // Exact in its input.
  Extremes (*extremes)(const float* from, int64_t count);
  void (*lone_row)(const LoneRowArgs& args, void* to);
  void (*mix)(const MixArgs& args);
  // to[p] = the sum over c of (importance[c] * channel c of pixel p)^2
  void (*energies)(const float* from, int64_t pixels, int64_t channels, const float* importance, float* to);
};

}  // namespace halfpixel::cpu
