#pragma once

#include "kernels/moves.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {

// Some pixels by some vectors of results, with lanes of type T, held in registers from the first product to the store.
template <class T, int kPixels, int kVectors>
struct Grid {
  using Lanes = hn::Rebind<T, Floats>;
  using Vector = hn::Vec<Lanes>;

  // Replaces each result by f(result, its vector's index).
  template <class F>
  HWY_INLINE void transform(const F& f) {
    HALFPIXEL_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      HALFPIXEL_UNROLL
      for (int p = 0; p < kPixels; ++p) at[p][v] = f(at[p][v], v);
    }
  }

  // Sets each pixel to these channels. Arm loads them again for each, since a copy would take a multiplier's turn.
  HWY_INLINE void fill(const T* channels) {
    if constexpr (HALFPIXEL_ARM64) {
      HALFPIXEL_UNROLL
      for (int p = 0; p < kPixels; ++p) load_vectors(channels, at[p]);
    } else {
      fill_with([=](int v) HWY_ATTR { return hn::LoadU(Lanes(), channels + v * kLanes); });
    }
  }

  // Or to zero, if they are null.
  HWY_INLINE void fill_or_clear(const T* channels) {
    fill_with([=](int v) HWY_ATTR {
      return channels != nullptr ? hn::LoadU(Lanes(), channels + v * kLanes) : hn::Zero(Lanes());
    });
  }

  template <class F>
  HWY_INLINE void fill_with(const F& value_of_vector) {
    HALFPIXEL_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const Vector value = value_of_vector(v);
      HALFPIXEL_UNROLL
      for (int p = 0; p < kPixels; ++p) at[p][v] = value;
    }
  }

  HWY_INLINE void add_to_each_pixel(const T* channels) {
    transform([&](Vector sum, int v) HWY_ATTR { return hn::Add(sum, hn::LoadU(Lanes(), channels + v * kLanes)); });
  }

  // Becomes the sums of the neighbouring lanes of a grid with twice the vectors, or one fewer.
  template <int kWider>
  HWY_INLINE void add_pairs_of(const Grid<T, kPixels, kWider>& wide) {
    HALFPIXEL_UNROLL
    for (int p = 0; p < kPixels; ++p) {
      HALFPIXEL_UNROLL
      for (int v = 0; v < kWider; v += 2) {
        const Vector low = wide.at[p][v];
        const Vector high = wide.at[p][v + 1 < kWider ? v + 1 : v];
        at[p][v / 2] = hn::Add(hn::ConcatEven(Lanes(), high, low), hn::ConcatOdd(Lanes(), high, low));
      }
    }
  }

  Vector at[kPixels][kVectors];
};

// Some vectors of a pixel. `from` moves on to the next pixel.
template <int kVectors>
HWY_INLINE void load_and_advance(const float*& from, int64_t stride, Vec (&values)[kVectors]) {
  load_vectors(from, values);
  HALFPIXEL_UNROLL
  for (Vec& value : values) value = in_register(value);
  advance(from, stride);
}

// Eight bytes, repeated across a vector.
HWY_INLINE Vec repeated_pair(const void* from) {
  double pair = 0;
  __builtin_memcpy(&pair, from, sizeof pair);
  return hn::BitCast(Floats(), hn::Set(hn::Repartition<double, Floats>(), pair));
}

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
