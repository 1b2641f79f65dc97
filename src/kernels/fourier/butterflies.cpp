#include "kernels/arithmetic.hpp"
#include "kernels/fourier/fourier.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kPointFloats = 2 * kLanes;

struct Point {
  Vec real;
  Vec imaginary;
};

HWY_INLINE Point load_point(const float* from) { return {load(from), load(from + kLanes)}; }
HWY_INLINE void store_point(Point a, float* to) {
  store(a.real, to);
  store(a.imaginary, to + kLanes);
}

HWY_INLINE Point plus(Point a, Point b) { return {add(a.real, b.real), add(a.imaginary, b.imaginary)}; }
HWY_INLINE Point minus(Point a, Point b) { return {sub(a.real, b.real), sub(a.imaginary, b.imaginary)}; }
HWY_INLINE Point times(Point a, float factor) { return {mul(a.real, splat(factor)), mul(a.imaginary, splat(factor))}; }
HWY_INLINE Point plus_times(Point sum, Point a, float factor) {
  return {mul_add(a.real, splat(factor), sum.real), mul_add(a.imaginary, splat(factor), sum.imaginary)};
}
HWY_INLINE Point times(Point a, const ComplexFactor& factor) {
  const Vec real = splat(factor.real);
  const Vec imaginary = splat(factor.imaginary);
  return {hn::NegMulAdd(a.imaginary, imaginary, mul(a.real, real)), mul_add(a.imaginary, real, mul(a.real, imaginary))};
}

// Bins that mirror each other are even - i * odd and even + i * odd.
HWY_INLINE void mirror(Point even, Point odd, Point& bin, Point& image) {
  bin = {add(even.real, odd.imaginary), sub(even.imaginary, odd.real)};
  image = {sub(even.real, odd.imaginary), add(even.imaginary, odd.real)};
}

HWY_INLINE void transform(Point (&x)[2]) {
  const Point sum = plus(x[0], x[1]);
  x[1] = minus(x[0], x[1]);
  x[0] = sum;
}

HWY_INLINE void transform(Point (&x)[3]) {
  constexpr float kSin120 = 0.866025404F;
  const Point sum = plus(x[1], x[2]);
  mirror(plus_times(x[0], sum, -0.5F), times(minus(x[1], x[2]), kSin120), x[1], x[2]);
  x[0] = plus(x[0], sum);
}

HWY_INLINE void transform(Point (&x)[4]) {
  const Point evens = plus(x[0], x[2]);
  const Point odds = plus(x[1], x[3]);
  mirror(minus(x[0], x[2]), minus(x[1], x[3]), x[1], x[3]);
  x[0] = plus(evens, odds);
  x[2] = minus(evens, odds);
}

HWY_INLINE void transform(Point (&x)[5]) {
  constexpr float kCos72 = 0.309016994F;
  constexpr float kCos144 = -0.809016994F;
  constexpr float kSin72 = 0.951056516F;
  constexpr float kSin144 = 0.587785252F;
  const Point outer = plus(x[1], x[4]);
  const Point inner = plus(x[2], x[3]);
  const Point outer_gap = minus(x[1], x[4]);
  const Point inner_gap = minus(x[2], x[3]);
  mirror(plus_times(plus_times(x[0], outer, kCos72), inner, kCos144),
         plus_times(times(outer_gap, kSin72), inner_gap, kSin144), x[1], x[4]);
  mirror(plus_times(plus_times(x[0], outer, kCos144), inner, kCos72),
         plus_times(times(outer_gap, kSin144), inner_gap, -kSin72), x[2], x[3]);
  x[0] = plus(x[0], plus(outer, inner));
}

template <int kRadix>
void pass(const ButterflyArgs& given) {
  const ButterflyArgs args = given;
  const int64_t part = args.span / kRadix;
  const int64_t runs = args.points / args.span;
  for (int64_t run = 0; run < runs; ++run) {
    float* first = args.data + run * args.span * kPointFloats;
    for (int64_t j = 0; j < part; ++j, first += kPointFloats) {
      Point x[kRadix];
      HALFPIXEL_UNROLL
      for (int r = 0; r < kRadix; ++r) x[r] = load_point(first + r * part * kPointFloats);
      transform(x);
      if (j > 0) {
        HALFPIXEL_UNROLL
        for (int r = 1; r < kRadix; ++r) x[r] = times(x[r], args.roots[r * j * runs]);
      }
      HALFPIXEL_UNROLL
      for (int r = 0; r < kRadix; ++r) store_point(x[r], first + r * part * kPointFloats);
    }
  }
}

void butterflies(const ButterflyArgs& args) {
  switch (args.radix) {
    case 2: return pass<2>(args);
    case 3: return pass<3>(args);
    case 4: return pass<4>(args);
    default: return pass<5>(args);
  }
}

void weigh(const float* window, int64_t count, int64_t vectors, float* data) {
  for (int64_t j = 0; j < count; ++j) {
    const Vec factor = splat(window[j]);
    for (int64_t v = 0; v < vectors; ++v, data += kLanes) store(mul(load(data), factor), data);
  }
}

// The two products are rounded apart, so that a bin which must be real is exactly so.
void combine(const float* from, const FourierTerm* terms, const FourierTerm* mirrored, int64_t count, float* to) {
  for (int64_t k = 0; k < count; ++k) {
    Point sum = times(load_point(from + terms[k].point * kPointFloats), terms[k].factor);
    if (mirrored != nullptr) {
      const Point image = load_point(from + mirrored[k].point * kPointFloats);
      sum = plus(sum, times({image.real, negated(image.imaginary)}, mirrored[k].factor));
    }
    store_point(sum, to + k * kPointFloats);
  }
}

void lift_zeros(float* bins, int64_t count) {
  Vec largest = zero();
  for (int64_t i = 0; i < 2 * count; ++i) largest = greater(largest, hn::Abs(load(bins + i * kLanes)));
  const Vec faint = mul(largest, splat(0x1p-32F));
  for (float* part = bins + kLanes; count > 0; --count, part += kPointFloats)
    store(hn::IfThenElse(hn::Eq(load(part), zero()), faint, load(part)), part);
}

}  // namespace

extern const FourierKernels kFourierKernels = {
    .weigh = weigh, .butterflies = butterflies, .combine = combine, .lift_zeros = lift_zeros};

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
