#include "formats/tflite/scope.hpp"

#include <algorithm>

#include "formats/common/node_error.hpp"
#include "formats/tflite/option_map.hpp"
#include "graph/custom.hpp"

namespace halfpixel::tflite {
namespace {

using enum schema::Builtin;

constexpr schema::Builtin kTakeHandles[] = {ASSIGN_VARIABLE,     IF,   READ_VARIABLE, STABLEHLO_CASE,
                                            STABLEHLO_COMPOSITE, WHILE};
constexpr schema::Builtin kMayOnlyAssign[] = {ASSIGN_VARIABLE, CALL_ONCE, IF};

void check_arity(const Arity& arity, std::span<const TensorIndex> inputs) {
  if (inputs.size() < arity.required) throw invalid("needs {} inputs, got {}", arity.required, inputs.size());
  if (inputs.size() - arity.required > arity.optional) {
    throw invalid("takes at most {} inputs, got {}", arity.required + arity.optional, inputs.size());
  }
  const size_t needed = arity.optional == kOneOrMore.optional ? inputs.size() : arity.required;
  for (size_t i = 0; i < needed; ++i) {
    if (inputs[i] == kNoTensor) throw invalid("input {} is missing", i);
  }
}

}  // namespace

ValueId& Scope::binding(TensorIndex index) {
  file_.tensor(index);  // Checks the index.
  return values_[index];
}

ValueId Scope::value(TensorIndex index) {
  ValueId& bound = binding(index);
  if (bound != kAbsent) return bound;
  if (const std::optional<size_t> variable = variables().of_tensor(file_, index)) {
    file_.dtype(index);  // Throws for a type that we lack, which has no value.
    return state_.at(*variable);
  }
  Tensor stored = file_.constant(index);
  if (!stored) throw damaged(invalid("tensor {} is read before anything writes it", quote(file_.name(index))));
  return bound = builder_.constant(std::move(stored));
}

TensorIndex Scope::before_dequantize(TensorIndex index) const {
  const auto found = dequantized_.find(index);
  return found == dequantized_.end() ? index : found->second;
}

// Whether any of an operator's tensors is quantised. Checks their scales, even those that no rule reads.
bool Scope::check_scales(const schema::Operator& op) const {
  bool any = false;
  for (const std::span<const TensorIndex> tensors : {elements(op.inputs()), elements(op.outputs())}) {
    for (const TensorIndex index : tensors) {
      if (index == kNoTensor || !file_.is_quantized(index)) continue;
      file_.check_scales_of(index);
      any = any || is_quantized_type(file_.dtype(index));
    }
  }
  return any;
}

Scope::Named Scope::operator_at(flatbuffers::uoffset_t position) const {
  const schema::Operator& op = *file_.subgraph().operators()->Get(position);
  const std::span<const TensorIndex> outputs = elements(op.outputs());
  try {
    return {op, file_.kind(op), outputs.empty() ? text("operator_{}", position) : file_.name(outputs[0])};
  } catch (const Error& error) {
    throw error.within(text("operator {}", position));
  }
}

ValueIds Scope::inputs_of(const schema::Operator& op, schema::Builtin code) {
  ValueIds inputs;
  inputs.reserve(length(op.inputs()));
  for (const TensorIndex index : elements(op.inputs())) {
    if (index == kNoTensor) {
      inputs.push_back(kAbsent);
      continue;
    }
    const schema::ElementType type = file_.tensor(index).type();
    const bool is_special = (file_.is_complex(index) && takes_complex(code)) ||
                            (type == schema::ElementType::RESOURCE && std::ranges::count(kTakeHandles, code) > 0);
    if (!is_special) file_.dtype(index);  // Throws for a type that we lack.
    const bool takes_blocks =
        code == DEQUANTIZE || ((code == EMBEDDING_LOOKUP || code == FULLY_CONNECTED) && inputs.size() == 1);
    if (file_.block_scales(index) != nullptr && !takes_blocks)
      throw unsupported("tensor {} has a scale for each block", quote(file_.name(index)));
    inputs.push_back(value(index));
  }
  return inputs;
}

void Scope::lower(const Named& named) {
  const schema::Operator& op = named.op;
  const std::span<const TensorIndex> outputs = elements(op.outputs());
  builder_.set_name(named.name);
  const bool is_quantized = check_scales(op);
  Results results;
  if (const CustomOperator* custom = find_custom(shared_.options.custom_operators, named.kind.name)) {
    results =
        add_custom(builder_, *custom, read_option_map(file_.custom_options(op)), inputs_of(op, CUSTOM), outputs.size());
  } else {
    const auto is_complex = [&](TensorIndex index) { return index != kNoTensor && file_.is_complex(index); };
    const bool has_complex =
        std::ranges::any_of(elements(op.inputs()), is_complex) || std::ranges::any_of(outputs, is_complex);
    const Rule* rule = choose_rule(named.kind, {.is_quantized = is_quantized, .has_complex = has_complex});
    if (rule == nullptr) throw unsupported("");
    check_arity(rule->inputs, elements(op.inputs()));
    if (outputs.empty() && std::ranges::count(kMayOnlyAssign, rule->code) == 0) throw invalid("has no output");
    results = rule->read(NodeReader(*this, op, inputs_of(op, rule->code)));
    if (results.size() != outputs.size())
      throw invalid("gives {} outputs, but lists {}", results.size(), outputs.size());
    if (rule->code == DEQUANTIZE) dequantized_[outputs[0]] = op.inputs()->Get(0);
  }
  for (size_t i = 0; i < outputs.size(); ++i) binding(outputs[i]) = results[i];
}

ValueIds Scope::expand(Builder& builder, int64_t subgraph, const ValueIds& inputs, ValueIds& state) const {
  check_nesting(depth_ + 1);
  Scope scope(shared_, file_.with_subgraph(subgraph), builder, state, depth_ + 1);
  const schema::Subgraph& graph = scope.file_.subgraph();
  shared_.allowance.spend(length(graph.operators()) + length(graph.tensors()));
  if (inputs.size() != length(graph.inputs())) {
    throw invalid("subgraph {} takes {} inputs, but is given {}", subgraph, length(graph.inputs()), inputs.size());
  }
  for (size_t i = 0; i < inputs.size(); ++i) scope.binding(elements(graph.inputs())[i]) = inputs[i];
  const std::string outer_name = builder.name();
  for (flatbuffers::uoffset_t i = 0; i < length(graph.operators()); ++i) {
    const Named named = scope.operator_at(i);
    try {
      scope.lower(named);
    } catch (const Error& error) {
      throw nested_node_error(error, describe_node(named.name, named.kind.name));
    }
  }
  builder.set_name(outer_name);
  ValueIds outputs;
  for (const TensorIndex index : elements(graph.outputs())) outputs.push_back(scope.value(index));
  return outputs;
}

}  // namespace halfpixel::tflite
