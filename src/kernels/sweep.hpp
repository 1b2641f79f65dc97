// Loops over a whole output, for kernels that compute each vector of it by itself.
#pragma once

#include "kernels/tile.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {

// With more than four vectors, the tile is four runs along one pixel.
template <int kPixels, int kVectors, class Compute>
HWY_INLINE void compute_tile(const Output& out, int64_t pixel, int64_t count, int64_t channel, const Compute& compute) {
  constexpr int kRun = std::min(kVectors, 4);
  Tile<kPixels, kVectors> tile;
  unrolled<kPixels * kVectors / kRun>([&]<int kIndex>() HALFPIXEL_INLINE {
    constexpr int kPixel = kIndex * kRun / kVectors;
    constexpr int kFirst = kIndex * kRun % kVectors;
    Vec values[kRun];
    HALFPIXEL_UNROLL
    for (Vec& value : values) value = zero();
    if (kPixel == 0 || kPixel < count) compute(pixel + kPixel, channel + kFirst * kLanes, values);
    HALFPIXEL_UNROLL
    for (int v = 0; v < kRun; ++v) tile.at[kPixel][kFirst + v] = values[v];
  });
  tile.finish(out, pixel, count, channel);
}

// Calls compute(pixel, channel, values) to fill in an array with a few consecutive vectors, which start as zeros.
// It works in tiles that
// spread the cost of the epilogue's decisions: along the channels where there are many, and otherwise down the pixels.
template <class Compute>
HWY_INLINE void sweep(const Output& given, const Compute& compute) {
  constexpr int kSide = 4;
  constexpr int64_t kWide = kSide * kLanes;
  const Output out = given;
  const int64_t wide = out.channels / kWide * kWide;
  for (int64_t pixel = 0; pixel < out.pixels; pixel += kSide) {
    const int64_t count = std::min<int64_t>(kSide, out.pixels - pixel);
    int64_t done = 0;
    if constexpr (kMovesPairs) {
      if (count == kSide) {
        for (; done < wide; done += kWide) compute_tile<kSide, kSide>(out, pixel, kSide, done, compute);
        if (done + kLanes < out.channels) {
          compute_tile<kSide, 2>(out, pixel, kSide, done, compute);
          done += 2 * kLanes;
        }
      } else if (count == 1) {
        for (; done + 4 * kWide <= wide; done += 4 * kWide) compute_tile<1, 4 * kSide>(out, pixel, 1, done, compute);
      }
    }
    for (int64_t p = pixel; done < wide && p < pixel + count; ++p) {
      for (int64_t channel = done; channel < wide; channel += kWide)
        compute_tile<1, kSide>(out, p, 1, channel, compute);
    }
    for (int64_t channel = std::max(done, wide); channel < out.channels; channel += kLanes)
      compute_tile<kSide, 1>(out, pixel, count, channel, compute);
  }
}

// values = weight * the vectors at `from`, or that added to them.
template <bool kAdds, int kVectors>
HWY_INLINE void weigh(const float* from, Vec weight, Vec (&values)[kVectors]) {
  Vec terms[kVectors];
  load_vectors(from, terms);
  HALFPIXEL_UNROLL
  for (int v = 0; v < kVectors; ++v) values[v] = kAdds ? mul_add(terms[v], weight, values[v]) : mul(terms[v], weight);
}

// Whether the pixels of an output and of all that it reads follow each other with no gap, so that it can be treated
// as one long pixel, with no vector left part empty.
HWY_INLINE bool is_flat(const Output& out) {
  const Epilogue& epilogue = out.epilogue;
  return out.stride == out.channels && (epilogue.slopes == nullptr || epilogue.slope_step == 0) &&
         (epilogue.residual.data == nullptr ||
          (epilogue.residual.stride == out.channels && epilogue.residual_channels == out.channels));
}

HWY_INLINE Output flattened(Output out) {
  out.channels *= out.pixels;
  out.epilogue.residual_channels = out.channels;
  out.pixels = 1;
  return out;
}

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
