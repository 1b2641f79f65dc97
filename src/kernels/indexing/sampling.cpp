// Sampling an image at points, and pooling it in bins. Channels are last, so one weight serves whole vectors.
#include <cmath>

#include "kernels/indexing/indexing.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kPoints = PointTaps::kPoints;

HWY_INLINE Vec all(float value) { return hn::Set(Floats(), value); }

// The remainder nearest zero is exact in float32 only for so small a number.
constexpr float kLargestReflected = 1 << 22;

[[gnu::noinline]] Vec exact_remainders(Vec c, float period) {
  float lanes[kLanes];
  store(c, lanes);
  for (float& lane : lanes) lane = std::remainder(lane, period);
  return load(lanes);
}

// As in the reference. A NaN stays one.
[[gnu::noinline]] Vec brought_inside(const GridSample& op, Vec c, float length) {
  if (op.outside == GridSample::Outside::kZero) return c;
  const float low = op.align_corners ? 0 : -0.5F;
  const float period = 2 * (op.align_corners ? length - 1 : length);
  if (op.outside == GridSample::Outside::kReflect && period > 0) {
    if (!hn::AllFalse(Floats(), hn::Gt(hn::Abs(c), all(kLargestReflected)))) c = exact_remainders(c, period);
    c = hn::NegMulAdd(hn::Round(hn::Div(hn::Sub(c, all(low)), all(period))), all(period), c);
    c = hn::IfThenElse(hn::Lt(c, all(low)), hn::Sub(all(2 * low), c), c);
  }
  c = hn::IfThenZeroElse(hn::Lt(c, zero()), c);
  return hn::IfThenElse(hn::Gt(c, all(length - 1)), all(length - 1), c);
}

// Keys's filter, for a distance up to 1, and for one from 1 to 2.
constexpr float kKeysA = -0.75F;
HWY_INLINE Vec keys_near(Vec d) {
  return hn::MulAdd(hn::MulSub(all(kKeysA + 2), d, all(kKeysA + 3)), hn::Mul(d, d), all(1));
}
HWY_INLINE Vec keys_far(Vec past_one) {
  const Vec rest = hn::Sub(all(1), past_one);
  return hn::Mul(hn::Mul(all(kKeysA), past_one), hn::Mul(rest, rest));
}

// The taps of a vector of points on one axis.
struct AxisTaps {
  Vec positions[4];
  Vec weights[4];
  int64_t count;
};

HWY_INLINE void find_axis_taps(const GridSample& op, Vec coordinate, float length, AxisTaps& taps) {
  const Vec one = all(1);
  const Vec shifted = hn::Add(coordinate, one);
  Vec c = op.align_corners ? hn::Mul(hn::Mul(shifted, all(0.5F)), all(length - 1))
                           : hn::Mul(hn::Sub(hn::Mul(shifted, all(length)), one), all(0.5F));
  if (op.filter != GridSample::Filter::kCubic) c = brought_inside(op, c, length);
  const Vec left = op.filter == GridSample::Filter::kNearest ? hn::Round(c) : hn::Floor(c);
  const Vec past = hn::Sub(c, left);
  const Vec rest = hn::Sub(one, past);
  taps.positions[0] = left;
  switch (op.filter) {
    case GridSample::Filter::kNearest:
      taps.count = 1;
      taps.weights[0] = one;
      break;
    case GridSample::Filter::kLinear:
      taps.count = 2;
      taps.positions[1] = brought_inside(op, hn::Add(left, one), length);
      taps.weights[0] = rest;
      taps.weights[1] = past;
      break;
    case GridSample::Filter::kCubic:
      taps.count = 4;
      for (int i = 0; i < 4; ++i)
        taps.positions[i] = brought_inside(op, hn::Add(left, all(static_cast<float>(i - 1))), length);
      taps.weights[0] = keys_far(past);
      taps.weights[1] = keys_near(past);
      taps.weights[2] = keys_near(rest);
      taps.weights[3] = keys_far(rest);
      break;
  }
}

// Each of the `known` taps, on the axes so far, becomes one for each tap of the next. The first goes last, since it
// takes their place.
HWY_INLINE void add_axis(const AxisTaps& axis, int64_t length, int64_t known, int32_t* places, float* weights) {
  const Ints ints;
  const auto nowhere = hn::Set(ints, -1);
  for (int64_t tap = axis.count; tap-- > 0;) {
    const Vec at = axis.positions[tap];
    const auto is_inside = hn::And(hn::Ge(at, zero()), hn::Lt(at, all(static_cast<float>(length))));
    const auto index = hn::ConvertTo(ints, hn::IfThenElseZero(is_inside, at));
    for (int64_t i = 0; i < known; ++i) {
      const auto before = hn::LoadU(ints, places + i * kPoints);
      const auto reads = hn::And(hn::RebindMask(ints, is_inside), hn::Gt(before, nowhere));
      const auto place = hn::Add(hn::Mul(before, hn::Set(ints, static_cast<int32_t>(length))), index);
      const Vec weight = hn::Mul(load(weights + i * kPoints), axis.weights[tap]);
      const int64_t entry = (tap * known + i) * kPoints;
      hn::StoreU(hn::IfThenElse(reads, place, nowhere), ints, places + entry);
      store(hn::IfThenElseZero(hn::RebindMask(Floats(), reads), weight), weights + entry);
    }
  }
}

// Some of a point's taps, in registers.
template <int kTaps>
struct HeldTaps {
  HWY_INLINE HeldTaps(Pixels image, const float* zeros, const PointTaps& taps, int64_t entry) {
    HALFPIXEL_UNROLL
    for (int i = 0; i < kTaps; ++i) {
      const int32_t place = taps.places[entry + i * kPoints];
      // Arithmetic, since whether a point is outside cannot be predicted.
      const uintptr_t inside = reinterpret_cast<uintptr_t>(image.data) + place * image.stride * kFloatBytes;
      const auto is_outside = static_cast<uintptr_t>(int64_t{place} >> 63);
      pixels[i] = inside ^ ((inside ^ reinterpret_cast<uintptr_t>(zeros)) & is_outside);
      weights[i] = all(taps.weights[entry + i * kPoints]);
    }
  }

  HWY_INLINE Vec added_to(Vec sum, int64_t channel) const {
    HALFPIXEL_UNROLL
    for (int i = 0; i < kTaps; ++i)  // NOLINTNEXTLINE(performance-no-int-to-ptr)
      sum = hn::MulAdd(weights[i], load(reinterpret_cast<const float*>(pixels[i]) + channel), sum);
    return sum;
  }

  uintptr_t pixels[kTaps];
  Vec weights[kTaps];
};

// Taps are taken kTaps at a time. The last vector of a pixel stays in a register between those turns.
template <int kTaps>
HWY_INLINE void blend_points(Pixels image, const float* zeros, const PointTaps taps, const Output& out) {
  const int64_t last = (out.channels - 1) / kLanes * kLanes;
  const FirstLanes tail(out.channels - last);
  const int64_t points = out.pixels;
  const int64_t stride = out.stride;
  float* to = out.data;
  for (int64_t point = 0; point < points; ++point, to += stride) {
    Vec last_sums = zero();
    for (int64_t tap = 0; tap < taps.taps; tap += kTaps) {
      const HeldTaps<kTaps> held(image, zeros, taps, tap * kPoints + point);
      const float* so_far = tap == 0 ? zeros : to;
      for (int64_t channel = 0; channel < last; channel += kLanes)
        store(held.added_to(load(so_far + channel), channel), to + channel);
      last_sums = held.added_to(last_sums, last);
    }
    tail.store(last_sums, to + last);
  }
}

template <int kVectors, bool kTakesLargest>
HWY_INLINE void pool_vectors(const BinArgs& args, int64_t channel, Vec (&results)[kVectors]) {
  HALFPIXEL_UNROLL
  for (Vec& result : results) result = all(args.start);
  for (const AxisTap& row : args.rows) {
    for (const AxisTap& column : args.columns) {
      const float* pixel = args.image + row.offset + column.offset + channel;
      const Vec weight = all(row.weight * column.weight);
      HALFPIXEL_UNROLL
      for (int i = 0; i < kVectors; ++i) {
        const Vec x = load(pixel + i * kLanes);
        const Vec term = hn::Mul(weight, x);
        results[i] = kTakesLargest ? hn::IfThenElse(hn::Gt(term, results[i]), term, results[i])
                                   : hn::MulAdd(weight, x, results[i]);
      }
    }
  }
}

template <bool kTakesLargest>
HWY_INLINE void pool_channels(const BinArgs args, int64_t channels, float* out) {
  constexpr int kVectors = 4;
  int64_t channel = 0;
  for (; channel + kVectors * kLanes <= channels; channel += kVectors * kLanes) {
    Vec results[kVectors];
    pool_vectors<kVectors, kTakesLargest>(args, channel, results);
    HALFPIXEL_UNROLL
    for (int i = 0; i < kVectors; ++i) store(results[i], out + channel + i * kLanes);
  }
  for (; channel < channels; channel += kLanes) {
    Vec result[1];
    pool_vectors<1, kTakesLargest>(args, channel, result);
    FirstLanes(channels - channel).store(result[0], out + channel);
  }
}

}  // namespace

void find_taps(const GridArgs& args, const PointTaps& taps) {
  const auto axes = static_cast<int64_t>(args.lengths.size());
  for (int64_t point = 0; point < args.count; point += kLanes) {
    hn::StoreU(hn::Zero(Ints()), Ints(), taps.places + point);
    store(all(1), taps.weights + point);
  }
  int64_t known = 1;
  for (int64_t axis = 0; axis < axes; ++axis) {
    // A point lists the last axis first.
    float coordinates[kPoints] = {};
    for (int64_t point = 0; point < args.count; ++point)
      coordinates[point] = args.points[(point + 1) * axes - 1 - axis];
    AxisTaps found{};
    for (int64_t point = 0; point < args.count; point += kLanes) {
      find_axis_taps(args.op, load(coordinates + point), static_cast<float>(args.lengths[axis]), found);
      add_axis(found, args.lengths[axis], known, taps.places + point, taps.weights + point);
    }
    known *= found.count;
  }
}

void blend_taps(Pixels image, const float* zeros, const PointTaps& taps, const Output& out) {
  if (taps.taps % 4 == 0) return blend_points<4>(image, zeros, taps, out);
  blend_points<1>(image, zeros, taps, out);
}

void pool_bin(const BinArgs& args, int64_t channels, float* out) {
  if (args.takes_largest) return pool_channels<true>(args, channels, out);
  pool_channels<false>(args, channels, out);
}

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
