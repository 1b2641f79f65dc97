// The GEMM kernels for float32 weights that 16 bits hold exactly, as those of a float16 or bfloat16 file do. They stay
// that narrow in memory, and give kFloat32's results, bit for bit.
//
// A few pixels wait on memory, so they widen each vector as they load it. For more, the panel is widened into scratch
// memory once, and kFloat32 multiplies by that.
#include "kernels/products/float_gemm.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {

extern const GemmKernel kFloat32;

namespace {

template <class Half>
HWY_INLINE Vec widened(const std::byte* from) {
  return hn::PromoteTo(Floats(), hn::LoadU(hn::Rebind<Half, Floats>(), reinterpret_cast<const Half*>(from)));
}

template <class Half>
bool narrow(const float* from, int64_t count, std::byte* to) {
  const hn::Rebind<Half, Floats> halves;
  for (int64_t i = 0; i < count; i += kLanes, to += kLanes * kHalfBytes) {
    const Vec wide = load(from + i);
    hn::StoreU(hn::DemoteTo(halves, wide), halves, reinterpret_cast<Half*>(to));
    if (!hn::AllTrue(Floats(), hn::Eq(widened<Half>(to), wide))) return false;
  }
  return true;
}

// Leaves the bias plus the products in `sums`. A last tile that is not full reads its first pixel in the spare places.
template <class Half, int kPixels, int kVectors>
HWY_NOINLINE void sum_tiles(const GemmArgs& args, int64_t first, int64_t last, float* sums) {
  constexpr int64_t kStepBytes = kVectors * kLanes * kHalfBytes;
  constexpr int64_t kStreamDistance = 4096;  // The next panel follows this one in memory.
  Cursor<kFloatBytes> cursor(args, first);
  for (int64_t pixel = first; pixel < last; pixel += kPixels) {
    const std::byte* inputs[kPixels];
    cursor.take(inputs, last - pixel);
    Grid<float, kPixels, kVectors> tile;
    tile.fill_or_clear(args.resumes ? nullptr : args.bias);
    const std::byte* weights = args.weights;
    for (int64_t step = 0; step < args.steps; ++step, weights += kStepBytes) {
      HALFPIXEL_UNROLL
      for (int64_t line = 0; line < kStepBytes; line += kLineBytes)
        __builtin_prefetch(weights + kStreamDistance + line, 0, 2);
      Vec factors[kVectors];
      HALFPIXEL_UNROLL
      for (int v = 0; v < kVectors; ++v) factors[v] = widened<Half>(weights + v * kLanes * kHalfBytes);
      const int64_t offset = args.offsets[step];
      HALFPIXEL_UNROLL
      for (int p = 0; p < kPixels; ++p) {
        const Vec input = splat(reinterpret_cast<const float*>(inputs[p])[offset]);
        HALFPIXEL_UNROLL
        for (int v = 0; v < kVectors; ++v) tile.at[p][v] = mul_add(input, factors[v], tile.at[p][v]);
      }
    }
    HALFPIXEL_UNROLL
    for (int i = 0; i < kPixels * kVectors; ++i)
      store(tile.at[i / kVectors][i % kVectors], sums + (pixel * kVectors + i) * kLanes);
  }
}

// x86 loses little by widening in each tile. On Arm, widening a vector takes the turns of four multiply-adds.
constexpr int64_t kFewPixels = HALFPIXEL_X86 ? 48 : 6;

template <class Half>
void multiply_few(const GemmArgs& args, const Output& out) {
  HWY_ALIGN float sums[(kFewPixels + kMaxTilePixels) * kPanelVectors * kLanes];
  const int64_t width = round_up(out.channels, kLanes);
  cut_into_tiles<kPanelVectors, 1, 2, 4>(out.pixels, width / kLanes,
                                         [&]<int kPixels, int kVectors>(int64_t first, int64_t last)
                                             HWY_ATTR { sum_tiles<Half, kPixels, kVectors>(args, first, last, sums); });
  if (args.resumes) {
    const Epilogue earlier = {.residual = {out.data, out.stride}, .residual_channels = out.channels};
    copy({sums, width}, {sums, width, out.pixels, out.channels, earlier});
  }
  copy({sums, width}, out);
}

template <class Half>
void multiply(const GemmArgs& args, const Output& out) {
  if (out.pixels <= kFewPixels && args.steps <= kMaxChainedFloats) return multiply_few<Half>(args, out);
  const int64_t count = args.steps * round_up(out.channels, kLanes);
  for (int64_t i = 0; i < count; i += kLanes) store(widened<Half>(args.weights + i * kHalfBytes), args.scratch + i);
  GemmArgs wide = args;
  wide.weights = reinterpret_cast<const std::byte*>(args.scratch);
  kFloat32.multiply_floats(wide, out);
}

template <class Half>
constexpr GemmKernel kRow = {
    .name = std::is_same_v<Half, hwy::float16_t> ? "matrix of float16 weights" : "matrix of bfloat16 weights",
    .features = 0,
    .source = DType::kFloat32,
    .weight_bits = 16,
    .input_bytes = kFloatBytes,
    .reads_in_place = true,
    .lanes = kLanes,
    .panel_vectors = kPanelVectors,
    .group = 1,
    .word_bytes = kHalfBytes,
    .can_resume = true,
    .cycles = float_cycles<1>,
    .pack = nullptr,
    .stage = stage_float32,
    .multiply_floats = multiply<Half>,
    .narrow = narrow<Half>};

}  // namespace

extern constexpr GemmKernel kFloat16Weights = kRow<hwy::float16_t>;
extern constexpr GemmKernel kBfloat16Weights = kRow<hwy::bfloat16_t>;

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
