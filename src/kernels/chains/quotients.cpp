// Quotients, remainders, powers and angles, which work in float64 to be exact, or nearly so.
#include <bit>
#include <type_traits>

#include "kernels/chains/chains.hpp"
#include "kernels/elementary.hpp"
#include "kernels/sums.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {
namespace {

using enum Binary::Kind;
using Doubles = Widened::Wide;
using DoubleVec = hn::Vec<Doubles>;

// Whether a predicate holds for every pair of a block.
template <auto kPredicate, class T>
bool holds_throughout(const BlockArgs& given) {
  T failures = 0;
  for_each_group(given, [&](const BlockArgs& args, int64_t first) HALFPIXEL_INLINE {
    const T* a = args.operands[0].group<T>(first);
    const T* b = args.operands[1].group<T>(first);
    for (int i = 0; i < kGroup; ++i) failures |= kPredicate(a[i], b[i]) ? 0 : 1;
  });
  return failures == 0;
}

// Adding 1.5 * 2^52 leaves an integer of up to 51 bits in the low bits of a float64. Only AVX-512 converts int64.
constexpr double kRounder = 0x1.8p52;

template <class T>
HWY_INLINE double to_real(T x) {
  if constexpr (sizeof(T) == 4) {
    return x;
  } else {
    return std::bit_cast<double>(x + std::bit_cast<int64_t>(kRounder)) - kRounder;
  }
}

template <class T>
HWY_INLINE T to_integer(double x) {
  if constexpr (sizeof(T) == 4) return static_cast<T>(x);
  return static_cast<T>(std::bit_cast<int64_t>(x + kRounder) - std::bit_cast<int64_t>(kRounder));
}

// The quotient of such integers is never rounded across a whole number, and never overflows.
template <class T>
HWY_INLINE bool divides_exactly(T a, T b) {
  constexpr auto kLimit = static_cast<T>(sizeof(T) == 4 ? INT32_MAX : int64_t{1} << 50);
  const T magnitudes = (a < 0 ? ~a : a) | (b < 0 ? ~b : b);
  return (b != 0) & (magnitudes <= kLimit) & (a != std::numeric_limits<T>::min());
}

// For floats, the same holds while the quotient has fewer bits than float64 has to spare.
HWY_INLINE bool has_exact_remainder(int32_t a_bits, int32_t b_bits) {
  const float a = std::abs(std::bit_cast<float>(a_bits));
  const float b = std::abs(std::bit_cast<float>(b_bits));
  return (a < b * 0x1p24F) & (b < kInfinity);
}

template <Binary::Kind kKind, class T>
HWY_INLINE T divide(T first, T second) {
  const double a = to_real(first);
  const double b = to_real(second);
  const double whole = kKind == kDiv || kKind == kMod ? __builtin_trunc(a / b) : __builtin_floor(a / b);
  if constexpr (std::is_integral_v<T>) {
    return to_integer<T>(kKind == kDiv || kKind == kFloorDiv ? whole : a - whole * b);
  } else {
    return __builtin_copysignf(static_cast<float>(a - whole * b), kKind == kMod ? first : second);
  }
}

template <Binary::Kind kKind, class T>
bool divide_block(const BlockArgs& args) {
  if constexpr (std::is_integral_v<T>) {
    return holds_throughout<divides_exactly<T>, T>(args) && map_block<divide<kKind, T>>(args);
  } else {
    return holds_throughout<has_exact_remainder, int32_t>(args) && map_block<divide<kKind, T>>(args);
  }
}

template <class T>
BlockKernel for_integers(Binary::Kind kind) {
  if (kind == kDiv) return divide_block<kDiv, T>;
  if (kind == kFloorDiv) return divide_block<kFloorDiv, T>;
  if (kind == kMod) return divide_block<kMod, T>;
  return kind == kFloorMod ? divide_block<kFloorMod, T> : nullptr;
}

HWY_INLINE float floor_of_quotient(float a, float b) { return __builtin_floorf(a / b); }

// y * log2(fraction * 2^exponent), where the fraction is near 1.
HWY_INLINE DoubleVec scaled_log2(DoubleVec fraction, DoubleVec exponent, DoubleVec y) {
  const auto number = [](double value) HALFPIXEL_INLINE { return hn::Set(Doubles(), value); };
  const DoubleVec s = hn::Div(hn::Sub(fraction, number(1)), hn::Add(fraction, number(1)));
  DoubleVec series = number(0);
  HALFPIXEL_UNROLL
  for (int k = 11; k > 0; k -= 2) series = hn::MulAdd(series, hn::Mul(s, s), number(2 * std::numbers::log2e / k));
  return hn::Mul(y, hn::MulAdd(s, series, exponent));
}

// 2^(y * log2 |x|). An error in that exponent is a relative one in the result, so it is taken in float64.
HWY_INLINE Vec power(Vec x, Vec y) {
  const Vec a = hn::Abs(x);
  const Scientific parts = scientific(a);
  const DoubleVec low = scaled_log2(Widened::lower(parts.fraction), Widened::lower(parts.exponent), Widened::lower(y));
  const DoubleVec high = scaled_log2(Widened::upper(parts.fraction), Widened::upper(parts.exponent), Widened::upper(y));
  const Vec n = hn::Round(Widened::narrowed(low, high));
  const Vec rest = Widened::narrowed(hn::Sub(low, Widened::lower(n)), hn::Sub(high, Widened::upper(n)));
  const Vec magnitude = split_exp(hn::Mul(rest, splat(std::numbers::ln2_v<float>)), n).value();

  const Vec half = hn::Mul(y, splat(0.5F));
  const Vec of_negative = hn::IfThenElse(hn::Eq(hn::Floor(half), half), magnitude, hn::Neg(magnitude));
  const Vec result = hn::IfThenElse(hn::Lt(x, zero()), of_negative, magnitude);
  const auto is_real = hn::Or(hn::Gt(x, zero()), hn::And(hn::Lt(x, zero()), hn::Eq(hn::Floor(y), y)));
  const auto is_normal = hn::And(is_real, hn::And(hn::Lt(a, splat(kInfinity)), hn::Lt(hn::Abs(n), splat(125))));
  // A rectifier leaves many of these.
  const auto is_zero =
      hn::And(hn::RebindMask(Floats(), hn::Eq(hn::BitCast(Ints(), x), hn::Zero(Ints()))), hn::Gt(y, zero()));
  return mended(hn::IfThenZeroElse(is_zero, result), hn::Or(is_normal, is_zero), x, y,
                [](float base, float exponent) { return std::pow(base, exponent); });
}

HWY_INLINE Vec angle(Vec y, Vec x) {
  const Vec slope = hn::Div(y, x);
  const Vec half_turn = hn::CopySign(splat(2 * kHalfPi), y);
  const Vec result = hn::IfNegativeThenElse(x, hn::Add(atan(slope), half_turn), atan(slope));
  return mended(result, hn::Eq(slope, slope), y, x, [](float rise, float run) { return std::atan2(rise, run); });
}

template <Vec (*kFunction)(Vec, Vec)>
bool map_vectors(const BlockArgs& given) {
  return for_each_group(given, [](const BlockArgs& args, int64_t first) HALFPIXEL_INLINE {
    const float* a = args.operands[0].group<float>(first);
    const float* b = args.operands[1].group<float>(first);
    float* to = reinterpret_cast<float*>(args.result) + first;
    for (int64_t i = 0; i < kGroup; i += kLanes) store(kFunction(load(a + i), load(b + i)), to + i);
  });
}

BlockKernel for_floats(Binary::Kind kind) {
  if (kind == kFloorDiv) return map_block<floor_of_quotient>;
  if (kind == kMod) return divide_block<kMod, float>;
  if (kind == kFloorMod) return divide_block<kFloorMod, float>;
  return kind == kPow ? map_vectors<power> : map_vectors<angle>;
}

}  // namespace

BlockKernel quotient_kernel(Binary::Kind kind, DType dtype) {
  if (dtype == DType::kFloat32) return for_floats(kind);
  if (dtype == DType::kInt32) return for_integers<int32_t>(kind);
  return dtype == DType::kInt64 ? for_integers<int64_t>(kind) : nullptr;
}

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
