#pragma once

#include <array>
#include <memory>
#include <optional>

#include "backends/cpu/lowering.hpp"
#include "ops/fused.hpp"

namespace halfpixel::cpu {

// How an operand of an elementwise node lines up with the result's pixels.
struct Alignment {
  enum class Kind {
    kSame,
    kOnePerPixel,
    kOnePerImage,  // One pixel, or one float, for each run of `rows` rows.
  };
  Kind kind = Kind::kSame;
  bool has_one_channel = false;
  int64_t rows = 0;

  // The operand for the run of rows that starts at y.
  Pixels at(const View& view, int64_t y) const {
    return kind == Kind::kOnePerImage ? Pixels{view.floats() + y / rows * view.stride, 0} : view.pixels(y);
  }
  int64_t rows_together(const View& view, int64_t y) const {
    return kind == Kind::kOnePerImage ? rows - y % rows : view.rows_together(y);
  }
};
std::optional<Alignment> align(const Shape& operand, const Shape& result);

using ByteTable = std::array<uint8_t, 256>;

// A step that makes rows of pixels and, if its node is Fused, applies the epilogue.
//
// Float kernels apply the residual and the common activations in registers. The rest runs late, over each piece of
// the output while it is still in the cache: activations too long to inline in every kernel, the float epilogue after
// a kernel for integers, and tables.
class FusedStep : public Step {
 public:
  explicit FusedStep(FloatFormat of_floats = {}) : format(of_floats) {}

  // Call it after adding the node's own inputs. It adds the epilogue's, and opens the output, whose rows become the
  // units. With `as_line`, an image that is one pixel high or wide has a row for each pixel, in the first input too.
  void open_output(Lowering& lowering, const Node& node, bool as_line = false);

  Interval rows_needed(size_t input, Interval rows) const final {
    return input == residual_input_ ? rows : own_rows_needed(rows);
  }

 protected:
  virtual Interval own_rows_needed(Interval rows) const { return rows; }

  // Calls compute(run, output) for runs of the given rows, at most `most` at a time. It must fill the output, and
  // apply its epilogue.
  template <class Compute>
  void produce(const Task& task, Interval rows, int64_t most, const Compute& compute) const {
    for (int64_t y = rows.begin; y < rows.end;) {
      const Interval run = {y, y + std::min({rows.end - y, most, rows_together(task, y)})};
      compute(run, output(task, run));
      finish(task, run);
      y = run.end;
    }
  }

  // The parts of produce(), for a step that must order them itself. The rows must be together.
  int64_t rows_together(const Task& task, int64_t y) const;
  Output output(const Task& task, Interval rows) const;
  // The pixels are counted from the start of the rows. A table needs every channel.
  void finish(const Task& task, Interval rows, Interval pixels, Interval channels) const {
    if (has_late_work_) apply_late(task, rows, pixels, channels);
  }
  void finish(const Task& task, Interval rows) const {
    finish(task, rows, {0, rows.size() * outputs[0].width}, {0, outputs[0].channels});
  }

  const FloatFormat format;  // Of the output and the epilogue's operands. Channels above are its cells.

  bool has_table() const { return table_ != nullptr; }
  // All that finish() does to bytes.
  void look_up(uint8_t* results, int64_t count) const {
    if (has_table()) lookup_(table_->data(), results, results, count);
  }

 private:
  void open_residual(Lowering& lowering, const Node& node, const Fused& fused, bool as_line);
  void set_activation(const Lowering& lowering, const Node& node, const Fused& fused);
  void apply_late(const Task& task, Interval rows, Interval pixels, Interval channels) const;
  bool adds_late() const { return late_kernel_ != nullptr && epilogue_.residual_is_last; }
  Pixels residual_at(const Task& task, int64_t y) const;

  Epilogue epilogue_;
  Tensor slopes_;
  size_t residual_input_ = SIZE_MAX;
  Alignment residual_alignment_;
  bool has_late_work_ = false;
  Unary late_op_{};
  Kernels::UnaryKernel late_kernel_ = nullptr;
  decltype(Kernels::copy) late_copy_ = nullptr;
  std::shared_ptr<const ByteTable> table_;
  decltype(ByteKernels::lookup) lookup_ = nullptr;
};

}  // namespace halfpixel::cpu
