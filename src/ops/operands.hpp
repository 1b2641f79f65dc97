#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "core/tensor_type.hpp"

namespace halfpixel {

struct Operand {
  const TensorType* type = nullptr;  // Null for an optional operand that is absent.
  const Tensor* value = nullptr;     // Null while the elements are not known.
};

// A node's inputs as an operator sees them. In infer() only constants have values; in evaluate() all do.
class Operands {
 public:
  explicit Operands(std::span<const Operand> operands) : operands_(operands) {}

  size_t size() const { return operands_.size(); }
  bool has(size_t i) const { return i < size() && operands_[i].type != nullptr; }
  // True also for an absent operand: there is nothing left to learn of it.
  bool known(size_t i) const { return !has(i) || operands_[i].value != nullptr; }

  const TensorType& type(size_t i) const { return *operands_[i].type; }
  DType dtype(size_t i) const { return type(i).dtype; }
  const Shape& shape(size_t i) const { return type(i).shape; }
  size_t rank(size_t i) const { return shape(i).size(); }
  const Tensor& operator[](size_t i) const { return *operands_[i].value; }

  // The elements of a known operand that lists sizes or axes; none if it is absent.
  Shape ints(size_t i) const;
  // How many elements such an operand has, whether or not they are known.
  size_t list_length(size_t i) const;

  // Each throws Error unless its condition holds.
  void expect_count(size_t required, size_t optional = 0) const;
  void expect_dtype(size_t i, DType expected) const;
  void expect_same_dtype(size_t i, size_t j) const;
  void expect_indices(size_t i) const;  // int32 or int64
  void expect_one_element(size_t i) const;
  // A type that the operator's definition allows but evaluate() lacks is unsupported rather than invalid.
  void require_float32(size_t i) const;

 private:
  std::span<const Operand> operands_;
};

}  // namespace halfpixel
