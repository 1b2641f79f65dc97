// A model as firmware runs it: layers that each compute one row at a call, and the buffers between them.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/integers.hpp"
#include "halfpixel/tensor.hpp"

namespace halfpixel::micro {

using BufferId = int32_t;
inline constexpr BufferId kNoBuffer = -1;
// Of the arena, and of everything in it.
inline constexpr int64_t kWordBytes = 4;

// How firmware is called. After the caller's inputs, the graph takes each variable of the state. After the outputs, it
// gives each one's next value.
struct Signature {
  size_t inputs = 0;
  std::vector<Tensor> state;  // The first values.
  bool by_rows = false;       // A run asks the caller for each row of the inputs when it needs it.
};

// Of a computed tensor: one or the other.
struct Place {
  BufferId buffer = kNoBuffer;
  std::optional<int64_t> state_offset = {};
};

// An operand, as its kernel sees it.
struct Input {
  BufferId buffer = kNoBuffer;
  std::optional<int64_t> state_offset = {};
  std::string constant = {};  // The name of its array, if it has neither.
  int64_t row_bytes = 0;      // 0 if the kernel does not read it by rows.
  // The bytes that one row of the output needs.
  std::function<Interval(int64_t row)> reads = {};
  // The row that is written may begin at or before the bytes that are read for it, and cover them.
  bool may_be_overwritten = false;
};

struct Layer {
  std::string name;  // The node's.
  std::string op;
  std::string kernel = {};      // "conv" stands for hp_conv() in kernels/conv.h.
  std::string parameters = {};  // The struct that it takes, as in "HpConv".
  std::string fields = {};      // That struct's initialiser.
  std::vector<Input> inputs = {};
  BufferId output = kNoBuffer;
  int64_t rows = 0;
  int64_t row_bytes = 0;
  int64_t scratch_bytes = 0;
  // Each of its `rows` calls may write all of its `row_bytes`, which are ready only after the last.
  bool is_cumulative = false;
  // It writes to the state, and its buffer is empty.
  std::optional<int64_t> state_offset = {};
  // It changes the state that it reads, so all its rows must run.
  bool updates_inputs = false;
  // It has no kernel, but asks the caller for a row of this input.
  std::optional<size_t> fed_input = {};

  int64_t output_bytes() const { return is_cumulative ? row_bytes : rows * row_bytes; }
  Interval written(int64_t row) const {
    return is_cumulative ? Interval{0, row_bytes} : Interval{row * row_bytes, (row + 1) * row_bytes};
  }
  int64_t ready_bytes(int64_t calls) const { return is_cumulative ? calls / rows * row_bytes : calls * row_bytes; }
};

struct Array {
  std::string name;
  Tensor elements;
};

struct Variable {
  int64_t offset;  // In the arena.
  Array first;
};

struct Program {
  std::vector<int64_t> buffer_bytes;  // Whole words.
  std::vector<Layer> layers;
  std::vector<Array> arrays;
  std::vector<BufferId> inputs;     // None if they come by rows.
  std::vector<int64_t> input_rows;  // Only then. An input that the model ignores has 0.
  std::vector<BufferId> outputs;    // May repeat a buffer, or name an input's.
  std::vector<Variable> state;
  int64_t state_bytes = 0;     // Before the buffers.
  int64_t slack_bytes = 0;     // After them, for kernels that read whole vectors.
  bool has_lean_form = false;  // Whether Target::is_lean makes a difference.

  // Stores the elements in flash for the next layer, and returns their name. Equal tables are stored once.
  std::string add_array(std::string_view role, Tensor elements);
};

}  // namespace halfpixel::micro
