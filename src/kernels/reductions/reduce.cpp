#include "kernels/math.hpp"
#include "kernels/sums.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {
namespace {

using enum Reduce::Kind;

// kKind is kMin or kMax.
template <Reduce::Kind kKind>
HWY_INLINE Vec extreme(Vec a, Vec b) {
  return kKind == kMin ? minimum(a, b) : maximum(a, b);
}

template <Reduce::Kind kKind>
HWY_INLINE Vec identity() {
  return splat(kKind == kMin ? kInfinity : -kInfinity);
}

// Four chains hide the latency.
template <Reduce::Kind kKind>
HWY_INLINE Vec extreme_of_vectors(const float* from, int64_t stride, int64_t count) {
  Vec chains[4] = {identity<kKind>(), identity<kKind>(), identity<kKind>(), identity<kKind>()};
  for (; count >= 4; count -= 4) {
    HALFPIXEL_UNROLL
    for (int i = 0; i < 4; ++i, from += stride) chains[i] = extreme<kKind>(chains[i], load(from));
  }
  for (; count > 0; --count, from += stride) chains[0] = extreme<kKind>(chains[0], load(from));
  return extreme<kKind>(extreme<kKind>(chains[0], chains[1]), extreme<kKind>(chains[2], chains[3]));
}

template <Reduce::Kind kKind>
HWY_INLINE float extreme_of_row(const float* from, int64_t length) {
  const int64_t whole = (length - 1) / kLanes;
  const Vec tail =
      hn::IfThenElse(FirstLanes(length - whole * kLanes).mask, load(from + whole * kLanes), identity<kKind>());
  const Vec lanes = extreme<kKind>(extreme_of_vectors<kKind>(from, kLanes, whole), tail);
  if (!hn::AllTrue(Floats(), hn::Eq(lanes, lanes))) return std::numeric_limits<float>::quiet_NaN();
  return hn::GetLane(kKind == kMin ? hn::MinOfLanes(Floats(), lanes) : hn::MaxOfLanes(Floats(), lanes));
}

template <Reduce::Kind kKind>
void combine_channels(Pixels input, int64_t length, double scale, const Output& out) {
  for (int64_t pixel = 0; pixel < out.pixels; ++pixel) {
    const float* from = input.data + pixel * input.stride;
    if constexpr (kKind == kSum) {
      out.data[pixel * out.stride] = static_cast<float>(sum_of_row(from, length) * scale);
    } else {
      out.data[pixel * out.stride] = extreme_of_row<kKind>(from, length);
    }
  }
}

// The exponentials and their sum are lifted alike, so the lift cancels.
void softmax_of_row(const float* from, float* to, int64_t length) {
  const Vec most = splat(extreme_of_row<kMax>(from, length));
  const int64_t last = (length - 1) / kLanes * kLanes;
  const FirstLanes lanes(length - last);
  const Vec tail = hn::IfThenElseZero(lanes.mask, lifted_exp(hn::Sub(load(from + last), most)));
  for (int64_t i = 0; i < last; i += kLanes) store(lifted_exp(hn::Sub(load(from + i), most)), to + i);
  WideSum sum;
  sum.add(tail);
  sum.add(to, kLanes, last / kLanes);
  const Vec scale = splat(1 / static_cast<float>(sum.total()));
  for (int64_t i = 0; i < last; i += kLanes) store(hn::Mul(load(to + i), scale), to + i);
  lanes.store(hn::Mul(tail, scale), to + last);
}

// A softmax in each lane. The exponentials are computed twice rather than read back, since the output is written
// exactly and must not be read past its end.
void softmax_of_columns(const float* from, float* to, int64_t length, int64_t stride, FirstLanes lanes) {
  const Vec most = extreme_of_vectors<kMax>(from, stride, length);
  const auto weight = [&](int64_t i) HWY_ATTR { return lifted_exp(hn::Sub(load(from + i * stride), most)); };
  const Vec scale = hn::Div(splat(1), sum_of_terms(length, weight));
  for (int64_t i = 0; i < length; ++i) lanes.store(hn::Mul(weight(i), scale), to + i * stride);
}

// Rows of two, as a detector's or a segmenter's scores often are: each is the sigmoid of its lead over the other.
void softmax_of_pairs(const float* from, float* to, int64_t count) {
  for (int64_t i = 0; i < count; i += kLanes) {
    const Vec x = load(from + i);
    // Less the greater, as in a longer row, so that an infinite one gives NaN.
    const Vec shifted = hn::Sub(x, hn::Max(x, hn::Reverse2(Floats(), x)));
    FirstLanes(count - i).store(sigmoid(hn::Sub(shifted, hn::Reverse2(Floats(), shifted))), to + i);
  }
}

}  // namespace

void pick_pixels(Reduce::Kind kind, Pixels input, int64_t count, const Output& out) {
  for (int64_t channel = 0; channel < out.channels; channel += kLanes) {
    const float* from = input.data + channel;
    const Vec picked = kind == kMin ? extreme_of_vectors<kMin>(from, input.stride, count)
                                    : extreme_of_vectors<kMax>(from, input.stride, count);
    FirstLanes(out.channels - channel).store(picked, out.data + channel);
  }
}

void reduce_channels(Reduce::Kind kind, Pixels input, int64_t length, double scale, const Output& out) {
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
