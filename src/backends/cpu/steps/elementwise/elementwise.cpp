#include <array>

#include "backends/cpu/steps/fused_step.hpp"
#include "backends/cpu/steps/steps.hpp"
#include "passes/fuse_chains.hpp"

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

// These steps take padded pixels and float16, and keep their epilogue in registers. But they read past their operands,
// and so would copy the caller's; and their vectors would be part empty on a few channels that are broadcast.
bool is_better_as_chain(Lowering& lowering, const Node& node) {
  if (!is_elementwise(node) || lowering.format_for(node).is_half()) return false;
  const Shape& shape = lowering.graph.shape(node.outputs[0]);
  const bool is_narrow = !access_for(shape).is_strided;
  return std::ranges::any_of(node.inputs, [&](ValueId id) {
    if (id == kAbsent) return false;
    const int64_t count = lowering.graph.shape(id).element_count();
    if (count < shape.element_count()) return is_narrow && count > 1;
    return lowering.is_callers_whole(id);
  });
}

}  // namespace

void lower_epilogue(Lowering& lowering, const Node& node, const Port& from) {
  auto step =
      std::make_unique<EpilogueStep>(lowering, lowering.graph.shape(node.outputs[0]), lowering.use(from, kStrided));
  step->open_output(lowering, node);
  lowering.emit(std::move(step), node, "elementwise");
}

bool lower_unary(Lowering& lowering, const Node& node) {
  if (is_better_as_chain(lowering, node)) return false;
  auto step = std::make_unique<UnaryStep>(lowering, node);
  step->open_output(lowering, node);
  lowering.emit(std::move(step), node, "elementwise");
  return true;
}

bool lower_binary(Lowering& lowering, const Node& node) {
  if (lowering.machine.kernels->binary(head_of(node.op).as<Binary>()->kind) == nullptr) return false;
  const Shape& shape = lowering.graph.shape(node.outputs[0]);
  const std::optional<Alignment> a = align(lowering.graph.shape(node.inputs[0]), shape);
  const std::optional<Alignment> b = align(lowering.graph.shape(node.inputs[1]), shape);
  if (!a || !b || is_better_as_chain(lowering, node)) return false;
  auto step = std::make_unique<AlignedBinary>(lowering, node, std::array{*a, *b});
  step->open_output(lowering, node);
  lowering.emit(std::move(step), node, "elementwise");
  return true;
}

}  // namespace halfpixel::cpu
