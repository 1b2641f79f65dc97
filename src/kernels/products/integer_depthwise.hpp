// One row of a depthwise convolution of bytes, on each kind of multiplier.
#pragma once

#include "kernels/products/sum_tile.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {

// Words for kWidth neighbouring taps. With several, the stride is 1, so each column is loaded once and serves them all.
template <class Products, int kWidth, int kPixels, int kVectors>
HWY_INLINE void add_words(SumTile<kPixels, kVectors>& tile, const std::byte* input, int64_t pixel_step,
                          const std::byte* weights) {
  using Words = decltype(Products::template words<0>(input));
  constexpr int kBytes = kLanes * Products::kWordBytes;
  constexpr int kColumns = kPixels + kWidth - 1;
  const std::byte* columns[kColumns];
  HALFPIXEL_UNROLL
  for (int column = 0; column < kColumns; ++column) {
    columns[column] = column == 0 ? input : columns[column - 1];
    if (column > 0) advance(columns[column], pixel_step);
  }
  unrolled<kVectors>([&]<int kVector>() HALFPIXEL_INLINE {
    Words factors[kWidth];
    unrolled<kWidth>([&]<int kTap>() HALFPIXEL_INLINE {
      constexpr int kOffset = (kTap * kDepthwiseVectors + kVector) * kBytes;
      factors[kTap] = Products::template words<kOffset % 256>(weights + kOffset / 256 * 256);
    });
    Words words = Products::template words<kVector * kBytes>(columns[0]);
    HALFPIXEL_UNROLL
    for (int column = 0; column < kColumns; ++column) {
      const Words next =
          column + 1 < kColumns ? Products::template words<kVector * kBytes>(columns[column + 1]) : words;
      HALFPIXEL_UNROLL
      for (int tap = 0; tap < kWidth; ++tap) {
        const int p = column - tap;
        if (p >= 0 && p < kPixels) tile.at[p][kVector] = Products::add(tile.at[p][kVector], words, factors[tap]);
      }
      words = next;
    }
  });
}

// A last tile that is not full reads past the row.
template <class Products, int kWidth, int kPixels, int kVectors>
HWY_NOINLINE void depthwise_tiles(const IntegerDepthwiseArgs& given, const ProductOutput& given_out, Interval channels,
                                  Interval pixels) {
  constexpr int64_t kGroupChannels = kDepthwiseVectors * kLanes;
  constexpr int64_t kTapBytes = kGroupChannels * Products::kWordBytes;
  const IntegerDepthwiseArgs args = given;
  const ProductOutput out = given_out;
  const SumKind kind(out);
  const int64_t step = args.pixel_step;
  for (int64_t channel = channels.begin; channel < channels.end; channel += kVectors * kLanes) {
    const auto group = static_cast<int64_t>(static_cast<uint64_t>(channel) / kGroupChannels);
    const int32_t* end = args.offsets + args.words_needed[group];
    const std::byte* input = args.input + channel * Products::kWordBytes + pixels.begin * step;
    const std::byte* first_weights =
        args.weights + group * args.words * kTapBytes + (channel - group * kGroupChannels) * Products::kWordBytes;
    for (int64_t pixel = pixels.begin; pixel < pixels.end; pixel += kPixels, input += kPixels * step) {
      SumTile<kPixels, kVectors> tile;
      tile.fill(out.bias + channel);
      const std::byte* weights = first_weights;
      const int32_t* offset = args.offsets;
      do {
        add_words<Products, kWidth>(tile, input + *offset, step, weights);
        weights += kWidth * kTapBytes;
        offset += kWidth;
      } while (offset != end);
      tile.pin();
      tile.finish(out, kind, pixel, out.pixels - pixel, channel);
    }
  }
}

template <class Products, int kWidth>
void depthwise_row(const IntegerDepthwiseArgs& args, const ProductOutput& out) {
  const int64_t vectors = ceil_div(out.channels, kLanes);
  const int64_t in_fours = vectors / 4 * 4 * kLanes;
  const int64_t in_twos = vectors / 2 * 2 * kLanes;
  const Interval row = {0, out.pixels};
  if constexpr (HALFPIXEL_ARM64) {
    // With short vectors, it takes a larger tile to spread the cost of loading the weights and the scales.
    const int64_t sixes = (out.pixels + 1) / 6 * 6;
    const int64_t rest = out.pixels - sixes;
    const Interval fours = {0, in_fours};
    if (in_fours > 0 && sixes > 0) depthwise_tiles<Products, kWidth, 6, 4>(args, out, fours, {0, sixes});
    if (in_fours > 0 && rest == 3) depthwise_tiles<Products, kWidth, 3, 4>(args, out, fours, {sixes, out.pixels});
    if (in_fours > 0 && rest > 0 && rest != 3)
      depthwise_tiles<Products, kWidth, 2, 4>(args, out, fours, {sixes, out.pixels});
  } else if (in_fours > 0) {
    depthwise_tiles<Products, 1, 2, 4>(args, out, {0, in_fours}, row);
  }
  if (in_twos > in_fours)
    depthwise_tiles<Products, kWidth, HALFPIXEL_ARM64 ? 8 : 4, 2>(args, out, {in_fours, in_twos}, row);
  if (out.channels > in_twos) depthwise_tiles<Products, 1, kMaxTilePixels, 1>(args, out, {in_twos, out.channels}, row);
}

// Only Arm's loads cost enough to be worth sparing.
template <class Products>
void integer_depthwise(const IntegerDepthwiseArgs& args, const ProductOutput& out) {
  if constexpr (HALFPIXEL_ARM64) {
    if (args.neighbours == 3) return depthwise_row<Products, 3>(args, out);
    if (args.neighbours == 5) return depthwise_row<Products, 5>(args, out);
  }
  depthwise_row<Products, 1>(args, out);
}

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
