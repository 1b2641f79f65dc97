#include "ops/operands.hpp"

#include "core/elements.hpp"
#include "core/error.hpp"

namespace halfpixel {

Shape Operands::ints(size_t i) const {
  Shape values = Shape::filled(list_length(i), 0);
  for (size_t k = 0; k < values.size(); ++k) values[k] = read_integer((*this)[i], static_cast<int64_t>(k));
  return values;
}

size_t Operands::list_length(size_t i) const {
  if (!has(i)) return 0;
  expect_indices(i);
  if (rank(i) > 1) throw invalid("input {} must be a list of integers, got shape {}", i, shape(i));
  if (!shape(i).is_static()) {
    throw unsupported("input {} is a list whose length depends on the data", i)
        .remedy("export the model with fixed shapes");
  }
  return static_cast<size_t>(shape(i).element_count());
}

void Operands::expect_count(size_t required, size_t optional) const {
  if (size() > required + optional) throw invalid("takes at most {} inputs, got {}", required + optional, size());
  for (size_t i = 0; i < required; ++i) {
    if (!has(i)) throw invalid("needs {} inputs, and input {} is missing", required, i);
  }
}

void Operands::expect_dtype(size_t i, DType expected) const {
  if (has(i) && dtype(i) != expected) throw invalid("input {} must be {}, got {}", i, expected, dtype(i));
}

void Operands::expect_same_dtype(size_t i, size_t j) const {
  if (has(i) && has(j) && dtype(i) != dtype(j)) {
    throw invalid("inputs {} and {} must have one type, got {} and {}", i, j, dtype(i), dtype(j));
  }
}

void Operands::expect_indices(size_t i) const {
  if (has(i) && dtype(i) != DType::kInt32 && dtype(i) != DType::kInt64) {
    throw invalid("input {} must be int32 or int64, got {}", i, dtype(i));
  }
}

void Operands::expect_one_element(size_t i) const {
  if (has(i) && shape(i).is_static() && shape(i).element_count() != 1) {
    throw invalid("input {} must be a single value, got shape {}", i, shape(i));
  }
}

void Operands::require_float32(size_t i) const {
  if (has(i) && dtype(i) != DType::kFloat32) throw unsupported("takes only float32, got {}", dtype(i));
}

}  // namespace halfpixel
