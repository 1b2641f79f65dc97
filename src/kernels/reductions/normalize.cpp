// Layer and RMS normalisation.
#include "kernels/sums.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {

void normalize(const NormalizeArgs& given, const Output& given_out) {
  const NormalizeArgs args = given;
  const Output out = given_out;
  const int64_t last = (out.channels - 1) / kLanes * kLanes;
  const FirstLanes tail(out.channels - last);
  const double share = 1 / static_cast<double>(out.channels);
  for (int64_t pixel = 0; pixel < out.pixels; ++pixel) {
    const float* from = args.input.data + pixel * args.input.stride;
    float* to = out.data + pixel * out.stride;
    const Vec mean = args.centres ? splat(static_cast<float>(sum_of_row(from, out.channels) * share)) : zero();
    const auto square = [&](Vec x) HWY_ATTR { return hn::Mul(hn::Sub(x, mean), hn::Sub(x, mean)); };
    const Vec variance = splat(static_cast<float>(sum_of_row(from, out.channels, square) * share));
    const Vec factor = hn::Div(splat(1), hn::Sqrt(hn::Add(variance, splat(args.epsilon))));
    const auto result = [&](Vec x, int64_t i) HWY_ATTR {
      return hn::MulAdd(hn::Mul(hn::Sub(x, mean), factor), load(args.scales + i), load(args.shifts + i));
    };
    for (int64_t i = 0; i < last; i += kLanes) store(result(load(from + i), i), to + i);
    tail.store(result(tail.load(from + last), last), to + last);
  }
}

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
