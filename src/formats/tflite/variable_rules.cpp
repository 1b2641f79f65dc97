// Resource variables. variables.hpp describes how they are lowered.
#include <algorithm>

#include "core/elements.hpp"
#include "formats/tflite/scope.hpp"

namespace halfpixel::tflite {
namespace {

Results handle(const NodeReader& node) {
  return {node.builder().scalar(DType::kInt32, static_cast<double>(node.scope().variables().of_handle(node.stored())))};
}

ValueId& variable_of(const NodeReader& node) {
  const Tensor number = node.builder().value(node.input(0));
  if (!number) throw unsupported("which variable it uses is decided as the model runs");
  ValueIds& state = node.scope().state();
  const bool is_resource =
      node.scope().file().tensor(elements(node.stored().inputs())[0]).type() == schema::ElementType::RESOURCE;
  if (!is_resource || number.size() != 1 || static_cast<uint64_t>(read_integer(number, 0)) >= state.size())
    throw invalid("input 0 is not a variable's handle");
  return state[read_integer(number, 0)];
}

Results read(const NodeReader& node) {
  const ValueId value = variable_of(node);
  if (value == kAbsent) throw unsupported("the variable has no value at the start").remedy("assign one in CALL_ONCE");
  return {value};
}

Results assign(const NodeReader& node) {
  ValueId& value = variable_of(node);
  if (!node.scope().is_initializing()) {
    const Builder& b = node.builder();
    if (value == kAbsent || b.dtype(value) != b.dtype(node.input(1)) || b.rank(value) != node.rank(1))
      throw unsupported("it changes the variable's type or its number of axes");
  }
  value = node.input(1);
  return {};
}

// The importer has run it already, to find the variables' initial values.
Results call_once(const NodeReader& node) {
  if (!node.scope().has_run_once(node.stored())) throw unsupported("it must come before the other operators");
  return {};
}

using enum schema::Builtin;
constexpr Rule kRules[] = {
    {ASSIGN_VARIABLE, {2}, assign},
    {CALL_ONCE, {0}, call_once},
    {READ_VARIABLE, {1}, read},
    {VAR_HANDLE, {0}, handle},
};

}  // namespace

std::span<const Rule> variable_rules() { return kRules; }

}  // namespace halfpixel::tflite
