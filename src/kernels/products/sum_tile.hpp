// A grid of integer sums that can scale and store itself.
#pragma once

#include "kernels/bytes.hpp"
#include "kernels/grid.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {

// What finishing a tile takes, as bits that cost one instruction each to test.
class SumKind {
 public:
  enum Bit : uint32_t { kIsRectified = 1, kIsShrunk = 2, kFits16Bits = 4, kHasZeroPoint = 8, kClamps = 16 };

  HWY_INLINE explicit SumKind(const ProductOutput& out)
      : bits_((out.scaling == Scaling::kRectified ? kIsRectified : 0U) |
              (out.scaling == Scaling::kShrunk ? kIsShrunk : 0U) | (out.fits_16_bits ? kFits16Bits : 0U) |
              (out.narrowing.zero_point != 0 ? kHasZeroPoint : 0U) |
              (out.narrowing.low > 0 || out.narrowing.high < UINT8_MAX ? kClamps : 0U)) {
    if constexpr (HALFPIXEL_ARM64) asm("" : "+r"(bits_));
  }

  HWY_INLINE bool has(Bit bit) const { return (bits_ & bit) != 0; }

 private:
  uint32_t bits_;
};

template <int kPixels, int kVectors>
struct SumTile : Grid<int32_t, kPixels, kVectors> {
  using Grid<int32_t, kPixels, kVectors>::at;
  using Grid<int32_t, kPixels, kVectors>::transform;

  // After the loop that sums. Without it, g++ keeps two copies of every sum inside that loop.
  HWY_INLINE void pin() {
    transform([](IntVec sum, int) HWY_ATTR { return in_register(sum); });
  }

  // One term for each pixel.
  HWY_INLINE void add_to_each_channel(const int32_t* terms) {
    HALFPIXEL_UNROLL
    for (int p = 0; p < kPixels; ++p) {
      const IntVec term = splat_int(terms[p]);
      HALFPIXEL_UNROLL
      for (int v = 0; v < kVectors; ++v) at[p][v] = hn::Add(at[p][v], term);
    }
  }

  // Those that finish() reads to make floats.
  static HWY_INLINE void prefetch_scales(const ProductOutput& out) {
    HALFPIXEL_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      __builtin_prefetch(scaler(out.scales, v).parts + Scaler::kEven * kLanes);
      __builtin_prefetch(scaler(out.scales, v).parts + Scaler::kRight * kLanes);
    }
  }

  // Scales the first `count` pixels, and stores them from this pixel and channel of the output on.
  HWY_INLINE void finish(const ProductOutput& out, SumKind kind, int64_t pixel, int64_t count, int64_t channel) {
    const int32_t* scales = out.scales + channel * kScaleVectors;
    if (HWY_LIKELY(kind.has(SumKind::kIsRectified))) {
      scale<Scaling::kRectified>(scales);
    } else if (!Scaler::kMultipliesWide && kind.has(SumKind::kIsShrunk)) {
      scale<Scaling::kShrunk>(scales);
    } else if (!scale_otherwise(out, scales)) {
      return store_sums(out, pixel, count, channel);
    }
    store_bytes(out, kind, pixel, count, channel);
  }

 private:
  static constexpr int kAll = kPixels * kVectors;
  static constexpr int kNarrowed = (kAll + 3) / 4;
  static constexpr int64_t kPixelBytes = kVectors * kLanes;

  // Whether the results are to be bytes.
  HWY_INLINE bool scale_otherwise(const ProductOutput& out, const int32_t* scales) {
    const auto real = [&](IntVec sum, int v)
                          HWY_ATTR { return scaler(scales, v).shifted_real(sum, splat(out.input_scale)); };
    switch (out.scaling) {
      case Scaling::kNone: return false;
      case Scaling::kReal:
        transform([&](IntVec sum, int v) HWY_ATTR { return hn::BitCast(Ints(), real(sum, v)); });
        return false;
      case Scaling::kLeaky: {
        const Vec slope = splat(out.slope);
        const Divisor divisor = out.divisor;
        transform([&](IntVec sum, int v) HWY_ATTR {
          return round_for_narrowing(divide(leaky(scaler(scales, v).real(sum), slope), divisor));
        });
        break;
      }
      case Scaling::kFloat: scale<Scaling::kFloat>(scales); break;
      default: scale<Scaling::kSigned>(scales);
    }
    return true;
  }

  static HWY_INLINE Scaler scaler(const int32_t* scales, int v) { return {scales + v * kLanes * kScaleVectors}; }

  template <Scaling kScaling>
  HWY_INLINE void scale(const int32_t* scales) {
    transform([&](IntVec sum, int v) HWY_ATTR { return scaler(scales, v).template apply<kScaling>(sum); });
  }

  HWY_INLINE void store_sums(const ProductOutput& out, int64_t pixel, int64_t count, int64_t channel) const {
    const FirstLanes last(out.channels - channel - (kVectors - 1) * kLanes);
    float* to = reinterpret_cast<float*>(out.data) + pixel * out.stride + channel;
    HALFPIXEL_UNROLL
    for (int p = 0; p < kPixels; ++p, to += out.stride) {
      if (p > 0 && p >= count) break;
      HALFPIXEL_UNROLL
      for (int v = 0; v + 1 < kVectors; ++v) store(hn::BitCast(Floats(), at[p][v]), to + v * kLanes);
      last.store(hn::BitCast(Floats(), at[p][kVectors - 1]), to + (kVectors - 1) * kLanes);
    }
  }

  HWY_INLINE IntVec vector(int i) const { return i < kAll ? at[i / kVectors][i % kVectors] : at[0][0]; }

#if HALFPIXEL_ARM64
  // As Narrower, less each step that would change nothing. Saturating to 16 bits takes two of the slower operations.
  HWY_INLINE void narrow(const Narrowing& narrowing, SumKind kind, ByteVec (&bytes)[kNarrowed]) const {
    int16x8_t shorts[2 * kNarrowed];
    if (kind.has(SumKind::kFits16Bits)) {
      HALFPIXEL_UNROLL
      for (int i = 0; i < 2 * kNarrowed; ++i)
        shorts[i] = vuzp1q_s16(vreinterpretq_s16_s32(vector(2 * i).raw), vreinterpretq_s16_s32(vector(2 * i + 1).raw));
    } else {
      HALFPIXEL_UNROLL
      for (int i = 0; i < 2 * kNarrowed; ++i)
        shorts[i] = vqmovn_high_s32(vqmovn_s32(vector(2 * i).raw), vector(2 * i + 1).raw);
    }
    if (kind.has(SumKind::kHasZeroPoint)) {
      HALFPIXEL_UNROLL
      for (int16x8_t& some : shorts) some = vqaddq_s16(some, vdupq_n_s16(static_cast<int16_t>(narrowing.zero_point)));
    }
    HALFPIXEL_UNROLL
    for (int i = 0; i < kNarrowed; ++i) bytes[i].raw = vqmovun_high_s16(vqmovun_s16(shorts[2 * i]), shorts[2 * i + 1]);
    if (HWY_UNLIKELY(kind.has(SumKind::kClamps))) {
      const Narrower bounds(narrowing);
      HALFPIXEL_UNROLL
      for (ByteVec& some : bytes) some = hn::Min(hn::Max(some, bounds.low), bounds.high);
    }
  }

  // Straight from the lanes that hold each pixel.
  static HWY_INLINE void store_pixels(const ByteVec (&bytes)[kNarrowed], uint8_t* to, int64_t stride, int64_t count) {
    unrolled<kPixels>([&]<int kPixel>() HALFPIXEL_INLINE {
      if (kPixel > 0 && kPixel >= count) return;
      if constexpr (kVectors == 4) return store_and_advance(bytes[kPixel], to, stride);
      unrolled<kVectors>([&]<int kVector>() HALFPIXEL_INLINE {
        constexpr int kWord = kPixel * kVectors + kVector;
        const uint8x16_t all = bytes[kWord / 4].raw;
        if constexpr (kWord % 2 == 0 && kVector + 1 < kVectors) {
          const uint64_t two = vgetq_lane_u64(vreinterpretq_u64_u8(all), kWord % 4 / 2);
          std::memcpy(to + 4 * kVector, &two, sizeof two);
        } else if constexpr (kWord % 2 == 0 || kVector == 0) {
          const uint32_t one = vgetq_lane_u32(vreinterpretq_u32_u8(all), kWord % 4);
          std::memcpy(to + 4 * kVector, &one, sizeof one);
        }
      });
      advance(to, stride);
    });
  }
#else
  HWY_INLINE void narrow(const Narrowing& narrowing, SumKind /*kind*/, ByteVec (&bytes)[kNarrowed]) const {
    const Narrower narrower(narrowing);
    HALFPIXEL_UNROLL
    for (int i = 0; i < kAll; i += 4) bytes[i / 4] = narrower(vector(i), vector(i + 1), vector(i + 2), vector(i + 3));
  }
#endif

  // Vectors are narrowed four at a time, whichever pixels they belong to.
  HWY_INLINE void store_bytes(const ProductOutput& out, SumKind kind, int64_t pixel, int64_t count,
                              int64_t channel) const {
    ByteVec bytes[kNarrowed];
    narrow(out.narrowing, kind, bytes);
    const int64_t stride = out.stride;
    const int64_t channels = out.channels - channel;
    uint8_t* to = reinterpret_cast<uint8_t*>(out.data) + pixel * stride + channel;
    const bool is_one_run = kVectors < 4 && stride == kPixelBytes;
    if (kAll % 4 == 0 && count >= kPixels && channels >= kPixelBytes &&
        (is_one_run || (kVectors == 4 && !HALFPIXEL_ARM64))) {
      HALFPIXEL_UNROLL
      for (int i = 0; i < kAll / 4; ++i, advance(to, kVectors == 4 ? stride : kByteLanes))
        hn::StoreU(bytes[i], Bytes(), to);
      return;
    }
#if HALFPIXEL_ARM64
    if (HWY_LIKELY(channels >= kPixelBytes))
      return HWY_LIKELY(count >= kPixels) ? store_pixels(bytes, to, stride, kPixels)
                                          : store_pixels(bytes, to, stride, count);
#endif
    HWY_ALIGN uint8_t held[sizeof bytes];
    HALFPIXEL_UNROLL
    for (int i = 0; i < kAll; i += 4) hn::Store(bytes[i / 4], Bytes(), held + i * kLanes);
    const uint8_t* from = held;
    for (int64_t left = std::min<int64_t>(count, kPixels); left > 0; --left, from += kPixelBytes, to += stride) {
      if (!HALFPIXEL_ARM64 && channels >= kPixelBytes) {
        std::memcpy(to, from, kPixelBytes);
      } else {
        copy_bytes(from, to, channels);
      }
    }
  }
};

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
