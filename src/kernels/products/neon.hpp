// The loops of the GEMM kernels on NEON.
//
// x86 broadcasts an input from memory for free, but Arm multiplies by one lane of a register for free. So here a
// pixel's input is loaded four words at a time, and each serves a step from its lane. That takes a quarter of the
// loads. With 24 sums, 6 inputs and 2 vectors of weights, a tile fills all 32 registers.
//
// These cores issue only three or four operations a cycle, of which two can multiply. So a shallow layer's speed is set
// by what a tile does besides multiplying, and all that can be decided once is decided outside the loop over tiles.
//
// `Products` says how inputs meet weights. A word of kWordBytes holds one step's inputs, each of kElementBytes.
// weights<kOffset>(from) loads a vector's, which take kWeightBytes, and add_lane<kLane>(sum, words, weights)
// multiplies.
#pragma once

#include "kernels/bytes.hpp"
#include "kernels/products/cursor.hpp"

#if HALFPIXEL_ARM64
HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {

// The low bytes of a vector. It reads no others.
template <int kBytes>
HWY_INLINE int32x4_t load_low(const std::byte* pixel, int64_t at) {
  int32x4_t words;
  if constexpr (kBytes == 2) asm volatile("ldr %h0, [%1, %2]" : "=w"(words) : "r"(pixel), "r"(at));
  if constexpr (kBytes == 4) asm volatile("ldr %s0, [%1, %2]" : "=w"(words) : "r"(pixel), "r"(at));
  if constexpr (kBytes == 8) asm volatile("ldr %d0, [%1, %2]" : "=w"(words) : "r"(pixel), "r"(at));
  if constexpr (kBytes == 16) asm volatile("ldr %q0, [%1, %2]" : "=w"(words) : "r"(pixel), "r"(at));
  return words;
}

// For weights that are multiplied as they lie.
struct WholeWeights {
  static constexpr int kWeightBytes = kVectorBytes;

  template <int kOffset>
  static HWY_INLINE int32x4_t weights(const std::byte* from) {
    return load_near<kOffset, IntVec>(from).raw;
  }
};

// Vector kIndex of the weights, counted through kSteps steps, and those after it. The next is loaded first, so that a
// core that runs in order need not wait for it.
template <class Products, int kSteps, int kIndex = 0, class Sum, int kPixels, int kVectors>
HWY_INLINE void multiply_vectors(Sum (&sums)[kPixels][kVectors], const int32x4_t (&words)[kPixels],
                                 const std::byte* weights, int32x4_t factors) {
  constexpr int kVector = kIndex % kVectors;
  constexpr bool kHasNext = kIndex + 1 < kSteps * kVectors;
  [[maybe_unused]] int32x4_t next;
  if constexpr (kHasNext) next = Products::template weights<(kIndex + 1) * Products::kWeightBytes>(weights);
  HALFPIXEL_UNROLL
  for (int p = 0; p < kPixels; ++p)
    sums[p][kVector] = Products::template add_lane<kIndex / kVectors>(sums[p][kVector], words[p], factors);
  if constexpr (kHasNext) multiply_vectors<Products, kSteps, kIndex + 1>(sums, words, weights, next);
}

// Up to four steps, whose words start `at` bytes into each pixel. Three read a fourth word.
template <class Products, int kSteps, class Sum, int kPixels, int kVectors>
HWY_INLINE void multiply_steps(Sum (&sums)[kPixels][kVectors], const std::byte* const (&inputs)[kPixels], int64_t at,
                               const std::byte*& weights) {
  const int32x4_t factors = Products::template weights<0>(weights);
  int32x4_t words[kPixels];
  HALFPIXEL_UNROLL
  for (int p = 0; p < kPixels; ++p)
    words[p] = load_low<(kSteps == 3 ? 4 : kSteps) * Products::kWordBytes>(inputs[p], at);
  multiply_vectors<Products, kSteps>(sums, words, weights, factors);
  advance(weights, kSteps * kVectors * Products::kWeightBytes);
}

// A panel's steps come in runs whose words are consecutive in memory.
template <class Products, int kVectors>
class LaneLoop {
 public:
  HWY_INLINE explicit LaneLoop(const GemmArgs& args)
      : weights_(args.weights),
        end_(args.weights + args.steps * kStepBytes),
        offsets_(args.is_consecutive ? &kNoOffset : args.offsets),
        run_(args.is_consecutive ? args.steps : args.run_steps),
        fours_bytes_(run_ / 4 * 4 * Products::kWordBytes),
        is_threes_(run_ == 3 && !args.is_consecutive),
        is_plain_(args.is_consecutive && run_ % 4 == 0) {}

  // Unless `ahead` is null, a line is prefetched from there on for each step.
  template <class Sum, int kPixels>
  HWY_INLINE void add_to(Sum (&sums)[kPixels][kVectors], const std::byte* const (&inputs)[kPixels],
                         const std::byte*& ahead) const {
    const std::byte* weights = weights_;
    const int32_t* offset = offsets_;
    if (is_plain_) return add_fours(sums, inputs, 0, fours_bytes_, weights, ahead);
    // The rows of a 3x3 window on one plane, as in most first layers.
    if (kPixels > 4 && is_threes_) {
      for (; weights != end_; offset += 3) multiply_steps<Products, 3>(sums, inputs, bytes_of(*offset), weights);
      return;
    }
    do {
      int64_t at = bytes_of(*offset);
      offset += run_;
      if (fours_bytes_ != 0) {
        add_fours(sums, inputs, at, at + fours_bytes_, weights, ahead);
        at += fours_bytes_;
      }
      if ((run_ & 2) != 0) {
        multiply_steps<Products, 2>(sums, inputs, at, weights);
        at += 2 * Products::kWordBytes;
      }
      if ((run_ & 1) != 0) multiply_steps<Products, 1>(sums, inputs, at, weights);
    } while (weights != end_);
  }

 private:
  static constexpr int64_t kStepBytes = kVectors * Products::kWeightBytes;
  static constexpr int32_t kNoOffset = 0;

  static HWY_INLINE int64_t bytes_of(int64_t elements) { return elements * Products::kElementBytes; }

  template <class Sum, int kPixels>
  static HWY_INLINE void add_fours(Sum (&sums)[kPixels][kVectors], const std::byte* const (&inputs)[kPixels],
                                   int64_t at, int64_t end, const std::byte*& weights, const std::byte*& ahead) {
    do {
      if (kPixels > 4 && kVectors > 1 && HWY_UNLIKELY(ahead != nullptr)) {
        HALFPIXEL_UNROLL
        for (int i = 0; i < 4; ++i, ahead += kLineBytes) __builtin_prefetch(ahead, 0, 2);
      }
      multiply_steps<Products, 4>(sums, inputs, at, weights);
      advance(at, 4 * Products::kWordBytes);
    } while (at != end);
  }

  const std::byte* weights_;
  const std::byte* end_;
  const int32_t* offsets_;
  int64_t run_;
  int64_t fours_bytes_;
  bool is_threes_;
  bool is_plain_;  // One run, of whole fours.
};

// Calls compute(first pixel, the pixels' inputs, where to prefetch from) for each tile from `first` up to `last`.
// Within a row, the next tile's inputs are a fixed distance on. The last tiles prefetch, as Prefetcher's do.
template <int kElementBytes, int kPixels, class Compute>
HWY_INLINE void for_each_tile(const GemmArgs& args, int64_t first, int64_t last, const Compute& compute) {
  Cursor<kElementBytes> cursor(args, first);
  const int64_t tile_step = kPixels * args.pixel_step * kElementBytes;
  const int64_t fetching_tiles = args.prefetch.bytes > 0 ? ceil_div(args.prefetch.bytes, args.steps * kLineBytes) : 0;
  const int64_t first_fetching = last - fetching_tiles * kPixels;
  const std::byte* ahead = nullptr;
  for (int64_t pixel = first; pixel < last;) {
    if (ahead == nullptr && pixel >= first_fetching) ahead = args.prefetch.data;
    const int64_t wanted = (pixel < first_fetching ? first_fetching : last) - pixel;
    const std::byte* inputs[kPixels];
    const int64_t end = pixel + cursor.take_tiles(inputs, last - pixel, wanted);
    while (true) {
      compute(pixel, inputs, ahead);
      pixel += kPixels;
      if (pixel >= end) break;
      unrolled<kPixels>([&]<int kPixel>() HALFPIXEL_INLINE { advance(inputs[kPixel], tile_step); });
    }
  }
}

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
