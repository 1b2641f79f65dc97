// Winograd's method along a line. Its transforms are small dense matrices, which the caller gives.
#include "kernels/arithmetic.hpp"
#include "kernels/products/wide.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {
namespace {

template <int kInputs>
void mix_runs(const MixArgs& given) {
  const MixArgs args = given;
  for (int64_t block = 0; block < args.blocks; ++block) {
    for (int64_t i = 0; i < args.length; i += kLanes) {
      Vec inputs[kInputs];
      HALFPIXEL_UNROLL
      for (int k = 0; k < kInputs; ++k) inputs[k] = load(args.from + block * args.from_block + k * args.from_run + i);
      const FirstLanes present(args.length - i);
      float* to = args.to + block * args.to_block + i;
      const float* factors = args.factors;
      for (int64_t j = 0; j < args.outputs; ++j, factors += kInputs, to += args.to_run) {
        Vec sum = hn::Mul(inputs[0], splat(factors[0]));
        HALFPIXEL_UNROLL
        for (int k = 1; k < kInputs; ++k) sum = hn::MulAdd(inputs[k], splat(factors[k]), sum);
        present.store(sum, to);
      }
    }
  }
}

}  // namespace

void mix(const MixArgs& args) {
  (args.inputs == 5   ? mix_runs<5>
   : args.inputs == 6 ? mix_runs<6>
   : args.inputs == 7 ? mix_runs<7>
                      : mix_runs<8>)(args);
}

void energies(const float* from, int64_t pixels, int64_t channels, const float* importance, float* to) {
  const int64_t last = (channels - 1) / kLanes * kLanes;
  const FirstLanes present(channels - last);
  for (int64_t pixel = 0; pixel < pixels; ++pixel, from += channels) {
    const auto weighed = [&](int64_t c) HWY_ATTR { return hn::Mul(load(from + c), load(importance + c)); };
    Vec x = hn::IfThenElseZero(present.mask, weighed(last));
    Vec sum = hn::Mul(x, x);
    for (int64_t c = 0; c < last; c += kLanes) {
      x = weighed(c);
      sum = hn::MulAdd(x, x, sum);
    }
    to[pixel] = hn::GetLane(hn::SumOfLanes(Floats(), sum));
  }
}

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
