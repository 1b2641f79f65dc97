#include "graph/custom.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "ops/custom.hpp"

namespace halfpixel {

const CustomOperator* find_custom(std::span<const CustomOperator> definitions, std::string_view name) {
  const auto found = std::ranges::find(definitions, name, &CustomOperator::name);
  return found == definitions.end() ? nullptr : &*found;
}

ValueIds add_custom(Builder& builder, const CustomOperator& definition, Tensors attributes, ValueIds inputs,
                    size_t listed) {
  for (ValueId& id : inputs) {
    if (id == kAbsent) id = builder.constant(Tensor(DType::kFloat32, {0}));
  }
  Custom op = {definition, std::move(attributes)};
  op.first_types = op.infer(GraphOperands(builder.graph(), inputs));
  if (op.first_types.size() < listed) {
    throw invalid("its shape rule gave {} outputs, but the node lists {}", op.first_types.size(), listed)
        .remedy("give a type for each");
  }
  return builder.add_node(std::move(op), std::move(inputs));
}

Tensor text_attribute(std::string_view bytes) {
  return Tensor::from_bytes(DType::kUint8, {std::ssize(bytes)}, std::as_bytes(std::span(bytes)));
}

}  // namespace halfpixel
