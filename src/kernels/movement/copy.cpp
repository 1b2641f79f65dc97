#include "kernels/sweep.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {

void copy(Pixels input, const Output& out) {
  sweep(is_flat(out) && input.stride == out.channels ? flattened(out) : out,
        [=](int64_t pixel, int64_t channel, auto& values)
            HALFPIXEL_INLINE { load_vectors(input.data + pixel * input.stride + channel, values); });
}

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
