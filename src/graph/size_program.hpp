// Compiling once for inputs of many sizes.
//
// No operator has a symbolic shape rule. Instead, a graph is specialised for a few examples at once, by running each
// ordinary shape rule on each. A length that is the same in all of them is taken to be fixed, and two lengths that are
// equal in each are taken to be one size. The passes may rely on both.
//
// Those are only guesses, so the rules that led to them are recorded, as a program. Running it on new inputs gives
// every size, and checks every guess. If one fails, the graph does not suit those inputs, and they become one more
// example. The program is short, because a rule that meets the same operands again, as in each layer of a network, is
// recorded once.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/small_vector.hpp"
#include "ops/op.hpp"

namespace halfpixel {

// A type, with the elements too if they follow from the sizes.
struct Sized {
  TensorType type;
  Tensor value = {};
};

// What the program knows as one: all values that have the same type, and the same known elements, in every example.
using Slot = int32_t;
inline constexpr Slot kNoSlot = -1;
using Slots = SmallVector<Slot, 6>;
using OperandList = SmallVector<Operand, 12>;

// What each slot holds for one set of inputs.
using SlotValues = std::vector<Sized>;

// Any facts that follow from some operands' shapes and known elements, as a list.
using Measure = std::function<Shape(const Operands&)>;

// In a list of dims, a size that varies is a number below kUnknown. It is never 0 in a graph that the program admits.
constexpr bool varies(int64_t dim) { return dim < kUnknown; }

class SizeProgram {
 public:
  explicit SizeProgram(size_t examples) : examples_(examples) {}

  // Each of these extends the program, and throws Error if an example is invalid or some size in it is 0.

  // The next input, given as it is in each example.
  Slot input(std::span<const Sized> examples);
  Slot fixed(const Sized& always);
  // A value of these dims, and an int64 list of them.
  Slot of_dims(DType dtype, const Shape& dims);
  Slot list_of(const Shape& dims);
  // The results of an operator, whose elements are computed too if `evaluates`. Absent operands have no slot.
  Slots apply(const Op& op, const Slots& operands, bool evaluates);
  // What `measure` gives, if that is the same for every example; the program then admits only inputs for which it is.
  // Measures with the same name must be the same function. One with no name is unlike any other.
  std::optional<Shape> assume(const std::string& name, const Slots& operands, const Measure& measure);

  DType dtype(Slot slot) const { return slots_[slot].dtype; }
  const Shape& dims(Slot slot) const { return slots_[slot].dims; }
  // As it is for the inputs that the graph is first wanted for.
  const Sized& example(Slot slot) const { return slots_[slot].examples.back(); }
  bool has_value(Slot slot) const { return slots_[slot].has_value; }
  // It is the same in every example, elements and all.
  bool is_fixed(Slot slot) const { return slots_[slot].is_fixed; }

  // Frees what only extending the program needs.
  void finish();

  // Nothing if a guess does not hold for these inputs, or they are invalid. Any number of threads may call it.
  std::optional<SlotValues> run(std::span<const Tensor> inputs) const;
  const Sized& at(const SlotValues& values, Slot slot) const { return is_fixed(slot) ? example(slot) : values[slot]; }

 private:
  struct SlotFacts {
    DType dtype;
    Shape dims;
    std::vector<Sized> examples;
    bool has_value;
    bool is_fixed;
    bool is_pending = false;  // Its examples have no elements yet.
  };

  struct Instruction {
    enum class Kind { kInput, kFromDims, kInfer, kEvaluate, kCheck };

    Kind kind;
    Slots operands = {};
    Slots results = {};
    std::optional<Op> op = {};
    Measure measure = {};
    Shape numbers = {};  // What the measure must give, or the dims to list.
  };

  class Execution;

  int64_t dim_of(const std::vector<int64_t>& lengths);
  Shape lengths_in(size_t example, Shape dims) const;
  Slot slot_of(std::vector<Sized> examples, bool is_pending = false);
  Slot from_dims(std::vector<Sized> examples, const Shape& listed);
  OperandList operands_in(size_t example, const Slots& operands) const;
  bool is_pending(Slot slot) const { return slot != kNoSlot && slots_[slot].is_pending; }
  void evaluate_pending();

  size_t examples_;
  std::deque<SlotFacts> slots_;
  std::vector<Instruction> instructions_;
  std::vector<std::vector<int64_t>> sizes_;  // Each one's length in each example.
  std::vector<size_t> pending_;              // The instructions whose results are pending.
  int64_t computed_bytes_ = 0;

  // What has been recorded already.
  std::map<std::vector<int64_t>, int64_t> dims_by_lengths_;
  std::unordered_map<std::string, Slot> slots_by_content_;
  std::unordered_map<std::string, size_t> instructions_by_content_;
};

}  // namespace halfpixel
