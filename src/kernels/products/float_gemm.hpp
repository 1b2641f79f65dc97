// A GEMM kernel whose sums are floats, for any way of multiplying.
//
// On 64-bit Arm, `Products` is as neon.hpp describes. Elsewhere, a word of kWordBytes holds one step's inputs, each of
// kElementBytes, and repeated_word(from) broadcasts it. weights(from) loads a vector's, which take kWeightBytes, and
// add(sum, word, weights) multiplies. On both, each output has kLanesEach lanes, which are added up at the end.
//
// The rounding errors of a running sum of like terms add up. So a product of more than kMaxChainedSteps is summed in
// two slices or more, of at most about kSliceSteps.
#pragma once

#include "kernels/products/cursor.hpp"
#include "kernels/products/neon.hpp"
#include "kernels/tile.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {

inline constexpr int kHalfBytes = 2;
inline constexpr int64_t kMaxChainedFloats = 4096;

// Two multiply-adds a cycle, unless the loads for a tile of 8 pixels take longer, and then three operations for each
// vector that a fold leaves.
template <int kLanesEach>
double float_cycles(int64_t vectors, int64_t steps) {
  const int64_t folds = kLanesEach == 1 ? 0 : ceil_div(vectors, 2) + (kLanesEach == 4 ? 1 : 0);
  const double step = std::max(0.5 * static_cast<double>(vectors), 0.85 / 8 * static_cast<double>(8 + vectors));
  return static_cast<double>(steps) * step + 1.5 * static_cast<double>(folds);
}

void stage_float32(const std::byte* from, int64_t stride, int64_t pixels, int64_t channels, std::byte* to);

// Adds what the output already holds.
template <int kPixels, int kVectors>
HWY_INLINE void resume(Tile<kPixels, kVectors>& tile, const Output& out, int64_t pixel, int64_t last) {
  HALFPIXEL_UNROLL
  for (int p = 0; p < kPixels; ++p) {
    const float* earlier = out.data + std::min(pixel + p, last - 1) * out.stride;
    HALFPIXEL_UNROLL
    for (int v = 0; v < kVectors; ++v) tile.at[p][v] = add(tile.at[p][v], load(earlier + v * kLanes));
  }
}

#if HALFPIXEL_ARM64

// Pixels `first` up to `last`. A last tile that is not full computes its first pixel again in the spare places.
template <class Products, int kPixels, int kVectors>
HWY_NOINLINE void multiply_tiles(const GemmArgs& args, const Output& given, int64_t first, int64_t last) {
  static constexpr float kZeros[kVectors * kLanes] = {};
  const Output out = given;
  const LaneLoop<Products, kVectors> loop(args);
  const bool resumes = args.resumes;
  const float* bias = args.bias != nullptr && !resumes ? args.bias : kZeros;
  const TileKind kind(out, 0, kVectors * kLanes);
  for_each_tile<Products::kElementBytes, kPixels>(
      args, first, last, [&](int64_t pixel, const auto& inputs, const std::byte*& ahead) HALFPIXEL_INLINE {
        Tile<kPixels, kVectors> tile;
        tile.fill(bias);
        loop.add_to(tile.at, inputs, ahead);
        if (HWY_UNLIKELY(resumes)) resume(tile, out, pixel, last);
        tile.finish(out, kind, pixel, last - pixel, 0);
      });
}

#else

struct WholeWeights {
  static constexpr int kWeightBytes = kVectorBytes;

  static HWY_INLINE Vec weights(const std::byte* from) { return load(reinterpret_cast<const float*>(from)); }
};

// Adds neighbouring lanes until each output has one.
template <int kLanesEach, int kPixels, int kVectors>
HWY_INLINE auto fold(const Tile<kPixels, kVectors>& tile) {
  if constexpr (kLanesEach == 1) {
    return tile;
  } else {
    Tile<kPixels, (kVectors + 1) / 2> halved;
    halved.add_pairs_of(tile);
    return fold<kLanesEach / 2>(halved);
  }
}

template <class Products, bool kFetches, int kPixels, int kVectors, class OffsetOf>
HWY_INLINE void accumulate(Tile<kPixels, kVectors>& tile, const std::byte* const (&inputs)[kPixels],
                           const GemmArgs& args, const std::byte* ahead, const OffsetOf& offset_of) {
  const std::byte* weights = args.weights;
  const int64_t steps = args.steps;
  for (int64_t step = 0; step < steps; ++step, weights += kVectors * Products::kWeightBytes) {
    if constexpr (kFetches) {
      __builtin_prefetch(ahead, 0, 2);
      ahead += kLineBytes;
    }
    const int64_t offset = offset_of(step);
    Vec factors[kVectors];
    HALFPIXEL_UNROLL
    for (int v = 0; v < kVectors; ++v) factors[v] = Products::weights(weights + v * Products::kWeightBytes);
    HALFPIXEL_UNROLL
    for (int p = 0; p < kPixels; ++p) {
      const Vec word = Products::repeated_word(inputs[p] + offset);
      HALFPIXEL_UNROLL
      for (int v = 0; v < kVectors; ++v) tile.at[p][v] = Products::add(tile.at[p][v], word, factors[v]);
    }
  }
}

// Most networks open with a window three wide, of stride 2, on planes. With one vector of outputs that would wait on a
// load for each product, but neighbouring windows share an input. Each sum keeps its order.
template <class Products, int kPixels>
HWY_INLINE void accumulate_windows(Tile<kPixels, 1>& tile, const std::byte* first, const GemmArgs& args) {
  const std::byte* weights = args.weights;
  for (int64_t step = 0; step < args.steps; step += 3, weights += 3 * Products::kWeightBytes) {
    const std::byte* row = first + int64_t{args.offsets[step]} * Products::kElementBytes;
    const auto word = [=](int column) HWY_ATTR { return Products::repeated_word(row + column * Products::kWordBytes); };
    Vec shared[kPixels + 1];
    HALFPIXEL_UNROLL
    for (int p = 0; p <= kPixels; ++p) shared[p] = in_register(word(2 * p));
    HALFPIXEL_UNROLL
    for (int tap = 0; tap < 3; ++tap) {
      const Vec factors = Products::weights(weights + tap * Products::kWeightBytes);
      HALFPIXEL_UNROLL
      for (int p = 0; p < kPixels; ++p)
        tile.at[p][0] = Products::add(tile.at[p][0], tap == 1 ? word(2 * p + 1) : shared[p + tap / 2], factors);
    }
  }
}

template <class Products, bool kCanFetch, int kPixels, int kVectors>
HWY_INLINE void accumulate(Tile<kPixels, kVectors>& tile, const std::byte* const (&inputs)[kPixels],
                           const GemmArgs& args, const std::byte* ahead) {
  if constexpr (kHas32Registers && kVectors == 1 && kPixels > 4 && Products::kWordBytes == Products::kElementBytes) {
    const bool is_one_row = inputs[kPixels - 1] - inputs[0] == (kPixels - 1) * 2 * Products::kWordBytes;
    if (args.run_steps == 3 && args.pixel_step == 2 && !args.is_consecutive && is_one_row)
      return accumulate_windows<Products>(tile, inputs[0], args);
  }
  const int32_t* offsets = args.offsets;
  const auto listed = [=](int64_t step) HWY_ATTR { return int64_t{offsets[step]} * Products::kElementBytes; };
  const auto consecutive = [](int64_t step) HWY_ATTR { return step * Products::kWordBytes; };
  if (ahead != nullptr) {
    args.is_consecutive ? accumulate<Products, kCanFetch>(tile, inputs, args, ahead, consecutive)
                        : accumulate<Products, kCanFetch>(tile, inputs, args, ahead, listed);
  } else {
    args.is_consecutive ? accumulate<Products, false>(tile, inputs, args, nullptr, consecutive)
                        : accumulate<Products, false>(tile, inputs, args, nullptr, listed);
  }
}

// The lines arrive while earlier tiles are summed, rather than hold up an epilogue.
inline constexpr int64_t kPixelsAhead = 24;
HWY_NOINLINE inline void prefetch_output(const Output& out, int64_t first, int64_t last) {
  asm volatile("");  // g++ drops every call to a function that only prefetches.
  const Pixels residual = out.epilogue.residual;
  for (int64_t pixel = first; pixel < last; ++pixel) {
    for (int64_t channel = 0; channel < out.channels; channel += kLineBytes / kFloatBytes) {
      __builtin_prefetch(out.data + pixel * out.stride + channel, 1, 2);
      if (residual.data != nullptr) __builtin_prefetch(residual.data + pixel * residual.stride + channel, 0, 2);
    }
  }
}

// Pixels `first` up to `last`. A last tile that is not full computes its first pixel again in the spare places.
template <class Products, int kPixels, int kVectors>
HWY_NOINLINE void multiply_tiles(const GemmArgs& args, const Output& out, int64_t first, int64_t last) {
  constexpr bool kFolds = Products::kLanesEach > 1;
  constexpr bool kCanFetch = !kFolds && kPixels > 4 && kVectors > 1;
  Cursor<Products::kElementBytes> cursor(args, first);
  Prefetcher prefetcher(args, (last - first) / kPixels);
  for (int64_t pixel = first; pixel < last; pixel += kPixels) {
    if (args.is_output_cold)
      prefetch_output(out, pixel == first ? first : pixel + kPixelsAhead,
                      std::min(pixel + kPixelsAhead + kPixels, last));
    const std::byte* inputs[kPixels];
    cursor.take(inputs, last - pixel);
    Tile<kPixels, kVectors> tile;
    tile.fill_or_clear(!kFolds && !args.resumes ? args.bias : nullptr);
    accumulate<Products, kCanFetch>(tile, inputs, args, kCanFetch ? prefetcher.next() : nullptr);
    if (!kFolds && args.resumes) resume(tile, out, pixel, last);
    auto sums = fold<Products::kLanesEach>(tile);
    if (kFolds && args.bias != nullptr) sums.add_to_each_pixel(args.bias);
    finish_tile<kPixels>(sums, out, pixel, last - pixel, int64_t{0});
  }
}

#endif

template <class Products>
void multiply_chain(const GemmArgs& args, const Output& out) {
  constexpr bool kFolds = Products::kLanesEach > 1;
  const int64_t vectors = ceil_div(out.channels * Products::kLanesEach, kLanes);
  const auto multiply = [&]<int kPixels, int kVectors>(int64_t first, int64_t last)
                            HWY_ATTR { multiply_tiles<Products, kPixels, kVectors>(args, out, first, last); };
  if constexpr (kFolds) {
    cut_into_tiles<kMaxGroupedVectors, 4>(out.pixels, vectors, multiply);
  } else {
    cut_into_tiles<kPanelVectors, 1, 2, 4>(out.pixels, vectors, multiply);
  }
}

// For a few pixels, which either start a row of the input or stay within one. A slice is whole runs, or part of one.
template <class Products>
void multiply_slices(const GemmArgs& args, const Output& out, float* sums) {
  const int64_t width = round_up(out.channels, kLanes);
  const int64_t step_bytes = ceil_div(out.channels * Products::kLanesEach, kLanes) * Products::kWeightBytes;
  const int64_t run = args.is_consecutive ? args.steps : args.run_steps;
  const int64_t limit = std::min(Products::kSliceSteps, round_up(ceil_div(args.steps, 2), 4));
  const int64_t most = run <= limit ? limit / run * run : round_up(ceil_div(run, ceil_div(run, limit)), 4);
  constexpr int64_t kFetchingTiles = ceil_div(kPanelVectors * Products::kWeightBytes, kLineBytes);
  GemmArgs slice = args;
  Output partial{sums, width, out.pixels, out.channels};
  slice.is_output_cold = false;
  for (int64_t step = 0; step < args.steps; step += slice.steps) {
    slice.steps = std::min(most, most < run ? run - step % run : args.steps - step);
    slice.run_steps = std::min(run, slice.steps);
    slice.weights = args.weights + step * step_bytes;
    // Each slice fetches its own share of what is wanted next.
    const int64_t fetched = std::min(step * kLineBytes * kFetchingTiles, args.prefetch.bytes);
    slice.prefetch = {args.prefetch.data + fetched,
                      std::min(slice.steps * kLineBytes * kFetchingTiles, args.prefetch.bytes - fetched)};
    if (args.is_consecutive) {
      slice.input = args.input + step * Products::kWordBytes;
    } else {
      slice.offsets = args.offsets + step;
    }
    if (step + slice.steps == args.steps && out.epilogue.residual.data == nullptr) {
      // The last slice can add the others as its residual, and so finish the output itself.
      Output last = out;
      last.epilogue.residual = partial.epilogue.residual;
      last.epilogue.residual_channels = out.channels;
      last.epilogue.residual_is_last = false;
      return multiply_chain<Products>(slice, last);
    }
    multiply_chain<Products>(slice, partial);
    slice.bias = nullptr;
    partial.epilogue = {.residual = {sums, width}, .residual_channels = out.channels};
  }
  copy({sums, width}, out);
}

template <class Products>
HWY_NOINLINE void multiply_deep(const GemmArgs& args, const Output& out) {
  constexpr int64_t kMostPixels = 72;
  alignas(kLineBytes) float sums[kMostPixels * kPanelVectors * kLanes];
  for (int64_t pixel = 0, count = 0; pixel < out.pixels; pixel += count) {
    const int64_t column = pixel % args.width;
    count =
        args.width <= kMostPixels ? kMostPixels / args.width * args.width : std::min(kMostPixels, args.width - column);
    count = std::min(count, out.pixels - pixel);
    GemmArgs some = args;
    if (pixel + count < out.pixels) some.prefetch = {};
    some.input += (pixel / args.width * args.row_step + column * args.pixel_step) * Products::kElementBytes;
    multiply_slices<Products>(some, out.part(pixel, count, 0, out.channels), sums);
  }
}

template <class Products>
void multiply_floats(const GemmArgs& args, const Output& out) {
  if (args.steps > Products::kMaxChainedSteps) return multiply_deep<Products>(args, out);
  multiply_chain<Products>(args, out);
}

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
