// Nodes of a caller's own operators.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "graph/builder.hpp"
#include "halfpixel/custom.hpp"

namespace halfpixel {

// Null if none has the name.
const CustomOperator* find_custom(std::span<const CustomOperator> definitions, std::string_view name);

// Returns its outputs, of which there must be at least `listed`. An absent input becomes a float32 [0].
ValueIds add_custom(Builder& builder, const CustomOperator& definition, Tensors attributes, ValueIds inputs,
                    size_t listed = 1);

// Attributes, in the types that custom operators are promised.
template <class T>
Tensor list_attribute(std::span<const T> values) {
  const Tensor list = Tensor::from_bytes(dtype_of<T>(), {std::ssize(values)}, std::as_bytes(values));
  return list.cast(is_float(list.dtype()) ? DType::kFloat32 : DType::kInt64);
}
template <class T>
Tensor number_attribute(const T& value) {
  return list_attribute(std::span(&value, 1)).reshaped({});
}
Tensor text_attribute(std::string_view bytes);

}  // namespace halfpixel
