#include "kernels/float16/conversions.hpp"

#include <cfenv>

#include "kernels/sums.hpp"
#include "kernels/sweep.hpp"

namespace halfpixel::cpu {
extern const Kernels kNeonKernels;
}

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kHalves = 2 * kLanes;

}  // namespace

// Times zero, an infinity gives NaN, and comparing a NaN is an invalid operation.
void narrow_run(const float* from, int64_t count, void* to) {
  auto* cells = static_cast<float*>(to);
  Vec zeros = zero();
  const auto put = [&](Vec halves) HALFPIXEL_INLINE {
    zeros = add_product(zeros, halves, zero());
    store_and_advance(halves, cells, kVectorBytes);
  };
  for (; count >= kHalves; count -= kHalves, from += kHalves) put(Widened::narrowed(load(from), load(from + kLanes)));
  if (count > 0) {
    float rest[kHalves] = {};
    HALFPIXEL_UNROLL
    for (int i = 0; i < kHalves - 1; ++i) {
      if (i < count) rest[i] = from[i];
    }
    put(Widened::narrowed(load(rest), load(rest + kLanes)));
  }
  asm volatile("" : : "w"(is_above(zeros, zero()).raw));
}

void widen_run(const float* from, int64_t count, float* to) {
  for (; count >= 2 * kHalves; count -= 2 * kHalves, from += 2 * kLanes) {
    Vec halves[2];
    load_vectors(from, halves);
    const Vec floats[4] = {Widened::lower(halves[0]), Widened::upper(halves[0]), Widened::lower(halves[1]),
                           Widened::upper(halves[1])};
    store_run_and_advance<0, 4>(floats, to, 4 * kVectorBytes);
  }
  for (; count > 0; count -= kHalves, from += kLanes, to += kHalves) {
    const Vec halves = load(from);
    const Vec low = Widened::lower(halves);
    if (HWY_UNLIKELY(count <= kLanes)) return FirstLanes(count).store(low, to);
    store(low, to);
    FirstLanes(count - kLanes).store(Widened::upper(halves), to + kLanes);
  }
}

void narrow(Pixels input, int64_t pixels, int64_t channels, float* to, int64_t stride) {
  if (input.stride == channels && 2 * stride == channels) return narrow_run(input.data, pixels * channels, to);
  for (int64_t p = 0; p < pixels; ++p) narrow_run(input.data + p * input.stride, channels, to + p * stride);
}

void widen(Pixels input, int64_t pixels, int64_t channels, float* to, int64_t stride) {
  if (2 * input.stride == channels && stride == channels) return widen_run(input.data, pixels * channels, to);
  for (int64_t p = 0; p < pixels; ++p) widen_run(input.data + p * input.stride, channels, to + p * stride);
}

// The function's own steps may overflow float32 harmlessly, so their flags do not count.
void map_as_float32(const Unary& op, Pixels input, const Output& given) {
  constexpr int64_t kMostCells = 512;
  const Kernels::UnaryKernel function = kNeonKernels.unary(op.kind);
  const Output out = is_flat(given) && input.stride == given.channels ? flattened(given) : given;
  const Epilogue residual = {.residual = out.epilogue.residual, .residual_channels = out.channels};
  const Output whole = {out.data, out.stride, out.pixels, out.channels, residual};
  float floats[2 * kMostCells];
  for (int64_t pixel = 0; pixel < out.pixels; ++pixel) {
    for (int64_t first = 0; first < out.channels; first += kMostCells) {
      const int64_t cells = std::min(kMostCells, out.channels - first);
      widen_run(input.data + pixel * input.stride + first, 2 * cells, floats);
      std::fexcept_t flags;
      std::fegetexceptflag(&flags, FE_ALL_EXCEPT);
      function(op, {floats, 0}, {floats, 0, 1, 2 * cells});
      std::fesetexceptflag(&flags, FE_ALL_EXCEPT);
      narrow_run(floats, 2 * cells, floats);
      copy({floats, 0}, whole.part(pixel, 1, first, cells));
    }
  }
}

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
