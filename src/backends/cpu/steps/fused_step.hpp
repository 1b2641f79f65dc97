#pragma once

#include <optional>

#include "backends/cpu/lowering.hpp"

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

// A step that makes rows of float pixels, and also does the work of an Add and an activation that follow its node.
class FusedStep : public Step {
 public:
  enum class Fusing { kNothing, kResidual /* with every channel */, kEverything };

  // Call it after adding the node's own inputs. It takes over what it can of the nodes that follow, adds their operands
  // to the inputs, and opens the output.
  void fuse(Lowering& lowering, const Node& node, Fusing fusing = Fusing::kEverything, Access access = kStrided);

  Interval rows_needed(size_t input, Interval rows) const final {
    return input == residual_input_ ? rows : own_rows_needed(rows);
  }

 protected:
  // Called once the output is open, with its rows as the units.
  virtual void choose_units() {}
  virtual Interval own_rows_needed(Interval rows) const { return rows; }

  // Calls compute(run, output) for runs of the given rows, at most `most` at a time. It must fill the output, and
  // apply its epilogue.
  template <class Compute>
  void produce(const Task& task, Interval rows, int64_t most, const Compute& compute) const {
    for (int64_t y = rows.begin; y < rows.end;) {
      const Interval run = {y, y + std::min({rows.end - y, most, rows_together(task, y)})};
      compute(run, output(task, run));
      finish(task, run, {0, outputs[0].channels});
      y = run.end;
    }
  }

  // The parts of produce(), for a step that must order them itself. The rows must be together.
  int64_t rows_together(const Task& task, int64_t y) const;
  Output output(const Task& task, Interval rows) const;
  void finish(const Task& task, Interval rows, Interval channels) const;

 private:
  bool fuse_residual(Lowering& lowering, const Node& next, ValueId y, bool can_be_short);
  bool fuse_activation(Lowering& lowering, const Node& next, ValueId y);
  Epilogue with_residual(Epilogue epilogue, const Task& task, int64_t y) const;

  Epilogue epilogue_;
  Tensor slopes_;
  size_t residual_input_ = SIZE_MAX;
  Alignment residual_alignment_;
  // An activation too long to be worth inlining in every kernel runs over each run of rows while it is in the cache.
  Unary late_op_{};
  Kernels::UnaryKernel late_kernel_ = nullptr;
};

}  // namespace halfpixel::cpu
