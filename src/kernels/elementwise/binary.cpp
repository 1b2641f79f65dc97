#include "kernels/sweep.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {
namespace {

using enum Binary::Kind;

template <Binary::Kind kKind>
HWY_INLINE Vec apply(Vec a, Vec b) {
  if constexpr (kKind == kAdd) return add(a, b);
  if constexpr (kKind == kSub) return sub(a, b);
  if constexpr (kKind == kMul) return mul(a, b);
  if constexpr (kKind == kPRelu) return leaky(a, b);
}

template <int kVectors>
HWY_INLINE void fetch(Broadcast operand, int64_t pixel, int64_t channel, Vec (&values)[kVectors]) {
  const float* at = operand.pixels.data + pixel * operand.pixels.stride;
  if (!operand.has_one_channel) return load_vectors(at + channel, values);
  HALFPIXEL_UNROLL
  for (Vec& value : values) value = splat_first(at);
}

template <class Apply>
HWY_INLINE void combine_by(Broadcast a, Broadcast b, const Output& out, Apply function) {
  const auto has_no_gaps = [&](Broadcast x) { return x.pixels.stride == (x.has_one_channel ? 0 : out.channels); };
  sweep(is_flat(out) && has_no_gaps(a) && has_no_gaps(b) ? flattened(out) : out,
        [=]<int kVectors>(int64_t pixel, int64_t channel, Vec(&values)[kVectors]) HALFPIXEL_INLINE {
          Vec others[kVectors];
          fetch(a, pixel, channel, values);
          fetch(b, pixel, channel, others);
          HALFPIXEL_UNROLL
          for (int v = 0; v < kVectors; ++v) values[v] = function(values[v], others[v]);
        });
}

// A division is slow and the other two are rare, so they share one copy of the loops and the epilogue.
HWY_NOINLINE void divide_or_pick(Binary::Kind kind, Broadcast a, Broadcast b, const Output& out) {
  combine_by(a, b, out, [kind](Vec x, Vec y) HWY_ATTR {
    return kind == kDiv ? div(x, y) : kind == kMin ? minimum(x, y) : maximum(x, y);
  });
}

template <Binary::Kind kKind>
void combine(Broadcast a, Broadcast b, const Output& out) {
  if constexpr (kKind == kDiv || kKind == kMin || kKind == kMax) {
    divide_or_pick(kKind, a, b, out);
  } else {
    combine_by(a, b, out, [](Vec x, Vec y) HWY_ATTR { return apply<kKind>(x, y); });
  }
}

template <Binary::Kind... kKinds>
Kernels::BinaryKernel choose(Binary::Kind kind) {
  Kernels::BinaryKernel chosen = nullptr;
  ((chosen = kind == kKinds ? combine<kKinds> : chosen), ...);
  return chosen;
}

}  // namespace

Kernels::BinaryKernel binary(Binary::Kind kind) { return choose<kAdd, kSub, kMul, kDiv, kMin, kMax, kPRelu>(kind); }

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
