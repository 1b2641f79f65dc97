#include "kernels/sweep.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {
namespace {

// kTaps is 0 where the number is known only at run time. A single tap has a weight of 1.
template <int kTaps>
void resample_pixels(const ResampleArgs& given, const Output& out) {
  const ResampleArgs args = given;
  sweep(out, [&](int64_t pixel, int64_t channel, auto& values) HALFPIXEL_INLINE {
    const int64_t taps = kTaps > 0 ? kTaps : args.taps;
    const int32_t* indices = args.indices + pixel * taps;
    const float* weights = args.weights + pixel * taps;
    const float* first = args.input.data + channel;
    if (kTaps == 1) return load_vectors(first + indices[0] * args.input.stride, values);
    weigh<false>(first + indices[0] * args.input.stride, splat(weights[0]), values);
    for (int64_t t = 1; t < taps; ++t) weigh<true>(first + indices[t] * args.input.stride, splat(weights[t]), values);
  });
}

}  // namespace

void blend_rows(const float* const* rows, int64_t stride, const float* weights, int64_t taps, const Output& given) {
  const Output out = is_flat(given) && stride == given.channels ? flattened(given) : given;
  if (taps == 2) {
    const float* above = rows[0];
    const float* below = rows[1];
    const Vec above_weight = splat(weights[0]);
    const Vec below_weight = splat(weights[1]);
    return sweep(out, [&](int64_t pixel, int64_t channel, auto& values) HALFPIXEL_INLINE {
      const int64_t at = pixel * stride + channel;
      weigh<false>(above + at, above_weight, values);
      weigh<true>(below + at, below_weight, values);
    });
  }
  sweep(out, [&](int64_t pixel, int64_t channel, auto& values) HALFPIXEL_INLINE {
    for (int64_t t = 0; t < taps; ++t) weigh<true>(rows[t] + pixel * stride + channel, splat(weights[t]), values);
  });
}

void resample(const ResampleArgs& args, const Output& out) {
  (args.taps == 1   ? resample_pixels<1>
   : args.taps == 2 ? resample_pixels<2>
   : args.taps == 4 ? resample_pixels<4>
                    : resample_pixels<0>)(args, out);
}

void resample_flat(const ResampleArgs& given, const Output& out) {
  const ResampleArgs args = given;
  const int64_t step = round_up(out.channels, kLanes);
  sweep(out, [&](int64_t /*pixel*/, int64_t channel, auto& values) HALFPIXEL_INLINE {
    HALFPIXEL_UNROLL
    for (Vec& sum : values) {
      sum = hn::Mul(gather(args.input.data, args.indices + channel), load(args.weights + channel));
      for (int64_t at = channel + step; at < args.taps * step; at += step)
        sum = hn::MulAdd(gather(args.input.data, args.indices + at), load(args.weights + at), sum);
      channel += kLanes;
    }
  });
}

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
