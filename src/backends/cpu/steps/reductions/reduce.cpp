// Reductions, as one step for each run of neighbouring axes, from the last.
#include "backends/cpu/steps/reductions/line_step.hpp"
#include "backends/cpu/steps/steps.hpp"
#include "kernels/chains/chain_kernels.hpp"
#include "ops/reduce_squares.hpp"

namespace halfpixel::cpu {
namespace {

// [outer, length, inner] to [outer, inner], in floats.
class ReduceStep final : public LineStep {
 public:
  ReduceStep(const Kernels& table, Reduce::Kind kind, const AroundAxis& axis, const Port& from, const Port& to)
      : LineStep(table, axis, from), kind_(kind) {
    if (kind == Reduce::Kind::kMean) sum_.scale = 1 / static_cast<double>(x.length);
    outputs = {to.as_rows(1, x.inner)};
  }

  void take_squares() { sum_.squares = true; }
  // So many neighbouring indices of the outer axis share their centres.
  void centre_on(Port centres, int64_t sharers) {
    centres.is_by_rows = false;
    inputs.push_back(centres);
    sharers_ = sharers;
  }

 private:
  void run_lines(const Task& task, const Lines& lines, int64_t outer, int64_t inner) const override {
    float* results = task.outputs[0].row(outer) + inner;
    if (kind_ == Reduce::Kind::kMin) return kernels.pick_lines(lines, results, nullptr);
    if (kind_ == Reduce::Kind::kMax) return kernels.pick_lines(lines, nullptr, results);
    SumArgs sum = sum_;
    if (inputs.size() > 1) sum.centres = task.inputs[1].floats() + outer / sharers_ * x.inner + inner;
    kernels.sum_lines(lines, sum, results);
  }

  Reduce::Kind kind_;
  SumArgs sum_;
  int64_t sharers_ = 1;
};

// The same for integers, and for products.
class FoldStep final : public Step {
 public:
  FoldStep(FoldKernel kernel, DType dtype, const AroundAxis& x, const Port& from, const Port& to)
      : kernel_(kernel), x_(x), element_bytes_(static_cast<int64_t>(size_of(dtype))), is_bool_(dtype == DType::kBool) {
    inputs = {from};
    outputs = {to};
    units = x.outer;
    cycles = static_cast<double>(x.outer) * (static_cast<double>(x.length * x.inner * element_bytes_) / 16 + 20);
  }

  void run(const Task& task) const override {
    const int64_t together = x_.inner == 1 ? task.units.size() : 1;
    for (int64_t outer = task.units.begin; outer < task.units.end; outer += together) {
      const int64_t first = outer * x_.inner * element_bytes_;
      const FoldArgs args = {task.inputs[0].data + first * x_.length, x_.length, x_.inner, together * x_.inner,
                             task.outputs[0].data + first};
      kernel_(args);
      for (int64_t i = 0; is_bool_ && i < args.count; ++i) args.results[i] = std::min(args.results[i], std::byte{1});
    }
  }

 private:
  FoldKernel kernel_;
  AroundAxis x_;
  int64_t element_bytes_;
  bool is_bool_;
};

// The axes to reduce at once, ending with `last`. A large image is reduced across, where its rows can be shared among
// threads, before it is reduced down.
size_t first_of_run(const Shape& shape, const Shape& axes, size_t last) {
  size_t first = last;
  if (shape.size() == 4 && last == 2 && shape[3] > 1 && shape.element_count() > 16384) return first;
  while (first > 0 && (contains(axes, first - 1) || shape[first - 1] == 1)) --first;
  return first;
}

struct Pass {
  AroundAxis x;
  Shape shape;   // Of its input, in cells.
  Shape result;  // In channels.
};

std::vector<Pass> plan_passes(Shape result, const Shape& axes, FloatFormat format) {
  std::vector<Pass> passes;
  for (size_t last = result.size(); last-- > 0;) {
    if (!contains(axes, last) || result[last] == 1) continue;
    const Shape shape = format.cells(result);
    const size_t first = first_of_run(shape, axes, last);
    std::fill(result.begin() + first, result.begin() + last + 1, 1);
    passes.push_back(
        {{product(shape, 0, first), product(shape, first, last + 1), product(shape, last + 1, shape.size())},
         shape,
         result});
  }
  return passes;
}

bool lower_fold(Lowering& lowering, const Node& node, Reduce::Kind kind, const Shape& axes) {
  const DType dtype = lowering.graph.dtype(node.inputs[0]);
  const FoldKernel kernel = lowering.machine.kernels->chains->fold(kind, dtype == DType::kBool ? DType::kUint8 : dtype);
  const std::vector<Pass> passes = plan_passes(lowering.graph.shape(node.inputs[0]), axes, {});
  // Each element is alone, as a detector's count is in a batch of one.
  if (node.op.is<Reduce>() && lowering.graph.shape(node.inputs[0]) == lowering.graph.shape(node.outputs[0])) {
    lowering.bind(node.outputs[0], lowering.read(node.inputs[0], kDenseExact));
    return true;
  }
  // A product of floats is rounded only once.
  if (kernel == nullptr || passes.empty() || (dtype == DType::kFloat32 && passes.size() > 1)) return false;
  Port port = lowering.read(node.inputs[0], kDenseExact);
  for (const Pass& pass : passes) {
    const Port from = port;
    port = &pass == &passes.back() ? lowering.write(node.outputs[0], kDense)
                                   : lowering.temporary({dtype, pass.result}, kDense);
    lowering.emit(std::make_unique<FoldStep>(kernel, dtype, pass.x, from, port), node, "fold");
  }
  return true;
}

Shape axes_of(const Lowering& lowering, const Node& node) {
  const GraphOperands in(lowering.graph, node.inputs);
  return normalize_axes(in->ints(1), in->rank(0));
}

}  // namespace

bool lower_reduction(Lowering& lowering, const Node& node, Reduce::Kind kind, const Shape& axes) {
  const Shape& shape = lowering.graph.shape(node.inputs[0]);
  const bool keeps_channels = !contains(axes, std::ssize(shape) - 1);
  const FloatFormat format = keeps_channels ? lowering.format_for(node) : FloatFormat();
  const std::vector<Pass> passes = plan_passes(shape, axes, format);
  Port port;
  for (const Pass& pass : passes) {
    const bool is_first = &pass == &passes.front();
    const Access access = access_to_lines(pass.x, pass.shape);
    const Port from = is_first ? lowering.read(node.inputs[0], access, format) : lowering.use(port, access);
    port = &pass == &passes.back() ? lowering.write(node.outputs[0], kDense, format)
                                   : lowering.temporary({DType::kFloat32, pass.result}, kDense, format);
    auto step = std::make_unique<ReduceStep>(format.kernels(lowering.machine), kind, pass.x, from, port);
    if (is_first && node.op.is<ReduceSquares>()) {
      step->take_squares();
      const ValueId centres = node.input(ReduceSquares::kCentres);
      if (centres != kAbsent)
        step->centre_on(lowering.read(centres, kDenseExact),
                        pass.result.element_count() / passes.back().result.element_count());
    }
    lowering.emit(std::move(step), node, "reduce");
  }
  return !passes.empty();
}

bool lower_reduce(Lowering& lowering, const Node& node) {
  const auto* squares = node.op.as<ReduceSquares>();
  const Reduce::Kind kind = squares != nullptr ? squares->reduce.kind : node.op.as<Reduce>()->kind;
  const bool folds = kind == Reduce::Kind::kProduct || lowering.graph.dtype(node.inputs[0]) != DType::kFloat32;
  return (folds ? lower_fold : lower_reduction)(lowering, node, kind, axes_of(lowering, node));
}

}  // namespace halfpixel::cpu
