// Loads and stores for the inner loops of tiles.
//
// Cortex-A76 and its heirs split some forms of a load or a store into more operations than others, which compilers do
// not know, so on Arm they are written out. Such assembly also keeps its order, and so the number of registers that a
// tile needs is what it seems to be.
#pragma once

#include "kernels/arithmetic.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {

// Calls visit<0>() up to visit<kCount - 1>().
template <int kCount, int kFirst = 0, class Visitor>
HWY_INLINE void unrolled(const Visitor& visit) {
  if constexpr (kFirst < kCount) {
    visit.template operator()<kFirst>();
    unrolled<kCount, kFirst + 1>(visit);
  }
}

#if HALFPIXEL_ARM64

// The offset is in bytes, from -256 to 255.
template <int kOffset, class V = Vec>
HWY_INLINE V load_near(const void* from) {
  V value;
  asm volatile("ldur %q0, [%1, #%c2]" : "=w"(value.raw) : "r"(from), "i"(kOffset));
  return value;
}

HWY_INLINE Vec load_at(const float* base, int64_t bytes) {
  Vec value;
  asm volatile("ldr %q0, [%1, %2]" : "=w"(value.raw) : "r"(base), "r"(bytes));
  return value;
}

template <class V, class T>
HWY_INLINE void store_and_advance(V value, T*& to, int64_t bytes) {
  asm volatile("st1 {%1.16b}, [%0], %2" : "+r"(to) : "w"(value.raw), "r"(bytes) : "memory");
}

// One instruction stores several vectors only from consecutive registers. Naming those leads the compiler to keep the
// values there all along; given the intrinsic, g++ 12 passes them through the stack.
#define HALFPIXEL_STORE_FROM(a, b, c, d)                                                                        \
  if constexpr (kRegister == (a)) {                                                                             \
    register float32x4_t first asm("v" #a) = values[0].raw;                                                     \
    register float32x4_t second asm("v" #b) = values[1].raw;                                                    \
    if constexpr (kCount == 2) {                                                                                \
      asm volatile("st1 {%1.4s, %2.4s}, [%0], %3" : "+r"(to) : "w"(first), "w"(second), "r"(bytes) : "memory"); \
    } else if constexpr (kCount == 3) {                                                                         \
      register float32x4_t third asm("v" #c) = values[2].raw;                                                   \
      asm volatile("st1 {%1.4s - %3.4s}, [%0], %4"                                                              \
                   : "+r"(to)                                                                                   \
                   : "w"(first), "w"(second), "w"(third), "r"(bytes)                                            \
                   : "memory");                                                                                 \
    } else {                                                                                                    \
      register float32x4_t third asm("v" #c) = values[2].raw;                                                   \
      register float32x4_t fourth asm("v" #d) = values[3].raw;                                                  \
      asm volatile("st1 {%1.4s - %4.4s}, [%0], %5"                                                              \
                   : "+r"(to)                                                                                   \
                   : "w"(first), "w"(second), "w"(third), "w"(fourth), "r"(bytes)                               \
                   : "memory");                                                                                 \
    }                                                                                                           \
  }

// The run of up to four vectors that is number kRun of those that are held at once. They count down from the last
// register, since the compiler would rather not use v8 to v15, which a function must save.
template <int kRun, int kCount>
HWY_INLINE void store_run_and_advance(const Vec* values, float*& to, int64_t bytes) {
  constexpr int kRegister = kCount == 1 ? 0 : 32 - (kRun + 1) * (kCount == 2 ? 2 : 4);
  static_assert(kCount == 1 || kRegister >= (kCount == 2 ? 16 : 8));
  if constexpr (kCount == 1) store_and_advance(values[0], to, bytes);
  HALFPIXEL_STORE_FROM(8, 9, 10, 11)
  HALFPIXEL_STORE_FROM(12, 13, 14, 15)
  HALFPIXEL_STORE_FROM(16, 17, 18, 19)
  HALFPIXEL_STORE_FROM(18, 19, 20, 21)
  HALFPIXEL_STORE_FROM(20, 21, 22, 23)
  HALFPIXEL_STORE_FROM(22, 23, 24, 25)
  HALFPIXEL_STORE_FROM(24, 25, 26, 27)
  HALFPIXEL_STORE_FROM(26, 27, 28, 29)
  HALFPIXEL_STORE_FROM(28, 29, 30, 31)
  HALFPIXEL_STORE_FROM(30, 31, 0, 1)
}
#undef HALFPIXEL_STORE_FROM

#else

template <int kOffset, class V = Vec>
HWY_INLINE V load_near(const void* from) {
  return hn::LoadU(hn::DFromV<V>(), reinterpret_cast<const hn::TFromV<V>*>(static_cast<const char*>(from) + kOffset));
}

HWY_INLINE Vec load_at(const float* base, int64_t bytes) {
  return load(reinterpret_cast<const float*>(reinterpret_cast<const char*>(base) + bytes));
}

HWY_INLINE void store_and_advance(Vec value, float*& to, int64_t bytes) {
  store(value, to);
  advance(to, bytes / kFloatBytes);
}

#endif

// Consecutive vectors.
template <int kFirst = 0, class V, int kVectors>
HWY_INLINE void load_vectors(const void* from, V (&values)[kVectors]) {
  values[kFirst] = load_near<kFirst * kVectorBytes, V>(from);
  if constexpr (kFirst + 1 < kVectors) load_vectors<kFirst + 1>(from, values);
}

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
