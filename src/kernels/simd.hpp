// What every kernel file starts with. The build sets Highway's one target, and code between HWY_BEFORE_NAMESPACE()
// and HWY_AFTER_NAMESPACE() is compiled for it. Everything else, the standard library above all, stays generic, so
// that the linker cannot pick a copy of an inline function that this processor is unable to run.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

#include "core/integers.hpp"
#include "kernels/highway.hpp"
#include "kernels/kernels.hpp"

// Tiles of vectors stay in registers only if the loops over them are unrolled.
#define HALFPIXEL_UNROLL _Pragma("GCC unroll 32")
// For a lambda that works on a tile, which would go to memory if it were called.
#define HALFPIXEL_INLINE __attribute__((always_inline)) HWY_ATTR

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {

using Floats = hn::CappedTag<float, ShufflePiece::kMaxLanes>;
using Ints = hn::RebindToSigned<Floats>;
using Vec = hn::Vec<Floats>;

inline constexpr int64_t kLanes = hn::MaxLanes(Floats());
inline constexpr int64_t kVectorBytes = kLanes * kFloatBytes;
inline constexpr bool kHas32Registers = HWY_TARGET == HWY_AVX3 || HALFPIXEL_ARM64;
// Arm has no masked loads and stores, and its vectors are short. So whole tiles get code of their own, and are wider.
inline constexpr bool kMovesPairs = HALFPIXEL_ARM64;
inline constexpr int kPanelVectors = kHas32Registers ? 4 : 2;
inline constexpr int kTapVectors = kMovesPairs ? 2 : 1;
inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

HWY_INLINE Vec zero() { return hn::Zero(Floats()); }
HWY_INLINE Vec load(const float* from) { return hn::LoadU(Floats(), from); }
HWY_INLINE void store(Vec value, float* to) { hn::StoreU(value, Floats(), to); }
HWY_INLINE Vec gather(const float* base, const int32_t* indices) {
#if HWY_TARGET == HWY_NEON
  // Highway's goes through the stack.
  float32x4_t lanes = vld1q_dup_f32(base + indices[0]);
  lanes = vld1q_lane_f32(base + indices[1], lanes, 1);
  lanes = vld1q_lane_f32(base + indices[2], lanes, 2);
  return Vec(vld1q_lane_f32(base + indices[3], lanes, 3));
#elif HWY_TARGET == HWY_WASM
  return Vec{wasm_f32x4_make(base[indices[0]], base[indices[1]], base[indices[2]], base[indices[3]])};
#else
  return hn::GatherIndex(Floats(), base, hn::LoadU(Ints(), indices));
#endif
}

// Without a masked load, fewer floats than a vector's are fetched singly.
HWY_INLINE Vec load_some(const float* from, int64_t count) {
  Vec lanes = zero();
  HALFPIXEL_UNROLL
  for (int i = 0; i < 3; ++i) {
    if (i < count) lanes = hn::InsertLane(lanes, i, from[i]);
  }
  return lanes;
}

// The first lanes of a vector: from one to all of them.
struct FirstLanes {
  HWY_INLINE explicit FirstLanes(int64_t wanted)
      : count(wanted < kLanes ? wanted : kLanes), mask(hn::FirstN(Floats(), static_cast<size_t>(count))) {}

  // It touches no other float, and the other lanes are zeros.
  HWY_INLINE Vec load(const float* from) const {
    if (HWY_TARGET != HWY_AVX3 && count == kLanes) return hn::LoadU(Floats(), from);
    if (HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2) return hn::MaskedLoad(mask, Floats(), from);
    return load_some(from, count);
  }

  HWY_INLINE void store(Vec value, float* to) const {
    if (HWY_TARGET != HWY_AVX3 && count == kLanes) {
      hn::StoreU(value, Floats(), to);
    } else if (HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2) {
      hn::BlendedStore(value, mask, Floats(), to);
    } else {
      // Highway would write the other lanes back, over what another thread has just put there.
      float lanes[kLanes];
      hn::StoreU(value, Floats(), lanes);
      HALFPIXEL_UNROLL
      for (int64_t i = 0; i < kLanes - 1; ++i) {
        if (i < count) to[i] = lanes[i];
      }
    }
  }

  int64_t count;
  hn::Mask<Floats> mask;
};

// Hides a pointer's or an offset's value from the compiler, which would otherwise keep every multiple of a stride on
// the stack.
template <class Position>
HWY_INLINE void advance(Position& position, int64_t step) {
  position += step;
  asm("" : "+r"(position));
}

// Keeps the compiler from loading a vector again for each of its uses, or keeping a copy of it under another type.
template <class V>
HWY_INLINE V in_register(V value) {
#if HALFPIXEL_X86
  asm("" : "+v"(value.raw));
#endif
  return value;
}

// One function for each entry of Kernels.
void matrix(const MatrixArgs& args, const Output& out);
void depthwise(const DepthwiseArgs& args, const Output& out);
void depthwise_pair(const DepthwiseArgs& args, const Output& upper, const Output& lower);
void winograd_forward(const WinogradPatches& patches, const WinogradTerms& terms);
void winograd_screen(const WinogradPatches& patches, const WinogradTerms& terms, const WinogradScreen& screen);
void winograd_back(const WinogradTerms& terms, const float* bias, const Output* rows, int64_t count);
void max_pool(const WindowRows& input, const Output& out);
void average_pool(const WindowRows& input, double row_scale, const double* column_scales, const Output& out);
Kernels::UnaryKernel unary(Unary::Kind kind);
Kernels::UnaryKernel rough_unary(Unary::Kind kind);
Kernels::BinaryKernel binary(Binary::Kind kind);
void copy(Pixels input, const Output& out);
void sum_lines(const Lines& lines, const SumArgs& args, float* sums);
void pick_lines(const Lines& lines, float* least, float* greatest);
void search_lines(const Lines& lines, const ArgReduce& op, int64_t* positions);
void softmax_lines(const Lines& lines, bool takes_log, float* out, int64_t stride);
void softmax_pairs(const float* from, int64_t pairs, float* to);
void normalize(const NormalizeArgs& args, const Output& out);
void weigh_scores(const ScoreArgs& args);
void attend_one_query(const QueryArgs& args);
void blend_rows(const float* const* rows, int64_t stride, const float* weights, int64_t taps, const Output& out);
void resample(const ResampleArgs& args, const Output& out);
void resample_flat(const ResampleArgs& args, const Output& out);
// out[p][c] = input[p][indices[c]], with indices for whole vectors. Exact in its input.
void gather_channels(Pixels input, const int32_t* indices, const Output& out);
void transpose(Pixels input, int64_t count, const Output& out);
void shuffle(const ShuffleArgs& args, const Output& out);
extern const ResizeKernels kResizeKernels;
extern const GemmKernel* const kGemmKernels[];
ByteKernels byte_kernels(bool has_byte_permute);

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
