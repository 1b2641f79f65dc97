// The GEMM kernels for block floating point: 16-bit integers that share a float32 scale.
//
// x86 multiplies 16-bit integers twice as fast as floats. Each pixel's inputs are scaled to a length of kLength, as a
// vector, and so are each output's weights. By the Cauchy-Schwarz inequality no sum can then overflow 32 bits. In a
// block of n like numbers each keeps 15 - log2(n) / 2 bits, where bfloat16 has 8, and so this is accurate enough for
// Winograd's terms, whose errors the transform back magnifies.
//
// A channel may be large only because its weights are small. So each input is first multiplied by its channel's
// importance, and each weight divided by it, which leaves the result as indifferent to a channel's scale as floats are.
//
// A block's scale is its last word, in the input and in the weights alike.
#include <bit>
#include <cmath>
#include <span>

#include "kernels/products/float_gemm.hpp"
#include "kernels/products/integer_loop.hpp"
#include "kernels/products/multipliers.hpp"

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {
namespace {

constexpr float kLength = 32760;
constexpr float kLeastSquare = 0x1p-80F;  // A block whose squared length is less is scaled as if it were that.

#if HWY_TARGET == HWY_AVX3
HWY_INLINE IntVec nearest(Vec x) { return {_mm512_maskz_cvtps_epi32(0xFFFF, x.raw)}; }
HWY_INLINE IntVec as_shorts(IntVec first, IntVec second) {
  const __m512i order = _mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7);
  return {_mm512_maskz_permutexvar_epi64(0xFF, order, _mm512_packs_epi32(first.raw, second.raw))};
}
#else
HWY_INLINE IntVec nearest(Vec x) { return {_mm256_cvtps_epi32(x.raw)}; }
HWY_INLINE IntVec as_shorts(IntVec first, IntVec second) {
  return {_mm256_permute4x64_epi64(_mm256_packs_epi32(first.raw, second.raw), 0xD8)};
}
#endif

HWY_INLINE void store_shorts(Vec first, Vec second, Vec gain, std::byte* to) {
  const IntVec shorts = as_shorts(nearest(mul(first, gain)), nearest(mul(second, gain)));
  hn::StoreU(hn::BitCast(Bytes(), shorts), Bytes(), reinterpret_cast<uint8_t*>(to));
}

// What brings a block to kLength. It is NaN for one that is not finite, and so then are its results.
HWY_INLINE Vec gain_for(Vec squared_length) {
  const Vec gain = hn::Div(splat(kLength), hn::Sqrt(at_least(squared_length, splat(kLeastSquare))));
  return add(gain, mul(squared_length, zero()));
}

// A pixel's channels, times their importance.
class Weighed {
 public:
  HWY_INLINE Weighed(const float* importance, int64_t channels)
      : importance_(importance), last_((channels - 1) / kLanes * kLanes), present_(channels - last_) {}

  // A lane for each of `count` pixels, which are first multiplied by their gains if there are any.
  template <bool kHasGains>
  HWY_INLINE Vec squared_lengths(Pixels input, int64_t count, const float* gains) const {
    Tile<1, kLanes> sums;
    sums.fill_or_clear(nullptr);
    const auto add_squares = [&](int64_t c, const auto& weighed) HALFPIXEL_INLINE {
      const float* from = input.data + c;
      HALFPIXEL_UNROLL
      for (int p = 0; p < kLanes; ++p, advance(from, input.stride)) {
        if (p == count) break;
        const Vec x = kHasGains ? mul(weighed(load(from)), splat(gains[p])) : weighed(load(from));
        sums.at[0][p] = mul_add(x, x, sums.at[0][p]);
      }
    };
    for (int64_t c = 0; c < last_; c += kLanes) {
      const Vec importance = load(importance_ + c);
      add_squares(c, [&](Vec x) HALFPIXEL_INLINE { return mul(x, importance); });
    }
    const Vec importance = load(importance_ + last_);
    add_squares(last_, [&](Vec x) HALFPIXEL_INLINE { return hn::IfThenElseZero(present_.mask, mul(x, importance)); });
    return fold<kLanes>(sums).at[0][0];
  }

  // It writes whole vectors.
  HWY_INLINE void to_shorts(const float* pixel, Vec gain, std::byte* to) const {
    const auto put = [&](Vec first, Vec second) HWY_ATTR { store_shorts(first, second, gain, to); };
    int64_t c = 0;
    for (; c + kLanes < last_; c += 2 * kLanes, to += kVectorBytes) put(at(pixel, c), at(pixel, c + kLanes));
    c < last_ ? put(at(pixel, c), last(pixel)) : put(last(pixel), zero());
  }

 private:
  HWY_INLINE Vec at(const float* pixel, int64_t c) const { return mul(load(pixel + c), load(importance_ + c)); }
  HWY_INLINE Vec last(const float* pixel) const { return hn::IfThenElseZero(present_.mask, at(pixel, last_)); }

  const float* importance_;
  int64_t last_;  // The first channel of the last vector.
  FirstLanes present_;
};

// A vector of pixels at a time, which share the square root and the divisions.
void scale_inputs(Pixels input, int64_t pixels, const BlockChannels& channels, std::byte* to) {
  const Weighed weighed(channels.importance, channels.count);
  const int64_t scale_at = 2 * block_depth(channels.count) - kFloatBytes;
  const int64_t pixel_bytes = 2 * block_stride(channels.count);
  for (int64_t first = 0; first < pixels; first += kLanes) {
    const int64_t count = std::min(kLanes, pixels - first);
    const Pixels some = {input.data + first * input.stride, input.stride};
    HWY_ALIGN float gains[kLanes];
    HWY_ALIGN float scales[kLanes];
    Vec squares = weighed.squared_lengths<false>(some, count, nullptr);
    Vec gain = splat(1);
    const auto is_tiny = hn::And(hn::Lt(squares, splat(kLeastSquare)), FirstLanes(count).mask);
    const auto is_huge = hn::Eq(squares, splat(kInfinity));
    // Squares have only half the range.
    if (HWY_UNLIKELY(!hn::AllFalse(Floats(), hn::Or(is_tiny, is_huge)))) {
      gain = hn::IfThenElse(is_tiny, splat(0x1p60F), hn::IfThenElse(is_huge, splat(0x1p-70F), gain));
      store(gain, gains);
      squares = weighed.squared_lengths<true>(some, count, gains);
    }
    gain = mul(gain, gain_for(squares));
    store(gain, gains);
    store(hn::Div(splat(1), gain), scales);
    for (int64_t p = 0; p < count; ++p, to += pixel_bytes) {
      weighed.to_shorts(some.data + p * some.stride, splat(gains[p]), to);
      std::memcpy(to + scale_at, &scales[p], sizeof(float));
    }
  }
}

// The scale is a float whose two halves are equal, so that it can be read from any 16-bit element on.
uint16_t half_of_scale(const BlockLines& block) {
  // As integers, magnitudes keep their order, and a NaN is the greatest.
  const IntVec magnitude = splat_int(INT32_MAX);
  const int64_t whole = block.length / kLanes * kLanes;
  const FirstLanes rest(block.length - whole);
  IntVec most = splat_int(0);
  for (const float* line : std::span(block.lines, block.count)) {
    IntVec own = hn::And(hn::BitCast(Ints(), rest.load(line + whole)), magnitude);
    for (int64_t i = 0; i < whole; i += kLanes)
      own = hn::Max(own, hn::And(hn::BitCast(Ints(), load(line + i)), magnitude));
    most = hn::Max(most, own);
  }
  const auto greatest = std::bit_cast<float>(hn::GetLane(hn::MaxOfLanes(Ints(), most)));
  if (!std::isfinite(greatest)) return UINT16_MAX;
  // A window may be twice as long as the weights are, and its sum still fits 32 bits.
  const float limit = std::min(1.98F * kLength / std::sqrt(static_cast<float>(block.depth)), kLength);
  return static_cast<uint16_t>((std::bit_cast<uint32_t>(std::max(greatest / limit, kLeastSquare)) >> 16U) + 1);
}

void scale_lines(const BlockLines& block, std::byte* to) {
  const uint32_t scale = half_of_scale(block) * 0x10001U;
  const Vec gain = splat(1 / std::bit_cast<float>(scale));
  const int64_t whole = block.length / (2 * kLanes) * (2 * kLanes);
  const FirstLanes rest[2] = {FirstLanes(block.length - whole),
                              FirstLanes(std::max<int64_t>(block.length - whole - kLanes, 0))};
  const int64_t line_bytes = 2 * block.line_step;
  for (const float* line : std::span(block.lines, block.count)) {
    std::byte* start = to + 2 * block.first;
    for (int64_t i = 0; i < whole; i += 2 * kLanes)
      store_shorts(load(line + i), load(line + i + kLanes), gain, start + 2 * i);
    store_shorts(rest[0].load(line + whole), rest[1].load(line + whole + kLanes), gain, start + 2 * whole);
    to += line_bytes;
  }
  for (int64_t i = 0; i < line_bytes; i += kVectorBytes)
    store(splat(std::bit_cast<float>(scale)), reinterpret_cast<float*>(to + i));
}

void scale_weights(const float* panel, int64_t outputs, const BlockChannels& channels, std::byte* packed) {
  const int64_t width = round_up(outputs, kLanes);
  for (int64_t n = 0; n < width; n += kLanes) {
    const auto weights = [&](int64_t k) HWY_ATTR {
      if (k == channels.count || channels.importance[k] == 0) return zero();
      return mul(load(panel + k * width + n), splat(1 / channels.importance[k]));
    };
    Vec squares = zero();
    for (int64_t k = 0; k < channels.count; ++k) squares = mul_add(weights(k), weights(k), squares);
    const Vec gain = gain_for(squares);
    auto* to = reinterpret_cast<int32_t*>(packed) + n;
    for (int64_t k = 0; k < channels.count; k += 2, to += width) {
      const IntVec low = hn::And(nearest(mul(weights(k), gain)), splat_int(UINT16_MAX));
      hn::StoreU(hn::Or(low, hn::ShiftLeft<16>(nearest(mul(weights(k + 1), gain)))), Ints(), to);
    }
    store(hn::Div(splat(1), gain), reinterpret_cast<float*>(to));
  }
}

// `args` leaves out the step that holds the scales.
template <class Products, int kPixels, int kVectors>
HWY_NOINLINE void multiply_blocks(const GemmArgs& args, const Output& out, int64_t first, int64_t last) {
  static constexpr float kZeros[kVectors * kLanes] = {};
  const float* bias = args.bias != nullptr ? args.bias : kZeros;
  const auto* output_scales = reinterpret_cast<const float*>(args.weights + args.steps * kVectors * kVectorBytes);
  const int64_t scale_at = int64_t{args.offsets[args.steps]} * Products::kElementBytes;
  Cursor<Products::kElementBytes> cursor(args, first);
  Prefetcher prefetcher(args, (last - first) / kPixels);
  for (int64_t pixel = first; pixel < last; pixel += kPixels) {
    const std::byte* inputs[kPixels];
    cursor.take(inputs, last - pixel);
    SumTile<kPixels, kVectors> sums;
    sums.fill_or_clear(nullptr);
    if (const std::byte* ahead = kVectors > 1 && kPixels > 4 ? prefetcher.next() : nullptr) {
      accumulate<Products, true>(sums, inputs, args, ahead);
    } else {
      accumulate<Products>(sums, inputs, args);
    }
    Tile<kPixels, kVectors> tile;
    HALFPIXEL_UNROLL
    for (int p = 0; p < kPixels; ++p) {
      const Vec pixel_scale = splat(unaligned_word<float>(inputs[p] + scale_at));
      HALFPIXEL_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        const Vec sum = mul(hn::ConvertTo(Floats(), sums.at[p][v]), load(output_scales + v * kLanes));
        tile.at[p][v] = mul_add(sum, pixel_scale, load(bias + v * kLanes));
      }
    }
    finish_tile<kPixels>(tile, out, pixel, last - pixel, int64_t{0});
  }
}

template <class Products>
void multiply(const GemmArgs& given, const Output& out) {
  GemmArgs args = given;
  --args.steps;
  cut_into_tiles<kPanelVectors, 1, 4>(out.pixels, ceil_div(out.channels, kLanes),
                                      [&]<int kPixels, int kVectors>(int64_t first, int64_t last) HWY_ATTR {
                                        multiply_blocks<Products, kPixels, kVectors>(args, out, first, last);
                                      });
}

// Without VNNI a product takes two instructions, of which three run in a cycle. Scaling takes six for each vector of
// inputs, and three for each of results.
template <bool kHasVnni>
double cycles(int64_t vectors, int64_t steps) {
  const double step = std::max((kHasVnni ? 0.5 : 0.67) * static_cast<double>(vectors), 1.0);
  return static_cast<double>(steps) * (step + 4.0 / kLanes) + static_cast<double>(vectors) + 4;
}

template <class Products, uint32_t kFeatures>
constexpr GemmKernel kRow = {.name = "scaled int16 matrix",
                             .features = kFeatures,
                             .source = DType::kFloat32,
                             .weight_bits = 16,
                             .input_bytes = Products::kElementBytes,
                             .rounds = true,
                             .lanes = kLanes,
                             .panel_vectors = kPanelVectors,
                             .group = Products::kGroup,
                             .word_bytes = Products::kWordBytes,
                             .cycles = cycles<kFeatures != 0>,
                             .pack = nullptr,
                             .stage = nullptr,
                             .multiply_floats = multiply<Products>,
                             .scale_weights = scale_weights,
                             .scale_inputs = scale_inputs,
                             .scale_lines = scale_lines};

}  // namespace

#if HWY_TARGET == HWY_AVX3
extern constexpr GemmKernel kBlockFloatsDot = kRow<VnniWideProducts, kByteDot>;
#else
extern constexpr GemmKernel kBlockFloatsDot = kRow<VexWideProducts, kAvxVnni>;
extern constexpr GemmKernel kBlockFloats = kRow<WideProducts, 0>;
#endif

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
