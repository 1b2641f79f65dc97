// A tile is a grid of floats that can apply an epilogue and store itself.
#pragma once

#include "kernels/grid.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {

// What finishing a tile takes, as bits that cost one instruction each to test.
class TileKind {
 public:
  enum Bit : uint32_t { kIsFull = 1, kIsPlain = 2, kHasFloor = 4, kHasCeiling = 8, kAddsFirst = 16 };

  // For the tiles that cover these channels, in whole vectors.
  HWY_INLINE TileKind(const Output& out, int64_t channel, int64_t end) {
    using enum Epilogue::Activation;
    const Epilogue& epilogue = out.epilogue;
    const bool has_residual = epilogue.residual.data != nullptr && channel < epilogue.residual_channels;
    const bool adds_first = has_residual && !epilogue.residual_is_last && end <= epilogue.residual_channels;
    const bool clamps = epilogue.activation == kClamp && epilogue.alpha == 0;
    const bool rectifies = epilogue.activation == kRelu || clamps;
    const bool is_plain = (epilogue.activation == kNone || rectifies) && has_residual == adds_first;
    bits_ = (end <= out.channels ? kIsFull : 0U) | (is_plain ? kIsPlain : 0U) | (rectifies ? kHasFloor : 0U) |
            (clamps ? kHasCeiling : 0U) | (adds_first ? kAddsFirst : 0U);
    asm("" : "+r"(bits_));
  }

  HWY_INLINE bool has(Bit bit) const { return (bits_ & bit) != 0; }

 private:
  uint32_t bits_;
};

template <int kPixels, int kVectors>
struct Tile : Grid<float, kPixels, kVectors> {
  using Grid<float, kPixels, kVectors>::at;
  using Grid<float, kPixels, kVectors>::transform;

  // Applies the epilogue to the first `count` pixels, and stores them from this pixel and channel of the output on.
  // Only the last vector may reach past the output's channels.
  HWY_INLINE void finish(const Output& out, int64_t pixel, int64_t count, int64_t channel) {
    apply(out.epilogue, pixel, count, channel);
    float* to = out.data + pixel * out.stride + channel;
    if (kMovesPairs && HWY_LIKELY(count >= kPixels && channel + kVectors * kLanes <= out.channels))
      return store_whole(to, out.stride);
    store_part(to, out.stride, count, out.channels - channel);
  }

  // The same in fewer decisions, for a kernel that finishes many tiles of one kind. Tiles that are held at once are
  // numbered.
  template <int kNumber = 0>
  HWY_INLINE void finish(const Output& out, TileKind kind, int64_t pixel, int64_t count, int64_t channel) {
    if constexpr (!kMovesPairs) return finish(out, pixel, count, channel);
    float* to = out.data + pixel * out.stride + channel;
    if (HWY_LIKELY(kind.has(TileKind::kIsPlain) && count >= kPixels)) {
      if (kind.has(TileKind::kAddsFirst)) add_whole(out.epilogue.residual, pixel, channel);
      if (kind.has(TileKind::kHasFloor)) rectify();
      if (kind.has(TileKind::kHasCeiling)) {
        const Vec ceiling = splat(out.epilogue.beta);
        transform([&](Vec x, int) HWY_ATTR { return at_most(x, ceiling); });
      }
    } else {
      apply(out.epilogue, pixel, count, channel);
      if (count < kPixels) return store_part(to, out.stride, count, out.channels - channel);
    }
    if (HWY_LIKELY(kind.has(TileKind::kIsFull))) return store_whole<kNumber>(to, out.stride);
    store_part(to, out.stride, count, out.channels - channel);
  }

 private:
  HWY_INLINE void apply(const Epilogue& epilogue, int64_t pixel, int64_t count, int64_t channel) {
    const bool has_residual = epilogue.residual.data != nullptr;
    if (has_residual && !epilogue.residual_is_last) add_residual(epilogue, pixel, count, channel);
    activate(epilogue, channel);
    if (has_residual && epilogue.residual_is_last) add_residual(epilogue, pixel, count, channel);
  }

  template <int kNumber = 0>
  HWY_INLINE void store_whole([[maybe_unused]] float* to, [[maybe_unused]] int64_t stride) const {
#if HALFPIXEL_ARM64
    if constexpr (kVectors > 4) {
      static_assert(kPixels == 1);
      unrolled<kVectors / 4>(
          [&]<int kRun>() HALFPIXEL_INLINE { store_run_and_advance<kRun, 4>(&at[0][4 * kRun], to, 4 * kVectorBytes); });
    } else {
      unrolled<kPixels>([&]<int kPixel>() HALFPIXEL_INLINE {
        store_run_and_advance<kNumber * kPixels + kPixel, kVectors>(at[kPixel], to, stride * kFloatBytes);
      });
    }
#endif
  }

  HWY_INLINE void store_part(float* to, int64_t stride, int64_t count, int64_t channels) const {
    const FirstLanes last(channels - (kVectors - 1) * kLanes);
    HALFPIXEL_UNROLL
    for (int p = 0; p < kPixels; ++p) {
      if (p > 0 && p >= count) break;
      HALFPIXEL_UNROLL
      for (int v = 0; v + 1 < kVectors; ++v) store(at[p][v], to + v * kLanes);
      last.store(at[p][kVectors - 1], to + (kVectors - 1) * kLanes);
      advance(to, stride);
    }
  }

  HWY_INLINE void add_whole(Pixels residual, int64_t pixel, int64_t channel) {
    const float* from = residual.data + pixel * residual.stride + channel;
    HALFPIXEL_UNROLL
    for (int p = 0; p < kPixels; ++p, advance(from, residual.stride)) {
      unrolled<kVectors>([&]<int kVector>() HALFPIXEL_INLINE {
        at[p][kVector] = add(at[p][kVector], load_near<kVector * kVectorBytes>(from));
      });
    }
  }

  HWY_INLINE void rectify() {
    transform([](Vec x, int) HWY_ATTR { return at_least(x, zero()); });
  }

  HWY_INLINE void add_residual(const Epilogue& epilogue, int64_t pixel, int64_t count, int64_t channel) {
    const int64_t stride = epilogue.residual.stride;
    if (kMovesPairs && count >= kPixels && channel + kVectors * kLanes <= epilogue.residual_channels)
      return add_whole(epilogue.residual, pixel, channel);
    HALFPIXEL_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const int64_t first = channel + v * kLanes;
      if (first >= epilogue.residual_channels) break;
      const FirstLanes present(epilogue.residual_channels - first);
      const float* from = epilogue.residual.data + pixel * stride + first;
      HALFPIXEL_UNROLL
      for (int p = 0; p < kPixels; ++p) {
        if (p > 0 && p >= count) break;
        at[p][v] = add(at[p][v], hn::IfThenElseZero(present.mask, load(from)));
        advance(from, stride);
      }
    }
  }

  HWY_INLINE void activate(const Epilogue& epilogue, int64_t channel) {
    using enum Epilogue::Activation;
    if (epilogue.activation == kNone) return;
    if (epilogue.activation == kRelu) {
      rectify();
    } else if (epilogue.activation == kPRelu) {
      const float* slopes = epilogue.slopes + channel * epilogue.slope_step;
      const int64_t step = kLanes * epilogue.slope_step;
      transform([&](Vec x, int v) HWY_ATTR { return leaky(x, load(slopes + v * step)); });
    } else {
      const Vec alpha = splat(epilogue.alpha);
      const Vec beta = splat(epilogue.beta);
      if (epilogue.activation == kClamp) {
        transform([&](Vec x, int) HWY_ATTR { return at_most(at_least(x, alpha), beta); });
      } else {
        const Vec ceiling = splat(epilogue.ceiling);
        transform([&](Vec x, int)
                      HWY_ATTR { return mul(x, at_most(at_least(mul_add(x, alpha, beta), zero()), ceiling)); });
      }
    }
  }
};

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
