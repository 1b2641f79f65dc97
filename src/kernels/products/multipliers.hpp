// All that the integer product kernels need of an instruction set: how a word of inputs meets a vector of weights.
// Extensions are written as assembly, so that the files need no target of their own; g++ 12 also spills the sums around
// their intrinsics.
#pragma once

#include "kernels/bytes.hpp"
#include "kernels/products/neon.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {

// As a float, a word is loaded straight into a vector register.
template <class Float>
HWY_INLINE Float unaligned_word(const std::byte* from) {
  Float word = 0;
  std::memcpy(&word, from, sizeof word);
  return word;
}

// Words of 32 bits, a vector of them at a time.
template <int kElementSize>
struct FullWords {
  static constexpr int kElementBytes = kElementSize;
  static constexpr int kGroup = 4 / kElementSize;
  static constexpr int kWordBytes = 4;
  static constexpr int32_t kInputOffset = 0;

  template <int kOffset = 0>
  static HWY_INLINE IntVec words(const std::byte* from) {
    return load_near<kOffset, IntVec>(from);
  }
  static HWY_INLINE IntVec repeated_word(const std::byte* from) {
    return hn::BitCast(Ints(), splat(unaligned_word<float>(from)));
  }
};

#if HALFPIXEL_X86

// Inputs are widened first: the instruction that multiplies bytes saturates its 16-bit sums.
struct WideProducts : FullWords<2> {
  static HWY_INLINE IntVec add(IntVec sum, IntVec inputs, IntVec weights) {
    IntVec products;
#if HWY_TARGET == HWY_SSE4
    products.raw = _mm_madd_epi16(inputs.raw, weights.raw);
    sum = hn::Add(sum, products);
#else
    asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
        : "+v"(sum.raw), "=&v"(products.raw)
        : "v"(inputs.raw), "v"(weights.raw));
#endif
    return sum;
  }
};

struct VnniWideProducts : FullWords<2> {
  static HWY_INLINE IntVec add(IntVec sum, IntVec inputs, IntVec weights) {
    asm("vpdpwssd %2, %1, %0" : "+v"(sum.raw) : "v"(inputs.raw), "v"(weights.raw));
    return sum;
  }
};

struct ByteProducts : FullWords<1> {
  static HWY_INLINE IntVec add(IntVec sum, IntVec inputs, IntVec weights) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(inputs.raw), "v"(weights.raw));
    return sum;
  }
};

// AVX-VNNI has the same two in another encoding, which a processor may have without AVX-512, or lack with it.
struct VexWideProducts : FullWords<2> {
  static HWY_INLINE IntVec add(IntVec sum, IntVec inputs, IntVec weights) {
    asm("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sum.raw) : "x"(inputs.raw), "x"(weights.raw));
    return sum;
  }
};

struct VexByteProducts : FullWords<1> {
  static HWY_INLINE IntVec add(IntVec sum, IntVec inputs, IntVec weights) {
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.raw) : "x"(inputs.raw), "x"(weights.raw));
    return sum;
  }
};

#elif HALFPIXEL_ARM64

struct WideProducts {
  static constexpr int kElementBytes = 2;
  static constexpr int kGroup = 1;
  static constexpr int kWordBytes = 2;
  static constexpr int kWeightBytes = 8;
  static constexpr int32_t kInputOffset = 0;

  template <int kOffset>
  static HWY_INLINE int32x4_t weights(const std::byte* from) {
    return words<kOffset>(from).raw;
  }
  template <int kOffset>
  static HWY_INLINE IntVec words(const std::byte* from) {
    IntVec low;
    asm volatile("ldur %d0, [%1, #%c2]" : "=w"(low.raw) : "r"(from), "i"(kOffset));
    return low;
  }

  template <int kLane>
  static HWY_INLINE IntVec add_lane(IntVec sum, int32x4_t inputs, int32x4_t factors) {
    asm volatile("smlal %0.4s, %2.4h, %1.h[%c3]" : "+w"(sum.raw) : "x"(inputs), "w"(factors), "i"(kLane));
    return sum;
  }

  static HWY_INLINE IntVec add(IntVec sum, IntVec inputs, IntVec factors) {
    asm volatile("smlal %0.4s, %1.4h, %2.4h" : "+w"(sum.raw) : "w"(inputs.raw), "w"(factors.raw));
    return sum;
  }
};

// Both operands of the dot product are signed.
struct ByteProducts : FullWords<1>, WholeWeights {
  static constexpr int32_t kInputOffset = 128;

  template <int kLane>
  static HWY_INLINE IntVec add_lane(IntVec sum, int32x4_t inputs, int32x4_t factors) {
    asm volatile(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %2.16b, %1.4b[%c3]"
                 : "+w"(sum.raw)
                 : "w"(inputs), "w"(factors), "i"(kLane));
    return sum;
  }

  static HWY_INLINE IntVec add(IntVec sum, IntVec inputs, IntVec factors) {
    asm volatile(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %1.16b, %2.16b"
                 : "+w"(sum.raw)
                 : "w"(inputs.raw), "w"(factors.raw));
    return sum;
  }
};

#elif HALFPIXEL_ARM32

// Four words fill half a vector, and the multiplication widens them.
struct WideProducts {
  static constexpr int kElementBytes = 2;
  static constexpr int kGroup = 1;
  static constexpr int kWordBytes = 2;
  static constexpr int32_t kInputOffset = 0;

  template <int kOffset = 0>
  static HWY_INLINE int16x4_t words(const std::byte* from) {
    return vld1_s16(reinterpret_cast<const int16_t*>(from + kOffset));
  }
  static HWY_INLINE int16x4_t repeated_word(const std::byte* from) {
    return vld1_dup_s16(reinterpret_cast<const int16_t*>(from));
  }
  static HWY_INLINE IntVec add(IntVec sum, int16x4_t inputs, int16x4_t weights) {
    return IntVec(vmlal_s16(sum.raw, inputs, weights));
  }
};

#else

struct WideProducts : FullWords<2> {
  static HWY_INLINE IntVec repeated_word(const std::byte* from) { return splat_int(unaligned_word<int32_t>(from)); }
  static HWY_INLINE IntVec add(IntVec sum, IntVec inputs, IntVec weights) {
    return hn::Add(sum, multiply_shorts(inputs, weights));
  }
};

#endif

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
