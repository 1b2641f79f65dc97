// A product of two matrices of bytes that are both computed, or come in batches, as in attention. A unit is one panel
// of one product, which it first centres and packs unless there is only one row.
#include "backends/cpu/steps/products/fed_weights.hpp"
#include "backends/cpu/steps/steps.hpp"
#include "core/memory.hpp"
#include "kernels/products/wide.hpp"
#include "ops/integer_products.hpp"

namespace halfpixel::cpu {
namespace {

GemmLayout layout_for(const Lowering& lowering, const Node& node) {
  const Graph& graph = lowering.graph;
  const Shape& result = graph.shape(node.outputs[0]);
  const GemmDepth depth = {1, graph.shape(node.inputs[0]).back()};
  const auto depth_for = [&](const GemmKernel& row) {
    return holds_fed_weights(row, graph, node) ? depth : GemmDepth{};
  };
  const GemmProblem problem = {DType::kUint8, result.back(), result[result.size() - 2], depth_for};
  return {choose_kernel(lowering.machine, problem), result.back(), depth, lowering.machine.cache_bytes};
}

class BatchedIntegerMatMul final : public Step {
 public:
  BatchedIntegerMatMul(Lowering& lowering, const Node& node, const SumScaling& scaling, std::vector<int32_t> bias)
      : transpose_b_(head_of(node.op).as<IntegerMatMul>()->matmul.transpose_b),
        matrices_(matrix_pairs(lowering.graph, node)),
        depth_(lowering.graph.shape(node.inputs[0]).back()),
        columns_(std::ssize(bias)),
        rows_(lowering.graph.shape(node.outputs[0]).element_count() / columns_ / std::ssize(matrices_)),
        layout_(layout_for(lowering, node)),
        packer_(lowering, node, layout_, with_matrices(lowering, node)),
        a_zero_point_(lowering, node, 0, *this),
        scaling_(scaling, columns_, kernel_),
        bias_(std::move(bias)),
        offsets_(layout_.word_offsets(1, 0)),
        lone_row_(is_lone_row(lowering, node.inputs[0], node.inputs[1]) ? lowering.machine.kernels->wide->lone_row
                                                                        : nullptr) {
    outputs = {lowering.write_unsigned(node.outputs[0])};
    units = std::ssize(matrices_) * layout_.count();
    scratch_bytes = staged_at_ + (kernel_.reads_in_place ? 0 : rows_ * depth_ * kernel_.input_bytes + kStagingSlack);
    if (lone_row_ != nullptr) scratch_bytes = staged_at_ + depth_ * kFloatBytes + kStagingSlack;
    cycles = static_cast<double>(std::ssize(matrices_)) * layout_.cycles(rows_ + 16);
  }

  void run(const Task& task) const override {
    std::byte* weights = task.scratch + weights_at_;
    std::byte* staged = task.scratch + staged_at_;
    auto* bias = reinterpret_cast<int32_t*>(task.scratch + bias_at_);
    for (int64_t unit = task.units.begin; unit < task.units.end; ++unit) {
      const int64_t matrix = unit / layout_.count();
      const int64_t panel = unit % layout_.count();
      const std::byte* a = task.inputs[0].data + matrices_[matrix].first * rows_ * depth_;
      const PackArgs b{.weights = task.inputs[1].data + matrices_[matrix].second * depth_ * columns_,
                       .output_step = transpose_b_ ? depth_ : 1,
                       .depth_step = transpose_b_ ? 1 : columns_,
                       .depth = {1, depth_}};
      const Interval own = layout_.outputs(panel);
      const bool is_new = unit == task.units.begin || panel == 0;
      int32_t* sums = bias + own.begin;
      if (lone_row_ == nullptr) {
        if (is_new && !kernel_.reads_in_place) kernel_.stage(a, depth_, rows_, depth_, staged);
        packer_.pack(task, b, 0, panel, weights, sums);
        cancel_zero_point(std::span(bias_).subspan(own.begin, own.size()),
                          a_zero_point_.at(task, 0) - kernel_.input_offset, sums, sums);
      } else if (is_new) {
        const int64_t last = std::min(panel + task.units.end - unit, layout_.count()) - 1;
        sum_lone_row(task, a, b, {own.begin, layout_.outputs(last).end});
      }
      // A lone row's sums stand for the bias, and the kernel only scales them, after one step of zero weights.
      const int64_t steps = lone_row_ != nullptr ? 1 : layout_.steps();
      kernel_.multiply_integers({.input = kernel_.reads_in_place ? a : staged,
                                 .pixel_step = depth_,
                                 .steps = steps,
                                 .offsets = offsets_.data(),
                                 .run_steps = steps,
                                 .weights = weights},
                                scaling_.output(task.outputs[0].data, columns_, {matrix * rows_, (matrix + 1) * rows_},
                                                own, bias, own.begin));
    }
  }

 private:
  void sum_lone_row(const Task& task, const std::byte* a, const PackArgs& b, Interval columns) const {
    auto* row = reinterpret_cast<int32_t*>(task.scratch + staged_at_);
    auto* sums = reinterpret_cast<int32_t*>(task.scratch + bias_at_);
    const int32_t zero_point = a_zero_point_.at(task, 0);
    int64_t total = 0;
    for (int64_t k = 0; k < depth_; ++k) total += row[k] = static_cast<uint8_t>(a[k]) - zero_point;
    lone_row_({row, b.weights + columns.begin * b.output_step, true, transpose_b_, depth_, columns.size(),
               transpose_b_ ? depth_ : columns_},
              sums + columns.begin);
    for (int64_t n = columns.begin; n < columns.end; ++n)
      sums[n] = static_cast<int32_t>(int64_t{sums[n]} + bias_[n] - total * packer_.zero_points().at(task, n));
    std::fill_n(task.scratch + weights_at_, layout_.first_output(1) * kernel_.word_bytes, std::byte{0});
  }

  // They come before the zero points among the inputs.
  Step& with_matrices(Lowering& lowering, const Node& node) {
    inputs = {lowering.read_unsigned(node.inputs[0]), lowering.read_unsigned(node.inputs[1], kDenseExact)};
    return *this;
  }

  bool transpose_b_;
  std::vector<std::pair<int64_t, int64_t>> matrices_;
  int64_t depth_;
  int64_t columns_;
  int64_t rows_;
  GemmLayout layout_;
  const GemmKernel& kernel_ = layout_.kernel();
  BytePacker packer_;
  ZeroPoints a_zero_point_;
  PackedScaling scaling_;
  std::vector<int32_t> bias_;
  std::vector<int32_t> offsets_;
  decltype(WideKernels::lone_row) lone_row_;
  // Places in the scratch memory.
  int64_t bias_at_ = packer_.scratch_bytes();
  int64_t weights_at_ = bias_at_ + round_up(layout_.padded_outputs() * kFloatBytes, kAlignment);
  int64_t staged_at_ = weights_at_ + round_up(layout_.offset(1), kAlignment);
};

}  // namespace

bool lower_batched_integer_matmul(Lowering& lowering, const Node& node) {
  const Graph& graph = lowering.graph;
  if (has_constant_weights(node) || !has_plain_bias(graph, node)) return false;
  std::vector<int32_t> bias = per_output(graph.constant(node.input(kBiasOperand)), graph.shape(node.outputs[0]).back());
  const std::optional<SumScaling> scaling =
      scaling_for(graph, node, largest_sums(bias, graph.shape(node.inputs[0]).back()));
  if (!scaling) return false;
  lowering.emit(std::make_unique<BatchedIntegerMatMul>(lowering, node, *scaling, std::move(bias)), node,
                "batched matrix of bytes");
  return true;
}

}  // namespace halfpixel::cpu
