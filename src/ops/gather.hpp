#pragma once

#include "ops/op.hpp"

namespace halfpixel {

// Picks slices along an axis, which the axes of the indices replace. (x, indices)
struct Gather {
  int64_t axis;

  static std::string_view name() { return "Gather"; }
  TensorType infer(const Operands& in) const;
  void evaluate(const Operands& in, Tensor& out) const;
};

[[noreturn]] void reject_index(int64_t index, int64_t length);

// A negative index is counted from the end. Throws Error if it is out of range.
inline int64_t checked_index(int64_t index, int64_t length) {
  const int64_t from_start = index + (index < 0 ? length : 0);
  if (static_cast<uint64_t>(from_start) >= static_cast<uint64_t>(length)) reject_index(index, length);
  return from_start;
}
// The same for element `position` of `indices`.
int64_t checked_index(const Tensor& indices, int64_t position, int64_t length);

}  // namespace halfpixel
