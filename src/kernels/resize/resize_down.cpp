// Weighted sums of whole rows.
#include "kernels/resize/resize.hpp"
#include "ops/resize.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {
namespace {

constexpr int kVectors = 4;
constexpr int64_t kFetchAhead = 1024;

template <int kCount>
HWY_INLINE void blend_vectors(const DownArgs& args, int64_t at, float* to) {
  Vec sums[kCount];
  HALFPIXEL_UNROLL
  for (int v = 0; v < kCount; ++v)
    sums[v] = hn::Mul(load(static_cast<const float*>(args.rows[0]) + at + v * kLanes), splat(args.weights[0]));
  for (int64_t t = 1; t < args.taps; ++t) {
    const float* from = static_cast<const float*>(args.rows[t]) + at;
    const Vec weight = splat(args.weights[t]);
    HALFPIXEL_UNROLL
    for (int v = 0; v < kCount; ++v) sums[v] = hn::MulAdd(load(from + v * kLanes), weight, sums[v]);
  }
  HALFPIXEL_UNROLL
  for (int v = 0; v < kCount; ++v) store(sums[v], to + at + v * kLanes);
}

#if HALFPIXEL_ARM32
// There the upper half of a vector is a register of its own, and needs no such instructions.
HWY_INLINE uint16x8_t vmovl_high_u8(uint8x16_t x) { return vmovl_u8(vget_high_u8(x)); }
HWY_INLINE int32x4_t vmlal_high_n_s16(int32x4_t sum, int16x8_t x, int16_t factor) {
  return vmlal_n_s16(sum, vget_high_s16(x), factor);
}
#endif

// The sums for one vector of bytes, taken two rows at a time.
struct ByteSums {
  HWY_INLINE ByteSums() : sums{splat_int(0), splat_int(0), splat_int(0), splat_int(0)} {}

#if HWY_TARGET != HWY_NEON
  // Each 16 bytes are spread over the same 128 bits of the four sums.
  HWY_INLINE void add(ByteVec above, ByteVec below, const int16_t* weights) {
    int32_t both = 0;
    std::memcpy(&both, weights, sizeof both);
    const ByteVec pairs[] = {hn::InterleaveLower(Bytes(), above, below), hn::InterleaveUpper(Bytes(), above, below)};
    HALFPIXEL_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const ByteVec shorts = v % 2 == 0 ? hn::InterleaveLower(Bytes(), pairs[v / 2], hn::Zero(Bytes()))
                                        : hn::InterleaveUpper(Bytes(), pairs[v / 2], hn::Zero(Bytes()));
      sums[v] = hn::Add(sums[v], multiply_shorts(hn::BitCast(Ints(), shorts), splat_int(both)));
    }
  }
#else
  HWY_INLINE void add(ByteVec above, ByteVec below, const int16_t* weights) {
    add(above, weights[0]);
    add(below, weights[1]);
  }
  HWY_INLINE void add(ByteVec bytes, int16_t weight) {
    const int16x8_t low = vreinterpretq_s16_u16(vmovl_u8(vget_low_u8(bytes.raw)));
    const int16x8_t high = vreinterpretq_s16_u16(vmovl_high_u8(bytes.raw));
    sums[0].raw = vmlal_n_s16(sums[0].raw, vget_low_s16(low), weight);
    sums[1].raw = vmlal_high_n_s16(sums[1].raw, low, weight);
    sums[2].raw = vmlal_n_s16(sums[2].raw, vget_low_s16(high), weight);
    sums[3].raw = vmlal_high_n_s16(sums[3].raw, high, weight);
  }
#endif

  HWY_INLINE void write(float scale, float* to) const {
    Vec parts[kVectors];
    HALFPIXEL_UNROLL
    for (int v = 0; v < kVectors; ++v) parts[v] = hn::Mul(hn::ConvertTo(Floats(), sums[v]), splat(scale));
#if HWY_TARGET == HWY_AVX3
    // A transpose of four by four blocks of 128 bits.
    const __m512 ab_low = _mm512_maskz_shuffle_f32x4(0xFFFF, parts[0].raw, parts[1].raw, 0x44);
    const __m512 cd_low = _mm512_maskz_shuffle_f32x4(0xFFFF, parts[2].raw, parts[3].raw, 0x44);
    const __m512 ab_high = _mm512_maskz_shuffle_f32x4(0xFFFF, parts[0].raw, parts[1].raw, 0xEE);
    const __m512 cd_high = _mm512_maskz_shuffle_f32x4(0xFFFF, parts[2].raw, parts[3].raw, 0xEE);
    store(Vec{_mm512_maskz_shuffle_f32x4(0xFFFF, ab_low, cd_low, 0x88)}, to);
    store(Vec{_mm512_maskz_shuffle_f32x4(0xFFFF, ab_low, cd_low, 0xDD)}, to + kLanes);
    store(Vec{_mm512_maskz_shuffle_f32x4(0xFFFF, ab_high, cd_high, 0x88)}, to + 2 * kLanes);
    store(Vec{_mm512_maskz_shuffle_f32x4(0xFFFF, ab_high, cd_high, 0xDD)}, to + 3 * kLanes);
#elif HWY_TARGET == HWY_AVX2
    store(hn::ConcatLowerLower(Floats(), parts[1], parts[0]), to);
    store(hn::ConcatLowerLower(Floats(), parts[3], parts[2]), to + kLanes);
    store(hn::ConcatUpperUpper(Floats(), parts[1], parts[0]), to + 2 * kLanes);
    store(hn::ConcatUpperUpper(Floats(), parts[3], parts[2]), to + 3 * kLanes);
#else
    HALFPIXEL_UNROLL
    for (int v = 0; v < kVectors; ++v) store(parts[v], to + v * kLanes);
#endif
  }

  IntVec sums[kVectors];
};

// kTaps is 0 where the number is known only at run time.
template <int kTaps>
void round_taps(const DownArgs& given, const SumRounding& given_rounding, uint8_t* to) {
  const DownArgs args = given;
  const SumRounding rounding = given_rounding;
  const int32_t* rows[kTaps + 1];
  IntVec weights[kTaps + 1];
  HALFPIXEL_UNROLL
  for (int t = 0; t < kTaps; ++t) {
    rows[t] = static_cast<const int32_t*>(args.rows[t]);
    weights[t] = truncate(splat(args.weights[t]));
  }
  const IntVec start = splat_int(-(rounding.offset << rounding.bits));
  narrow_each(Narrower({.zero_point = rounding.offset}), to, args.count, [&](int64_t at) HWY_ATTR {
    IntVec sum = start;
    HALFPIXEL_UNROLL
    for (int t = 0; t < kTaps; ++t) sum = hn::Add(sum, hn::Mul(load(rows[t] + at), weights[t]));
    for (int64_t t = 0; kTaps == 0 && t < args.taps; ++t)
      sum =
          hn::Add(sum, hn::Mul(load(static_cast<const int32_t*>(args.rows[t]) + at), truncate(splat(args.weights[t]))));
    sum = hn::Add(hn::Add(sum, splat_int(rounding.half)), hn::ShiftRightSame(sum, rounding.nudge));
    return hn::ShiftRightSame(sum, rounding.bits);
  });
}

}  // namespace

void blend_floats(const DownArgs& given, float* to) {
  const DownArgs args = given;
  if (args.count < kLanes) {
    for (int64_t i = 0; i < args.count; ++i) {
      to[i] = 0;
      for (int64_t t = 0; t < args.taps; ++t) to[i] += args.weights[t] * static_cast<const float*>(args.rows[t])[i];
    }
    return;
  }
  int64_t at = 0;
  for (; at + kVectors * kLanes <= args.count; at += kVectors * kLanes) blend_vectors<kVectors>(args, at, to);
  // The last vector overlaps the one before.
  for (; at < args.count; at += kLanes) blend_vectors<1>(args, std::min(at, args.count - kLanes), to);
}

void blend_bytes(const ByteDownArgs& given, float* to) {
  const ByteDownArgs args = given;
  if (args.count < kByteLanes) {
    for (int64_t i = 0; i < args.count; ++i) {
      int32_t sum = 0;
      for (int64_t t = 0; t < args.taps; ++t) sum += args.weights[t] * args.rows[t][i];
      to[i] = static_cast<float>(sum) * args.scale;
    }
    return;
  }
  for (int64_t next = 0; next < args.count; next += kByteLanes) {
    const int64_t at = std::min(next, args.count - kByteLanes);
    ByteSums sums;
    for (int64_t t = 0; t < args.taps; t += 2) {
      // The processor does not foresee so many short rows by itself.
      __builtin_prefetch(args.rows[t] + at + kFetchAhead);
      __builtin_prefetch(args.rows[t + 1] + at + kFetchAhead);
      sums.add(load(args.rows[t] + at), load(args.rows[t + 1] + at), args.weights + t);
    }
    sums.write(args.scale, to + at);
  }
}

void round_integers(const DownArgs& args, const SumRounding& rounding, uint8_t* to) {
  (args.taps == 2 ? round_taps<2> : args.taps == 4 ? round_taps<4> : round_taps<0>)(args, rounding, to);
}

// Each product and each sum is rounded as the reference's is, so that the same values are truncated.
void truncate_doubles(const DownArgs& given, int32_t offset, uint8_t* to) {
  const DownArgs args = given;
  const Narrower narrow({.zero_point = offset});
  for (int64_t at = 0; at < args.count; at += kByteLanes) {
    hn::Vec<Doubles> sums[2 * kVectors];
    HALFPIXEL_UNROLL
    for (auto& sum : sums) sum = hn::Zero(Doubles());
    for (int64_t t = 0; t < args.taps; ++t) {
      const double* from = static_cast<const double*>(args.rows[t]) + at;
      const auto weight = hn::Set(Doubles(), args.weights[t]);
      HALFPIXEL_UNROLL
      for (int v = 0; v < 2 * kVectors; ++v)
        sums[v] = hn::Add(sums[v], hn::Mul(hn::LoadU(Doubles(), from + v * kLanes / 2), weight));
    }
    const auto half = [&](int v) HWY_ATTR {
      return hn::DemoteTo(HalfInts(), hn::Mul(sums[v], hn::Set(Doubles(), kTruncationNudge)));
    };
    const auto whole = [&](int v) HWY_ATTR { return hn::Combine(Ints(), half(2 * v + 1), half(2 * v)); };
    store_first(narrow(whole(0), whole(1), whole(2), whole(3)), to + at, args.count - at);
  }
}

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
