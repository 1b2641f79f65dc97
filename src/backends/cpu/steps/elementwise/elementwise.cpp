#include <array>

#include "backends/cpu/steps/fused_step.hpp"
#include "backends/cpu/steps/steps.hpp"
#include "ops/axes.hpp"

namespace halfpixel::cpu {
namespace {

// So that an activation that runs late finds its rows in the nearest cache.
int64_t rows_at_a_time(const Shape& shape) {
  const Extents extents = extents_of(shape);
  return ceil_div(4096, extents.width * extents.channels);
}

// Pixels that fill less than a vector are kept dense, so that a kernel can run straight through them.
Access access_for(const Shape& shape) { return extents_of(shape).channels < 8 ? kDense : kStrided; }

class UnaryStep final : public FusedStep {
 public:
  UnaryStep(Lowering& lowering, const Node& node)
      : FusedStep(lowering.format_for(node)),
        op_(format.convert(*head_of(node.op).as<Unary>())),
        kernel_(format.kernels(lowering.machine).unary(op_.kind)) {
    const Shape& shape = lowering.graph.shape(node.outputs[0]);
    inputs = {lowering.read(node.inputs[0], access_for(shape), format)};
    cycles = static_cast<double>(shape.element_count()) / 2;
  }

  void run(const Task& task) const override {
    for_each_run(*this, task, [&](Interval rows) {
      produce(task, rows, INT64_MAX,
              [&](Interval run, const Output& out) { kernel_(op_, task.inputs[0].pixels(run.begin), out); });
    });
  }

 private:
  Unary op_;
  Kernels::UnaryKernel kernel_;
};

class EpilogueStep final : public FusedStep {
 public:
  EpilogueStep(const Lowering& lowering, const Shape& shape, const Port& from)
      : copy_(lowering.machine.kernels->copy), most_rows_(rows_at_a_time(shape)) {
    inputs = {from};
    cycles = static_cast<double>(shape.element_count()) / 4;
  }

  void run(const Task& task) const override {
    for_each_run(*this, task, [&](Interval rows) {
      produce(task, rows, most_rows_,
              [&](Interval run, const Output& out) { copy_(task.inputs[0].pixels(run.begin), out); });
    });
  }

 private:
  decltype(Kernels::copy) copy_;
  int64_t most_rows_;
};

// Each operand has the result's pixels, or one pixel for each image.
class AlignedBinary final : public FusedStep {
 public:
  AlignedBinary(Lowering& lowering, const Node& node, const std::array<Alignment, 2>& alignments)
      : FusedStep(lowering.format_for(node)),
        kernel_(format.kernels(lowering.machine).binary(head_of(node.op).as<Binary>()->kind)),
        alignments_(alignments),
        most_rows_(rows_at_a_time(lowering.graph.shape(node.outputs[0]))) {
    const Shape& shape = lowering.graph.shape(node.outputs[0]);
    for (size_t i = 0; i < 2; ++i) {
      Port& port = inputs.emplace_back(lowering.read(node.inputs[i], access_for(shape), format));
      port.is_by_rows = alignments[i].kind != Alignment::Kind::kOnePerImage;
      port.width = extents_of(shape).width;
    }
    cycles = static_cast<double>(shape.element_count()) / 4;
  }

  void run(const Task& task) const override {
    for (int64_t y = task.units.begin; y < task.units.end;) {
      const int64_t count = std::min({task.units.end - y, alignments_[0].rows_together(task.inputs[0], y),
                                      alignments_[1].rows_together(task.inputs[1], y)});
      produce(task, {y, y + count}, most_rows_, [&](Interval run, const Output& out) {
        kernel_(operand(task, 0, run.begin), operand(task, 1, run.begin), out);
      });
      y += count;
    }
  }

 private:
  Broadcast operand(const Task& task, size_t i, int64_t y) const {
    return {alignments_[i].at(task.inputs[i], y), alignments_[i].has_one_channel};
  }

  Kernels::BinaryKernel kernel_;
  std::array<Alignment, 2> alignments_;
  int64_t most_rows_;
};

// Any broadcast. Axes that both operands treat alike are merged; the kernel does the last two, and a unit is one
// index of the others.
class BroadcastBinary final : public Step {
 public:
  BroadcastBinary(Lowering& lowering, const Node& node, Kernels::BinaryKernel kernel) : kernel_(kernel) {
    const Shape& shape = lowering.graph.shape(node.outputs[0]);
    const Shape a = broadcast_strides(lowering.graph.shape(node.inputs[0]), shape.size());
    const Shape b = broadcast_strides(lowering.graph.shape(node.inputs[1]), shape.size());
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] == 1) continue;
      if (axes_.back().a == a[axis] * shape[axis] && axes_.back().b == b[axis] * shape[axis]) {
        axes_.back() = {axes_.back().extent * shape[axis], a[axis], b[axis]};
      } else {
        axes_.push_back({shape[axis], a[axis], b[axis]});
      }
    }
    inputs = {lowering.read(node.inputs[0], kDense), lowering.read(node.inputs[1], kDense)};
    outputs = {lowering.write(node.outputs[0], kDense)};
    units = shape.element_count() / axes_.back().extent / axes_[axes_.size() - 2].extent;
    cycles = static_cast<double>(shape.element_count()) / 4;
  }

  void run(const Task& task) const override {
    const Axis& channels = axes_.back();
    const Axis& pixels = axes_[axes_.size() - 2];
    for (int64_t unit = task.units.begin; unit < task.units.end; ++unit) {
      const float* a = task.inputs[0].floats();
      const float* b = task.inputs[1].floats();
      int64_t rest = unit;
      for (size_t i = axes_.size() - 2; i-- > 0; rest /= axes_[i].extent) {
        a += rest % axes_[i].extent * axes_[i].a;
        b += rest % axes_[i].extent * axes_[i].b;
      }
      float* out = task.outputs[0].floats() + unit * pixels.extent * channels.extent;
      kernel_({{a, pixels.a}, channels.a == 0}, {{b, pixels.b}, channels.b == 0},
              {out, channels.extent, pixels.extent, channels.extent});
    }
  }

 private:
  struct Axis {
    int64_t extent = 1;
    int64_t a = 0;  // The operands' strides.
    int64_t b = 0;
  };

  Kernels::BinaryKernel kernel_;
  std::vector<Axis> axes_{2};
};

}  // namespace

void lower_epilogue(Lowering& lowering, const Node& node, const Port& from) {
  auto step =
      std::make_unique<EpilogueStep>(lowering, lowering.graph.shape(node.outputs[0]), lowering.use(from, kStrided));
  step->open_output(lowering, node);
  lowering.emit(std::move(step), node, "elementwise");
}

bool lower_unary(Lowering& lowering, const Node& node) {
  if (lowering.machine.kernels->unary(head_of(node.op).as<Unary>()->kind) == nullptr) return false;
  auto step = std::make_unique<UnaryStep>(lowering, node);
  step->open_output(lowering, node);
  lowering.emit(std::move(step), node, "elementwise");
  return true;
}

bool lower_binary(Lowering& lowering, const Node& node) {
  const Kernels::BinaryKernel kernel = lowering.machine.kernels->binary(head_of(node.op).as<Binary>()->kind);
  if (kernel == nullptr) return false;
  const Shape& shape = lowering.graph.shape(node.outputs[0]);
  const std::optional<Alignment> a = align(lowering.graph.shape(node.inputs[0]), shape);
  const std::optional<Alignment> b = align(lowering.graph.shape(node.inputs[1]), shape);
  if (!a || !b) {
    lowering.emit(std::make_unique<BroadcastBinary>(lowering, node, kernel), node, "broadcast");
    return true;
  }
  auto step = std::make_unique<AlignedBinary>(lowering, node, std::array{*a, *b});
  step->open_output(lowering, node);
  lowering.emit(std::move(step), node, "elementwise");
  return true;
}

}  // namespace halfpixel::cpu
