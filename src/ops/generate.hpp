// Operators that make a tensor from sizes alone.
#pragma once

#include "core/integers.hpp"
#include "ops/op.hpp"

namespace halfpixel {

// The dimensions of x, as int64. It never reads x's elements. (x)
struct ShapeOf {
  static std::string_view name() { return "Shape"; }
  static TensorType infer(const Operands& in);
  static void evaluate(const Operands& in, Tensor& out);
};

// start, start + step, ..., stopping before limit. (start, limit, step)
struct Range {
  static constexpr uint32_t kShapeOperands = operand_set(0, 1, 2);
  static std::string_view name() { return "Range"; }
  static TensorType infer(const Operands& in);
  static void evaluate(const Operands& in, Tensor& out);
};

// float32 noise: uniform in [0, 1), or normal with mean 0 and deviation 1. It depends only on the seed, the key and
// each element's position. Importers leave the key out; a session gives a new one each time. (sizes, optional key)
struct Noise {
  // The key's two words. Unless the caller gives a seed, the first is alike in every session, and the second is not.
  enum KeyWord : size_t { kForSeeded, kForUnseeded };

  bool is_normal = false;
  uint64_t seed = 0;
  bool is_seeded = false;  // By the file. Otherwise the seed only tells this node from the others.

  static constexpr uint32_t kShapeOperands = operand_set(0);
  static std::string_view name() { return "Noise"; }
  static TensorType infer(const Operands& in);
  void evaluate(const Operands& in, Tensor& out) const;
  void evaluate_part(const Operands& in, Tensor& out, Interval positions) const;

  static TensorType key_type() { return {DType::kUint64, {2}}; }
  // Bits that look unrelated to those of any other pair.
  static uint64_t mix(uint64_t stream, uint64_t position);
};

}  // namespace halfpixel
