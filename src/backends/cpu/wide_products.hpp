// Products of numbers that the kernels for bytes and for float32 do not take, spelled so that those do nearly all the
// work.
//
// An int16 is two bytes: x + 2^15 = 256 * high + low, and likewise its zero point. So a product of 16-bit activations
// is two products of bytes, which share their packed weights and together cost what one of 16 bits would. Each sum of
// bytes fits in 32 bits, and a last node joins them in 64 and scales them. That node also serves layers of bytes whose
// bias is computed, or whose scaling the kernels' 32 bits cannot hold. In bands, the sums stay in the cache.
#pragma once

#include <optional>

#include "graph/graph.hpp"
#include "ops/quantization.hpp"

namespace halfpixel::cpu {

// The byte of x + 2^15 that starts at this bit. (x: int16) -> uint8
struct ByteOf {
  int bit;

  static std::string_view name() { return "ByteOf"; }
  static TensorType infer(const Operands& in) { return {DType::kUint8, in.shape(0)}; }
  void evaluate(const Operands& in, Tensor& out) const;
};

// What an integer product makes of bias + the sum over t of terms[t] * 2^shifts[t].
// (an int32 term for each shift, optional int64 bias for each channel)
struct RescaleSums {
  Shape shifts;
  std::optional<Rescale> rescale;

  static std::string_view name() { return "RescaleSums"; }
  TensorType infer(const Operands& in) const { return {rescale ? rescale->output.dtype : DType::kInt32, in.shape(0)}; }
  void evaluate(const Operands& in, Tensor& out) const;
};

// It also casts the operands of a MatMul or a MaxPool to a type that has a kernel.
Graph spell_wide_products(Graph graph);

}  // namespace halfpixel::cpu
