// Casts, as convert_elements defines them. Each goes to or from one of the types that arithmetic is done in, and the
// others take two or three of these.
#include <bit>
#include <type_traits>

#include "kernels/bytes.hpp"
#include "kernels/chains/chains.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {
namespace {

template <class From, class To>
HWY_INLINE To convert(From x) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    constexpr auto kLowest = static_cast<From>(std::numeric_limits<To>::min());
    const From bounded = x > kLowest ? x : x == x ? kLowest : 0;  // NOLINT(misc-redundant-expression)
    const To truncated = static_cast<To>(bounded < -kLowest ? bounded : 0);
    return bounded < -kLowest ? truncated : std::numeric_limits<To>::max();
  } else {
    return static_cast<To>(x);
  }
}

template <class From, class To>
HWY_INLINE To truth(From x) {
  return x != 0 ? 1 : 0;
}

// Calls function(tag of To, vector of From) for each vector.
template <class From, class To, class Function>
HWY_INLINE bool convert_vectors(const BlockArgs& given, const Function& function) {
  return for_each_group(given, [&](const BlockArgs& args, int64_t first) HALFPIXEL_INLINE {
    const hn::Rebind<To, Floats> tag;
    for (int64_t i = 0; i < kGroup; i += kLanes) {
      const auto x = hn::LoadU(hn::Rebind<From, Floats>(), args.operands[0].group<From>(first) + i);
      hn::StoreU(function(tag, x), tag, reinterpret_cast<To*>(args.result) + first + i);
    }
  });
}

// For types of up to 16 bits, which the narrowing saturates to.
template <class To>
bool saturate(const BlockArgs& args) {
  return convert_vectors<float, To>(args, [](auto tag, Vec x) HALFPIXEL_INLINE {
    const Vec number = hn::IfThenElseZero(hn::Eq(x, x), x);
    return hn::DemoteTo(tag, truncate(hn::Clamp(number, splat(-32768), splat(sizeof(To) == 1 ? 255 : 65535))));
  });
}

HWY_INLINE float from_bfloat16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16U); }

HWY_INLINE uint16_t to_bfloat16(uint32_t bits) {
  const bool is_nan = (bits & 0x7FFFFFFFU) > 0x7F800000U;
  return static_cast<uint16_t>((is_nan ? bits | 0x400000U : bits + 0x7FFFU + (bits >> 16U & 1U)) >> 16U);
}

// Highway's stand-in for the instruction neither rounds nor overflows.
#if HWY_TARGET == HWY_SSE4 || HALFPIXEL_PORTABLE
constexpr BlockKernel kFromFloat16 = nullptr;
constexpr BlockKernel kToFloat16 = nullptr;
#else
bool from_float16(const BlockArgs& args) {
  return convert_vectors<hwy::float16_t, float>(
      args, [](auto tag, auto x) HALFPIXEL_INLINE { return hn::PromoteTo(tag, x); });
}
bool to_float16(const BlockArgs& args) {
  return convert_vectors<float, hwy::float16_t>(args,
                                                [](auto tag, Vec x) HALFPIXEL_INLINE { return hn::DemoteTo(tag, x); });
}
constexpr BlockKernel kFromFloat16 = from_float16;
constexpr BlockKernel kToFloat16 = to_float16;
#endif

struct Row {
  DType from;
  DType to;
  BlockKernel kernel;
};

using enum DType;
constexpr Row kRows[] = {
    {kBool, kUint8, map_block<truth<uint8_t, uint8_t>>},
    {kBool, kInt32, map_block<truth<uint8_t, int32_t>>},
    {kBool, kFloat32, map_block<truth<uint8_t, float>>},
    {kInt8, kInt32, map_block<convert<int8_t, int32_t>>},
    {kUint8, kBool, map_block<truth<uint8_t, uint8_t>>},
    {kUint8, kInt32, map_block<convert<uint8_t, int32_t>>},
    {kUint8, kFloat32, map_block<convert<uint8_t, float>>},
    {kInt16, kInt32, map_block<convert<int16_t, int32_t>>},
    {kInt16, kFloat32, map_block<convert<int16_t, float>>},
    {kUint16, kInt32, map_block<convert<uint16_t, int32_t>>},
    {kUint32, kInt64, map_block<convert<uint32_t, int64_t>>},
    {kInt32, kBool, map_block<truth<int32_t, uint8_t>>},
    {kInt32, kInt8, map_block<convert<uint32_t, uint8_t>>},
    {kInt32, kUint8, map_block<convert<uint32_t, uint8_t>>},
    {kInt32, kInt16, map_block<convert<uint32_t, uint16_t>>},
    {kInt32, kUint16, map_block<convert<uint32_t, uint16_t>>},
    {kInt32, kInt64, map_block<convert<int32_t, int64_t>>},
    {kInt32, kFloat32, map_block<convert<int32_t, float>>},
    {kInt32, kFloat64, map_block<convert<int32_t, double>>},
    {kInt64, kBool, map_block<truth<int64_t, uint8_t>>},
    {kInt64, kInt32, map_block<convert<uint64_t, uint32_t>>},
    {kInt64, kUint32, map_block<convert<uint64_t, uint32_t>>},
    {kInt64, kFloat32, map_block<convert<int64_t, float>>},
    {kInt64, kFloat64, map_block<convert<int64_t, double>>},
    {kFloat32, kBool, map_block<truth<float, uint8_t>>},
    {kFloat32, kUint8, saturate<uint8_t>},
    {kFloat32, kInt16, saturate<int16_t>},
    {kFloat32, kUint16, saturate<uint16_t>},
    {kFloat32, kInt32, map_block<convert<float, int32_t>>},
    {kFloat32, kInt64, map_block<convert<float, int64_t>>},
    {kFloat32, kFloat64, map_block<convert<float, double>>},
    {kFloat32, kFloat16, kToFloat16},
    {kFloat32, kBfloat16, map_block<to_bfloat16>},
    {kFloat64, kFloat32, map_block<convert<double, float>>},
    {kFloat64, kInt32, map_block<convert<double, int32_t>>},
    {kFloat64, kInt64, map_block<convert<double, int64_t>>},
    {kFloat16, kFloat32, kFromFloat16},
    {kBfloat16, kFloat32, map_block<from_bfloat16>},
};

}  // namespace

BlockKernel cast_kernel(DType from, DType to) {
  const bool keeps_bits = from == to || (is_integer(from) && is_integer(to) && size_of(from) == size_of(to));
  if (keeps_bits && to != kBool) {
    constexpr BlockKernel kCopies[] = {map_block<convert<uint8_t, uint8_t>>, map_block<convert<uint16_t, uint16_t>>,
                                       map_block<convert<uint32_t, uint32_t>>, map_block<convert<uint64_t, uint64_t>>};
    return kCopies[std::countr_zero(size_of(to))];
  }
  for (const Row& row : kRows) {
    if (row.from == from && row.to == to) return row.kernel;
  }
  return nullptr;
}

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
