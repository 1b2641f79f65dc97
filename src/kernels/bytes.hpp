// From bytes to 32-bit lanes, through TensorFlow Lite's rounding, and back to bytes.
#pragma once

#include <cstring>

#include "kernels/moves.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {

using Bytes = hn::Repartition<uint8_t, Floats>;
using IntVec = hn::Vec<Ints>;
using ByteVec = hn::Vec<Bytes>;

inline constexpr int64_t kByteLanes = 4 * kLanes;

HWY_INLINE IntVec splat_int(int32_t value) { return hn::Set(Ints(), value); }
HWY_INLINE IntVec load(const int32_t* from) { return hn::LoadU(Ints(), from); }
HWY_INLINE ByteVec load(const uint8_t* from) { return hn::LoadU(Bytes(), from); }
// kLanes bytes.
HWY_INLINE IntVec load_widened(const uint8_t* from) {
  return hn::PromoteTo(Ints(), hn::LoadU(hn::Rebind<uint8_t, Ints>(), from));
}

// Copies less than one vector.
HWY_INLINE void copy_bytes(const uint8_t* from, uint8_t* to, int64_t count) {
#if HWY_TARGET == HWY_AVX3
  const __mmask64 mask = _bzhi_u64(~0ULL, static_cast<uint32_t>(count));
  _mm512_mask_storeu_epi8(to, mask, _mm512_maskz_loadu_epi8(mask, from));
#else
  HALFPIXEL_UNROLL
  for (int64_t size = kByteLanes / 2; size > 0; size /= 2) {
    if ((count & size) == 0) continue;
    std::memcpy(to, from, size);
    from += size;
    to += size;
  }
#endif
}

// Stores the first `count` bytes, or all if there are fewer.
HWY_INLINE void store_first(ByteVec bytes, uint8_t* to, int64_t count) {
  if (count >= kByteLanes) return hn::StoreU(bytes, Bytes(), to);
#if HWY_TARGET == HWY_AVX3
  _mm512_mask_storeu_epi8(to, _bzhi_u64(~0ULL, static_cast<uint32_t>(count)), bytes.raw);
#else
  HWY_ALIGN uint8_t held[kByteLanes];
  hn::Store(bytes, Bytes(), held);
  copy_bytes(held, to, count);
#endif
}

// Four vectors of results to one of bytes, in order.
struct Narrower {
  using Shorts = hn::Repartition<int16_t, Floats>;

  HWY_INLINE explicit Narrower(const Narrowing& narrowing)
      : zero_point(hn::Set(Shorts(), static_cast<int16_t>(narrowing.zero_point))),
        low(hn::Set(Bytes(), static_cast<uint8_t>(narrowing.low))),
        high(hn::Set(Bytes(), static_cast<uint8_t>(narrowing.high))) {}

  HWY_INLINE ByteVec operator()(IntVec a, IntVec b, IntVec c, IntVec d) const {
    // x86 packs within each 128 bits, which one permutation puts right at the end.
#if HWY_TARGET == HWY_AVX3
    const __m512i ab = _mm512_adds_epi16(_mm512_packs_epi32(a.raw, b.raw), zero_point.raw);
    const __m512i cd = _mm512_adds_epi16(_mm512_packs_epi32(c.raw, d.raw), zero_point.raw);
    const __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    const ByteVec bytes{_mm512_maskz_permutexvar_epi32(0xFFFF, order, _mm512_packus_epi16(ab, cd))};
#elif HWY_TARGET == HWY_AVX2
    const __m256i ab = _mm256_adds_epi16(_mm256_packs_epi32(a.raw, b.raw), zero_point.raw);
    const __m256i cd = _mm256_adds_epi16(_mm256_packs_epi32(c.raw, d.raw), zero_point.raw);
    const ByteVec bytes{
        _mm256_permutevar8x32_epi32(_mm256_packus_epi16(ab, cd), _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7))};
#elif HWY_TARGET == HWY_SSE4
    const __m128i ab = _mm_adds_epi16(_mm_packs_epi32(a.raw, b.raw), zero_point.raw);
    const __m128i cd = _mm_adds_epi16(_mm_packs_epi32(c.raw, d.raw), zero_point.raw);
    const ByteVec bytes{_mm_packus_epi16(ab, cd)};
#elif HALFPIXEL_ARM64
    const int16x8_t ab = vqaddq_s16(vqmovn_high_s32(vqmovn_s32(a.raw), b.raw), zero_point.raw);
    const int16x8_t cd = vqaddq_s16(vqmovn_high_s32(vqmovn_s32(c.raw), d.raw), zero_point.raw);
    const ByteVec bytes(vqmovun_high_s16(vqmovun_s16(ab), cd));
#elif HWY_TARGET == HWY_WASM
    const v128_t ab = wasm_i16x8_add_sat(wasm_i16x8_narrow_i32x4(a.raw, b.raw), zero_point.raw);
    const v128_t cd = wasm_i16x8_add_sat(wasm_i16x8_narrow_i32x4(c.raw, d.raw), zero_point.raw);
    const ByteVec bytes{wasm_u8x16_narrow_i16x8(ab, cd)};
#else
    const auto eight = [&](IntVec first, IntVec second) HALFPIXEL_INLINE {
      const hn::Half<Shorts> four;
      const auto shorts = hn::Combine(Shorts(), hn::DemoteTo(four, second), hn::DemoteTo(four, first));
      return hn::DemoteTo(hn::Half<Bytes>(), hn::SaturatedAdd(shorts, zero_point));
    };
    const ByteVec bytes = hn::Combine(Bytes(), eight(c, d), eight(a, b));
#endif
    return hn::Min(hn::Max(bytes, low), high);
  }

  hn::Vec<Shorts> zero_point;
  ByteVec low;
  ByteVec high;
};

// Fills `count` bytes with the narrowed value(position), a vector of kLanes at a time. It calls value() only for
// positions below the count.
template <class F>
HWY_INLINE void narrow_each(const Narrower& narrow, uint8_t* to, int64_t count, const F& value) {
  int64_t i = 0;
  for (; i + 3 * kLanes < count; i += kByteLanes) {
    store_first(narrow(value(i), value(i + kLanes), value(i + 2 * kLanes), value(i + 3 * kLanes)), to + i, count - i);
  }
  if (i >= count) return;
  const IntVec first = value(i);
  const IntVec second = i + kLanes < count ? value(i + kLanes) : first;
  store_first(narrow(first, second, i + 2 * kLanes < count ? value(i + 2 * kLanes) : first, first), to + i, count - i);
}

HWY_INLINE Vec divide(Vec x, Divisor divisor) {
  return divisor.multiplies ? hn::Mul(x, splat(divisor.value)) : hn::Div(x, splat(divisor.value));
}

// Rounds halves to even. Anything beyond 16 bits is only to be saturated, and NaN is to give the lowest byte.
HWY_INLINE IntVec round_for_narrowing(Vec x) {
#if HWY_TARGET == HWY_AVX3
  return IntVec{_mm512_maskz_cvtps_epi32(0xFFFF, at_most(x, splat(65536)).raw)};
#elif HWY_TARGET == HWY_AVX2
  return IntVec{_mm256_cvtps_epi32(at_most(x, splat(65536)).raw)};
#elif HWY_TARGET == HWY_SSE4
  return IntVec{_mm_cvtps_epi32(at_most(x, splat(65536)).raw)};
#elif HALFPIXEL_ARM64
  return IntVec(vcvtnq_s32_f32(vmaxnmq_f32(x.raw, splat(-65536).raw)));
#else
  // Floats of this size are whole numbers, and count up with their bits.
  const Vec rounder = splat(0x1.8p23F);
  const Vec shifted = hn::Add(greater(splat(-65536), x), rounder);
  return hn::Sub(hn::BitCast(Ints(), shifted), hn::BitCast(Ints(), rounder));
#endif
}

// For floats well within 32 bits, which spares Highway's care for those that are not.
HWY_INLINE IntVec truncate(Vec x) {
#if HWY_TARGET == HWY_AVX3
  return IntVec{_mm512_maskz_cvttps_epi32(0xFFFF, x.raw)};
#elif HWY_TARGET == HWY_AVX2
  return IntVec{_mm256_cvttps_epi32(x.raw)};
#else
  return hn::ConvertTo(Ints(), x);
#endif
}

#if HWY_TARGET != HWY_NEON
// In each lane, the sum of the products of its two 16-bit halves.
HWY_INLINE IntVec multiply_shorts(IntVec a, IntVec b) {
#if HWY_TARGET == HWY_AVX3
  return IntVec{_mm512_madd_epi16(a.raw, b.raw)};
#elif HWY_TARGET == HWY_AVX2
  return IntVec{_mm256_madd_epi16(a.raw, b.raw)};
#elif HWY_TARGET == HWY_SSE4
  return IntVec{_mm_madd_epi16(a.raw, b.raw)};
#elif HWY_TARGET == HWY_WASM
  return IntVec{wasm_i32x4_dot_i16x8(a.raw, b.raw)};
#else
  const auto lower = [](IntVec x) { return hn::ShiftRight<16>(hn::ShiftLeft<16>(x)); };
  return hn::Add(hn::Mul(lower(a), lower(b)), hn::Mul(hn::ShiftRight<16>(a), hn::ShiftRight<16>(b)));
#endif
}
#endif

// hp_scale() in each lane, with a multiplier for each: m * 2^(left - right - 31).
//
// The first rounding gives t = floor((a * m + 2^30) / 2^31), and the second (t + half - [t < 0]) >> right, where half
// is 2^(right - 1). The sign of `a` serves for that of t, since they differ only where the result is 0 either way. All
// but Arm have only a 64-bit product, whose upper half is taken after one addition:
//   signed:     t + half = upper(a * (2m - 2^32) + 2^31 + half * 2^32) + a
//   rectified:  result = upper(a * m + 2^30 + half * 2^31) >> (right - 1), which is right wherever it is positive.
// Arm has an instruction for t, and a shift that adds the half.
//
// WebAssembly shifts all lanes alike, so there a shift is a product too: x >> r = upper(x * 2^(32 - r)), plus x if that
// power is too large for a signed lane. It widens lanes 0 and 1, or 2 and 3, where x86 takes the even or the odd ones.
struct Scaler {
  enum Part { kEven, kOdd, kEvenTerm, kOddTerm, kRight, kLeft, kSignMask, kCarryMask = kOdd };

  static constexpr bool kMultipliesWide = HWY_TARGET != HWY_NEON;

  static void pack(Scaling scaling, const ChannelScale* channels, int32_t* to) {
    for (int64_t lane = 0; lane < kLanes; ++lane) {
      const HpMultiplier fixed = channels[lane].nonzero();
      const int32_t right = fixed.exponent < 0 ? -fixed.exponent : 0;
      const int64_t half = right > 0 ? int64_t{1} << (right - 1) : 0;
      const bool is_rectified = kMultipliesWide && scaling == Scaling::kRectified;
      const bool is_doubled = kMultipliesWide && !is_rectified;
      const auto factor = static_cast<int32_t>(static_cast<uint32_t>(fixed.mantissa) << (is_doubled ? 1U : 0U));
      const int64_t term = (2 * half + 1) << (is_rectified ? 30 : 31);
      to[kEven * kLanes + lane] = factor;
#if HWY_TARGET == HWY_WASM
      const int32_t shift = right - (is_rectified ? 1 : 0);
      std::memcpy(to + kEvenTerm * kLanes + 2 * lane, &term, sizeof term);
      to[kCarryMask * kLanes + lane] = shift < 2 ? -1 : 0;
      to[kRight * kLanes + lane] = static_cast<int32_t>(int64_t{1} << (32 - shift));
      to[kLeft * kLanes + lane] = static_cast<int32_t>(int64_t{1} << std::min(fixed.exponent + right, 32));
#else
      to[kOdd * kLanes + (lane ^ 1)] = factor;
      if (kMultipliesWide) {
        std::memcpy(to + (lane % 2 == 0 ? kEvenTerm : kOddTerm) * kLanes + lane / 2 * 2, &term, sizeof term);
      }
      to[kRight * kLanes + lane] = kMultipliesWide ? right - (is_rectified ? 1 : 0) : -right;
      to[kLeft * kLanes + lane] = fixed.exponent + right;
#endif
      to[kSignMask * kLanes + lane] = right > 0 ? -1 : 0;
      if (is_fixed_point(scaling)) continue;
      std::memcpy(to + kEven * kLanes + lane, &channels[lane].real, sizeof(float));
      std::memcpy(to + kRight * kLanes + lane, &channels[lane].shift, sizeof(float));
    }
  }

  template <Scaling kScaling>
  HWY_INLINE IntVec apply(IntVec a) const {
    if constexpr (kScaling == Scaling::kFloat) {
      return round_for_narrowing(real(a));
    } else if constexpr (kScaling == Scaling::kRectified) {
      return shifted(product(a));
    } else if constexpr (kScaling == Scaling::kShrunk && !kMultipliesWide) {
      const IntVec rounded = product(a);
      return shifted(hn::Add(rounded, hn::ShiftRight<31>(rounded)));
    } else {
      a = HWY_TARGET == HWY_WASM ? hn::Mul(a, part(kLeft)) : a << part(kLeft);
      const IntVec rounded = kMultipliesWide ? hn::Add(product(a), a) : product(a);
      return shifted(hn::Add(rounded, hn::BroadcastSignBit(hn::And(a, part(kSignMask)))));
    }
  }

  HWY_INLINE Vec real(IntVec a) const {
    return hn::Mul(hn::ConvertTo(Floats(), a), hn::BitCast(Floats(), part(kEven)));
  }

  // It rounds wherever separate nodes would.
  HWY_INLINE Vec shifted_real(IntVec a, Vec input_scale) const {
    const Vec scale = hn::Mul(hn::BitCast(Floats(), part(kEven)), input_scale);
    return hn::Add(hn::Mul(hn::ConvertTo(Floats(), a), scale), hn::BitCast(Floats(), part(kRight)));
  }

  HWY_INLINE IntVec part(Part which) const { return load(parts + static_cast<int64_t>(which) * kLanes); }

  HWY_INLINE IntVec shifted(IntVec x) const {
#if HWY_TARGET == HWY_WASM
    const v128_t low = wasm_i64x2_extmul_low_i32x4(x.raw, part(kRight).raw);
    const v128_t high = wasm_i64x2_extmul_high_i32x4(x.raw, part(kRight).raw);
    return hn::Add(IntVec{wasm_i32x4_shuffle(low, high, 1, 3, 5, 7)}, hn::And(x, part(kCarryMask)));
#elif HWY_TARGET != HWY_NEON
    return x >> part(kRight);
#else
    return IntVec(vrshlq_s32(x.raw, part(kRight).raw));
#endif
  }

  HWY_INLINE IntVec product(IntVec a) const {
#if HWY_TARGET == HWY_WASM
    const v128_t low = wasm_i64x2_add(wasm_i64x2_extmul_low_i32x4(a.raw, part(kEven).raw), part(kEvenTerm).raw);
    const v128_t high = wasm_i64x2_add(wasm_i64x2_extmul_high_i32x4(a.raw, part(kEven).raw), part(kOddTerm).raw);
    return IntVec{wasm_i32x4_shuffle(low, high, 1, 3, 5, 7)};
#elif HWY_TARGET != HWY_NEON
    const hn::RepartitionToWide<Ints> longs;
    const IntVec even = hn::BitCast(Ints(), hn::Add(hn::MulEven(a, part(kEven)), hn::BitCast(longs, part(kEvenTerm))));
    const IntVec odd =
        hn::BitCast(Ints(), hn::Add(hn::MulEven(hn::Shuffle2301(a), part(kOdd)), hn::BitCast(longs, part(kOddTerm))));
#if HWY_TARGET == HWY_AVX3
    return IntVec{_mm512_mask_shuffle_epi32(odd.raw, 0x5555, even.raw, _MM_PERM_DDBB)};
#else
    return hn::OddEven(odd, hn::Shuffle2301(even));
#endif
#else
    return IntVec(vqrdmulhq_s32(a.raw, part(kEven).raw));
#endif
  }

  const int32_t* parts;
};

void resize_fixed10(const ByteResizeArgs& args, uint8_t* to);
void resize_rounded_float(const ByteResizeArgs& args, uint8_t* to);
void quantized_binary(const ByteBinaryArgs& args, uint8_t* to, int64_t count);

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
