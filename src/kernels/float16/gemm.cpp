// The GEMM kernel for float16, which multiplies twice as many lanes as float32's.
//
// Its sums are float16 too: Cortex-A76 has no wider product of them, and converts slowly. Their error grows with the
// root of the chain's length, so chains are kept short, and their results added up in a second level.
#include <cstring>

#include "kernels/float16/conversions.hpp"
#include "kernels/products/float_gemm.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kOutputs = kVectorBytes / kHalfBytes;

struct HalfProducts : WholeWeights {
  static constexpr int kLanesEach = 1;
  static constexpr int kElementBytes = kHalfBytes;
  static constexpr int kWordBytes = kHalfBytes;
  static constexpr int64_t kMaxChainedSteps = 64;
  static constexpr int64_t kSliceSteps = 128;

  template <int kLane>
  static HWY_INLINE Vec add_lane(Vec sum, int32x4_t inputs, int32x4_t factors) {
    return add_lane_product<kLane>(sum, Vec(vreinterpretq_f32_s32(factors)), Vec(vreinterpretq_f32_s32(inputs)));
  }
};

double cycles(int64_t vectors, int64_t steps) {
  return static_cast<double>(steps) * std::max(0.5 * static_cast<double>(vectors), 0.6) + static_cast<double>(vectors);
}

// From float32.
void pack(const PackArgs& args, std::byte* panel) {
  const int64_t width = round_up(args.outputs, kOutputs);
  const int64_t depth = args.depth.size();
  const auto* weights = reinterpret_cast<const float*>(args.weights);
  auto* to = reinterpret_cast<float16_t*>(panel);
  for (int64_t k = 0; k < depth; ++k, weights += args.depth_step, to += width) {
    for (int64_t n = 0; n < args.outputs; ++n) to[n] = static_cast<float16_t>(weights[n * args.output_step]);
    for (int64_t n = args.outputs; n < width; ++n) to[n] = 0;
  }
}

void stage(const std::byte* from, int64_t stride, int64_t pixels, int64_t channels, std::byte* to) {
  if (stride == channels) {
    std::memcpy(to, from, pixels * channels * kHalfBytes);
    return;
  }
  for (; pixels > 0; --pixels, from += stride * kHalfBytes, to += channels * kHalfBytes) {
    for (int64_t at = 0; at < channels * kHalfBytes; at += kVectorBytes) std::memcpy(to + at, from + at, kVectorBytes);
  }
}

void stage_floats(const std::byte* from, int64_t stride, int64_t pixels, int64_t channels, std::byte* to) {
  const auto* floats = reinterpret_cast<const float*>(from);
  if (stride == channels) return narrow_run(floats, pixels * channels, to);
  for (int64_t p = 0; p < pixels; ++p) narrow_run(floats + p * stride, channels, to + p * channels * kHalfBytes);
}

void stage_plane(const uint8_t* const* from, int64_t count, std::byte* to) {
  narrow_run(reinterpret_cast<const float*>(from[0]), count, to);
}

template <DType kSource>
constexpr GemmKernel kRow = {.name = "matrix",
                             .features = kFloat16Vectors,
                             .source = kSource,
                             .weight_bits = 16,
                             .input_bytes = kHalfBytes,
                             .reads_in_place = kSource == DType::kFloat16,
                             .lanes = kOutputs,
                             .panel_vectors = kPanelVectors,
                             .group = 1,
                             .word_bytes = kHalfBytes,
                             .sum_bytes = kHalfBytes,
                             .cycles = cycles,
                             .pack = pack,
                             .stage = kSource == DType::kFloat16 ? stage : stage_floats,
                             .interleave = kSource == DType::kFloat16 ? nullptr : stage_plane,
                             .multiply_floats = multiply_floats<HalfProducts>};

}  // namespace

constexpr GemmKernel kFloat16 = kRow<DType::kFloat16>;
constexpr GemmKernel kFloat16FromFloat32 = kRow<DType::kFloat32>;

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
