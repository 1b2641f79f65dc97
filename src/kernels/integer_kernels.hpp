// What the kernels for 8-bit tensors take. Those tensors are dense and unsigned: an int8 value is held as itself plus
// 128. As with floats, a kernel may read up to one vector past the end of its input, and writes exactly.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#include "ops/quantize.hpp"
#include "ops/quantized_binary.hpp"

namespace halfpixel::cpu {

// The last steps to a byte: add the zero point, and clamp.
struct Narrowing {
  int32_t zero_point = 0;
  int32_t low = 0;
  int32_t high = 255;
};

constexpr bool has_exact_reciprocal(float value) {
  return (std::bit_cast<uint32_t>(value) << 9U) == 0 && value > 0x1p-60F && value < 0x1p60F;
}

// A scale to divide by. Multiplying is several times faster, and the same for a power of two.
struct Divisor {
  constexpr explicit Divisor(float scale = 1)
      : multiplies(has_exact_reciprocal(scale)), value(multiplies ? 1 / scale : scale) {}

  bool multiplies;
  float value;
};

// How sums of products become results.
enum class Scaling {
  kNone,       // They are stored as int32.
  kReal,       // They are stored as float32(sum) * (M * input_scale) + shift.
  kLeaky,      // float32(sum) * M, through a leaky ReLU, and quantised with ties to even.
  kFloat,      // Rescale::Rounding::kFloatEven
  kSigned,     // Rescale::Rounding::kTwice
  kShrunk,     // The same in fewer instructions, where every M < 1/2.
  kRectified,  // And in fewer still, where also nothing below the zero point survives.
};

constexpr bool is_fixed_point(Scaling scaling) { return scaling >= Scaling::kSigned; }

struct ChannelScale {
  HpMultiplier fixed = {};
  float real = 0;
  float shift = -0.0F;  // Which changes no float, not even a zero.

  // A multiplier of 0 acts as the smallest that there is.
  constexpr HpMultiplier nonzero() const { return fixed.mantissa == 0 ? HpMultiplier{1 << 30, -31} : fixed; }
};
// GemmKernel::pack_scales makes this many vectors for each vector of channels.
inline constexpr int64_t kScaleVectors = 7;

struct ProductOutput {
  std::byte* data = nullptr;
  int64_t stride = 0;  // In elements.
  int64_t pixels = 0;
  int64_t channels = 0;
  const int32_t* bias = nullptr;
  const int32_t* scales = nullptr;
  Scaling scaling = Scaling::kNone;
  Narrowing narrowing = {};
  bool fits_16_bits = false;  // No scaled sum can be larger.
  float input_scale = 1;
  float slope = 1;  // These two are for kLeaky.
  Divisor divisor = Divisor();
};

// One row of output. The input has a word (see products/gemm.hpp) for each channel. The channels are in groups of
// kDepthwiseVectors vectors, and the weights are [group][word][channel]. Steps and offsets count bytes.
inline constexpr int kDepthwiseVectors = 4;
struct IntegerDepthwiseArgs {
  const std::byte* input = nullptr;
  int64_t pixel_step = 0;
  int64_t words = 0;
  const int32_t* words_needed = nullptr;  // By each group. Its later weights are zeros.
  const int32_t* offsets = nullptr;       // Of each word from its pixel.
  int64_t neighbours = 1;                 // The words come in runs of so many, which are pixel_step apart.
  const std::byte* weights = nullptr;
};

// The depthwise kernel's input is read for up to this many pixels too many.
inline constexpr int kMaxTilePixels = 8;
inline constexpr int64_t kStagingSlack = 256;

// Either operand may be a single value, repeated.
struct ByteOperand {
  const uint8_t* data = nullptr;
  bool is_repeated = false;
  int32_t zero_point = 0;
  float scale = 1;
};

// Before its last rounding, a result is within `doubt` of a * per_a + b * per_b + start, as float32 computes that.
struct ByteEstimate {
  bool is_useful = false;
  float per_a = 0;
  float per_b = 0;
  float start = 0;
  float doubt = 0;
};

struct ByteBinaryArgs {
  Binary::Kind kind = Binary::Kind::kAdd;
  QuantizedBinary::Arithmetic arithmetic = {};
  QuantizedBinary::Multipliers multipliers = {};
  ByteOperand a;
  ByteOperand b;
  Divisor output_scale;
  Narrowing narrowing;
  ByteEstimate estimate = {};
};

// One row of a bilinear resize. Output x lies between the columns indices[2 * x] and indices[2 * x + 1].
struct ByteResizeArgs {
  const uint8_t* above = nullptr;
  const uint8_t* below = nullptr;
  const float* row_weights = nullptr;
  int64_t input_width = 0;
  int64_t width = 0;
  int64_t channels = 0;
  const int32_t* indices = nullptr;
  const float* weights = nullptr;
  int32_t offset = 0;            // A value is its byte less this.
  std::byte* scratch = nullptr;  // For two input rows of four-byte elements, and kStagingSlack after each.
};

struct ByteKernels {
  // The table has 256 entries. The input may be the output.
  void (*lookup)(const uint8_t* table, const uint8_t* from, uint8_t* to, int64_t count);
  // Exact in its input.
  void (*flip_sign)(const uint8_t* from, uint8_t* to, int64_t count);
  void (*binary)(const ByteBinaryArgs& args, uint8_t* to, int64_t count);
  // Exact in its input.
  void (*quantize)(const float* from, Divisor scale, Quantize::Tie tie, Narrowing narrowing, uint8_t* to,
                   int64_t count);
  // The same to 16 bits, which are held as they are.
  void (*quantize_shorts)(const float* from, Divisor scale, Quantize::Tie tie, Narrowing narrowing, uint16_t* to,
                          int64_t count);
  void (*dequantize)(const uint8_t* from, int32_t zero_point, float scale, float* to, int64_t count);
  // to[p] = factor * the sum of pixel p's channels
  void (*sum_channels)(const uint8_t* from, int64_t pixels, int64_t channels, int32_t factor, int32_t* to);
  // Adds `count` pixels, `step` apart, to sums that have room for whole vectors.
  void (*add_pixels)(const uint8_t* from, int64_t step, int64_t count, int64_t channels, int32_t* sums);
  // to[i] = the greatest of rows[r][i]
  void (*maximum)(const uint8_t* const* rows, int64_t row_count, uint8_t* to, int64_t count);
  // The first greatest channel of each pixel, after XOR with `invert`. There are fewer than 2^23 channels.
  void (*arg_max)(const uint8_t* from, int64_t pixels, int64_t channels, uint8_t invert, int64_t* to);
  void (*resize_fixed10)(const ByteResizeArgs& args, uint8_t* to);
  void (*resize_rounded_float)(const ByteResizeArgs& args, uint8_t* to);
};

}  // namespace halfpixel::cpu
