// What the vector kernels take. They know nothing of graphs, and are compiled once for each instruction set.
//
// A kernel writes exactly the floats that it is asked for, but may read up to one vector past the last float that it
// needs, unless it is marked exact. Strides count floats.
//
// In the table for float16, each "float" is a cell that holds two neighbouring channels, and pixels are whole vectors.
// That table has only the kernels that lie between the products of a network; the others are null.
#pragma once

#include <cstdint>

#include "kernels/integer_kernels.hpp"
#include "ops/binary.hpp"
#include "ops/reduce.hpp"
#include "ops/unary.hpp"
#include "ops/window.hpp"

namespace halfpixel::cpu {

// Channel c of pixel p is at data[p * stride + c].
struct Pixels {
  const float* data = nullptr;
  int64_t stride = 0;
};

// What a kernel does to its results while they are still in registers.
struct Epilogue {
  enum class Activation { kNone, kRelu, kClamp, kPRelu, kHardSwish };

  Activation activation = Activation::kNone;
  float alpha = 0;  // As in Unary.
  float beta = 0;
  float ceiling = 1;              // For kHardSwish: x * clamp(alpha * x + beta, 0, ceiling).
  const float* slopes = nullptr;  // For kPRelu: one a channel, or with a step of 0 one vector for all.
  int64_t slope_step = 1;
  Pixels residual = {};           // Added, unless it is null.
  int64_t residual_channels = 0;  // Later channels have nothing added.
  bool residual_is_last = false;  // It is added after the activation rather than before.
};

struct Output {
  float* data = nullptr;
  int64_t stride = 0;
  int64_t pixels = 0;
  int64_t channels = 0;
  Epilogue epilogue = {};

  // Becomes the part that starts at this pixel and channel.
  void narrow(int64_t pixel, int64_t pixel_count, int64_t channel, int64_t channel_count) {
    data += pixel * stride + channel;
    pixels = pixel_count;
    channels = channel_count;
    if (epilogue.slopes != nullptr) epilogue.slopes += channel * epilogue.slope_step;
    if (epilogue.residual.data == nullptr) return;
    const float* first = epilogue.residual.data + pixel * epilogue.residual.stride;
    epilogue.residual.data = channel < epilogue.residual_channels ? first + channel : nullptr;
    epilogue.residual_channels -= channel;
  }
  Output part(int64_t pixel, int64_t pixel_count, int64_t channel, int64_t channel_count) const {
    Output result = *this;
    result.narrow(pixel, pixel_count, channel, channel_count);
    return result;
  }
};

// Memory that will soon be read, and is probably in no cache of this core's.
struct Prefetch {
  const std::byte* data = nullptr;
  int64_t bytes = 0;
};
inline constexpr int64_t kLineBytes = 64;
inline constexpr int64_t kFloatBytes = sizeof(float);

// Few outputs would leave long vectors part empty, and the kernel waiting on a load for each product. So kernels with
// 16 lanes can give each output a group of 2 or 4 of them, which take that many consecutive inputs at each step.
inline constexpr int kMaxGroupedVectors = 3;

// out[p][n] = the sum over steps s of input[p * pixel_step + offsets[s]] * weights[s][n], for one panel of at most
// Kernels::panel_vectors vectors. Exact in its input.
struct MatrixArgs {
  const float* input = nullptr;
  int64_t pixel_step = 0;
  int64_t steps = 0;
  const int32_t* offsets = nullptr;  // Null for s itself.
  const float* weights = nullptr;    // Those of a step are rounded up to whole vectors.
};

// The rows of an image that lie under a window, for one row of output.
struct WindowRows {
  const float* const* rows = nullptr;
  int64_t count = 0;
  int64_t stride = 0;
  WindowAxis across;
};

struct DepthwiseArgs {
  WindowRows input;
  const float* weights = nullptr;  // [group][tap][channel], from the first tap that `input` covers.
  int64_t weights_step = 0;        // From one group of Kernels::tap_channels to the next.
  const float* bias = nullptr;
};

// Winograd's F(m x m, 3x3) turns a patch of side m + 2 into as many independent products as it has pixels. A tile's
// side m is 2 or 4.
inline constexpr int64_t kMaxWinogradTile = 4;
inline constexpr int64_t kMaxWinogradPatch = kMaxWinogradTile + 2;
// F(2) interpolates at 0, +-1 and infinity, and F(4) at 0, +-a, +-b and infinity. These a and b give a third of the
// error of the usual 1 and 2.
inline constexpr float kWinogradA = 0.625F;
inline constexpr float kWinogradB = 1.5F;

// A row of tiles in Winograd's domain: term t of tile i starts at data[t * term_step + i * tile_step].
struct WinogradTerms {
  float* data = nullptr;
  int64_t tile_step = 0;
  int64_t term_step = 0;
  int64_t tile = 0;  // Its side.
};

// Patch i covers columns first_column + m * i onwards. What lies outside the image, or in a null row, is zero.
struct WinogradPatches {
  const float* rows[kMaxWinogradPatch] = {};
  int64_t stride = 0;
  int64_t width = 0;
  int64_t channels = 0;
  int64_t first_column = 0;
  int64_t tiles = 0;
};

// Which of a row of tiles Winograd's method would get wrong (see kernels/winograd.cpp).
struct WinogradScreen {
  const float* importance = nullptr;  // Of each input channel: the root of the sum of its squared weights.
  bool* is_unsafe = nullptr;          // The answer for each tile.
};

// An operand of an elementwise kernel. With a stride of 0 every pixel is the same.
struct Broadcast {
  Pixels pixels;
  bool has_one_channel = false;
};

// out[x] = the sum over taps t of weights[x * taps + t] * input[indices[x * taps + t]], where those are pixels.
struct ResampleArgs {
  Pixels input;
  int64_t taps = 0;
  const int32_t* indices = nullptr;
  const float* weights = nullptr;
};

// Some lanes of one vector of output, taken from one vector of a source.
struct ShufflePiece {
  static constexpr int kMaxLanes = 16;

  int32_t source = 0;
  int32_t offset = 0;                          // Of that vector in the source's pixel.
  int8_t bytes[kMaxLanes * kFloatBytes] = {};  // Which of its bytes each byte of the output takes, or -1.
};

// Vector v of an output pixel is made of pieces[starts[v]] up to pieces[starts[v + 1]], and is otherwise zero.
struct ShuffleArgs {
  const Pixels* sources = nullptr;
  const ShufflePiece* pieces = nullptr;
  const int32_t* starts = nullptr;
};

// `count` lines of `length` floats, each of which a kernel reduces or normalises. A line is a row, which is one pixel's
// channels, or a column, which is one channel of `length` pixels. They are read exactly.
struct Lines {
  Pixels input;
  int64_t length = 0;
  int64_t count = 0;
  bool are_rows = false;

  const float* row(int64_t pixel) const { return input.data + pixel * input.stride; }
};

// scale * the sum of x, or of (x - centre)^2.
struct SumArgs {
  double scale = 1;
  bool squares = false;
  const float* centres = nullptr;  // For each line, or null for zeros.
};

// (x - mean) / sqrt(variance + epsilon) * scales + shifts, over the channels of each pixel.
struct NormalizeArgs {
  Pixels input;
  bool centres = true;  // Otherwise the mean is taken as 0.
  float epsilon = 0;
  const float* scales = nullptr;
  const float* shifts = nullptr;
};

// Attention's scores, with a pixel for each key and a channel for each query, in whole vectors. Each becomes
// e^(score * scale + addend - the query's greatest), and `factors` is given 1 / each query's sum.
struct ScoreArgs {
  float* scores = nullptr;
  int64_t keys = 0;
  int64_t queries = 0;
  float scale = 1;
  Broadcast addend;
  bool clears_nan = false;  // A query whose sum is NaN gets zeros.
  float* factors = nullptr;
};

// Attention for one query, as in decoding a token. The depth and the channels are whole vectors.
struct QueryArgs {
  const float* query = nullptr;
  Pixels keys;  // These three have a pixel for each key.
  Pixels values;
  Pixels addend;
  int64_t count = 0;
  int64_t depth = 0;
  int64_t channels = 0;
  float scale = 1;
  bool clears_nan = false;
  bool is_cleared = false;  // Its weights are zeros, whatever the scores.
  float* scores = nullptr;  // Room for one for each key, and a vector more.
  float* result = nullptr;
};

struct ChainKernels;
struct FourierKernels;
struct GemmKernel;
struct IndexKernels;
struct LanguageKernels;
struct RecurrentKernels;
struct ResizeKernels;
struct WideKernels;

struct Kernels {
  int64_t lanes;
  int64_t panel_vectors;
  int64_t tap_channels;  // That a depthwise kernel takes together.

  void (*matrix)(const MatrixArgs& args, const Output& out) = nullptr;
  void (*depthwise)(const DepthwiseArgs& args, const Output& out) = nullptr;
  // Two rows of output from four of input, or the upper one from three, for a dense 3x3 kernel of stride 1. It may sum
  // in another order than `depthwise`. Null where registers are too few.
  void (*depthwise_pair)(const DepthwiseArgs& args, const Output& upper, const Output& lower) = nullptr;
  void (*winograd_forward)(const WinogradPatches& patches, const WinogradTerms& terms) = nullptr;
  void (*winograd_screen)(const WinogradPatches& patches, const WinogradTerms& terms,
                          const WinogradScreen& screen) = nullptr;
  // `rows` are the outputs for the first `count` rows of the tiles.
  void (*winograd_back)(const WinogradTerms& terms, const float* bias, const Output* rows, int64_t count) = nullptr;

  void (*max_pool)(const WindowRows& input, const Output& out) = nullptr;
  // The sum of output x is multiplied by row_scale * column_scales[x].
  void (*average_pool)(const WindowRows& input, double row_scale, const double* column_scales,
                       const Output& out) = nullptr;

  // Null for a function that has no kernel.
  using UnaryKernel = void (*)(const Unary& op, Pixels input, const Output& out);
  using BinaryKernel = void (*)(Broadcast a, Broadcast b, const Output& out);
  UnaryKernel (*unary)(Unary::Kind kind) = nullptr;
  // For relaxed precision: one that is within 2e-4 of its input's size, where that is faster.
  UnaryKernel (*rough_unary)(Unary::Kind kind) = nullptr;
  BinaryKernel (*binary)(Binary::Kind kind) = nullptr;
  void (*copy)(Pixels input, const Output& out) = nullptr;

  // These give one result for each line. In float16 there is only the plain sum of columns.
  void (*sum_lines)(const Lines& lines, const SumArgs& args, float* sums) = nullptr;
  void (*pick_lines)(const Lines& lines, float* least, float* greatest) = nullptr;  // Either may be null.
  void (*search_lines)(const Lines& lines, const ArgReduce& op, int64_t* positions) = nullptr;
  // The output's pixels are `stride` apart. For columns, it may be the input.
  void (*softmax_lines)(const Lines& lines, bool takes_log, float* out, int64_t stride) = nullptr;
  void (*softmax_pairs)(const float* from, int64_t pairs, float* to) = nullptr;
  // Exact in its input.
  void (*normalize)(const NormalizeArgs& args, const Output& out) = nullptr;
  void (*weigh_scores)(const ScoreArgs& args) = nullptr;
  void (*attend_one_query)(const QueryArgs& args) = nullptr;

  // The weighted sum of `taps` rows of pixels.
  void (*blend_rows)(const float* const* rows, int64_t stride, const float* weights, int64_t taps,
                     const Output& out) = nullptr;
  void (*resample)(const ResampleArgs& args, const Output& out) = nullptr;
  // out[c] = the sum over taps t of weights[t * step + c] * input[indices[t * step + c]], where those are floats.
  // `step` is out.channels rounded up to whole vectors. Exact in its input.
  void (*resample_flat)(const ResampleArgs& args, const Output& out) = nullptr;
  // out[p][c] = input[min(c, count - 1)][p], with no epilogue. Exact in its input.
  void (*transpose)(Pixels input, int64_t count, const Output& out) = nullptr;
  void (*shuffle)(const ShuffleArgs& args, const Output& out) = nullptr;
  // From float32 to float16, and back. Only the table for float16 has them. They count true channels, and are exact in
  // the float32 side.
  using Conversion = void (*)(Pixels input, int64_t pixels, int64_t channels, float* to, int64_t stride);
  Conversion narrow = nullptr;
  Conversion widen = nullptr;

  // Each of these subjects has a header of its own, in its folder.
  const ChainKernels* chains = nullptr;
  const FourierKernels* fourier = nullptr;
  const IndexKernels* indexing = nullptr;
  const LanguageKernels* language = nullptr;
  const RecurrentKernels* recurrent = nullptr;
  const ResizeKernels* resize = nullptr;
  const WideKernels* wide = nullptr;
  // The rows of products/gemm.hpp, and then null.
  const GemmKernel* const* gemm = nullptr;
  // The caller checks that the processor has AVX-512 VBMI, if it asks for it.
  ByteKernels (*bytes)(bool has_byte_permute) = nullptr;
};

}  // namespace halfpixel::cpu
