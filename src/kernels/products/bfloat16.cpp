// The GEMM kernels that multiply bfloat16 and add float32. Inputs are rounded as they are staged, and weights as they
// are packed. bfloat16 has float32's range, so nothing overflows.
#include "kernels/products/float_gemm.hpp"
#include "kernels/products/multipliers.hpp"

#if HWY_TARGET == HWY_AVX3 || HALFPIXEL_ARM64
HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {
namespace {

// Each output has kOutputLanes lanes, and each lane takes two consecutive inputs.
template <int kOutputLanes>
struct Bfloat16Products : WholeWeights {
  static constexpr int kLanesEach = kOutputLanes;
  static constexpr int kElementBytes = kHalfBytes;
  static constexpr int kWordBytes = kLanesEach * kFloatBytes;

#if HALFPIXEL_ARM64
  template <int kLane>
  static HWY_INLINE Vec add_lane(Vec sum, int32x4_t inputs, int32x4_t factors) {
    asm volatile(".arch armv8.2-a+bf16\n\tbfdot %0.4s, %2.8h, %1.2h[%c3]"
                 : "+w"(sum.raw)
                 : "w"(inputs), "w"(factors), "i"(kLane));
    return sum;
  }
#else
  static HWY_INLINE Vec repeated_word(const std::byte* from) {
    return kLanesEach == 1 ? splat(unaligned_word<float>(from)) : repeated_pair(from);
  }
  static HWY_INLINE Vec add(Vec sum, Vec inputs, Vec factors) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(inputs.raw), "v"(factors.raw));
    return sum;
  }
#endif
};

// Two vectors as one of bfloat16, to nearest with ties to even.
HWY_INLINE Vec rounded(Vec first, Vec second) {
  Vec both;
#if HALFPIXEL_ARM64
  asm(".arch armv8.2-a+bf16\n\tbfcvtn %0.4h, %1.4s\n\tbfcvtn2 %0.8h, %2.4s"
      : "=&w"(both.raw)
      : "w"(first.raw), "w"(second.raw));
#else
  asm("vcvtne2ps2bf16 %1, %2, %0" : "=v"(both.raw) : "v"(first.raw), "v"(second.raw));
#endif
  return both;
}

HWY_INLINE void round_run(const float* from, int64_t count, std::byte* to) {
  int64_t i = 0;
  for (; i + kLanes < count; i += 2 * kLanes, to += kVectorBytes)
    store(rounded(load(from + i), load(from + i + kLanes)), reinterpret_cast<float*>(to));
  if (i < count) store(rounded(load(from + i), zero()), reinterpret_cast<float*>(to));
}

void stage(const std::byte* source, int64_t stride, int64_t pixels, int64_t channels, std::byte* to) {
  const auto* from = reinterpret_cast<const float*>(source);
  if (stride == channels) return round_run(from, pixels * channels, to);
  for (int64_t p = 0; p < pixels; ++p) round_run(from + p * stride, channels, to + p * channels * kHalfBytes);
}

// Runs are whole words, so the depth is one run. A few steps at a time are gathered as [input][output], which each
// step then turns into [output][input].
template <int kLanesEach>
void pack(const PackArgs& args, std::byte* to) {
  constexpr int64_t kGroup = 2 * kLanesEach;
  constexpr int64_t kInputsAtOnce = 32;
  const int64_t vectors = ceil_div(args.outputs * kLanesEach, kLanes);
  const int64_t width = round_up(args.outputs, kLanes);
  HWY_ALIGN int32_t order[2 * kPanelVectors * kLanes];
  for (int64_t i = 0; i < 2 * vectors * kLanes; ++i) order[i] = static_cast<int32_t>(i % kGroup * width + i / kGroup);
  HWY_ALIGN float floats[kInputsAtOnce * kPanelVectors * kLanes];
  for (int64_t first = 0; first < args.depth.size(); first += kInputsAtOnce) {
    const int64_t count = std::min(kInputsAtOnce, args.depth.size() - first);
    const std::byte* from = args.weights + first * args.depth_step * kFloatBytes;
    kGemmKernels[0]->pack({from, args.output_step, args.depth_step, args.outputs, {1, count}},
                          reinterpret_cast<std::byte*>(floats));
    for (const float* step = floats; step < floats + count * width; step += kGroup * width) {
      for (const int32_t* at = order; at < order + 2 * vectors * kLanes; at += 2 * kLanes, to += kVectorBytes)
        store(rounded(gather(step, at), gather(step, at + kLanes)), reinterpret_cast<float*>(to));
    }
  }
}

// As float32's, and staging. Where block floating point is nearly as fast it should win, with a tenth of the error.
template <int kLanesEach>
double cycles(int64_t vectors, int64_t steps) {
  constexpr double kHandicap = 1.03;
  return kHandicap * float_cycles<kLanesEach>(vectors, steps) + 1 +
         static_cast<double>(2 * kLanesEach * steps) / kLanes;
}

template <int kLanesEach>
constexpr GemmKernel kRow = {.name = "bfloat16 matrix",
                             .features = kBfloat16Dot,
                             .source = DType::kFloat32,
                             .weight_bits = 16,
                             .input_bytes = kHalfBytes,
                             .rounds = true,
                             .lanes = kLanes / kLanesEach,
                             .panel_vectors = kLanesEach == 1 ? kPanelVectors : kMaxGroupedVectors,
                             .group = 2 * kLanesEach,
                             .word_bytes = kLanesEach * kFloatBytes,
                             .takes_one_panel = kLanesEach > 1,
                             .least_pixels = kLanesEach > 1 ? 16 : 0,
                             .can_resume = kLanesEach == 1,
                             .cycles = cycles<kLanesEach>,
                             .pack = pack<kLanesEach>,
                             .stage = stage,
                             .multiply_floats = multiply_chain<Bfloat16Products<kLanesEach>>};

}  // namespace

extern constexpr GemmKernel kBfloat16 = kRow<1>;
#if HALFPIXEL_X86
extern constexpr GemmKernel kBfloat16Pairs = kRow<2>;
#endif

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
