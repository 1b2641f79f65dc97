// A compiled graph is a list of steps, which read and write buffers through ports.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/integers.hpp"
#include "core/small_vector.hpp"
#include "halfpixel/session.hpp"
#include "kernels/kernels.hpp"

namespace halfpixel::cpu {

// The memory of a tensor, seen as rows of pixels of channels: [N * H, W, C] for an image.
struct Buffer {
  enum class Home { kArena, kInput, kOutput, kConstant };

  Home home = Home::kArena;
  size_t index = 0;  // Of the graph's input or output.
  Tensor constant = {};
  int64_t element_bytes = sizeof(float);
  int64_t rows = 1;
  int64_t width = 1;
  int64_t channels = 1;
  bool is_dense = false;  // Some step needs its pixels to follow each other with no gap.
  bool is_over_read = false;

  // Decided once all the steps are known.
  int64_t stride = 0;     // From pixel to pixel, in elements.
  int64_t offset = 0;     // In bytes: into the arena or, for a ring, into each thread's scratch.
  int64_t ring_rows = 0;  // If not 0, only this many rows exist at a time (see bands.hpp).
  int64_t writer = -1;    // The last step that writes it.

  int64_t row_bytes() const { return width * stride * element_bytes; }
  int64_t bytes() const { return rows * row_bytes(); }
};

// How a step uses a tensor.
struct Access {
  bool is_strided;  // It takes any pixel stride.
  bool is_exact;    // It reads nothing past the last element, and so may read the caller's memory.
};
inline constexpr Access kStrided{true, false};
inline constexpr Access kStridedExact{true, true};
inline constexpr Access kDense{false, false};
inline constexpr Access kDenseExact{false, true};

// Some channels of a buffer, or all of it under another shape.
struct Port {
  int32_t buffer = -1;
  int64_t first_channel = 0;
  int64_t channels = 0;
  int64_t width = 1;
  int64_t stride = 0;  // If not 0, the buffer is dense, and has been reshaped to pixels of this size.
  // The step reads only the rows that its rows_needed() names.
  bool is_by_rows = true;
  // An int8 value is held as itself plus 128, which is how the kernels for bytes take it.
  bool is_unsigned = false;
  bool is_half = false;  // Its channels, and its buffer's, are cells of float16 (see float_format.hpp).

  // The same elements, cut otherwise. To change the channels, the port must be whole and its buffer dense.
  Port as_rows(int64_t new_width, int64_t new_channels) const {
    return {buffer,     first_channel, new_channels, new_width, new_channels == channels ? stride : new_channels,
            is_by_rows, is_unsigned,   is_half};
  }
};

// Where a port lies during a run.
struct View {
  std::byte* data = nullptr;
  int64_t stride = 0;
  int64_t width = 0;
  // A ring holds row y at position (y - first_row) mod ring_rows. No row that a step asks for is two turns on.
  int64_t first_row = 0;
  int64_t ring_rows = INT64_MAX;

  float* floats() const { return reinterpret_cast<float*>(data); }
  int64_t position(int64_t y) const { return y - first_row < ring_rows ? y - first_row : y - first_row - ring_rows; }
  float* row(int64_t y) const { return row_of<float>(y); }
  template <class T>
  T* row_of(int64_t y) const {
    return reinterpret_cast<T*>(data) + position(y) * width * stride;
  }
  uint8_t* byte_row(int64_t y) const { return row_of<uint8_t>(y); }
  Pixels pixels(int64_t y) const { return {row(y), stride}; }
  // How many rows from y on follow each other in memory.
  int64_t rows_together(int64_t y) const { return ring_rows - position(y); }
};

inline constexpr size_t kMaxPorts = 16;

// One thread's part of a step.
struct Task {
  const View* inputs;
  const View* outputs;
  Interval units;
  std::byte* scratch;  // This thread's own, aligned, with Step::scratch_bytes.

  float* scratch_floats() const { return reinterpret_cast<float*>(scratch); }
};

// What a profile says of a step. The views are into Program::names, or of literals.
struct StepLabel {
  std::string_view name;
  std::string_view op;
  std::string kernel;
  Shape shape;
  int64_t multiply_adds = 0;
};

class Step {
 public:
  virtual ~Step() = default;

  // Different units may run at once on different threads. It allocates nothing.
  virtual void run(const Task& task) const = 0;
  // For a step whose units are rows: the rows of an input that these rows of the output depend on.
  // There is at least one, and neither end moves back as the output's rows move on.
  virtual Interval rows_needed(size_t /*input*/, Interval rows) const { return rows; }

  // Widens rows to the blocks in which they are computed.
  Interval whole_blocks(Interval rows) const {
    if (block_rows == 1) return rows;
    const int64_t last = (rows.end - 1) % image_rows;
    return {rows.begin - rows.begin % image_rows % block_rows,
            rows.end - 1 - last + std::min(round_up(last + 1, block_rows), image_rows)};
  }

  SmallVector<Port, 3> inputs;
  SmallVector<Port, 1> outputs;
  int64_t units = 1;
  bool units_are_rows = false;  // Of its one output.
  // Rows are computed in blocks of this many, counted from the top of each image.
  int64_t block_rows = 1;
  int64_t image_rows = 1;
  int64_t scratch_bytes = 0;
  int64_t weight_bytes = 0;
  // The weights that it reads first, and those that the next step with any does.
  Prefetch first_weights;
  Prefetch next_weights;
  double cycles = 0;              // A rough cost, which decides on threads and bands.
  double call_cycles = 300;       // What calling it once more adds to that.
  bool keeps_subnormals = false;  // Lowering decides it (see subnormals.hpp).
  StepLabel profile;
};

struct Program {
  std::vector<Buffer> buffers;
  std::vector<std::unique_ptr<Step>> steps;
  std::shared_ptr<const void> names;  // Every size of a graph shares them.
};

// An image's rows are counted through the whole batch. These are the input rows under some rows of a window's output.
// They are never none, even under padding alone: a ring keeps only what is still asked for.
inline Interval rows_under(const WindowAxis& down, Interval rows) {
  const auto input_row = [&](int64_t row, int64_t reach) {
    return row / down.output * down.input +
           std::clamp<int64_t>(down.source(row % down.output, 0) + reach, 0, down.input - 1);
  };
  return {input_row(rows.begin, 0), input_row(rows.end - 1, down.span() - 1) + 1};
}

// Calls visit(run) for the longest runs of the task's rows that follow each other in every port that is by rows.
template <class Visitor>
void for_each_run(const Step& step, const Task& task, const Visitor& visit) {
  for (int64_t y = task.units.begin; y < task.units.end;) {
    int64_t count = std::min(task.units.end - y, task.outputs[0].rows_together(y));
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      if (step.inputs[i].is_by_rows) count = std::min(count, task.inputs[i].rows_together(y));
    }
    visit(Interval{y, y + count});
    y += count;
  }
}

}  // namespace halfpixel::cpu
