// The least and the greatest of a line of floats.
#pragma once

#include "kernels/arithmetic.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {

// In each lane. Both skip NaN. The compiler drops whichever part a caller does not read.
struct Extremes {
  Vec least;
  Vec greatest;
  hn::Vec<Ints> magnitude;  // The greatest of the bits without the sign, where a NaN is above infinity.

  static HWY_INLINE Extremes none() { return {splat(kInfinity), splat(-kInfinity), hn::Zero(Ints())}; }
  static HWY_INLINE Extremes of(Vec x) { return {x, x, hn::BitCast(Ints(), hn::Abs(x))}; }

  HWY_INLINE void add(const Extremes& other) {
    least = hn::Min(other.least, least);
    greatest = greater(greatest, other.greatest);
    magnitude = hn::Max(magnitude, other.magnitude);
  }
  HWY_INLINE hn::Mask<Floats> has_nan() const {
    return hn::RebindMask(Floats(), hn::Gt(magnitude, hn::BitCast(Ints(), splat(kInfinity))));
  }
};

// Four chains hide the latency.
HWY_INLINE Extremes extremes_of_row(const float* from, int64_t length) {
  Extremes chains[4] = {Extremes::none(), Extremes::none(), Extremes::none(), Extremes::none()};
  const Vec first = splat(*from);
  for (; length > 4 * kLanes; length -= 4 * kLanes) {
    HALFPIXEL_UNROLL
    for (int i = 0; i < 4; ++i, from += kLanes) chains[i].add(Extremes::of(load(from)));
  }
  for (; length > kLanes; length -= kLanes, from += kLanes) chains[0].add(Extremes::of(load(from)));
  const FirstLanes tail(length);
  chains[1].add(Extremes::of(hn::IfThenElse(tail.mask, tail.load(from), first)));
  chains[2].add(chains[3]);
  chains[0].add(chains[1]);
  chains[0].add(chains[2]);
  return chains[0];
}

HWY_INLINE Vec least_of_lanes(const Extremes& extremes) { return hn::MinOfLanes(Floats(), extremes.least); }
HWY_INLINE Vec greatest_of_lanes(const Extremes& extremes) { return hn::MaxOfLanes(Floats(), extremes.greatest); }

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
