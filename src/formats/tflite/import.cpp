#include "formats/tflite/import.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "formats/tflite/scope.hpp"

namespace halfpixel {
namespace tflite {
namespace {

// Callers address inputs and outputs by name, which TFLite does not keep distinct.
void make_names_distinct(std::vector<ValueInfo>& values) {
  std::set<std::string> taken;
  for (size_t position = 0; position < values.size(); ++position) {
    std::string& name = values[position].name;
    while (!taken.insert(name).second) name += text("#{}", position);
  }
}

// Gives the values, which are these tensors, the names that a signature has for them.
void rename(std::vector<ValueInfo>& values, std::span<const TensorIndex> tensors,
            const flatbuffers::Vector<flatbuffers::Offset<schema::TensorName>>* names) {
  std::multimap<int64_t, std::string_view> left;
  for (flatbuffers::uoffset_t i = 0; i < length(names); ++i)
    left.emplace(names->Get(i)->tensor(), flatbuffers::GetStringView(names->Get(i)->name()));
  for (size_t i = 0; i < values.size(); ++i) {
    if (const auto name = left.extract(tensors[i])) values[i].name = name.mapped();
  }
}

class Importer {
 public:
  Importer(const ModelFile& file, const schema::Signature* signature, const LoadOptions& options)
      : signature_(signature), shared_{options, Variables(file)}, scope_(shared_, file, builder_, state_) {}

  Imported run(RankGuesses& guesses) && {
    builder_.guess_ranks_by(guesses);
    const schema::Subgraph& subgraph = file_.subgraph();
    check_node_count(length(subgraph.operators()));
    for (const TensorIndex index : elements(subgraph.inputs())) read_input(index);
    initialize_variables();
    bind_variables();
    for (flatbuffers::uoffset_t i = 0; i < length(subgraph.operators()); ++i) read_operator(i);
    ValueIds outputs;
    for (const TensorIndex index : elements(subgraph.outputs())) outputs.push_back(read_output(index));
    if (outputs.empty()) throw damaged(invalid("the model has no outputs"));
    if (imported_.lacks.empty()) {
      append_state(outputs);
    } else {
      append_unread_values(outputs);
    }

    if (signature_ != nullptr) {
      rename(imported_.inputs, elements(subgraph.inputs()), signature_->inputs());
      rename(imported_.outputs, elements(subgraph.outputs()), signature_->outputs());
    }
    make_names_distinct(imported_.inputs);
    make_names_distinct(imported_.outputs);
    imported_.graph = std::move(builder_).finish(std::move(outputs));
    imported_.resizable_inputs = true;
    freeze_unchanged_state(imported_);
    return std::move(imported_);
  }

 private:
  // Makes the tensor an input of the graph, as the file declares it. A type that Halfpixel lacks shows as float32.
  ValueId bind_to_input(TensorIndex index) {
    const DType dtype = to_dtype(file_.tensor(index).type()).value_or(DType::kFloat32);
    return scope_.binding(index) = builder_.input({dtype, file_.open_shape(index)});
  }

  // Records what Halfpixel lacks to take or give this tensor.
  void check_interface(TensorIndex index) {
    try {
      file_.dtype(index);
    } catch (const Error& error) {
      imported_.lacks.push_back({"", "", error.what()});
    }
  }

  void read_input(TensorIndex index) {
    const std::string name = file_.name(index);
    if (scope_.binding(index) != kAbsent) throw damaged(invalid("input {} is listed twice", quote(name)));
    check_interface(index);
    try {
      bind_to_input(index);
    } catch (const Error& error) {
      throw error.within(text("input {}", quote(name)));
    }
    imported_.inputs.push_back(describe(index, scope_.binding(index)));
  }

  // Carries out the CALL_ONCE operators that come before any use of a variable. All their work must fold to constants.
  void initialize_variables() {
    for (flatbuffers::uoffset_t i = 0; i < length(file_.subgraph().operators()); ++i) {
      const Scope::Named named = scope_.operator_at(i);
      const std::vector<int64_t> called = subgraphs_of(named.op);
      const bool is_call_once = named.kind.code == schema::Builtin::CALL_ONCE;
      if (!is_call_once && (!called.empty() || named.kind.code == schema::Builtin::READ_VARIABLE ||
                            named.kind.code == schema::Builtin::ASSIGN_VARIABLE)) {
        return;
      }
      if (!is_call_once) continue;
      shared_.run_once.insert(&named.op);
      try {
        if (called.size() != 1) throw damaged(invalid("names no subgraph"));
        attempt(named, [&] { run_initializer(called[0]); });
      } catch (const Error& error) {
        throw error.within(describe_node(named.name, named.kind.name));
      }
      shared_.is_initializing = false;
    }
  }

  void run_initializer(int64_t subgraph) {
    std::vector<StateVariable>& variables = shared_.variables.all();
    Builder folder = builder_.nested();
    ValueIds values;
    for (const StateVariable& variable : variables)
      values.push_back(variable.initial ? folder.constant(variable.initial) : kAbsent);
    shared_.is_initializing = true;
    scope_.expand(folder, subgraph, {}, values);
    for (size_t i = 0; i < values.size(); ++i) {
      if (values[i] == kAbsent) continue;
      if (!folder.value(values[i]))
        throw unsupported("variable {} does not start as a constant", quote(variables[i].name));
      variables[i].initial = folder.value(values[i]);
    }
  }

  void bind_variables() {
    for (const StateVariable& variable : shared_.variables.all())
      state_.push_back(variable.initial ? builder_.input(type_of(variable.initial)) : kAbsent);
  }

  void append_state(ValueIds& outputs) {
    for (size_t i = 0; i < state_.size(); ++i) {
      if (!shared_.variables.all()[i].initial) continue;
      imported_.state.push_back(shared_.variables.all()[i]);
      outputs.push_back(state_[i]);
    }
  }

  ValueId read_output(TensorIndex index) {
    check_interface(index);
    const ValueId id = scope_.value(index);
    imported_.outputs.push_back(describe(index, id));
    return id;
  }

  // The file's shape fills in what inference leaves open.
  ValueInfo describe(TensorIndex index, ValueId id) const {
    Shape shape = builder_.shape(id);
    const Shape declared = file_.open_shape(index);
    for (size_t axis = 0; declared.size() == shape.size() && axis < shape.size(); ++axis) {
      if (shape[axis] == kUnknown) shape[axis] = std::max(declared[axis], kUnknown);
    }
    ValueInfo info = {file_.name(index), builder_.dtype(id), shape, std::vector<std::string>(shape.size())};
    if (!is_integer(info.dtype) || !file_.is_quantized(index)) return info;
    if (const Scales stored = file_.scales(index); stored.scales.size() == 1) {
      info.scale = stored.scales[0];
      info.zero_point = static_cast<int32_t>(stored.zero_points[0]);
    }
    return info;
  }

  void read_operator(flatbuffers::uoffset_t position) {
    const Scope::Named named = scope_.operator_at(position);
    try {
      if (attempt(named, [&] { scope_.lower(named); })) return;
      for (const TensorIndex index : elements(named.op.outputs())) bind_to_input(index);
    } catch (const Error& error) {
      throw error.within(describe_node(named.name, named.kind.name));
    }
  }

  // False if the operator needs something that Halfpixel lacks, which is then on record.
  template <class Work>
  bool attempt(const Scope::Named& named, const Work& work) {
    try {
      work();
      return true;
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kUnsupported) {
        imported_.lacks.push_back({named.name, named.kind.name, error.what()});
      } else if (imported_.lacks.empty()) {
        throw;  // After a lack the fault may be ours: files often leave out the shapes of a custom operator's outputs.
      }
      return false;
    }
  }

  void append_unread_values(ValueIds& outputs) const {
    const Uses uses(builder_.graph());
    const std::set<ValueId> listed(outputs.begin(), outputs.end());
    for (const Node& node : builder_.graph().nodes) {
      for (const ValueId id : node.outputs) {
        if (uses.count(id) == 0 && !listed.contains(id)) outputs.push_back(id);
      }
    }
  }

  const schema::Signature* signature_;
  Scope::Shared shared_;
  Builder builder_;
  ValueIds state_;
  Scope scope_;
  const ModelFile& file_ = scope_.file();
  Imported imported_;
};

}  // namespace
}  // namespace tflite

bool looks_like_tflite(const FileBytes& file) {
  constexpr size_t kHeaderBytes = 8;  // The root's offset, then the identifier.
  return file.bytes().size() >= kHeaderBytes && tflite::schema::ModelBufferHasIdentifier(file.bytes().data());
}

Imported import_tflite(ModelFiles& files, const LoadOptions& options, RankGuesses& guesses) {
  const tflite::ModelFile file(files.own());
  if (options.signature.empty()) return tflite::Importer(file, nullptr, options).run(guesses);
  const tflite::schema::Signature& signature = file.signature(options.signature);
  return tflite::Importer(file.with_subgraph(signature.subgraph()), &signature, options).run(guesses);
}

}  // namespace halfpixel
