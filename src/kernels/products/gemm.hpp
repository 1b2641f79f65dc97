// The table of GEMM kernels.
//
// Every dense convolution, and every matrix product by constant weights, is one GEMM (general matrix multiply):
// out[pixel][output] = the sum over depth of input[pixel][depth] * weights[output][depth]. One driver, in
// steps/products/gemm_step.cpp, does all that is the same for any kind of number: blocking, staging, slices of depth,
// threads, prefetch and epilogues. What differs is a row of this table.
//
// A kernel works through the depth in steps. Each step multiplies one word of `group` consecutive inputs from each
// pixel by one word of weights from each output. The outputs are cut into panels of a few vectors, whose sums fit in
// registers for a few pixels at a time, and a panel's weights are packed as [step][output][word].
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/integers.hpp"
#include "kernels/kernels.hpp"
#include "platform/features.hpp"

namespace halfpixel::cpu {

using enum platform::Feature;

// One panel's work. Pixel p starts at input + p / width * row_step + p % width * pixel_step. Those steps, and the
// offsets, count the kernel's input elements.
struct GemmArgs {
  const std::byte* input = nullptr;
  int64_t pixel_step = 0;
  int64_t row_step = 0;
  int64_t width = INT64_MAX;
  int64_t steps = 0;
  const int32_t* offsets = nullptr;  // Of each step's word from its pixel.
  bool is_consecutive = false;       // offsets[s] is s * group.
  int64_t run_steps = 1;  // Otherwise that holds within each run of so many, and a word past one may be read.
  const std::byte* weights = nullptr;
  float* scratch = nullptr;  // For a row that narrows its weights: room for the panel as floats.
  Prefetch prefetch = {};    // To be prefetched along the way, as far as there is time.

  // For sums of floats: what they start from. That is the output if it resumes, or else the bias, or zeros.
  const float* bias = nullptr;
  bool resumes = false;
  bool is_output_cold = false;  // It and the residual are too large for the cache, and so worth prefetching.
  // For sums of integers: unless null, added to every sum of each pixel. It is read for kMaxTilePixels too many.
  const int32_t* pixel_terms = nullptr;
};

// An output's inputs lie in `runs` runs, each of `run` consecutive elements. No word spans two.
struct GemmDepth {
  int64_t runs = 1;
  int64_t run = 0;

  int64_t size() const { return runs * run; }
};

// One panel's weights as a file has them: element n * output_step + k * depth_step is for output n and input k.
struct PackArgs {
  const std::byte* weights = nullptr;
  int64_t output_step = 0;
  int64_t depth_step = 0;
  int64_t outputs = 0;
  GemmDepth depth;
  // A byte b of output n stands for (b ^ flip) - zero_points[n].
  const int32_t* zero_points = nullptr;
  uint8_t flip = 0;
};

// Elsewhere no row multiplies in block floating point, so the steps that need one can be left out.
#ifdef __x86_64__
inline constexpr bool kHasBlockFloats = true;
#else
inline constexpr bool kHasBlockFloats = false;
#endif

// The channels of a layer that multiplies in block floating point (see block_floats.cpp).
struct BlockChannels {
  int64_t count = 0;
  const float* importance = nullptr;  // Of each: the root of the sum of its squared weights.
};
// Lines of an image that share one scale. Staged, each has its elements from `first` on, and then up to kLineBytes of
// zeros. One more line follows, which is the scale over and over.
struct BlockLines {
  const float* const* lines = nullptr;
  int64_t count = 0;
  int64_t length = 0;
  int64_t depth = 0;  // How many of the elements one sum takes.
  int64_t first = 0;
  int64_t line_step = 0;
};
// In 16-bit elements: a block, which is whole words and then its scale; and from one staged pixel to the next.
constexpr int64_t block_depth(int64_t channels) { return round_up(channels, 2) + 2; }
constexpr int64_t block_stride(int64_t channels) { return round_up(block_depth(channels), kLineBytes / 2); }

struct GemmKernel {
  const char* name;   // As a profile shows it.
  uint32_t features;  // That the processor must have.

  // The operands. Inputs are staged from `source`, where 8-bit tensors are always unsigned.
  DType source;
  int64_t weight_bits;
  int64_t input_bytes;
  int32_t input_offset = 0;     // A staged integer is its byte less this.
  bool reads_in_place = false;  // Staging changes no element, and is needed only to add padding.
  bool rounds = false;          // Floats lose bits, which only relaxed precision admits.

  // The tile.
  int64_t lanes;  // Outputs in one vector.
  int64_t panel_vectors;
  int64_t group;
  int64_t word_bytes;     // Of one output's weights for one step.
  int64_t sum_bytes = 4;  // With 2, the bias and the output are cells of two float16.
  // The last word of a run starts early so as to end with it. Otherwise it reads on, against weights of zero.
  bool overlaps_words = false;
  bool takes_one_panel = false;  // It is only for layers that narrow.
  int64_t least_pixels = 0;      // That make it worth choosing.
  bool can_resume = false;       // See GemmArgs.
  bool takes_pixel_terms = false;

  // The cycles that one pixel takes.
  double (*cycles)(int64_t vectors, int64_t steps);
  // Fills every byte of the panel, whose outputs are rounded up to whole vectors.
  void (*pack)(const PackArgs& args, std::byte* to);
  // These two write up to kStagingSlack bytes too many. The first converts pixels that are `stride` elements apart. The
  // second, which may be null, makes pixels of the elements at each position of `planes` planes.
  void (*stage)(const std::byte* from, int64_t stride, int64_t pixels, int64_t channels, std::byte* to);
  int64_t planes = 1;
  void (*interleave)(const uint8_t* const* from, int64_t count, std::byte* to) = nullptr;

  // The microkernel is one of these, by the type of its sums.
  void (*multiply_floats)(const GemmArgs& args, const Output& out) = nullptr;
  void (*multiply_integers)(const GemmArgs& args, const ProductOutput& out) = nullptr;
  // With the second: the scales for one vector of channels; and, unless null, one row of a depthwise convolution.
  void (*pack_scales)(Scaling scaling, const ChannelScale* channels, int32_t* to) = nullptr;
  void (*depthwise)(const IntegerDepthwiseArgs& args, const ProductOutput& out) = nullptr;

  // A row in block floating point has these in place of `pack` and `stage`. The first takes a panel as kFloat32 packs
  // it. One block is the whole depth, so such a row is only for a single tap.
  void (*scale_weights)(const float* panel, int64_t outputs, const BlockChannels& channels, std::byte* to) = nullptr;
  void (*scale_inputs)(Pixels input, int64_t pixels, const BlockChannels& channels, std::byte* to) = nullptr;
  // In place of the second, for a window over an image. The kernel finds the scale at the last step's offset.
  void (*scale_lines)(const BlockLines& block, std::byte* to) = nullptr;
  // A row that only holds its weights in 16 bits has this in place of `pack`. It takes what kFloat32 has packed, and
  // fails unless every weight is held exactly.
  bool (*narrow)(const float* from, int64_t count, std::byte* to) = nullptr;
};

inline constexpr int64_t kMaxPlanesInWord = 4;

// Where a word starts in its run.
constexpr int64_t word_start(int64_t word, int64_t group, int64_t run, bool overlaps) {
  return overlaps && (word + 1) * group > run ? run - group : word * group;
}

}  // namespace halfpixel::cpu
