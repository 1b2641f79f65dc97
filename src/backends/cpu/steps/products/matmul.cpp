#include "ops/matmul.hpp"

#include "backends/cpu/steps/products/conv.hpp"
#include "backends/cpu/steps/products/panels.hpp"
#include "backends/cpu/steps/steps.hpp"
#include "graph/patterns.hpp"
#include "kernels/products/wide.hpp"
#include "ops/axes.hpp"
#include "ops/rearrange.hpp"

namespace halfpixel::cpu {
namespace {

// A transpose of the second operand's matrices is never made: they are packed from where they lie.
ValueId second_operand(const Graph& graph, const Node& node) {
  const Node* producer = made_by<Transpose>(graph, node.inputs[1]);
  const Shape swapped = with_last_two_swapped(all_axes(graph.shape(node.inputs[1]).size()));
  return producer != nullptr && producer->op.as<Transpose>()->permutation == swapped ? producer->inputs[0]
                                                                                     : node.inputs[1];
}

// Both matrices are computed, or come in batches. A unit is one panel of one product, which it packs first
// unless there is only one row.
class BatchedMatMul final : public Step {
 public:
  BatchedMatMul(Lowering& lowering, const Node& node, ValueId b)
      : depth_(lowering.graph.shape(node.inputs[0]).back()),
        columns_(lowering.graph.shape(node.outputs[0]).back()),
        kernels_(lowering.machine.kernels_for(columns_)),
        panels_(*kernels_.gemm[0], columns_, {1, depth_}, lowering.machine.cache_bytes),
        transpose_b_(node.op.as<MatMul>()->transpose_b == (b == node.inputs[1])),
        matrices_(matrix_pairs(lowering.graph, node)),
        lone_row_(is_lone_row(lowering, node.inputs[0], b) ? kernels_.wide->lone_row : nullptr) {
    const Shape& shape = lowering.graph.shape(node.outputs[0]);
    const Shape batch = batch_axes(shape);
    rows_ = shape[batch.size()];
    inputs = {lowering.read(node.inputs[0], kDenseExact), lowering.read(b, kDenseExact)};
    outputs = {lowering.write(node.outputs[0], kDense)};
    units = batch.element_count() * panels_.count();
    scratch_bytes = panels_.offset(1);
    cycles = static_cast<double>(batch.element_count()) * panels_.cycles(rows_ + 16);
  }

  void run(const Task& task) const override {
    for (int64_t unit = task.units.begin, count = 0; unit < task.units.end; unit += count) {
      const int64_t matrix = unit / panels_.count();
      const int64_t panel = unit % panels_.count();
      const float* a = task.inputs[0].floats() + matrices_[matrix].first * rows_ * depth_;
      const float* b = task.inputs[1].floats() + matrices_[matrix].second * depth_ * columns_;
      count = lone_row_ != nullptr ? std::min(task.units.end - unit, panels_.count() - panel) : 1;
      const Interval own = {panels_.first_output(panel), panels_.outputs(panel + count - 1).end};
      float* out = task.outputs[0].floats() + matrix * rows_ * columns_ + own.begin;
      if (lone_row_ != nullptr) {
        lone_row_({a, b + own.begin * (transpose_b_ ? depth_ : 1), false, transpose_b_, depth_, own.size(),
                   transpose_b_ ? depth_ : columns_},
                  out);
        continue;
      }
      pack_panel(kernels_, transpose_b_ ? MatrixSource{b, depth_, 1} : MatrixSource{b, 1, columns_}, own, depth_,
                 task.scratch_floats());
      kernels_.matrix({.input = a, .pixel_step = depth_, .steps = depth_, .weights = task.scratch_floats()},
                      {out, columns_, rows_, own.size()});
    }
  }

 private:
  int64_t depth_;
  int64_t columns_;
  const Kernels& kernels_;
  GemmLayout panels_;
  bool transpose_b_;
  std::vector<std::pair<int64_t, int64_t>> matrices_;
  decltype(WideKernels::lone_row) lone_row_;
  int64_t rows_;
};

}  // namespace

std::vector<std::pair<int64_t, int64_t>> matrix_pairs(const Graph& graph, const Node& node) {
  std::vector<std::pair<int64_t, int64_t>> pairs;
  for_each_product(graph.shape(node.inputs[0]), graph.shape(node.inputs[1]), graph.shape(node.outputs[0]),
                   [&](int64_t a, int64_t b, int64_t /*matrix*/) { pairs.emplace_back(a, b); });
  return pairs;
}

bool is_lone_row(const Lowering& lowering, ValueId a, ValueId b) {
  constexpr int64_t kMostChained = 4096;
  const Shape& shape = lowering.graph.shape(a);
  return shape[shape.size() - 2] == 1 && shape.back() <= kMostChained &&
         lowering.graph.shape(b).back() % lowering.machine.kernels->lanes == 0;
}

bool lower_batched_matmul(Lowering& lowering, const Node& node) {
  lowering.emit(std::make_unique<BatchedMatMul>(lowering, node, second_operand(lowering.graph, node)), node, "matrix");
  return true;
}

}  // namespace halfpixel::cpu
