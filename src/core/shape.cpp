#include "halfpixel/shape.hpp"

#include <string>
#include <vector>

#include "core/error.hpp"

namespace halfpixel {
namespace {

size_t checked_rank(size_t rank) {
  if (rank > kMaxRank)
    throw over_limit("a tensor has {} axes, and the limit is {}", rank, kMaxRank)
        .remedy("export the model with some of them merged");
  return rank;
}

}  // namespace

Shape::Shape(std::span<const int64_t> dims) : rank_(checked_rank(dims.size())) { std::ranges::copy(dims, begin()); }

Shape Shape::filled(size_t rank, int64_t value) {
  Shape shape;
  shape.rank_ = checked_rank(rank);
  std::ranges::fill(shape, value);
  return shape;
}

void Shape::push_back(int64_t dim) {
  rank_ = checked_rank(rank_ + 1);
  back() = dim;
}

void Shape::append(const Shape& dims) {
  for (const int64_t dim : dims) push_back(dim);
}

int64_t Shape::element_count() const {
  if (!is_static()) return kUnknown;
  // Zeros are skipped, so that any product of this shape's dimensions is known not to overflow.
  int64_t count = 1;
  bool is_empty = false;
  for (const int64_t dim : *this) {
    if (dim < 0) throw invalid("shape {} has a negative dimension", *this);
    is_empty |= dim == 0;
    if (dim > 0 && __builtin_mul_overflow(count, dim, &count)) throw over_limit("shape {} is too large", *this);
  }
  return is_empty ? 0 : count;
}

std::string to_string(const Shape& shape) {
  std::vector<std::string> dims;
  for (const int64_t dim : shape) dims.push_back(std::to_string(dim));
  return text("[{}]", join(dims));
}

}  // namespace halfpixel
