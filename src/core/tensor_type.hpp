#pragma once

#include "halfpixel/shape.hpp"
#include "halfpixel/tensor.hpp"

namespace halfpixel {

// What is known of a value before it is computed. The rank is always known; a dimension may be kUnknown.
struct TensorType {
  DType dtype = DType::kFloat32;
  Shape shape;

  bool operator==(const TensorType&) const = default;
  // For a static shape.
  size_t byte_size() const { return static_cast<size_t>(shape.element_count()) * size_of(dtype); }
};

inline TensorType type_of(const Tensor& tensor) { return {tensor.dtype(), tensor.shape()}; }

// Throws unless the known dimensions are within the limits.
void check_limits(const Shape& shape);
// The same, and that they do not come to too many bytes. For a tensor that is to be computed.
void check_size(const TensorType& type);

// A float of 16 bits, of either kind.
constexpr bool is_half(DType dtype) { return dtype == DType::kFloat16 || dtype == DType::kBfloat16; }
constexpr bool is_float(DType dtype) { return dtype == DType::kFloat32 || is_half(dtype) || dtype == DType::kFloat64; }
constexpr bool is_integer(DType dtype) { return !is_float(dtype) && dtype != DType::kBool; }

}  // namespace halfpixel
