#include "backends/cpu/kernels/math.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {
namespace {

using enum Reduce::Kind;

template <Reduce::Kind kKind>
HWY_INLINE Vec combine(Vec a, Vec b) {
  if constexpr (kKind == kSum) return hn::Add(a, b);
  if constexpr (kKind == kMin) return minimum(a, b);
  if constexpr (kKind == kMax) return maximum(a, b);
}

template <Reduce::Kind kKind>
HWY_INLINE Vec identity() {
  return splat(kKind == kSum ? 0 : kKind == kMin ? kInfinity : -kInfinity);
}

// Four chains hide the latency. Summing by blocks keeps the rounding error from growing with the count.
template <Reduce::Kind kKind>
HWY_INLINE Vec combine_vectors(const float* from, int64_t stride, int64_t count) {
  constexpr int64_t kBlock = 256;
  Vec total = identity<kKind>();
  for (; count > 0; count -= kBlock) {
    Vec chains[4] = {identity<kKind>(), identity<kKind>(), identity<kKind>(), identity<kKind>()};
    int64_t left = std::min(count, kBlock);
    for (; left >= 4; left -= 4) {
      HALFPIXEL_UNROLL
      for (int i = 0; i < 4; ++i, from += stride) chains[i] = combine<kKind>(chains[i], load(from));
    }
    for (; left > 0; --left, from += stride) chains[0] = combine<kKind>(chains[0], load(from));
    total = combine<kKind>(total,
                           combine<kKind>(combine<kKind>(chains[0], chains[1]), combine<kKind>(chains[2], chains[3])));
  }
  return total;
}

template <Reduce::Kind kKind>
HWY_INLINE float combine_floats(const float* from, int64_t length) {
  const int64_t whole = (length - 1) / kLanes;
  const Vec tail =
      hn::IfThenElse(FirstLanes(length - whole * kLanes).mask, load(from + whole * kLanes), identity<kKind>());
  const Vec lanes = combine<kKind>(combine_vectors<kKind>(from, kLanes, whole), tail);
  if constexpr (kKind == kSum) return hn::GetLane(hn::SumOfLanes(Floats(), lanes));
  if (!hn::AllTrue(Floats(), hn::Eq(lanes, lanes))) return std::numeric_limits<float>::quiet_NaN();
  return hn::GetLane(kKind == kMin ? hn::MinOfLanes(Floats(), lanes) : hn::MaxOfLanes(Floats(), lanes));
}

template <Reduce::Kind kKind>
void combine_pixels(Pixels input, int64_t count, float scale, const Output& out) {
  for (int64_t channel = 0; channel < out.channels; channel += kLanes) {
    const Vec total = combine_vectors<kKind>(input.data + channel, input.stride, count);
    FirstLanes(out.channels - channel).store(hn::Mul(total, splat(scale)), out.data + channel);
  }
}

template <Reduce::Kind kKind>
void combine_channels(Pixels input, int64_t length, float scale, const Output& out) {
  for (int64_t pixel = 0; pixel < out.pixels; ++pixel) {
    out.data[pixel * out.stride] = combine_floats<kKind>(input.data + pixel * input.stride, length) * scale;
  }
}

void softmax_of_row(const float* from, float* to, int64_t length) {
  const Vec most = splat(combine_floats<kMax>(from, length));
  const int64_t last = (length - 1) / kLanes * kLanes;
  const FirstLanes lanes(length - last);
  const Vec tail = hn::IfThenElseZero(lanes.mask, bounded_exp(hn::Sub(load(from + last), most)));
  for (int64_t i = 0; i < last; i += kLanes) store(bounded_exp(hn::Sub(load(from + i), most)), to + i);
  const Vec sum = hn::Add(combine_vectors<kSum>(to, kLanes, last / kLanes), tail);
  const Vec scale = hn::Div(splat(1), hn::SumOfLanes(Floats(), sum));
  for (int64_t i = 0; i < last; i += kLanes) store(hn::Mul(load(to + i), scale), to + i);
  lanes.store(hn::Mul(tail, scale), to + last);
}

// A softmax in each lane. The exponentials are computed twice rather than read back, since the output is written
// exactly and must not be read past its end.
void softmax_of_columns(const float* from, float* to, int64_t length, int64_t stride, FirstLanes lanes) {
  const Vec most = combine_vectors<kMax>(from, stride, length);
  Vec sum = zero();
  for (int64_t i = 0; i < length; ++i) sum = hn::Add(sum, bounded_exp(hn::Sub(load(from + i * stride), most)));
  const Vec scale = hn::Div(splat(1), sum);
  for (int64_t i = 0; i < length; ++i) {
    lanes.store(hn::Mul(bounded_exp(hn::Sub(load(from + i * stride), most)), scale), to + i * stride);
  }
}

// Rows of two, as a detector's or a segmenter's scores often are: each is the sigmoid of its lead over the other.
void softmax_of_pairs(const float* from, float* to, int64_t count) {
  for (int64_t i = 0; i < count; i += kLanes) {
    const Vec x = load(from + i);
    FirstLanes(count - i).store(times_sigmoid(splat(1), hn::Sub(x, hn::Reverse2(Floats(), x))), to + i);
  }
}

}  // namespace

void reduce_pixels(Reduce::Kind kind, Pixels input, int64_t count, float scale, const Output& out) {
  (kind == kMin   ? combine_pixels<kMin>
   : kind == kMax ? combine_pixels<kMax>
                  : combine_pixels<kSum>)(input, count, scale, out);
}

void reduce_channels(Reduce::Kind kind, Pixels input, int64_t length, float scale, const Output& out) {
  (kind == kMin   ? combine_channels<kMin>
   : kind == kMax ? combine_channels<kMax>
                  : combine_channels<kSum>)(input, length, scale, out);
}

void softmax(const AxisArgs& args) {
  if (args.inner == 1 && args.length == 2) return softmax_of_pairs(args.input, args.out, args.outer * 2);
  for (int64_t outer = 0; outer < args.outer; ++outer) {
    const int64_t first = outer * args.length * args.inner;
    if (args.inner == 1) {
      softmax_of_row(args.input + first, args.out + first, args.length);
      continue;
    }
    for (int64_t i = 0; i < args.inner; i += kLanes) {
      softmax_of_columns(args.input + first + i, args.out + first + i, args.length, args.inner,
                         FirstLanes(args.inner - i));
    }
  }
}

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
