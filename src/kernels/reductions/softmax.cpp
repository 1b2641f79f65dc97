// Softmax and its logarithm. The exponentials and their sum are lifted alike, so the lift cancels.
#include "kernels/elementary.hpp"
#include "kernels/reductions/extremes.hpp"
#include "kernels/sums.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {
namespace {

// For the logarithm, the sum is 1 + rest, and a small rest is all of the best class's result. So the terms that are 1
// are counted apart.
struct Terms {
  Vec ones;

  template <bool kLog>
  HWY_INLINE Vec weigh(Vec shifted) {
    if (!kLog) return lifted_exp(shifted);
    const auto is_best = hn::Eq(shifted, zero());
    ones = hn::Add(ones, hn::IfThenElseZero(is_best, splat(1)));
    return hn::IfThenZeroElse(is_best, lifted_exp(shifted));
  }
};

// What each exponential is multiplied by or, for the logarithm, what is taken from each shifted element.
template <bool kLog>
HWY_INLINE Vec normalizer(Vec sum, Vec ones) {
  return kLog ? log1p(hn::MulAdd(sum, splat(kUnlift), hn::Sub(ones, splat(1)))) : hn::Div(splat(1), sum);
}

// A row's three passes each end in a long wait for one number. So each pass is made over several rows.
template <bool kLog>
void softmax_of_rows(const Lines& lines, float* out, int64_t stride) {
  constexpr int64_t kCachedFloats = 4096;
  const int64_t batch = std::clamp<int64_t>(kCachedFloats / lines.length, 1, kLanes);
  const int64_t last = (lines.length - 1) / kLanes * kLanes;
  const FirstLanes tail(lines.length - last);
  for (int64_t first = 0; first < lines.count; first += batch) {
    const int64_t rows = std::min(batch, lines.count - first);
    float greatest[kLanes];
    float sums[kLanes] = {};
    float ones[kLanes] = {};
    Vec tails[kLanes];
    for (int64_t r = 0; r < rows; ++r)
      greatest[r] = hn::GetLane(greatest_of_lanes(extremes_of_row(lines.row(first + r), lines.length)));
    for (int64_t r = 0; r < rows; ++r) {
      const float* from = lines.row(first + r);
      float* to = out + (first + r) * stride;
      const Vec most = splat(greatest[r]);
      Terms terms = {zero()};
      const Vec shifted = hn::IfThenElse(tail.mask, hn::Sub(tail.load(from + last), most), splat(-kInfinity));
      tails[r] = terms.weigh<kLog>(shifted);
      const Vec sum = sum_of_terms(last / kLanes, [&](int64_t i) HALFPIXEL_INLINE {
        const Vec weight = terms.weigh<kLog>(hn::Sub(load(from + i * kLanes), most));
        if (!kLog) store(weight, to + i * kLanes);
        return weight;
      });
      sums[r] = hn::GetLane(hn::SumOfLanes(Floats(), hn::Add(sum, tails[r])));
      if (kLog) ones[r] = hn::GetLane(hn::SumOfLanes(Floats(), terms.ones));
    }
    store(normalizer<kLog>(load(sums), load(ones)), sums);
    for (int64_t r = 0; r < rows; ++r) {
      float* to = out + (first + r) * stride;
      const float* from = kLog ? lines.row(first + r) : to;
      const Vec most = splat(greatest[r]);
      const Vec factor = splat(sums[r]);
      const auto result = [&](Vec x) HALFPIXEL_INLINE {
        return kLog ? hn::Sub(hn::Sub(x, most), factor) : hn::Mul(x, factor);
      };
      for (int64_t i = 0; i < last; i += kLanes) store(result(load(from + i)), to + i);
      tail.store(result(kLog ? tail.load(from + last) : tails[r]), to + last);
    }
  }
}

// A softmax in each lane. The output may be the input.
template <bool kLog>
void softmax_of_columns(const Lines& lines, float* out, int64_t stride) {
  for (int64_t column = 0; column < lines.count; column += kLanes) {
    const FirstLanes lanes(lines.count - column);
    const auto element = [&](int64_t i) HALFPIXEL_INLINE { return lanes.load(lines.row(i) + column); };
    float* to = out + column;
    Vec most = splat(-kInfinity);
    for (int64_t i = 0; i < lines.length; ++i) most = greater(most, element(i));
    Terms terms = {zero()};
    const Vec sum = sum_of_terms(lines.length, [&](int64_t i) HALFPIXEL_INLINE {
      const Vec weight = terms.weigh<kLog>(hn::Sub(element(i), most));
      if (!kLog) lanes.store(weight, to + i * stride);
      return weight;
    });
    const Vec factor = normalizer<kLog>(sum, terms.ones);
    for (int64_t i = 0; i < lines.length; ++i, to += stride)
      lanes.store(kLog ? hn::Sub(hn::Sub(element(i), most), factor) : hn::Mul(lanes.load(to), factor), to);
  }
}

}  // namespace

void softmax_lines(const Lines& given, bool takes_log, float* out, int64_t stride) {
  const Lines lines = given;
  if (lines.are_rows)
    return takes_log ? softmax_of_rows<true>(lines, out, stride) : softmax_of_rows<false>(lines, out, stride);
  takes_log ? softmax_of_columns<true>(lines, out, stride) : softmax_of_columns<false>(lines, out, stride);
}

// Each is the sigmoid of its lead over the other.
void softmax_pairs(const float* from, int64_t pairs, float* to) {
  for (int64_t i = 0; i < 2 * pairs; i += kLanes) {
    const FirstLanes lanes(2 * pairs - i);
    const Vec x = lanes.load(from + i);
    // Less the greater, as in a longer row, so that an infinite one gives NaN.
    const Vec shifted = hn::Sub(x, hn::Max(x, hn::Reverse2(Floats(), x)));
    lanes.store(sigmoid(hn::Sub(shifted, hn::Reverse2(Floats(), shifted))), to + i);
  }
}

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
