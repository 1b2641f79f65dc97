// The C API's models and custom operators.
#include <algorithm>
#include <memory>

#include "api/c_boundary.hpp"
#include "core/error.hpp"
#include "platform/paths.hpp"

using namespace halfpixel;
using namespace halfpixel::c;

namespace {

halfpixel_type to_c(DType dtype, const Shape& shape) {
  halfpixel_type type = {static_cast<halfpixel_dtype>(dtype), shape.size(), {}};
  std::ranges::copy(shape, type.shape);
  return type;
}

const halfpixel_attributes* to_c(const Tensors& attributes) {
  return reinterpret_cast<const halfpixel_attributes*>(&attributes);
}

void check(const char* failure) {
  if (failure != nullptr) throw invalid("{}", failure);
}

std::vector<TensorSpec> ask_rule(const halfpixel_custom_operator& op, std::span<const TensorSpec> inputs,
                                 const Tensors& attributes) {
  std::vector<halfpixel_type> types(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) types[i] = to_c(inputs[i].dtype, inputs[i].shape);
  halfpixel_type outputs[HALFPIXEL_MAX_CUSTOM_OUTPUTS] = {};
  size_t count = 1;
  if (!types.empty()) outputs[0] = types[0];
  if (op.shape_rule != nullptr)
    check(op.shape_rule(op.user_data, types.data(), types.size(), to_c(attributes), outputs, &count));
  if (count > std::size(outputs)) throw over_limit("gave {} outputs, and the limit is {}", count, std::size(outputs));
  std::vector<TensorSpec> specs(count);
  for (size_t i = 0; i < count; ++i) specs[i] = to_spec(outputs[i].dtype, outputs[i].shape, outputs[i].rank);
  return specs;
}

void call_kernel(const halfpixel_custom_operator& op, std::span<const Tensor> inputs, const Tensors& attributes,
                 std::span<Tensor> outputs) {
  std::vector<const halfpixel_tensor*> handles(inputs.size() + outputs.size());
  for (size_t i = 0; i < handles.size(); ++i)
    handles[i] = wrap(i < inputs.size() ? &inputs[i] : &outputs[i - inputs.size()]);
  check(op.kernel(op.user_data, handles.data(), inputs.size(), to_c(attributes), &handles[inputs.size()],
                  outputs.size()));
}

LoadOptions load_options(const halfpixel_load_options* options) {
  const halfpixel_load_options from = sized(options, "load options");
  LoadOptions to;
  if (from.params != nullptr) to.params = platform::to_path(from.params);
  if (from.cache != nullptr) to.cache = platform::to_path(from.cache);
  if (from.signature != nullptr) to.signature = from.signature;
  for (const auto& op : list(from.custom_operators, from.custom_operator_count, "custom_operators")) {
    CustomOperator& custom = to.custom_operators.emplace_back();
    custom.name = given(op.name, "a custom operator's name");
    custom.shape_rule = std::bind_front(ask_rule, op);
    if (op.kernel != nullptr) custom.kernel = std::bind_front(call_kernel, op);
  }
  return to;
}

std::vector<halfpixel_value_info> to_c(const std::vector<ValueInfo>& values) {
  std::vector<halfpixel_value_info> infos(values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    const ValueInfo& value = values[i];
    infos[i] = {value.name.c_str(), to_c(value.dtype, value.shape), value.scale, value.zero_point};
  }
  return infos;
}

halfpixel_model* new_handle(const Model& model) {
  return new halfpixel_model{model, std::string(model.format()), to_c(model.inputs()), to_c(model.outputs())};
}

const std::vector<halfpixel_file>& list_files(const halfpixel_model& handle) {
  const std::scoped_lock lock(handle.files_mutex);
  if (!handle.c_files.empty()) return handle.c_files;
  handle.files = handle.model.files();
  handle.c_files.reserve(handle.files.size());
  for (const auto& [name, bytes] : handle.files) handle.c_files.push_back({name.c_str(), bytes.data(), bytes.size()});
  return handle.c_files;
}

std::span<const std::byte> bytes_of(const void* bytes, size_t size) {
  return list(static_cast<const std::byte*>(bytes), size, "bytes");
}

const halfpixel_value_info* entry(const std::vector<halfpixel_value_info>& values, size_t index) {
  return index < values.size() ? &values[index] : nullptr;
}

}  // namespace

const halfpixel_tensor* halfpixel_attribute(const halfpixel_attributes* attributes, const char* name) {
  if (!is_given(attributes, "attributes") || !is_given(name, "name")) return nullptr;
  for (const NamedTensor& attribute : *reinterpret_cast<const Tensors*>(attributes)) {
    if (attribute.name == name) return wrap(&attribute.tensor);
  }
  return nullptr;
}

halfpixel_status halfpixel_model_load(const char* path, const halfpixel_load_options* options,
                                      halfpixel_model** model) {
  return create(model, "model",
                [&] { return new_handle(Model::load(platform::to_path(given(path, "path")), load_options(options))); });
}

halfpixel_status halfpixel_model_from_bytes(const void* bytes, size_t size, const halfpixel_load_options* options,
                                            halfpixel_model** model) {
  return create(model, "model",
                [&] { return new_handle(Model::from_bytes(bytes_of(bytes, size), load_options(options))); });
}

halfpixel_status halfpixel_model_from_files(const halfpixel_file* files, size_t count,
                                            const halfpixel_load_options* options, halfpixel_model** model) {
  return create(model, "model", [&] {
    std::vector<ModelFile> all;
    for (const auto& [name, bytes, size] : list(files, count, "files")) {
      all.push_back({given(name, "a file's name"), bytes_of(bytes, size)});
    }
    return new_handle(Model::from_files(all, load_options(options)));
  });
}

void halfpixel_model_free(halfpixel_model* model) { delete model; }

const char* halfpixel_model_format(const halfpixel_model* model) {
  return is_given(model, "model") ? model->format.c_str() : nullptr;
}

size_t halfpixel_model_input_count(const halfpixel_model* model) {
  return is_given(model, "model") ? model->inputs.size() : 0;
}

size_t halfpixel_model_output_count(const halfpixel_model* model) {
  return is_given(model, "model") ? model->outputs.size() : 0;
}

const halfpixel_value_info* halfpixel_model_input(const halfpixel_model* model, size_t index) {
  return is_given(model, "model") ? entry(model->inputs, index) : nullptr;
}

const halfpixel_value_info* halfpixel_model_output(const halfpixel_model* model, size_t index) {
  return is_given(model, "model") ? entry(model->outputs, index) : nullptr;
}

const halfpixel_file* halfpixel_model_files(const halfpixel_model* model, size_t* count) {
  if (!is_given(count, "count")) return nullptr;
  *count = 0;
  guarded([&] { *count = list_files(*given(model, "model")).size(); });
  return *count > 0 ? model->c_files.data() : nullptr;
}
