#include "formats/paddle/import.hpp"

#include <algorithm>
#include <ranges>
#include <set>

#include "formats/common/decompositions.hpp"
#include "formats/common/node_error.hpp"
#include "formats/paddle/files.hpp"
#include "formats/paddle/rules.hpp"
#include "graph/custom.hpp"

namespace halfpixel {
namespace paddle {
namespace {

// An operation that the outputs depend on.
struct Needed {
  const Operation* operation;
  std::set<std::string_view> used;  // The variables that it writes and something reads.
};

std::vector<Needed> needed_operations(const Program& program) {
  std::vector<Needed> needed;
  std::set<std::string_view> live;
  for (const Operation& operation : std::views::reverse(program.operations)) {
    std::set<std::string_view> used;
    for (const auto& [slot, names] : operation.outputs) {
      for (const std::string& name : names) {
        if (live.erase(name) > 0) used.insert(name);
      }
    }
    if (used.empty() && operation.type != "feed" && operation.type != "fetch") continue;
    for (const auto& [slot, names] : operation.inputs) live.insert(names.begin(), names.end());
    needed.push_back({&operation, std::move(used)});
  }
  std::ranges::reverse(needed);
  return needed;
}

const std::string& only_variable(const Operation& operation, const ByName<std::vector<std::string>>& slots,
                                 std::string_view slot) {
  const auto found = slots.find(slot);
  if (found != slots.end() && found->second.size() == 1) return found->second[0];
  throw invalid("is damaged: a {} must name one variable", operation.type).remedy("export the model again");
}

template <class T>
const T* find_attribute(const Operation& operation, std::string_view name) {
  const auto found = operation.attributes.find(name);
  return found == operation.attributes.end() ? nullptr : std::get_if<T>(&found->second);
}

// The place of a feed among the inputs, or of a fetch among the outputs.
int64_t column(const Operation& operation) {
  const auto* given = find_attribute<std::vector<int64_t>>(operation, "col");
  return given == nullptr || given->empty() ? 0 : given->front();
}

std::string name_of(const Needed& needed) {
  const Operation& operation = *needed.operation;
  if (!operation.name.empty()) return operation.name;
  if (operation.rule != nullptr) {
    const auto first = operation.outputs.find(operation.rule->first_result());
    if (first != operation.outputs.end() && !first->second.empty()) return first->second[0];
  }
  return std::string(*needed.used.begin());
}

Tensors custom_attributes(const Operation& operation) {
  Tensors attributes;
  for (const auto& [name, value] : operation.attributes) {
    if (const auto* integers = std::get_if<std::vector<int64_t>>(&value)) {
      attributes.push_back({name, list_attribute<int64_t>(*integers)});
    } else if (const auto* reals = std::get_if<std::vector<double>>(&value)) {
      attributes.push_back({name, list_attribute<double>(*reals)});
    } else if (const auto* words = std::get_if<std::string>(&value)) {
      attributes.push_back({name, text_attribute(*words)});
    }
  }
  return attributes;
}

class Importer {
 public:
  Importer(const Program& program, const LoadOptions& options) : program_(program), options_(options) {}

  Imported run(RankGuesses& guesses) && {
    builder_.guess_ranks_by(guesses);
    builder_.keep_dequantize();
    result_.resizable_inputs = true;
    const std::vector<Needed> needed = needed_operations(program_);
    std::multimap<int64_t, const Operation*> feeds;
    for (const Needed& each : needed) {
      if (each.operation->type == "feed") feeds.emplace(column(*each.operation), each.operation);
    }
    for (const auto& [place, feed] : feeds) add_input(only_variable(*feed, feed->outputs, "Out"));
    for (const Needed& each : needed) {
      if (each.operation->type == "fetch") {
        add_output(*each.operation);
      } else if (each.operation->type != "feed") {
        add_node(each);
      }
    }
    if (outputs_.empty()) {
      throw invalid("the program fetches no output")
          .remedy("export it for inference, with paddle.jit.save or save_inference_model");
    }
    ValueIds outputs;
    for (auto& [place, output] : outputs_) {
      outputs.push_back(output.first);
      result_.outputs.push_back(std::move(output.second));
    }
    result_.graph = std::move(builder_).finish(result_.lacks.empty() ? outputs : loose_ends(builder_.graph()));
    return std::move(result_);
  }

 private:
  // Null where Paddle Lite's declaration cannot be trusted.
  const TensorType* declared(std::string_view name) const {
    const auto found = program_.declared.find(name);
    return found == program_.declared.end() || program_.container == Container::kLite ? nullptr : &found->second;
  }

  // kAbsent if the value is lost to a lack.
  ValueId value(std::string_view name) {
    if (const auto found = values_.find(name); found != values_.end()) return found->second;
    const auto parameter = program_.parameters.find(name);
    if (parameter == program_.parameters.end()) {
      throw invalid("reads {}, which nothing writes", quote(name)).remedy("export the model again");
    }
    const Tensor& tensor = parameter->second;
    const DType held = held_as(tensor.dtype());
    return values_[name] = builder_.constant(held == tensor.dtype() ? tensor : tensor.cast(held));
  }

  void add_input(const std::string& name) {
    if (values_.contains(name)) throw invalid("has two inputs named {}", quote(name)).remedy("export the model again");
    ValueInfo& info = result_.inputs.emplace_back();
    info.name = name;
    const auto found = program_.declared.find(name);
    if (found == program_.declared.end()) {
      result_.lacks.push_back({{}, {}, text("input {} is not declared as a tensor of a supported type", quote(name))});
      builder_.input({});  // Keeps the later inputs in their places.
      values_[name] = kAbsent;
      return;
    }
    info.dtype = found->second.dtype;
    info.shape = found->second.shape;
    info.dim_names.resize(info.shape.size());
    builder_.set_name(name);
    values_[name] = cast(builder_, builder_.input(found->second), held_as(info.dtype));
  }

  void add_output(const Operation& fetch) {
    const std::string& variable = only_variable(fetch, fetch.inputs, "X");
    const auto* name = program_.container == Container::kPir ? find_attribute<std::string>(fetch, "name") : nullptr;
    ValueInfo info{name != nullptr ? *name : variable, DType::kFloat32, {}, {}};
    const TensorType* type = declared(variable);
    ValueId id = value(variable);
    if (id != kAbsent) {
      builder_.set_name(info.name);
      if (type != nullptr && held_as(type->dtype) == builder_.dtype(id)) id = cast(builder_, id, type->dtype);
      info.dtype = builder_.dtype(id);
      info.shape = builder_.shape(id);
    } else if (type != nullptr) {
      info.dtype = type->dtype;
      info.shape = type->shape;
    }
    for (size_t axis = 0; type != nullptr && type->shape.size() == info.shape.size() && axis < info.shape.size();
         ++axis) {
      if (info.shape[axis] == kUnknown) info.shape[axis] = type->shape[axis];
    }
    info.dim_names.resize(info.shape.size());
    outputs_.emplace(column(fetch), std::pair(id, std::move(info)));
  }

  // Before Paddle 2.5, and in Paddle Lite, a single result has shape [1].
  ValueId with_declared_rank(ValueId id, std::string_view name) {
    const TensorType* type = declared(name);
    const bool is_list = program_.container == Container::kLite || (type != nullptr && type->shape.size() == 1);
    return builder_.rank(id) == 0 && is_list ? unsqueeze(builder_, id, {0}) : id;
  }

  // Inputs and outputs go in the order of their slots' names.
  std::map<std::string_view, ValueId> lower_custom(const Operation& operation, const CustomOperator& custom,
                                                   const std::map<std::string_view, ValueIds>& slots) {
    ValueIds inputs;
    for (const auto& [slot, ids] : slots) inputs.insert(inputs.end(), ids.begin(), ids.end());
    std::vector<std::string_view> names;
    for (const auto& [slot, variables] : operation.outputs)
      names.insert(names.end(), variables.begin(), variables.end());
    const ValueIds ids = add_custom(builder_, custom, custom_attributes(operation), std::move(inputs), names.size());
    std::map<std::string_view, ValueId> outputs;
    for (size_t i = 0; i < names.size(); ++i)
      outputs[names[i]] = cast(builder_, ids[i], held_as(builder_.dtype(ids[i])));
    return outputs;
  }

  // Empty if an operand is lost to a lack.
  std::map<std::string_view, ValueId> lower(const Needed& needed) {
    const Operation& operation = *needed.operation;
    const CustomOperator* custom = find_custom(options_.custom_operators, operation.type);
    if (operation.rule == nullptr && custom == nullptr) throw unsupported("");
    std::map<std::string_view, ValueIds> inputs;
    for (const auto& [slot, names] : operation.inputs) {
      for (const std::string& name : names) {
        if (inputs[slot].emplace_back(value(name)) == kAbsent) return {};
      }
    }
    builder_.set_name(name_of(needed));
    if (custom != nullptr) return lower_custom(operation, *custom, inputs);
    NodeReader reader(program_, operation, std::move(inputs), needed.used, builder_);
    if (const ValueId first = operation.rule->lower(reader); first != kAbsent) {
      reader.set_output(operation.rule->first_result(), first);
    }
    std::map<std::string_view, ValueId> outputs = std::move(reader).finish();
    for (auto& [name, id] : outputs) id = with_declared_rank(id, name);
    return outputs;
  }

  bool is_in_doubt(const Operation& operation) const {
    return std::ranges::any_of(operation.inputs, [&](const auto& slot) {
      return std::ranges::any_of(slot.second, [&](const std::string& name) { return doubtful_.contains(name); });
    });
  }

  // What is unsupported is kept for later, so that one run lists it all.
  void add_node(const Needed& needed) {
    const Operation& operation = *needed.operation;
    const bool in_doubt = is_in_doubt(operation);
    std::map<std::string_view, ValueId> outputs;
    try {
      outputs = lower(needed);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kUnsupported) {
        result_.lacks.push_back({name_of(needed), operation.type, error.what()});
      } else if (!in_doubt) {
        throw node_error(error, name_of(needed), operation.type);
      }
    }
    for (const std::string_view name : needed.used) {
      const auto found = outputs.find(name);
      if (found == outputs.end() || in_doubt) doubtful_.insert(name);
      values_[name] = found != outputs.end() ? found->second : stand_in(name);
    }
  }

  // Lets the nodes after a lack be read, if the file says what type they would have been given.
  ValueId stand_in(std::string_view name) {
    const TensorType* type = declared(name);
    return type == nullptr ? kAbsent : builder_.input({held_as(type->dtype), type->shape});
  }

  const Program& program_;
  const LoadOptions& options_;
  Builder builder_;
  std::map<std::string_view, ValueId> values_;
  // Values whose types rest on a stand-in's. Declared types may be stale, so a misfit there proves no damage.
  std::set<std::string_view> doubtful_;
  std::multimap<int64_t, std::pair<ValueId, ValueInfo>> outputs_;  // By column.
  Imported result_;
};

}  // namespace
}  // namespace paddle

bool looks_like_paddle(const FileBytes& file) {
  const std::string_view content = paddle::content_of(file);
  return paddle::looks_like_protobuf(content) || paddle::looks_like_lite(content) ||
         paddle::looks_like_naive(content) || paddle::looks_like_pir(content);
}

Imported import_paddle(ModelFiles& files, const LoadOptions& options, RankGuesses& guesses) {
  const FileBytes& file = files.own();
  const std::string_view content = paddle::content_of(file);
  if (paddle::looks_like_lite(content)) {
    if (!options.params.empty())
      throw invalid("parameters were named, but a .nb file holds its own").remedy("leave them out");
    const paddle::Program program = paddle::read_lite(file);
    return paddle::Importer(program, options).run(guesses);
  }
  paddle::Program program = paddle::looks_like_protobuf(content) ? paddle::read_protobuf(content)
                            : paddle::looks_like_naive(content)  ? paddle::read_naive_program(content)
                                                                 : paddle::read_pir(content);
  paddle::read_parameters(program, files, options.params);
  return paddle::Importer(program, options).run(guesses);
}

}  // namespace halfpixel
