#include "ops/custom.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "ops/reshape.hpp"

namespace halfpixel {
namespace {

constexpr std::string_view kCheckIt = "check the custom operator against the node";

// For the exception that the caller's function has just thrown.
Error failure_of(std::string_view function) {
  try {
    throw;
  } catch (const Error& error) {
    return error.within(function).remedy(kCheckIt);
  } catch (const std::exception& error) {
    return invalid("{}: {}", function, error.what()).remedy(kCheckIt);
  } catch (...) {
    return invalid("{} threw something that is no std::exception", function).remedy(kCheckIt);
  }
}

bool has_same_form(const TensorType& a, const TensorType& b) {
  return a.dtype == b.dtype && a.shape.size() == b.shape.size();
}

}  // namespace

std::vector<TensorType> Custom::infer(const Operands& in) const {
  std::vector<TensorSpec> given(in.size());
  bool all_known = true;
  for (size_t i = 0; i < in.size(); ++i) {
    given[i] = {in.dtype(i), in.shape(i)};
    all_known = all_known && in.shape(i).is_static();
  }
  // Loading a deferred constant may throw, which it must not do inside the caller's functions.
  for (const NamedTensor& attribute : attributes) attribute.tensor.data();
  try {
    std::vector<TensorType> types;
    for (const auto& [dtype, shape] : definition.shape_rule(given, attributes)) {
      if (dtype > kLastDType) throw invalid("gave output {} an unknown element type", types.size());
      check_limits(shape);
      if (all_known && !shape.is_static()) {
        throw invalid("left output {} open, as {}, though the inputs' shapes are known", types.size(), shape);
      }
      types.push_back({dtype, shape});
    }
    if (types.empty()) throw invalid("gave no output");
    if (!first_types.empty() && !std::ranges::equal(types, first_types, has_same_form)) {
      throw invalid("changed the number, types or ranks of its outputs with the inputs' sizes");
    }
    return types;
  } catch (...) {
    throw failure_of("its shape rule");
  }
}

void Custom::evaluate(const Operands& in, std::span<Tensor> out) const {
  std::vector<Tensor> inputs(in.size());
  for (size_t i = 0; i < in.size(); ++i) inputs[i] = in[i];
  for (const Tensor& input : inputs) input.data();  // As for the attributes.
  for (Tensor& tensor : out) std::fill_n(tensor.data(), tensor.byte_size(), std::byte{0});
  // The kernel gets handles of its own, since it may assign to them.
  std::vector<Tensor> outputs(out.begin(), out.end());
  try {
    definition.kernel(inputs, attributes, outputs);
    for (size_t i = 0; i < out.size(); ++i) {
      if (!outputs[i] || type_of(outputs[i]) != type_of(out[i])) {
        throw invalid("replaced output {} by a tensor that is not {} {}", i, out[i].dtype(), out[i].shape());
      }
      if (outputs[i].data() != out[i].data()) copy_tensor(outputs[i], out[i]);
    }
  } catch (...) {
    throw failure_of("its kernel");
  }
}

void check_definition(const CustomOperator& definition) {
  if (!definition.name.empty() && definition.shape_rule && definition.kernel) return;
  throw invalid("the custom operator {} needs a name, a shape rule and a kernel", quote(definition.name));
}

}  // namespace halfpixel
