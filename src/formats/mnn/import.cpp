#include "formats/mnn/import.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <set>

#include "formats/common/node_error.hpp"
#include "formats/mnn/custom.hpp"
#include "formats/mnn/rules.hpp"
#include "graph/custom.hpp"

namespace halfpixel {
namespace mnn {
namespace {

using schema::OpType;

auto rule_tables() {
  return std::array{conv_rules(), detection_rules(), image_rules(), int8_rules(),
                    math_rules(), normalize_rules(), shape_rules(), slice_rules()};
}

// An Extra is an operator of the original format that the converter passed through.
std::string spelling(const schema::Operator& op) {
  const std::string name = schema::EnumNameOpType(op.type());
  if (custom_name(op) != name) return text("{} {}", name, quote(custom_name(op)));
  return name.empty() ? text("operator {}", static_cast<int>(op.type())) : name;
}

bool makes_shape_arithmetic(OpType type, const std::vector<Binding>& inputs) {
  return type == OpType::Shape || type == OpType::Size || type == OpType::Rank ||
         std::ranges::all_of(inputs, &Binding::is_shape_arithmetic);
}

class Importer {
 public:
  Importer(ModelFiles& files, const LoadOptions& options)
      : options_(options), file_(files), bindings_(file_.tensor_count()), is_read_(file_.tensor_count()) {}

  Imported run(RankGuesses& guesses) && {
    builder_.guess_ranks_by(guesses);
    const auto* operators = file_.net().operators();
    if (length(operators) == 0) throw damaged(invalid("the model has no operators"));
    check_node_count(length(operators));
    grids_ = read_grids(file_);
    // The graph's inputs come first. MNN also reads constants ahead, so a file may list one after its readers.
    for (const int round : {0, 1, 2}) {
      for (const schema::Operator* op : *operators) {
        const bool is_constant = op->type() == OpType::Const || op->type() == OpType::TrainableParam;
        if (round == (op->type() == OpType::Input ? 0 : is_constant ? 1 : 2)) read_operator(*op);
      }
    }
    ValueIds outputs;
    for (const TensorIndex index : output_indices()) {
      outputs.push_back(written(index).value);
      imported_.outputs.push_back(describe(index));
    }
    if (outputs.empty()) throw damaged(invalid("the model has no outputs"));
    expect_distinct_names(imported_.inputs);
    expect_distinct_names(imported_.outputs);
    if (!imported_.lacks.empty()) std::ranges::copy(loose_ends(builder_.graph()), std::back_inserter(outputs));
    imported_.graph = std::move(builder_).finish(std::move(outputs));
    imported_.resizable_inputs = true;
    return std::move(imported_);
  }

 private:
  static void expect_distinct_names(const std::vector<ValueInfo>& values) {
    std::set<std::string_view> taken;
    for (const ValueInfo& value : values) {
      if (!taken.insert(value.name).second) throw damaged(invalid("two tensors are named {}", quote(value.name)));
    }
  }

  // Old files name no outputs, and theirs are the tensors that nothing reads.
  std::vector<TensorIndex> output_indices() const {
    std::vector<TensorIndex> indices;
    std::map<std::string, TensorIndex> by_name;
    for (TensorIndex index = 0; std::cmp_less(index, bindings_.size()); ++index) {
      if (bindings_[index].value == kAbsent) continue;
      by_name[file_.name(index)] = index;
      if (!is_read_[index]) indices.push_back(index);
    }
    // MNN passes over a name that no tensor has.
    std::vector<TensorIndex> named;
    for (flatbuffers::uoffset_t i = 0; i < length(file_.net().output_names()); ++i) {
      if (const auto entry = by_name.extract(file_.net().output_names()->Get(i)->str()))
        named.push_back(entry.mapped());
    }
    return named.empty() ? indices : named;
  }

  ValueInfo describe(TensorIndex index) const {
    const ValueId id = bindings_[index].value;
    return {file_.name(index), builder_.dtype(id), builder_.shape(id), std::vector<std::string>(builder_.rank(id))};
  }

  Binding& written(TensorIndex index) {
    Binding& binding = bindings_[file_.checked(index)];
    if (binding.value == kAbsent) {
      throw damaged(invalid("tensor {} is read before anything writes it", quote(file_.name(index))));
    }
    return binding;
  }

  void read_operator(const schema::Operator& op) {
    const std::span<const TensorIndex> outputs = elements(op.outputs());
    std::string name = op.name() != nullptr ? op.name()->str() : "";
    try {
      for (const TensorIndex index : outputs) file_.checked(index);
      if (outputs.empty()) throw damaged(invalid("has no output"));
      if (name.empty()) name = file_.name(outputs[0]);
      for (const TensorIndex index : elements(op.inputs())) is_read_[file_.checked(index)] = true;
      builder_.set_name(name);
      if (!try_lower(op, name)) stand_in_for(op);
      if (op.type() == OpType::Input) imported_.inputs.push_back(describe(outputs[0]));
    } catch (const Error& error) {
      throw node_error(error, name, spelling(op));
    }
  }

  // False if the operator needs something that Halfpixel lacks, which is then on record.
  bool try_lower(const schema::Operator& op, const std::string& name) {
    const Rule* rule = find_rule(op.type());
    const CustomOperator* custom = find_custom(options_.custom_operators, custom_name(op));
    if (rule == nullptr && custom == nullptr) {
      const bool is_loop = op.type() == OpType::While;
      imported_.lacks.push_back(
          {name, spelling(op),
           is_loop ? "loops are not supported; if it is an LSTM, convert the model with --useOriginRNNImpl" : ""});
      return false;
    }
    try {
      custom != nullptr ? lower_custom(op, *custom) : lower(op, *rule);
      return true;
    } catch (const Error& error) {
      const bool is_lack = error.kind() == ErrorKind::kUnsupported;
      if (!is_lack && imported_.lacks.empty()) throw;
      // After a lack the fault may be ours, since the types that follow one are guesses.
      if (is_lack && !follows_lack(op)) imported_.lacks.push_back({name, spelling(op), error.what()});
      return false;
    }
  }

  bool follows_lack(const schema::Operator& op) const {
    return std::ranges::any_of(elements(op.inputs()), [&](TensorIndex index) { return guessed_.contains(index); });
  }

  // The file gives no types, so each output is taken to be like the first input.
  void stand_in_for(const schema::Operator& op) {
    Binding like = length(op.inputs()) > 0 ? bindings_[op.inputs()->Get(0)] : Binding{};
    TensorType type;
    if (like.value != kAbsent) type = {builder_.dtype(like.value), Shape::filled(builder_.rank(like.value), kUnknown)};
    for (const TensorIndex index : elements(op.outputs())) {
      bindings_[index] = {builder_.input(type), like.layout};
      guessed_.insert(index);
    }
  }

  // Whether the operator works on int8 values.
  bool rounds(const schema::Operator& op, const Rule& rule, std::span<const Binding> data) const {
    const auto has_grid = [&](const Binding& input) { return input.grid.has_value(); };
    if (rule.int8 == Int8::kNever || !grids_[op.outputs()->Get(0)] || !std::ranges::all_of(data, has_grid))
      return false;
    const schema::UnaryOptions* function = op.options_as_UnaryOptions();
    if (function != nullptr) return function->int8_table() != nullptr;
    const schema::ReluOptions* relu = op.options_as_ReluOptions();
    return relu == nullptr || relu->slope() == 0;
  }

  ValueId integers_of(TensorIndex index) {
    Binding& binding = bindings_[index];
    if (binding.integers == kAbsent)
      binding.integers = quantize(builder_, binding.value, binding.grid.value_or(Grid{}));
    return binding.integers;
  }

  // It works in floats, and its outputs have the layout of its first input.
  void lower_custom(const schema::Operator& op, const CustomOperator& custom) {
    const std::span<const TensorIndex> indices = elements(op.inputs());
    const std::span<const TensorIndex> outputs = elements(op.outputs());
    ValueIds inputs;
    for (const TensorIndex index : indices) inputs.push_back(written(index).value);
    const schema::Layout layout = indices.empty() ? schema::Layout::NCHW : bindings_[indices[0]].layout;
    const Results results =
        add_custom(builder_, custom, custom_attributes(op, file_), std::move(inputs), outputs.size());
    for (size_t i = 0; i < outputs.size(); ++i) {
      const bool holds_floats = builder_.dtype(results[i]) == DType::kFloat32;
      bindings_[outputs[i]] = {results[i], layout, holds_floats ? grids_[outputs[i]] : std::nullopt};
      if (follows_lack(op)) guessed_.insert(outputs[i]);
    }
  }

  void lower(const schema::Operator& op, const Rule& rule) {
    const std::span<const TensorIndex> indices = elements(op.inputs());
    if (indices.size() < rule.inputs.least) throw invalid("needs {} inputs, got {}", rule.inputs.least, indices.size());
    if (indices.size() > rule.inputs.most) {
      throw unsupported("takes at most {} inputs, got {}", rule.inputs.most, indices.size());
    }
    std::vector<Binding> inputs;
    for (const TensorIndex index : indices) {
      if (written(index).grid) integers_of(index);
      inputs.push_back(bindings_[index]);
    }
    const std::span<Binding> data = std::span(inputs).first(rule.data_inputs(inputs.size()));
    const bool is_int8 = rounds(op, rule, data);
    if (is_int8 && rule.int8 == Int8::kMoves) return move_integers(op, rule, inputs);
    for (Binding& input : is_int8 ? data : std::span<Binding>()) {
      input.value = dequantize(builder_, input.integers, input.grid.value_or(Grid{}));
    }
    bind(op, rule, inputs);
    for (const TensorIndex index : elements(op.outputs())) {
      Binding& output = bindings_[index];
      if (is_int8 && output.grid) output.value = dequantize(builder_, integers_of(index), *output.grid);
    }
  }

  // The outputs are made twice, from the floats and from the integers, and the graph keeps whichever is read. Where
  // all the grids are one, MNN moves the integers, so the floats come from the integers too.
  void move_integers(const schema::Operator& op, const Rule& rule, std::vector<Binding> inputs) {
    const std::span<const TensorIndex> outputs = elements(op.outputs());
    const Grid grid = grids_[outputs[0]].value_or(Grid{});
    bind(op, rule, inputs);
    bool has_one_grid = true;
    for (Binding& input : std::span(inputs).first(rule.data_inputs(inputs.size()))) {
      const bool is_alike = input.grid && input.grid->has_same_steps(grid);
      has_one_grid = has_one_grid && is_alike;
      input.value = is_alike ? input.integers : quantize(builder_, input.value, grid);
    }
    NodeReader node(file_, op, builder_, std::move(inputs), grid);
    const Results moved = rule.read(node);
    for (size_t i = 0; i < outputs.size(); ++i) {
      Binding& output = bindings_[outputs[i]];
      if (output.grid && output.grid->has_same_steps(grid)) output.integers = moved[i];
      if (has_one_grid) output.value = dequantize(builder_, moved[i], grid);
    }
  }

  void bind(const schema::Operator& op, const Rule& rule, const std::vector<Binding>& inputs) {
    const std::span<const TensorIndex> outputs = elements(op.outputs());
    NodeReader node(file_, op, builder_, inputs, grids_[outputs[0]]);
    const Results results = rule.read(node);
    if (results.size() < outputs.size())
      throw invalid("gives {} outputs, but lists {}", results.size(), outputs.size());
    const bool is_shape_arithmetic = op.type() != OpType::Input && makes_shape_arithmetic(op.type(), inputs);
    for (size_t i = 0; i < outputs.size(); ++i) {
      const bool holds_floats = builder_.dtype(results[i]) == DType::kFloat32;
      bindings_[outputs[i]] = {results[i], node.output_layout(), holds_floats ? grids_[outputs[i]] : std::nullopt,
                               kAbsent, is_shape_arithmetic};
      if (follows_lack(op)) guessed_.insert(outputs[i]);
    }
  }

  const LoadOptions& options_;
  ModelFile file_;
  // These three are by tensor index.
  std::vector<Binding> bindings_;
  std::vector<bool> is_read_;
  std::vector<std::optional<Grid>> grids_;
  std::set<TensorIndex> guessed_;  // Those that follow a lack.
  Builder builder_;
  Imported imported_;
};

}  // namespace

const Rule* find_rule(OpType type) {
  for (const std::span<const Rule> rules : rule_tables()) {
    if (const auto found = std::ranges::find(rules, type, &Rule::type); found != rules.end()) return &*found;
  }
  return nullptr;
}

}  // namespace mnn

bool looks_like_mnn(const FileBytes& file) {
  const std::span<const std::byte> bytes = file.bytes();
  // 0 for a number that is misaligned or outside the file.
  const auto read = [&]<class T>(T /*type*/, int64_t at) -> int64_t {
    T value = 0;
    const bool fits = at >= 0 && at % sizeof(T) == 0 && at + sizeof(T) <= bytes.size();
    if (fits) std::memcpy(&value, bytes.data() + at, sizeof(T));
    return value;
  };
  const int64_t root = read(uint32_t{}, 0);
  const int64_t fields = root - read(int32_t{}, root);
  const auto has = [&](int64_t field) {
    const int64_t offset = field < read(uint16_t{}, fields) ? read(uint16_t{}, fields + field) : 0;
    return offset > 0 && offset % 4 == 0 && offset < read(uint16_t{}, fields + 2);
  };
  return root > 0 && fields != root && has(mnn::schema::Net::VT_OPERATORS) && has(mnn::schema::Net::VT_TENSOR_NAMES);
}

Imported import_mnn(ModelFiles& files, const LoadOptions& options, RankGuesses& guesses) {
  return mnn::Importer(files, options).run(guesses);
}

std::vector<std::string> mnn_operators() {
  std::vector<std::string> names;
  for (const std::span<const mnn::Rule> rules : mnn::rule_tables()) {
    for (const mnn::Rule& rule : rules) names.emplace_back(mnn::schema::EnumNameOpType(rule.type));
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace halfpixel
