// Sums whose error does not grow with their length.
//
// Vectors are added only as balanced trees of up to 16, and the trees' results in a wider float. A balanced tree
// of equal values only doubles them, which is exact. So a flat row has its own value as its mean, and normalises to 0.
#pragma once

#include "kernels/arithmetic.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {

#ifdef HALFPIXEL_FLOAT16

// The lanes of a vector, as two vectors of the next wider float.
struct Widened {
  using Wide = Floats;

  static HWY_INLINE Vec lower(Vec x) { return Vec(vcvt_f32_f16(vget_low_f16(vreinterpretq_f16_f32(x.raw)))); }
  static HWY_INLINE Vec upper(Vec x) { return Vec(vcvt_high_f32_f16(vreinterpretq_f16_f32(x.raw))); }
  static HWY_INLINE Vec narrowed(Vec low, Vec high) {
    return Vec(vreinterpretq_f32_f16(vcvt_high_f16_f32(vcvt_f16_f32(low.raw), high.raw)));
  }
};

#else

struct Widened {
  using Wide = hn::Repartition<double, Floats>;
  using Half = hn::Half<Floats>;

  static HWY_INLINE hn::Vec<Wide> lower(Vec x) { return hn::PromoteTo(Wide(), hn::LowerHalf(Half(), x)); }
  static HWY_INLINE hn::Vec<Wide> upper(Vec x) { return hn::PromoteTo(Wide(), hn::UpperHalf(Half(), x)); }
  static HWY_INLINE Vec narrowed(hn::Vec<Wide> low, hn::Vec<Wide> high) {
    return hn::Combine(Floats(), hn::DemoteTo(Half(), high), hn::DemoteTo(Half(), low));
  }
};

#endif

// A running sum in each lane.
class WideSum {
 public:
  HWY_INLINE WideSum() : low_(hn::Zero(Wide())), high_(hn::Zero(Wide())) {}

  HWY_INLINE void add(Vec x) {
    low_ = hn::Add(low_, Widened::lower(x));
    high_ = hn::Add(high_, Widened::upper(x));
  }

  // Adds term(at) for `count` places that are `stride` floats apart.
  template <class Term>
  HWY_INLINE void add(const float* from, int64_t stride, int64_t count, const Term& term) {
    for (; count >= 16; count -= 16) add(tree<16>(from, stride, term));
    if ((count & 8) != 0) add(tree<8>(from, stride, term));
    if ((count & 4) != 0) add(tree<4>(from, stride, term));
    if ((count & 2) != 0) add(tree<2>(from, stride, term));
    if ((count & 1) != 0) add(tree<1>(from, stride, term));
  }
  HWY_INLINE void add(const float* from, int64_t stride, int64_t count) {
    add(from, stride, count, [](const float* at) HWY_ATTR { return load(at); });
  }

  // Each lane's sum times `scale`, rounded once.
  HWY_INLINE Vec lanes(double scale) const {
    const auto factor = hn::Set(Wide(), static_cast<hn::TFromD<Wide>>(scale));
    return Widened::narrowed(hn::Mul(low_, factor), hn::Mul(high_, factor));
  }

  HWY_INLINE double total() const { return hn::GetLane(hn::SumOfLanes(Wide(), hn::Add(low_, high_))); }

 private:
  using Wide = Widened::Wide;

  // Moves `from` past the vectors that it takes.
  template <int kCount, class Term>
  static HWY_INLINE Vec tree(const float*& from, int64_t stride, const Term& term) {
    if constexpr (kCount == 1) {
      const Vec x = term(from);
      from += stride;
      return x;
    } else {
      const Vec first = tree<kCount / 2>(from, stride, term);
      return HWY_NAMESPACE::add(first, tree<kCount / 2>(from, stride, term));
    }
  }

  hn::Vec<Wide> low_;
  hn::Vec<Wide> high_;
};

// The sum of term(x) over `length` consecutive floats, which it reads exactly.
template <class Term>
HWY_INLINE double sum_of_row(const float* from, int64_t length, const Term& term) {
  const int64_t whole = length / kLanes;
  const int64_t rest = length - whole * kLanes;
  WideSum sum;
  sum.add(from, kLanes, whole, [&](const float* at) HALFPIXEL_INLINE { return term(load(at)); });
  const FirstLanes tail(rest);
  if (rest > 0) sum.add(hn::IfThenElseZero(tail.mask, term(tail.load(from + whole * kLanes))));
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
  for (int64_t first = 0;; first += kChain) {
    Vec chain = zero();
    for (int64_t i = first; i < std::min(first + kChain, count); ++i) chain = hn::Add(chain, term(i));
    if (count <= kChain) return chain;
    sum.add(chain);
    if (first + kChain >= count) return sum.lanes(1);
  }
}

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
