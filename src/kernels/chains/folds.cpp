// Reductions of integers, and products. They are plain loops too, though not a part of any chain.
#include "kernels/chains/chains.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {
namespace {

using enum Reduce::Kind;

// Sums and products of integers are unsigned, so that they wrap.
template <Reduce::Kind kKind, class Total>
HWY_INLINE Total combine(Total a, Total b) {
  if constexpr (kKind == kSum) return a + b;
  if constexpr (kKind == kProduct) return a * b;
  return (kKind == kMin ? b < a : a < b) ? b : a;
}

// Each of the totals takes every kWidth-th element.
template <Reduce::Kind kKind, class Total, int kWidth, class T>
HWY_INLINE void fold_across(const T* from, int64_t stride, int64_t count, Total (&totals)[kWidth]) {
  for (int i = 0; i < kWidth; ++i) totals[i] = static_cast<Total>(from[i]);
  for (int64_t y = 1; y < count; ++y) {
    for (int i = 0; i < kWidth; ++i) totals[i] = combine<kKind>(totals[i], static_cast<Total>(from[y * stride + i]));
  }
}

template <Reduce::Kind kKind, class Total, class T>
HWY_INLINE Total fold_one(const T* from, int64_t stride, int64_t count, Total total) {
  for (int64_t y = 0; y < count; ++y) {
    total = combine<kKind>(total, static_cast<Total>(*from));
    advance(from, stride);
  }
  return total;
}

template <Reduce::Kind kKind, class T, class Total, class Result>
void fold(const FoldArgs& given) {
  constexpr int kWidth = 64 / sizeof(T);
  const FoldArgs args = given;
  const auto* data = reinterpret_cast<const T*>(args.input);
  auto* results = reinterpret_cast<Result*>(args.results);
  Total totals[kWidth];
  for (int64_t line = 0; line < args.count;) {
    const T* from = data + (args.inner == 1 ? line * args.length : line);
    if (args.inner == 1 && args.length >= kWidth) {
      const int64_t done = args.length / kWidth * kWidth;
      fold_across<kKind>(from, kWidth, args.length / kWidth, totals);
      Total total = kKind == kSum ? 0 : kKind == kProduct ? 1 : totals[0];
      for (const Total part : totals) total = combine<kKind>(total, part);
      results[line++] = static_cast<Result>(fold_one<kKind>(from + done, 1, args.length - done, total));
    } else if (args.inner > 1 && line + kWidth <= args.count) {
      fold_across<kKind>(from, args.inner, args.length, totals);
      for (int i = 0; i < kWidth; ++i) results[line + i] = static_cast<Result>(totals[i]);
      line += kWidth;
    } else {
      const Total total = fold_one<kKind>(from + args.inner, args.inner, args.length - 1, static_cast<Total>(*from));
      results[line++] = static_cast<Result>(total);
    }
  }
}

template <class T>
FoldKernel extreme(Reduce::Kind kind) {
  return kind == kMin ? fold<kMin, T, T, T> : fold<kMax, T, T, T>;
}

template <class T>
FoldKernel for_integers(Reduce::Kind kind) {
  using Bits = std::make_unsigned_t<T>;
  if (kind == kSum) return fold<kSum, Bits, Bits, Bits>;
  if (kind == kProduct) return fold<kProduct, Bits, Bits, Bits>;
  return kind == kMean ? nullptr : extreme<T>(kind);
}

}  // namespace

FoldKernel fold_kernel(Reduce::Kind kind, DType dtype) {
  const bool picks = kind == kMin || kind == kMax;
  switch (dtype) {
    case DType::kFloat32: return kind == kProduct ? fold<kProduct, float, double, float> : nullptr;
    case DType::kInt32: return for_integers<int32_t>(kind);
    case DType::kInt64: return for_integers<int64_t>(kind);
    case DType::kUint8: return picks ? extreme<uint8_t>(kind) : nullptr;
    case DType::kInt8: return picks ? extreme<int8_t>(kind) : nullptr;
    case DType::kInt16: return picks ? extreme<int16_t>(kind) : nullptr;
    default: return nullptr;
  }
}

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
