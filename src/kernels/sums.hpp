// Sums whose error does not grow with their length.
//
// Vectors are added in float32 only as balanced trees of up to 16, and the trees' results in float64. A balanced tree
// of equal values only doubles them, which is exact. So a flat row has its own value as its mean, and normalises to 0.
#pragma once

#include "kernels/arithmetic.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {

// A running sum in each lane.
class WideSum {
 public:
  HWY_INLINE WideSum() : low_(hn::Zero(Doubles())), high_(hn::Zero(Doubles())) {}

  HWY_INLINE void add(Vec x) {
    low_ = hn::Add(low_, hn::PromoteTo(Doubles(), hn::LowerHalf(Half(), x)));
    high_ = hn::Add(high_, hn::PromoteTo(Doubles(), hn::UpperHalf(Half(), x)));
  }

  // Adds term(x) for `count` vectors x that are `stride` floats apart.
  template <class Term>
  HWY_INLINE void add(const float* from, int64_t stride, int64_t count, const Term& term) {
    for (; count >= 16; count -= 16) add(tree<16>(from, stride, term));
    if ((count & 8) != 0) add(tree<8>(from, stride, term));
    if ((count & 4) != 0) add(tree<4>(from, stride, term));
    if ((count & 2) != 0) add(tree<2>(from, stride, term));
    if ((count & 1) != 0) add(tree<1>(from, stride, term));
  }
  HWY_INLINE void add(const float* from, int64_t stride, int64_t count) {
    add(from, stride, count, [](Vec x) HWY_ATTR { return x; });
  }

  // Each lane's sum times `scale`, rounded once.
  HWY_INLINE Vec lanes(double scale) const {
    const auto factor = hn::Set(Doubles(), scale);
    const auto low = hn::DemoteTo(Half(), hn::Mul(low_, factor));
    const auto high = hn::DemoteTo(Half(), hn::Mul(high_, factor));
    return hn::Combine(Floats(), high, low);
  }

  HWY_INLINE double total() const { return hn::GetLane(hn::SumOfLanes(Doubles(), hn::Add(low_, high_))); }

 private:
  using Half = hn::Half<Floats>;
  using Doubles = hn::Repartition<double, Floats>;

  // Moves `from` past the vectors that it takes.
  template <int kCount, class Term>
  static HWY_INLINE Vec tree(const float*& from, int64_t stride, const Term& term) {
    if constexpr (kCount == 1) {
      const Vec x = load(from);
      from += stride;
      return term(x);
    } else {
      const Vec first = tree<kCount / 2>(from, stride, term);
      return hn::Add(first, tree<kCount / 2>(from, stride, term));
    }
  }

  hn::Vec<Doubles> low_;
  hn::Vec<Doubles> high_;
};

// The sum of term(x) over `length` consecutive floats.
template <class Term>
HWY_INLINE double sum_of_row(const float* from, int64_t length, const Term& term) {
  const int64_t whole = length / kLanes;
  const int64_t rest = length - whole * kLanes;
  WideSum sum;
  sum.add(from, kLanes, whole, term);
  if (rest > 0) sum.add(hn::IfThenElseZero(FirstLanes(rest).mask, term(load(from + whole * kLanes))));
  return sum.total();
}

HWY_INLINE double sum_of_row(const float* from, int64_t length) {
  return sum_of_row(from, length, [](Vec x) HWY_ATTR { return x; });
}

// term(0) + ... + term(count - 1) in each lane, for a term too long to unroll into a tree. Short chains stand in.
template <class Term>
HWY_INLINE Vec sum_of_terms(int64_t count, const Term& term) {
  constexpr int64_t kChain = 32;
  WideSum sum;
  for (int64_t first = 0; first < count; first += kChain) {
    Vec chain = zero();
    for (int64_t i = first; i < std::min(first + kChain, count); ++i) chain = hn::Add(chain, term(i));
    sum.add(chain);
  }
  return sum.lanes(1);
}

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
