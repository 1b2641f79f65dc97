// Highway, as the namespace `hn`, and which of three paths a table of kernels takes.
//
// x86-64 and 64-bit Arm each have code of their own. Every other table is portable: its vectors have 128 bits, and it
// counts on no more than 16 registers. Highway's targets for those are WebAssembly SIMD, ARMv7's NEON, and plain loops
// (EMU128). Some of their operations give other results than x86's, so there `hn` is a namespace of ours, in which an
// overload takes the place of each. Kernels then need not know.
#pragma once

#include <hwy/highway.h>

#include <algorithm>
#include <cmath>

#define HALFPIXEL_X86 (HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_SSE4)
#define HALFPIXEL_ARM64 (HWY_TARGET == HWY_NEON && HWY_ARCH_ARM_A64)
#define HALFPIXEL_ARM32 (HWY_TARGET == HWY_NEON && !HWY_ARCH_ARM_A64)
#define HALFPIXEL_PORTABLE (!HALFPIXEL_X86 && !HALFPIXEL_ARM64)

#if !HALFPIXEL_PORTABLE

namespace halfpixel::cpu::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;
}

#else

namespace halfpixel::cpu::HWY_NAMESPACE::hn {

namespace base = hwy::HWY_NAMESPACE;
using namespace base;  // NOLINT(google-build-using-namespace)
using FloatVec = Vec128<float>;

#if HWY_TARGET == HWY_WASM

// Highway 1.0.3 takes the lanes for unsigned.
using base::MulEven;
HWY_INLINE Vec128<int64_t> MulEven(Vec128<int32_t> a, Vec128<int32_t> b) {
  const auto evens = [](v128_t x) { return wasm_i32x4_shuffle(x, x, 0, 2, 0, 2); };
  return {wasm_i64x2_extmul_low_i32x4(evens(a.raw), evens(b.raw))};
}

// It looks bytes up one by one, for the sake of early engines. An index that is out of range gives zero.
template <class V, class Indices>
HWY_INLINE Indices TableLookupBytes(V bytes, Indices indices) {
  return {wasm_i8x16_swizzle(reinterpret_cast<v128_t>(bytes.raw), indices.raw)};
}
template <class V, class Indices>
HWY_INLINE Indices TableLookupBytesOr0(V bytes, Indices indices) {
  return hn::TableLookupBytes(bytes, indices);
}

// It lacks this one.
HWY_INLINE Vec128<int64_t> Shr(Vec128<int64_t> x, Vec128<int64_t> bits) {
  return {reinterpret_cast<v128_t>(reinterpret_cast<__i64x2>(x.raw) >> reinterpret_cast<__i64x2>(bits.raw))};
}

#else

template <class V>
HWY_INLINE V Max(V a, V b) {
  return base::Max(a, b);
}
template <class V>
HWY_INLINE V Min(V a, V b) {
  return base::Min(a, b);
}
// If either is a NaN, the result is the second.
HWY_INLINE FloatVec Max(FloatVec a, FloatVec b) { return base::IfThenElse(a > b, a, b); }
HWY_INLINE FloatVec Min(FloatVec a, FloatVec b) { return base::IfThenElse(a < b, a, b); }

// A result of zero keeps the sign.
HWY_INLINE FloatVec Round(FloatVec x) { return CopySign(base::Round(x), x); }
HWY_INLINE FloatVec Trunc(FloatVec x) { return CopySign(base::Trunc(x), x); }
HWY_INLINE FloatVec Floor(FloatVec x) { return CopySign(base::Floor(x), x); }
HWY_INLINE FloatVec Ceil(FloatVec x) { return CopySign(base::Ceil(x), x); }

#endif

#if HWY_TARGET == HWY_EMU128

// The plain loops stop at the largest finite float, and take -0 for positive.
using base::DemoteTo, base::MaxOfLanes, base::MinOfLanes;
HWY_INLINE Vec128<float, 2> DemoteTo(Full64<float> /*tag*/, Vec128<double> x) {
  Vec128<float, 2> narrow;
  for (int i = 0; i < 2; ++i) narrow.raw[i] = static_cast<float>(x.raw[i]);
  return narrow;
}
HWY_INLINE FloatVec MaxOfLanes(Full128<float> tag, FloatVec x) {
  return Set(tag, std::max({x.raw[0], x.raw[1], x.raw[2], x.raw[3]}));
}
HWY_INLINE FloatVec MinOfLanes(Full128<float> tag, FloatVec x) {
  return Set(tag, std::min({x.raw[0], x.raw[1], x.raw[2], x.raw[3]}));
}
HWY_INLINE FloatVec IfNegativeThenElse(FloatVec x, FloatVec yes, FloatVec no) {
  for (int i = 0; i < 4; ++i) no.raw[i] = std::signbit(x.raw[i]) ? yes.raw[i] : no.raw[i];
  return no;
}

#endif

#if HALFPIXEL_ARM32

// NEON only estimates quotients and roots, and quantising needs them exact. So the scalar unit takes each lane.
using base::Div;
HWY_INLINE FloatVec Div(FloatVec a, FloatVec b) {
  return FloatVec(float32x4_t{a.raw[0] / b.raw[0], a.raw[1] / b.raw[1], a.raw[2] / b.raw[2], a.raw[3] / b.raw[3]});
}
HWY_INLINE FloatVec Sqrt(FloatVec x) {
  return FloatVec(float32x4_t{std::sqrt(x.raw[0]), std::sqrt(x.raw[1]), std::sqrt(x.raw[2]), std::sqrt(x.raw[3])});
}

#endif

#if !HWY_HAVE_FLOAT64

// ARMv7 has no lanes of float64, and Highway 1.0.3 lacks WebAssembly's. The compiler's own vectors stand in, whose
// operators serve Add, Mul, Gt and the like.
using DoubleTag = Full128<double>;
using DoublePair = double __attribute__((vector_size(16)));

using base::BitCast, base::DemoteTo, base::GetLane, base::IfThenElse, base::LoadU, base::MulAdd, base::PromoteTo;
using base::Set, base::Store, base::StoreU, base::SumOfLanes, base::Zero;

HWY_INLINE DoublePair Set(DoubleTag /*tag*/, double x) { return DoublePair{x, x}; }
HWY_INLINE DoublePair Zero(DoubleTag /*tag*/) { return DoublePair{}; }
HWY_INLINE DoublePair LoadU(DoubleTag /*tag*/, const double* from) { return DoublePair{from[0], from[1]}; }
HWY_INLINE void StoreU(DoublePair x, DoubleTag /*tag*/, double* to) { __builtin_memcpy(to, &x, sizeof x); }
HWY_INLINE void Store(DoublePair x, DoubleTag tag, double* to) { StoreU(x, tag, to); }
HWY_INLINE DoublePair MulAdd(DoublePair a, DoublePair b, DoublePair sum) { return a * b + sum; }
HWY_INLINE DoublePair SumOfLanes(DoubleTag tag, DoublePair x) { return Set(tag, x[0] + x[1]); }
HWY_INLINE double GetLane(DoublePair x) { return x[0]; }
HWY_INLINE FloatVec BitCast(Full128<float> /*tag*/, DoublePair x) {
  return FloatVec{reinterpret_cast<decltype(FloatVec::raw)>(x)};
}
HWY_INLINE DoublePair IfThenElse(decltype(DoublePair{} > 0) mask, DoublePair yes, DoublePair no) {
  return mask ? yes : no;
}

HWY_INLINE DoublePair PromoteTo(DoubleTag /*tag*/, Vec128<float, 2> x) { return DoublePair{x.raw[0], x.raw[1]}; }
HWY_INLINE DoublePair PromoteTo(DoubleTag /*tag*/, Vec128<int32_t, 2> x) {
  return DoublePair{static_cast<double>(x.raw[0]), static_cast<double>(x.raw[1])};
}
template <class T>
HWY_INLINE Vec128<T, 2> DemoteTo(Full64<T> /*tag*/, DoublePair x) {
  return Vec128<T, 2>{decltype(Vec128<T, 2>::raw){static_cast<T>(x[0]), static_cast<T>(x[1])}};
}

template <class Tag>
using Vec = decltype(Zero(Tag()));

#endif

}  // namespace halfpixel::cpu::HWY_NAMESPACE::hn

#endif
