// The GEMM kernel for float32, behind dense and pointwise convolution, MatMul and Winograd's products. Weights are
// packed; inputs are broadcast from where they lie.
#include <cstring>

#include "kernels/products/float_gemm.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {
namespace {

// Each output has kGroup lanes, which take that many consecutive inputs.
template <int kGroup>
struct FloatProducts : WholeWeights {
  static constexpr int kLanesEach = kGroup;
  static constexpr int kElementBytes = kFloatBytes;
  static constexpr int kWordBytes = kGroup * kFloatBytes;
  static constexpr int64_t kMaxChainedSteps = kMaxChainedFloats;
  static constexpr int64_t kSliceSteps = 512;

#if HALFPIXEL_ARM64
  template <int kLane>
  static HWY_INLINE Vec add_lane(Vec sum, int32x4_t inputs, int32x4_t factors) {
    asm volatile("fmla %0.4s, %2.4s, %1.s[%c3]" : "+w"(sum.raw) : "w"(inputs), "w"(factors), "i"(kLane));
    return sum;
  }
#else
  static HWY_INLINE Vec repeated_word(const std::byte* from) {
    const auto* inputs = reinterpret_cast<const float*>(from);
    if constexpr (kGroup == 1) {
      return splat(*inputs);
    } else if constexpr (kGroup == 2) {
      return repeated_pair(inputs);
    } else {
      return hn::LoadDup128(Floats(), inputs);
    }
  }
  static HWY_INLINE Vec add(Vec sum, Vec inputs, Vec factors) { return hn::MulAdd(inputs, factors, sum); }
#endif
};

// It reads nothing past a row's `count` floats.
void pack_rows(Pixels rows, int64_t count, const Output& out) {
  const int64_t last = out.channels - kLanes;
  const FirstLanes tail(count - last);
  for (int64_t k = 0; k < out.pixels; ++k) {
    const float* from = rows.data + k * rows.stride;
    float* to = out.data + k * out.stride;
    for (int64_t n = 0; n < last; n += kLanes) store(load(from + n), to + n);
    store(tail.load(from + last), to + last);
  }
}

// The results of the spare lanes are never stored.
void pack(const PackArgs& args, std::byte* to) {
  const int64_t width = round_up(args.outputs, kLanes);
  const auto* first = reinterpret_cast<const float*>(args.weights);
  const Output out{reinterpret_cast<float*>(to), width, args.depth.size(), width};
  if (args.depth_step == 1) return transpose({first, args.output_step}, args.outputs, out);
  if (args.output_step == 1 && args.outputs == width) return copy({first, args.depth_step}, out);
  if (args.output_step == 1) return pack_rows({first, args.depth_step}, args.outputs, out);
  int32_t indices[kPanelVectors * kLanes];
  for (int64_t n = 0; n < width; ++n)
    indices[n] = static_cast<int32_t>(std::min(n, args.outputs - 1) * args.output_step);
  gather_channels({first, args.depth_step}, indices, out);
}

// An input that two words read has half its weight in each, since a weight of 0 would turn an infinity into NaN.
template <int kGroup>
void pack_groups(const PackArgs& args, std::byte* panel) {
  const int64_t width = round_up(args.outputs * kGroup, kLanes);
  const int64_t run = args.depth.run;
  const Interval read_twice = {run - kGroup, run % kGroup == 0 ? 0 : run / kGroup * kGroup};
  const auto* weights = reinterpret_cast<const float*>(args.weights);
  auto* to = reinterpret_cast<float*>(panel);
  for (int64_t first = 0; first < args.depth.size(); first += run) {
    for (int64_t word = 0; word * kGroup < run; ++word, to += width) {
      std::memset(to, 0, width * sizeof(float));
      for (int64_t i = 0; i < args.outputs * kGroup; ++i) {
        const int64_t k = word_start(word, kGroup, run, true) + i % kGroup;
        const float share = k >= read_twice.begin && k < read_twice.end ? 0.5F : 1;
        to[i] = share * weights[i / kGroup * args.output_step + (first + k) * args.depth_step];
      }
    }
  }
}

void stage_plane(const uint8_t* const* from, int64_t count, std::byte* to) {
  std::memcpy(to, from[0], count * sizeof(float));
}

// Groups of lanes pay only over whole tiles of pixels.
template <int kGroup>
constexpr GemmKernel kRow = {.name = "matrix",
                             .features = 0,
                             .source = DType::kFloat32,
                             .weight_bits = 32,
                             .input_bytes = kFloatBytes,
                             .reads_in_place = true,
                             .lanes = kLanes / kGroup,
                             .panel_vectors = kGroup == 1 ? kPanelVectors : kMaxGroupedVectors,
                             .group = kGroup,
                             .word_bytes = kGroup * kFloatBytes,
                             .overlaps_words = true,
                             .takes_one_panel = kGroup > 1,
                             .least_pixels = kGroup > 1 ? 16 : 0,
                             .can_resume = kGroup == 1,
                             .cycles = float_cycles<kGroup>,
                             .pack = kGroup == 1 ? pack : pack_groups<kGroup>,
                             .stage = stage_float32,
                             .interleave = stage_plane,
                             .multiply_floats = multiply_floats<FloatProducts<kGroup>>};

}  // namespace

void stage_float32(const std::byte* from, int64_t stride, int64_t pixels, int64_t channels, std::byte* to) {
  if (stride == channels) {
    std::memcpy(to, from, pixels * channels * sizeof(float));
  } else {
    copy({reinterpret_cast<const float*>(from), stride}, {reinterpret_cast<float*>(to), channels, pixels, channels});
  }
}

extern constexpr GemmKernel kFloat32 = kRow<1>;
#if HWY_TARGET == HWY_AVX3
extern constexpr GemmKernel kFloat32Pairs = kRow<2>;
extern constexpr GemmKernel kFloat32Quads = kRow<4>;
#endif

void matrix(const MatrixArgs& args, const Output& out) {
  multiply_floats<FloatProducts<1>>({.input = reinterpret_cast<const std::byte*>(args.input),
                                     .pixel_step = args.pixel_step,
                                     .steps = args.steps,
                                     .offsets = args.offsets,
                                     .is_consecutive = args.offsets == nullptr,
                                     .weights = reinterpret_cast<const std::byte*>(args.weights)},
                                    out);
}

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
