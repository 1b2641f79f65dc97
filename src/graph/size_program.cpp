#include "graph/size_program.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/elements.hpp"
#include "core/error.hpp"
#include "core/limits.hpp"

namespace halfpixel {
namespace {

// Larger tensors are not told apart by their elements: each gets a slot of its own.
constexpr size_t kMaxComparedBytes = 256;

size_t size_index(int64_t dim) { return static_cast<size_t>(kUnknown - 1 - dim); }

bool have_equal_elements(const Tensor& a, const Tensor& b) {
  return a.shape() == b.shape() && (a.data() == b.data() || std::memcmp(a.data(), b.data(), a.byte_size()) == 0);
}

Operand operand_of(const Sized& sized) { return {&sized.type, sized.value ? &sized.value : nullptr}; }

std::string content_of(std::string name, const Slots& operands) {
  if (name.empty()) return name;
  append_bytes(name, operands.data(), operands.size() * sizeof(Slot));
  append_attribute(name, operands.size());
  return name;
}

// `computed_bytes` counts against the limit on folded constants.
std::vector<TensorType> result_types(const Op& op, const Operands& in, bool evaluates, int64_t& computed_bytes) {
  std::vector<TensorType> types = op.infer(in);
  for (const TensorType& type : types) {
    if (!type.shape.is_static()) throw unsupported("a shape depends on the data");
    check_size(type);
    if (evaluates) computed_bytes += static_cast<int64_t>(type.byte_size());
    if (computed_bytes > limit(Limit::kFoldedBytes)) throw over_limit("too much follows from the sizes");
  }
  return types;
}

void evaluate(const Op& op, const Operands& in, const std::vector<TensorType>& types, std::vector<Tensor>& results) {
  results.clear();
  for (const TensorType& type : types) results.push_back(Tensor::uninitialized(type.dtype, type.shape));
  op.evaluate(in, results);
}

}  // namespace

int64_t SizeProgram::dim_of(const std::vector<int64_t>& lengths) {
  if (std::ranges::count(lengths, lengths[0]) == std::ssize(lengths)) return lengths[0];
  if (std::ranges::min(lengths) == 0) throw unsupported("a size is sometimes 0");
  const auto [entry, is_new] = dims_by_lengths_.emplace(lengths, kUnknown - 1 - std::ssize(sizes_));
  if (is_new) sizes_.push_back(lengths);
  return entry->second;
}

Shape SizeProgram::lengths_in(size_t example, Shape dims) const {
  for (int64_t& dim : dims) {
    if (varies(dim)) dim = sizes_[size_index(dim)][example];
  }
  return dims;
}

Slot SizeProgram::slot_of(std::vector<Sized> examples, bool is_pending) {
  const Sized& first = examples[0];
  Shape dims = first.type.shape;
  std::vector<int64_t> lengths(examples.size());
  for (const Sized& example : examples) {
    if (example.type.dtype != first.type.dtype || example.type.shape.size() != dims.size())
      throw unsupported("a type or a rank depends on the sizes");
  }
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    std::ranges::transform(examples, lengths.begin(), [&](const Sized& example) { return example.type.shape[axis]; });
    dims[axis] = dim_of(lengths);
  }
  const bool has_value = static_cast<bool>(first.value);
  const auto is_as_first = [&](const Sized& example) {
    return !has_value || have_equal_elements(example.value, first.value);
  };
  const bool is_fixed =
      std::ranges::none_of(dims, varies) && std::ranges::all_of(examples.begin() + 1, examples.end(), is_as_first);
  if (is_fixed) examples.resize(1);

  const auto slot = static_cast<Slot>(slots_.size());
  const auto is_small = [](const Sized& example) { return example.value.byte_size() <= kMaxComparedBytes; };
  if (!is_pending && std::ranges::all_of(examples, is_small)) {
    std::string content;
    append_attributes(content, examples[0].type.dtype, dims, has_value);
    for (const Sized& example : examples) append_bytes(content, example.value.data(), example.value.byte_size());
    if (const auto [entry, is_new] = slots_by_content_.emplace(content, slot); !is_new) return entry->second;
  }
  slots_.push_back({examples[0].type.dtype, dims, std::move(examples), has_value || is_pending, is_fixed, is_pending});
  return slot;
}

Slot SizeProgram::input(std::span<const Sized> examples) {
  const Slot slot = slot_of({examples.begin(), examples.end()});
  instructions_.push_back({.kind = Instruction::Kind::kInput, .results = {slot}});
  return slot;
}

Slot SizeProgram::fixed(const Sized& always) { return slot_of({always}); }

Slot SizeProgram::from_dims(std::vector<Sized> examples, const Shape& listed) {
  const size_t known = slots_.size();
  const Slot slot = slot_of(std::move(examples));
  // A list that some operator has made already may equal these dims by chance, so it is checked against them.
  if (!is_fixed(slot) && (slots_.size() > known || has_value(slot))) {
    std::string content = "list";
    append_attributes(content, slot, listed);
    if (instructions_by_content_.emplace(content, instructions_.size()).second)
      instructions_.push_back({.kind = Instruction::Kind::kFromDims, .results = {slot}, .numbers = listed});
  }
  return slot;
}

Slot SizeProgram::of_dims(DType dtype, const Shape& dims) {
  std::vector<Sized> examples;
  for (size_t example = 0; example < examples_; ++example) examples.push_back({{dtype, lengths_in(example, dims)}});
  return from_dims(std::move(examples), dims);
}

Slot SizeProgram::list_of(const Shape& dims) {
  std::vector<Sized> examples;
  for (size_t example = 0; example < examples_; ++example) {
    const Tensor list = list_tensor(lengths_in(example, dims));
    examples.push_back({type_of(list), list});
  }
  return from_dims(std::move(examples), dims);
}

OperandList SizeProgram::operands_in(size_t example, const Slots& operands) const {
  OperandList list;
  for (const Slot slot : operands)
    list.push_back(slot == kNoSlot ? Operand{} : operand_of(slots_[slot].examples[is_fixed(slot) ? 0 : example]));
  return list;
}

void SizeProgram::evaluate_pending() {
  for (const size_t index : pending_) {
    const Instruction& instruction = instructions_[index];
    SlotFacts& result = slots_[instruction.results[0]];
    for (size_t example = 0; example < examples_; ++example) {
      Sized& own = result.examples[example];
      Tensor elements = Tensor::uninitialized(own.type.dtype, own.type.shape);
      // NOLINTNEXTLINE(bugprone-unchecked-optional-access): it has one.
      instruction.op->evaluate(Operands(operands_in(example, instruction.operands)), {&elements, 1});
      own.value = std::move(elements);
    }
    result.is_pending = false;
  }
  pending_.clear();
}

// A large result whose shape varies, such as a mask, is unlike any other whatever its elements are. So for the examples
// those are left pending, until a shape or a result that may be fixed depends on them. Few ever do.
Slots SizeProgram::apply(const Op& op, const Slots& operands, bool evaluates) {
  std::string content = content_of(op.identity(), operands);
  if (!content.empty()) content += evaluates ? 'e' : 'i';
  if (const auto found = instructions_by_content_.find(content); found != instructions_by_content_.end())
    return instructions_[found->second].results;

  for (size_t i = 0; i < operands.size(); ++i) {
    if (op.is_shape_operand(i) && is_pending(operands[i])) evaluate_pending();
  }
  std::vector<std::vector<TensorType>> types;  // By example, and then by output.
  const int64_t computed_before = computed_bytes_;
  for (size_t example = 0; example < examples_; ++example) {
    computed_bytes_ = computed_before;
    types.push_back(result_types(op, Operands(operands_in(example, operands)), evaluates, computed_bytes_));
    if (types.back().size() != types[0].size()) throw unsupported("the number of outputs depends on the sizes");
  }
  const size_t count = types[0].size();
  const bool reads_pending = std::ranges::any_of(operands, [&](Slot slot) { return is_pending(slot); });
  const bool shape_varies = std::ranges::count(types, types[0]) != std::ssize(types);
  const bool waits =
      evaluates && count == 1 && shape_varies && (reads_pending || types[0][0].byte_size() > kMaxComparedBytes);
  if (evaluates && !waits && reads_pending) evaluate_pending();

  std::vector<std::vector<Sized>> results(count);  // By output, and then by example.
  std::vector<Tensor> tensors(count);
  for (size_t example = 0; example < examples_; ++example) {
    if (evaluates && !waits) evaluate(op, Operands(operands_in(example, operands)), types[example], tensors);
    for (size_t i = 0; i < count; ++i) results[i].push_back({types[example][i], tensors[i]});
  }
  Instruction instruction = {evaluates ? Instruction::Kind::kEvaluate : Instruction::Kind::kInfer, operands, {}, op};
  for (std::vector<Sized>& examples : results) instruction.results.push_back(slot_of(std::move(examples), waits));
  if (!content.empty()) instructions_by_content_[content] = instructions_.size();
  if (waits) pending_.push_back(instructions_.size());
  return instructions_.emplace_back(std::move(instruction)).results;
}

std::optional<Shape> SizeProgram::assume(const std::string& name, const Slots& operands, const Measure& measure) {
  const std::string content = content_of(name, operands);
  if (const auto found = instructions_by_content_.find(content); found != instructions_by_content_.end())
    return instructions_[found->second].numbers;
  if (std::ranges::any_of(operands, [&](Slot slot) { return is_pending(slot); })) evaluate_pending();
  const Shape first = measure(Operands(operands_in(0, operands)));
  for (size_t example = 1; example < examples_; ++example) {
    if (measure(Operands(operands_in(example, operands))) != first) return std::nullopt;
  }
  if (!content.empty()) instructions_by_content_[content] = instructions_.size();
  instructions_.push_back(
      {.kind = Instruction::Kind::kCheck, .operands = operands, .measure = measure, .numbers = first});
  return first;
}

void SizeProgram::finish() {
  for (SlotFacts& slot : slots_) {
    if (!slot.is_fixed) slot.examples = {{slot.examples.back().type}};
  }
  dims_by_lengths_.clear();
  slots_by_content_ = {};
  instructions_by_content_ = {};
}

// One run of the program. The first instruction to give a size or a slot sets it, and each later one must agree.
class SizeProgram::Execution {
 public:
  Execution(const SizeProgram& program, std::span<const Tensor> inputs)
      : program_(program), inputs_(inputs), lengths_(program.sizes_.size()), values_(program.slots_.size()) {}

  bool perform(const Instruction& instruction) {
    operands_.clear();
    for (const Slot slot : instruction.operands)
      operands_.push_back(slot == kNoSlot ? Operand{} : operand_of(program_.at(values_, slot)));
    const Operands in(operands_);
    switch (instruction.kind) {
      case Instruction::Kind::kInput: return take_input(instruction.results[0]);
      case Instruction::Kind::kFromDims: return make_from_dims(instruction.results[0], instruction.numbers);
      case Instruction::Kind::kCheck: return instruction.measure(in) == instruction.numbers;
      case Instruction::Kind::kInfer:
      case Instruction::Kind::kEvaluate: break;
    }
    const bool evaluates = instruction.kind == Instruction::Kind::kEvaluate;
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): these kinds have one.
    const Op& op = *instruction.op;
    const std::vector<TensorType> types = result_types(op, in, evaluates, computed_bytes_);
    if (types.size() != instruction.results.size()) return false;
    if (evaluates) evaluate(op, in, types, results_);
    for (size_t i = 0; i < types.size(); ++i) {
      if (!set(instruction.results[i], types[i], evaluates ? &results_[i] : nullptr)) return false;
    }
    return true;
  }

  SlotValues finish() && { return std::move(values_); }

 private:
  bool take_input(Slot slot) {
    const Tensor& input = inputs_.front();
    inputs_ = inputs_.subspan(1);
    if (!program_.has_value(slot)) return set(slot, type_of(input), nullptr);
    Tensor copy = input.clone();
    return set(slot, type_of(input), &copy);
  }

  bool make_from_dims(Slot slot, Shape dims) {
    for (int64_t& dim : dims) {
      if (varies(dim)) dim = lengths_[size_index(dim)];
    }
    if (!program_.has_value(slot)) return set(slot, {program_.dtype(slot), dims}, nullptr);
    Tensor list = list_tensor(dims);
    return set(slot, type_of(list), &list);
  }

  // It may take the elements.
  bool set(Slot slot, const TensorType& type, Tensor* elements) {
    const SlotFacts& facts = program_.slots_[slot];
    const auto fits = [&](int64_t dim, int64_t length) {
      if (!varies(dim)) return dim == length;
      int64_t& known = lengths_[size_index(dim)];
      if (known == 0) known = length;
      return length > 0 && length == known;
    };
    if (type.dtype != facts.dtype || !std::ranges::equal(facts.dims, type.shape, fits)) return false;
    const Tensor& earlier = program_.at(values_, slot).value;
    if (earlier) return have_equal_elements(earlier, *elements);
    if (facts.is_fixed) return true;
    values_[slot].type = type;
    if (elements != nullptr) values_[slot].value = std::move(*elements);
    return true;
  }

  const SizeProgram& program_;
  std::span<const Tensor> inputs_;  // Those not yet taken.
  std::vector<int64_t> lengths_;    // Of each size; 0 until it is set.
  SlotValues values_;
  OperandList operands_;
  std::vector<Tensor> results_;
  int64_t computed_bytes_ = 0;
};

std::optional<SlotValues> SizeProgram::run(std::span<const Tensor> inputs) const {
  Execution execution(*this, inputs);
  try {
    for (const Instruction& instruction : instructions_) {
      if (!execution.perform(instruction)) return std::nullopt;
    }
  } catch (const Error&) {
    return std::nullopt;  // Compiling for these inputs alone will say which node is at fault.
  }
  return std::move(execution).finish();
}

}  // namespace halfpixel
