// A product of two matrices of bytes that are both computed, or come in batches, as in attention. A unit is one panel
// of one product, which it first centres and packs as 16-bit weights.
#include "backends/cpu/steps/conv.hpp"
#include "backends/cpu/steps/panels.hpp"
#include "backends/cpu/steps/steps.hpp"
#include "backends/cpu/steps/sum_ending.hpp"
#include "core/elements.hpp"
#include "core/memory.hpp"
#include "ops/integer_products.hpp"

namespace halfpixel::cpu {
namespace {

class BatchedIntegerMatMul final : public Step {
 public:
  BatchedIntegerMatMul(Lowering& lowering, const Node& node, const Operands& in, SumEnding ending)
      : kernels_(lowering.machine.kernels->products(lowering.machine.has_byte_dot ? Multiplier::kWideDot
                                                                                  : Multiplier::kWide)),
        transpose_b_(node.op.as<IntegerMatMul>()->matmul.transpose_b),
        matrices_(matrix_pairs(lowering.graph, node)),
        rows_(in.shape(0)[in.rank(0) - 2]),
        depth_(in.shape(0).back()),
        columns_(lowering.graph.shape(node.outputs[0]).back()),
        a_zero_point_(zero_point(in, kInputZeroOperand, 0)),
        b_zero_point_(zero_point(in, kWeightZeroOperand, 1)),
        panels_(columns_, kernels_.lanes, kernels_.panel_vectors, 2 * depth_ * kernels_.lanes,
                lowering.machine.cache_bytes) {
    for (int64_t k = 0; k < depth_; k += kernels_.group) offsets_.push_back(static_cast<int32_t>(2 * k));
    ending.scales.resize(panels_.first_output(panels_.count()));
    ending_ = PackedEnding(ending, ending.scales, kernels_);
    inputs = {lowering.read_unsigned(node.inputs[0]), lowering.read_unsigned(node.inputs[1], kDenseExact)};
    for (const Node* follower : ending.followers) lowering.absorb(*follower, *this);
    outputs = {lowering.write_unsigned((ending.followers.empty() ? node : *ending.followers.back()).outputs[0])};
    units = std::ssize(matrices_) * panels_.count();
    bias_bytes_ = round_up(4 * std::ssize(ending.scales), kAlignment);
    weights_bytes_ = round_up(panels_.first_output(1) * std::ssize(offsets_) * kernels_.word_bytes(), kAlignment);
    scratch_bytes = bias_bytes_ + weights_bytes_ + 2 * rows_ * depth_ + kStagingSlack;
    cycles = static_cast<double>(std::ssize(matrices_) * depth_ * columns_) * (2 + static_cast<double>(rows_) / 32);
  }

  void run(const Task& task) const override {
    auto* bias = reinterpret_cast<int32_t*>(task.scratch);
    std::byte* weights = task.scratch + bias_bytes_;
    std::byte* a = weights + weights_bytes_;
    for (int64_t unit = task.units.begin; unit < task.units.end; ++unit) {
      const int64_t matrix = unit / panels_.count();
      const Interval own = panels_.outputs(unit % panels_.count());
      if (unit == task.units.begin || own.begin == 0) {
        kernels_.convert(task.inputs[0].byte_row(0) + matrices_[matrix].first * rows_ * depth_, rows_ * depth_, a);
      }
      pack(task.inputs[1].byte_row(0) + matrices_[matrix].second * depth_ * columns_, own,
           reinterpret_cast<int16_t*>(weights), bias);
      std::byte* out = task.outputs[0].data + matrix * rows_ * columns_ * (ending_.makes_bytes() ? 1 : 4);
      kernels_.matrix({.input = a,
                       .pixel_step = 2 * depth_,
                       .words = std::ssize(offsets_),
                       .offsets = offsets_.data(),
                       .weights = weights},
                      ending_.output(out, columns_, rows_, own, bias, own.begin));
    }
  }

 private:
  static int32_t zero_point(const Operands& in, size_t operand, size_t of) {
    return byte_offset(in.dtype(of)) + (in.has(operand) ? static_cast<int32_t>(read_integer(in[operand], 0)) : 0);
  }

  // The bias takes away what a's zero point adds.
  void pack(const uint8_t* b, Interval columns, int16_t* to, int32_t* bias) const {
    const int64_t group = kernels_.group;
    const int64_t word_step = round_up(columns.size(), kernels_.lanes) * group;
    const int64_t depth_step = transpose_b_ ? 1 : columns_;
    for (int64_t n = columns.begin; n < columns.end; ++n, to += group) {
      const uint8_t* from = b + n * (transpose_b_ ? depth_ : 1);
      int64_t sum = 0;
      int16_t* word = to;
      for (int64_t k = 0; k < depth_; word += word_step) {
        for (int64_t i = 0; i < group; ++i, ++k)
          sum += word[i] = static_cast<int16_t>(k < depth_ ? from[k * depth_step] - b_zero_point_ : 0);
      }
      bias[n] = static_cast<int32_t>(-a_zero_point_ * sum);
    }
  }

  ProductKernels kernels_;
  bool transpose_b_;
  std::vector<std::pair<int64_t, int64_t>> matrices_;
  int64_t rows_;
  int64_t depth_;
  int64_t columns_;
  int32_t a_zero_point_;
  int32_t b_zero_point_;
  PanelSplit panels_;
  PackedEnding ending_;
  std::vector<int32_t> offsets_;
  int64_t bias_bytes_;
  int64_t weights_bytes_;
};

}  // namespace

bool lower_batched_integer_matmul(Lowering& lowering, const Node& node) {
  const GraphOperands operands(lowering.graph, node.inputs);
  const Operands& in = operands;
  const auto is_one_constant = [&](size_t i) { return !in.has(i) || (in.known(i) && in[i].size() == 1); };
  if (in.has(kBiasOperand) || !is_one_constant(kInputZeroOperand) || !is_one_constant(kWeightZeroOperand)) return false;
  const std::optional<Rescale>& rescale = node.op.as<IntegerMatMul>()->rescale;
  const std::vector<int64_t> largest_sums(lowering.graph.shape(node.outputs[0]).back(), 255 * 255 * in.shape(0).back());
  std::optional<SumEnding> ending =
      rescale ? ending_for(*rescale, largest_sums) : ending_after(lowering, node.outputs[0]);
  if (!ending) return false;
  lowering.emit(std::make_unique<BatchedIntegerMatMul>(lowering, node, in, std::move(*ending)), node,
                "16-bit batched matrix");
  return true;
}

}  // namespace halfpixel::cpu
