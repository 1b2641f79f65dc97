// The GEMM kernel for Arm's matrix multiply of bytes, which does twice the work of a dot product.
//
// One instruction multiplies 2 pixels by 2 outputs over 8 inputs, and adds the four sums to the lanes of a vector, as
// [pixel][output]. So a word is 8 bytes, the pixels are taken in pairs, and the sums are sorted only once they are
// whole. Its inputs may be unsigned, so they are read where they lie.
#include "kernels/products/cursor.hpp"
#include "kernels/products/integer_packing.hpp"
#include "kernels/products/neon.hpp"
#include "kernels/products/sum_tile.hpp"

#if HALFPIXEL_ARM64
HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {
namespace {

constexpr int kWordBytes = 8;

HWY_INLINE IntVec add_products(IntVec sums, IntVec pixels, int32x4_t outputs) {
  asm volatile(".arch armv8.2-a+i8mm\n\tusmmla %0.4s, %1.16b, %2.16b" : "+w"(sums.raw) : "w"(pixels.raw), "w"(outputs));
  return sums;
}

HWY_INLINE IntVec lower_halves(IntVec a, IntVec b) {
  return IntVec(vreinterpretq_s32_s64(vzip1q_s64(vreinterpretq_s64_s32(a.raw), vreinterpretq_s64_s32(b.raw))));
}
HWY_INLINE IntVec upper_halves(IntVec a, IntVec b) {
  return IntVec(vreinterpretq_s32_s64(vzip2q_s64(vreinterpretq_s64_s32(a.raw), vreinterpretq_s64_s32(b.raw))));
}

// Vector v of outputs has its first two in `sums.at[pair][2 * v]`, and the other two in the next.
template <int kStep, int kVector = 0, int kPairs, int kHalves>
HWY_INLINE void multiply_step(SumTile<kPairs, kHalves>& sums, const IntVec (&pairs)[kPairs], const std::byte* weights) {
  constexpr int kOffset = (kStep * kHalves + 2 * kVector) * kVectorBytes;
  const int32x4_t first = load_near<kOffset, IntVec>(weights).raw;
  const int32x4_t second = load_near<kOffset + kVectorBytes, IntVec>(weights).raw;
  HALFPIXEL_UNROLL
  for (int p = 0; p < kPairs; ++p) sums.at[p][2 * kVector] = add_products(sums.at[p][2 * kVector], pairs[p], first);
  HALFPIXEL_UNROLL
  for (int p = 0; p < kPairs; ++p)
    sums.at[p][2 * kVector + 1] = add_products(sums.at[p][2 * kVector + 1], pairs[p], second);
  if constexpr (2 * kVector + 2 < kHalves) multiply_step<kStep, kVector + 1>(sums, pairs, weights);
}

template <int kPairs, int kHalves>
HWY_INLINE void accumulate(SumTile<kPairs, kHalves>& sums, const std::byte* const (&inputs)[2 * kPairs],
                           const GemmArgs& args, const std::byte*& ahead) {
  constexpr int64_t kStepBytes = kHalves * kVectorBytes;
  const std::byte* weights = args.weights;
  for (int64_t step = 0; step < args.steps; step += args.run_steps) {
    int64_t at = args.offsets[step];
    IntVec first[kPairs];
    for (int64_t left = args.run_steps >> 1; left != 0;
         --left, advance(at, 2 * kWordBytes), weights += 2 * kStepBytes) {
      if (HWY_UNLIKELY(ahead != nullptr)) {
        HALFPIXEL_UNROLL
        for (int i = 0; i < 2; ++i, ahead += kLineBytes) __builtin_prefetch(ahead, 0, 2);
      }
      IntVec second[kPairs];
      HALFPIXEL_UNROLL
      for (int p = 0; p < kPairs; ++p) {
        const IntVec even(load_low<kVectorBytes>(inputs[2 * p], at));
        const IntVec odd(load_low<kVectorBytes>(inputs[2 * p + 1], at));
        first[p] = lower_halves(even, odd);
        second[p] = upper_halves(even, odd);
      }
      multiply_step<0>(sums, first, weights);
      multiply_step<1>(sums, second, weights);
    }
    if ((args.run_steps & 1) == 0) continue;
    HALFPIXEL_UNROLL
    for (int p = 0; p < kPairs; ++p)
      first[p] = lower_halves(IntVec(load_low<kVectorBytes>(inputs[2 * p], at)),
                              IntVec(load_low<kVectorBytes>(inputs[2 * p + 1], at)));
    multiply_step<0>(sums, first, weights);
    weights += kStepBytes;
  }
}

template <int kPixels, int kVectors>
HWY_INLINE void multiply_tile(SumTile<kPixels, kVectors>& tile, const std::byte* const (&inputs)[kPixels],
                              const GemmArgs& args, const int32_t* bias, const std::byte*& ahead) {
  SumTile<kPixels / 2, 2 * kVectors> sums;
  sums.fill_with([=](int half) { return hn::BitCast(Ints(), repeated_pair(bias + 2 * half)); });
  accumulate(sums, inputs, args, ahead);
  HALFPIXEL_UNROLL
  for (int i = 0; i < kPixels / 2 * kVectors; ++i) {
    const int pair = i / kVectors;
    const int v = i % kVectors;
    tile.at[2 * pair][v] = lower_halves(sums.at[pair][2 * v], sums.at[pair][2 * v + 1]);
    tile.at[2 * pair + 1][v] = upper_halves(sums.at[pair][2 * v], sums.at[pair][2 * v + 1]);
  }
}

template <int kPixels, int kVectors>
HWY_NOINLINE void multiply_tiles(const GemmArgs& given, const ProductOutput& given_out, int64_t first, int64_t last) {
  const GemmArgs args = given;
  const ProductOutput out = given_out;
  const SumKind kind(out);
  for_each_tile<1, kPixels>(given, first, last,
                            [&](int64_t pixel, const auto& inputs, const std::byte*& ahead) HALFPIXEL_INLINE {
                              SumTile<kPixels, kVectors> tile;
                              multiply_tile(tile, inputs, args, out.bias, ahead);
                              if (args.pixel_terms != nullptr) tile.add_to_each_channel(args.pixel_terms + pixel);
                              tile.finish(out, kind, pixel, last - pixel, 0);
                            });
}

void multiply(const GemmArgs& args, const ProductOutput& out) {
  cut_into_tiles<kPanelVectors, 2>(out.pixels, ceil_div(out.channels, kLanes),
                                   [&]<int kPixels, int kVectors>(int64_t first, int64_t last) {
                                     multiply_tiles<kPixels, kVectors>(args, out, first, last);
                                   });
}

// For each pixel and step: one instruction for each vector, and half of one to pair the pixels. Two run each cycle.
double cycles(int64_t vectors, int64_t steps) {
  return static_cast<double>(steps * (2 * vectors + 1)) / 4 + static_cast<double>(6 * vectors);
}

void stage(const std::byte* from, int64_t /*stride*/, int64_t pixels, int64_t channels, std::byte* to) {
  std::memcpy(to, from, pixels * channels);
}

}  // namespace

extern constexpr GemmKernel kInt8Matrix = {.name = "8-bit matrix, i8mm",
                                           .features = kByteMatrix,
                                           .source = DType::kUint8,
                                           .weight_bits = 8,
                                           .input_bytes = 1,
                                           .reads_in_place = true,
                                           .lanes = kLanes,
                                           .panel_vectors = kPanelVectors,
                                           .group = kWordBytes,
                                           .word_bytes = kWordBytes,
                                           .least_pixels = 2,
                                           .takes_pixel_terms = true,
                                           .cycles = cycles,
                                           .pack = pack_integers<int8_t, kWordBytes>,
                                           .stage = stage,
                                           .multiply_integers = multiply,
                                           .pack_scales = Scaler::pack};

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
