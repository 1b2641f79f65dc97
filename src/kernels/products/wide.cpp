#include "kernels/products/wide.hpp"

#include <type_traits>

#include "core/cancellation.hpp"
#include "kernels/bytes.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {
namespace {

using Longs = hn::Repartition<int64_t, Floats>;
using UnsignedLongs = hn::RebindToUnsigned<Longs>;
using HalfInts = hn::Rebind<int32_t, Longs>;
using LongVec = hn::Vec<Longs>;

constexpr int64_t kLongLanes = kLanes / 2;
constexpr int64_t kPanelBytes = kPanelVectors * kVectorBytes;

HWY_NOINLINE void copy_few(const void* from, void* to, int64_t bytes) {
  copy_bytes(static_cast<const uint8_t*>(from), static_cast<uint8_t*>(to), bytes);
}

// Stores the first `count` lanes, or all if there are fewer.
template <class D>
HWY_INLINE void store_some(hn::Vec<D> value, D lanes, void* to, int64_t count) {
  using T = hn::TFromD<D>;
  if (count >= static_cast<int64_t>(hn::MaxLanes(D()))) return hn::StoreU(value, lanes, static_cast<T*>(to));
  HWY_ALIGN T held[kVectorBytes / sizeof(T)];
  hn::Store(value, lanes, held);
  copy_few(held, to, count * sizeof(T));
}

// The lower 64 bits of the product.
HWY_INLINE LongVec multiply(LongVec a, LongVec b) {
#if HWY_TARGET == HWY_AVX3
  return LongVec{_mm512_mullo_epi64(a.raw, b.raw)};
#else
  const hn::RebindToUnsigned<Floats> words;
  const auto product = [&](LongVec x, LongVec y)
                           HWY_ATTR { return hn::MulEven(hn::BitCast(words, x), hn::BitCast(words, y)); };
  const auto upper = [](LongVec x)
                         HWY_ATTR { return hn::BitCast(Longs(), hn::ShiftRight<32>(hn::BitCast(UnsignedLongs(), x))); };
  const auto crossed = hn::Add(product(upper(a), b), product(a, upper(b)));
  return hn::BitCast(Longs(), hn::Add(product(a, b), hn::ShiftLeft<32>(crossed)));
#endif
}

void take_bytes(const int16_t* from, int64_t count, int bit, uint8_t* to) {
  const hn::Repartition<uint16_t, Floats> shorts;
  const hn::Rebind<uint8_t, decltype(shorts)> bytes;
  for (int64_t i = 0; i < count; i += 2 * kLanes) {
    const auto offset =
        hn::Xor(hn::LoadU(shorts, reinterpret_cast<const uint16_t*>(from) + i), hn::Set(shorts, 0x8000));
    store_some(hn::TruncateTo(bytes, hn::ShiftRightSame(offset, bit)), bytes, to + i, count - i);
  }
}

HWY_INLINE hn::Vec<HalfInts> wrapped(LongVec x) {
  return hn::BitCast(HalfInts(), hn::TruncateTo(hn::RebindToUnsigned<HalfInts>(), hn::BitCast(UnsignedLongs(), x)));
}

HWY_INLINE hn::Vec<HalfInts> scale(LongVec sum, Rescale::Rounding rounding, const int64_t* scales, int64_t part_step) {
  const auto part = [=](int64_t which) HWY_ATTR { return hn::LoadU(Longs(), scales + which * part_step); };
  if (rounding == Rescale::Rounding::kWide)
    return wrapped(hn::Shr(hn::Add(multiply(sum, part(kWideFactor)), part(kWideHalf)), part(kWideRight)));
  if (rounding == Rescale::Rounding::kFloatEven) {
    const hn::Rebind<float, HalfInts> floats;
    return hn::NearestInt(
        hn::Mul(hn::ConvertTo(floats, wrapped(sum)), hn::BitCast(floats, wrapped(part(kWideFactor)))));
  }
  const LongVec product =
      hn::MulEven(hn::BitCast(Ints(), sum << part(kWideLeft)), hn::BitCast(Ints(), part(kWideFactor)));
  const LongVec once = hn::ShiftRight<31>(hn::Add(product, hn::Set(Longs(), 1 << 30)));
  const LongVec away = hn::And(hn::BroadcastSignBit(once), part(kWideAway));
  return wrapped(hn::Shr(hn::Sub(hn::Add(once, part(kWideHalf)), away), part(kWideRight)));
}

void rescale(const RescaleArgs& given, std::byte* to) {
  const RescaleArgs args = given;
  const auto zero_point = hn::Set(HalfInts(), args.narrowing.zero_point);
  const auto low = hn::Sub(hn::Set(HalfInts(), args.narrowing.low), zero_point);
  const auto high = hn::Sub(hn::Set(HalfInts(), args.narrowing.high), zero_point);
  const hn::Rebind<int16_t, HalfInts> shorts;
  const hn::Rebind<uint8_t, HalfInts> bytes;
  for (int64_t first = 0; first < args.pixels * args.channels; first += args.channels) {
    for (int64_t channel = 0; channel < args.channels; channel += kLongLanes) {
      const int64_t i = first + channel;
      const int64_t left = args.channels - channel;
      LongVec sum = args.bias != nullptr ? hn::LoadU(Longs(), args.bias + channel) : hn::Zero(Longs());
      for (size_t t = 0; t < args.count; ++t) {
        const LongVec term = hn::PromoteTo(Longs(), hn::LoadU(HalfInts(), args.terms[t] + i));
        sum = hn::Add(sum, hn::ShiftLeftSame(term, args.shifts[t]));
      }
      if (args.result_bytes == 4) {
        store_some(wrapped(sum), HalfInts(), to + 4 * i, left);
        continue;
      }
      const auto scaled = scale(sum, args.rounding, args.scales + channel * args.channel_step, args.part_step);
      const auto result = hn::Add(hn::Min(hn::Max(scaled, low), high), zero_point);
      if (args.result_bytes == 2) {
        store_some(hn::DemoteTo(shorts, result), shorts, to + 2 * i, left);
      } else {
        store_some(hn::DemoteTo(bytes, result), bytes, to + i, left);
      }
    }
  }
}

// Folds the elements under some taps of output x, from one channel on, into `result`.
template <class T, class V, class Fold>
HWY_INLINE V fold_window(const AnyPoolArgs& args, int64_t x, Interval taps, int64_t channel, V result,
                         const Fold& fold) {
  const int64_t first = args.across.source(x, taps.begin) * args.channels + channel;
  const int64_t step = args.across.dilation * args.channels;
  for (int64_t row = 0; row < args.count; ++row) {
    const T* from = reinterpret_cast<const T*>(args.rows[row]);
    for (int64_t k = 0; k < taps.size(); ++k) result = fold(result, from + first + k * step);
  }
  return result;
}

// A NaN is skipped.
template <class T>
void greatest(const AnyPoolArgs& given, std::byte* to) {
  const AnyPoolArgs args = given;
  const hn::Repartition<T, Floats> lanes;
  const auto greater = [&](auto most, const T* from) HWY_ATTR {
    const auto value = hn::LoadU(lanes, from);
    if constexpr (std::is_integral_v<T>) return hn::Max(most, value);
    return hn::IfThenElse(hn::Gt(value, most), value, most);
  };
  Checkpoints checkpoints;
  for (int64_t x = 0; x < args.across.output; ++x, to += args.channels * sizeof(T)) {
    const Interval taps = taps_within(given.across, x, {0, args.across.input});
    checkpoints.after(args.count * taps.size());
    for (int64_t channel = 0; channel < args.channels; channel += kVectorBytes / sizeof(T)) {
      const auto most =
          fold_window<T>(args, x, taps, channel, hn::Set(lanes, std::numeric_limits<T>::lowest()), greater);
      store_some(most, lanes, to + channel * sizeof(T), args.channels - channel);
    }
  }
}

// Halves go away from zero. The quotient fits in 16 bits, so floats find it to within one, and the remainder mends it.
HWY_INLINE IntVec divide_rounding(IntVec sum, int32_t count, Vec reciprocal) {
  const IntVec divisor = splat_int(count);
  const IntVec magnitude = hn::Add(hn::Abs(sum), splat_int(count / 2));
  IntVec quotient = truncate(hn::Mul(hn::ConvertTo(Floats(), magnitude), reciprocal));
  const IntVec rest = hn::Sub(magnitude, hn::Mul(quotient, divisor));
  quotient =
      hn::Add(quotient, hn::Sub(hn::BroadcastSignBit(rest), hn::BroadcastSignBit(hn::Sub(splat_int(count - 1), rest))));
  const IntVec sign = hn::BroadcastSignBit(sum);
  return hn::Sub(hn::Xor(quotient, sign), sign);
}

template <class T>
void average(const AnyPoolArgs& given, std::byte* to) {
  const AnyPoolArgs args = given;
  const hn::Rebind<T, Ints> lanes;
  const int32_t offset = args.dtype == DType::kInt8 ? 128 : 0;
  const auto plus = [&](IntVec sum, const T* from)
                        HWY_ATTR { return hn::Add(sum, hn::PromoteTo(Ints(), hn::LoadU(lanes, from))); };
  Checkpoints checkpoints;
  for (int64_t x = 0; x < args.across.output; ++x, to += args.channels * sizeof(T)) {
    const bool is_inside =
        args.across.source(x, 0) >= 0 && args.across.source(x, args.across.kernel - 1) < args.across.input;
    const Interval taps =
        is_inside ? Interval{0, args.across.kernel} : taps_within(given.across, x, {0, args.across.input});
    const Interval counted = is_inside ? taps : taps_within(given.across, x, args.counted_columns);
    const auto count = static_cast<int32_t>(std::max<int64_t>(args.counted_rows * counted.size(), 1));
    const Vec reciprocal = splat(1 / static_cast<float>(count));
    const IntVec start = splat_int(static_cast<int32_t>(-offset * args.count * taps.size()));
    checkpoints.after(args.count * taps.size());
    for (int64_t channel = 0; channel < args.channels; channel += kLanes) {
      const IntVec mean = divide_rounding(fold_window<T>(args, x, taps, channel, start, plus), count, reciprocal);
      store_some(hn::DemoteTo(lanes, hn::Add(mean, splat_int(offset))), lanes, to + channel * sizeof(T),
                 args.channels - channel);
    }
  }
}

void pool(const AnyPoolArgs& args, std::byte* to) {
  if (args.dtype == DType::kFloat64) return greatest<double>(args, to);
  if (args.dtype == DType::kInt16) return args.is_average ? average<int16_t>(args, to) : greatest<int16_t>(args, to);
  args.is_average ? average<uint8_t>(args, to) : greatest<uint8_t>(args, to);
}

template <class T, class V>
HWY_INLINE V add_product_of(V sum, V a, V b) {
  if constexpr (std::is_same_v<T, double>) {
    return hn::MulAdd(a, b, sum);
  } else if constexpr (std::is_same_v<T, int64_t>) {
    return hn::Add(sum, multiply(a, b));
  } else {
    return hn::Add(sum, hn::Mul(a, b));
  }
}

// A last tile that is not full computes the last row again in the spare places.
template <class T>
void multiply_rows(const WideMatrixArgs& args, std::byte* to) {
  constexpr int kRows = std::is_same_v<T, double> ? 6 : 3;
  constexpr int64_t kEach = kVectorBytes / sizeof(T);
  const hn::Repartition<T, Floats> lanes;
  Checkpoints checkpoints;
  for (int64_t row = 0; row < args.rows; row += kRows) {
    const T* rows[kRows];
    hn::Vec<decltype(lanes)> sums[kRows][kPanelVectors];
    HALFPIXEL_UNROLL
    for (int r = 0; r < kRows; ++r) {
      rows[r] = reinterpret_cast<const T*>(args.a) + std::min(row + r, args.rows - 1) * args.depth;
      HALFPIXEL_UNROLL
      for (auto& sum : sums[r]) sum = hn::Zero(lanes);
    }
    const T* panel = reinterpret_cast<const T*>(args.panel);
    for (int64_t k = 0; k < args.depth; ++k, panel += kPanelVectors * kEach) {
      HALFPIXEL_UNROLL
      for (int r = 0; r < kRows; ++r) {
        HALFPIXEL_UNROLL
        for (int v = 0; v < kPanelVectors; ++v)
          sums[r][v] = add_product_of<T>(sums[r][v], hn::Set(lanes, rows[r][k]), hn::LoadU(lanes, panel + v * kEach));
      }
    }
    HWY_ALIGN T held[kRows][kPanelVectors * kEach];
    HALFPIXEL_UNROLL
    for (int i = 0; i < kRows * kPanelVectors; ++i)
      hn::Store(sums[i / kPanelVectors][i % kPanelVectors], lanes, &held[i / kPanelVectors][i % kPanelVectors * kEach]);
    for (int64_t r = 0; r < std::min<int64_t>(kRows, args.rows - row); ++r)
      std::memcpy(to + (row + r) * args.stride * sizeof(T), held[r], args.columns * sizeof(T));
    checkpoints.after(args.depth);
  }
}

void wide_matrix(const WideMatrixArgs& args, std::byte* to) {
  if (args.dtype == DType::kFloat64) return multiply_rows<double>(args, to);
  size_of(args.dtype) == 8 ? multiply_rows<int64_t>(args, to) : multiply_rows<int32_t>(args, to);
}

// The least is found as the greatest of the negated.
Extremes extremes(const float* from, int64_t count) {
  constexpr int kChains = 2;
  Vec above[kChains] = {zero(), zero()};
  Vec below[kChains] = {zero(), zero()};
  const auto take = [&](const float* some) HALFPIXEL_INLINE {
    HALFPIXEL_UNROLL
    for (int i = 0; i < kChains; ++i) {
      const Vec x = load(some + i * kLanes);
      above[i] = greater(above[i], x);
      below[i] = greater(below[i], negated(x));
    }
  };
  for (; count >= kChains * kLanes; count -= kChains * kLanes, from += kChains * kLanes) take(from);
  if (count > 0) {
    float rest[kChains * kLanes] = {};
    std::memcpy(rest, from, count * sizeof(float));
    take(rest);
  }
  const auto most = [](const Vec(&chains)[kChains])
                        HWY_ATTR { return hn::GetLane(hn::MaxOfLanes(Floats(), hn::Max(chains[0], chains[1]))); };
  return {-most(below), most(above)};
}

}  // namespace

void lone_row(const LoneRowArgs& args, void* to);
void mix(const MixArgs& args);
void energies(const float* from, int64_t pixels, int64_t channels, const float* importance, float* to);

extern const WideKernels kWideKernels = {kPanelBytes, take_bytes, rescale, pool,    wide_matrix,
                                         extremes,    lone_row,   mix,     energies};

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
