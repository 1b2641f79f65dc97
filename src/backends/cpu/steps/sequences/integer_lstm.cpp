// An LSTM in integers. Its state is held as unsigned bytes, as every int8 tensor is.
#include <optional>

#include "backends/cpu/steps/sequences/sequence_step.hpp"
#include "backends/cpu/steps/sequences/sequences.hpp"
#include "core/cancellation.hpp"

namespace halfpixel::cpu {
namespace {

using enum IntegerLstm::OperandIndex;

constexpr int64_t kShortBytes = sizeof(int16_t);
constexpr int64_t kSumBytes = sizeof(int32_t);

// A matrix whose bias includes what the zero point of its input adds.
struct CentredMatrix {
  CentredMatrix(Lowering& lowering, ValueId weights, int32_t zero_point, const Tensor* given_bias)
      : matrix(lowering, weights, {0, lowering.graph.shape(weights)[1]}), bias(padded_row(matrix.columns().size())) {
    const int64_t factor = matrix.zero_point_factor(zero_point - INT8_MIN);
    for (int64_t n = 0; n < matrix.columns().size(); ++n) {
      const int32_t given = given_bias != nullptr ? given_bias->values<int32_t>()[n] : 0;
      bias[n] = static_cast<int32_t>(given + factor * matrix.weight_sums()[n]);
    }
  }

  StateMatrix matrix;
  std::vector<int32_t> bias;
};

struct PackedLstm {
  PackedLstm(Lowering& lowering, const Node& node)
      : op(*node.op.as<IntegerLstm>()),
        gates(lowering, node.inputs[kWeights], op.state_zero_point, nullptr),
        scale_step(kScaleVectors * lowering.machine.kernels->lanes),
        scales(Tensor::uninitialized(DType::kInt32, {IntegerCellArgs::kProjectionScale + 1, scale_step})) {
    if (node.input(kProjection) != kAbsent) {
      projection.emplace(lowering, node.inputs[kProjection], op.cell.output_zero_point,
                         lowering.graph.constant(node.input(kProjectionBias)));
    }
    int32_t* to = scales.values<int32_t>().data();
    const auto pack = [&](HpMultiplier multiplier) {
      lowering.machine.kernels->recurrent->pack_multiplier(multiplier, to);
      to += scale_step;
    };
    for (int64_t i = 0; i <= IntegerLstm::kInput; ++i) {
      for (const HpMultiplier one : {op.gate(i).for_input, op.gate(i).for_state, op.gate(i).for_peephole}) pack(one);
    }
    pack(op.cell.for_output);
    pack(op.for_projection);
  }

  IntegerLstm op;
  CentredMatrix gates;
  std::optional<CentredMatrix> projection;
  int64_t scale_step;
  Tensor scales;
};

class IntegerLstmStep final : public SequenceStep {
 public:
  IntegerLstmStep(Lowering& lowering, const Node& node, const RecurrentSizes& given)
      : SequenceStep(lowering, given),
        flip_sign_(lowering.bytes.flip_sign),
        packed_(lowering.once(node, [&] { return PackedLstm(lowering, node); })) {
    for (const size_t i : {kX, kHidden, kMemory, kPeepholes, kNormWeights, kNormBias})
      open(lowering, node, i, i == kHidden || i == kMemory ? kDenseExact : kDense);
    for (const ValueId id : node.outputs)
      outputs.push_back(outputs.empty() ? lowering.write_unsigned(id) : lowering.write(id, kDense));
    const int64_t projection_bytes = packed_->projection ? packed_->projection->matrix.staged_bytes(block()) : 0;
    staged_at_ = reserve(std::max(packed_->gates.matrix.staged_bytes(block()), projection_bytes));
    set_cost(packed_->gates.matrix.cycles() / 4 + static_cast<double>(2 * sizes.sums));
  }

 private:
  void multiply(const Task& task, const CentredMatrix& by, const uint8_t* rows, int64_t count, int64_t time) const {
    by.matrix.multiply(by.bias.data(), {rows, count, scratch<int32_t>(task, sums_at_), sums_stride_, time % 2 == 1},
                       task.scratch + staged_at_);
  }

  void project(const Task& task, int64_t count, int64_t time) const {
    const IntegerLstm& op = packed_->op;
    const Narrowing narrowing = {op.state_zero_point - INT8_MIN, op.projection_bounds.low - INT8_MIN,
                                 op.projection_bounds.high - INT8_MIN};
    const int32_t* multiplier = scales_ + IntegerCellArgs::kProjectionScale * packed_->scale_step;
    multiply(task, *packed_->projection, scratch<uint8_t>(task, shown_at_), count, time);
    for (int64_t n = 0; n < count; ++n) {
      kernels.requantize(scratch<int32_t>(task, sums_at_) + n * sums_stride_, multiplier, narrowing,
                         scratch<uint8_t>(task, hidden_at_) + n * state_stride_, sizes.state);
    }
  }

  void advance(const Task& task, Interval sequences, int64_t time) const {
    const bool projects = packed_->projection.has_value();
    multiply(task, packed_->gates, scratch<uint8_t>(task, hidden_at_), sequences.size(), time);
    for (int64_t n = 0; n < sequences.size(); ++n) {
      kernels.integer_lstm({.op = &packed_->op,
                            .cells = sizes.cells,
                            .scales = scales_,
                            .x = operand<int32_t>(task, kX) + (time * sizes.batch + sequences.begin + n) * sizes.sums,
                            .sums = scratch<int32_t>(task, sums_at_) + n * sums_stride_,
                            .memory = scratch<int16_t>(task, memory_at_) + n * cells_stride_,
                            .work = scratch<int16_t>(task, work_at_),
                            .result = scratch<uint8_t>(task, projects ? shown_at_ : hidden_at_) + n * cells_stride_,
                            .peepholes = operand<int16_t>(task, kPeepholes),
                            .norm_weights = operand<int16_t>(task, kNormWeights),
                            .norm_bias = operand<int32_t>(task, kNormBias)});
    }
    if (projects) project(task, sequences.size(), time);
  }

  void run_block(const Task& task, Interval sequences) const override {
    const int64_t count = sequences.size();
    const int64_t memory_bytes = sizes.cells * kShortBytes;
    auto* hidden = scratch<uint8_t>(task, hidden_at_);
    auto* memory = scratch<int16_t>(task, memory_at_);
    for (int64_t n = 0; n < count; ++n)
      flip_sign_(operand<uint8_t>(task, kHidden) + (sequences.begin + n) * sizes.state, hidden + n * state_stride_,
                 sizes.state);
    copy_rows(operand<int16_t>(task, kMemory) + sequences.begin * sizes.cells, memory_bytes, memory,
              cells_stride_ * kShortBytes, count, memory_bytes);
    Checkpoints checkpoints;
    for (int64_t time = 0; time < sizes.steps; ++time) {
      advance(task, sequences, time);
      copy_rows(hidden, state_stride_, task.outputs[0].byte_row(time * sizes.batch + sequences.begin), sizes.state,
                count, sizes.state);
      checkpoints.after(count * sizes.sums * sizes.state / kLineBytes);
    }
    for (int64_t n = 0; n < count; ++n)
      flip_sign_(hidden + n * state_stride_, task.outputs[1].byte_row(sequences.begin + n), sizes.state);
    copy_rows(memory, cells_stride_ * kShortBytes, task.outputs[2].row_of<int16_t>(sequences.begin), memory_bytes,
              count, memory_bytes);
  }

  decltype(ByteKernels::flip_sign) flip_sign_;
  std::shared_ptr<const PackedLstm> packed_;
  const int32_t* scales_ = packed_->scales.values<int32_t>().data();
  int64_t state_stride_ = padded_row(sizes.state);
  int64_t cells_stride_ = padded_row(sizes.cells);
  int64_t sums_stride_ = padded_row(std::max(sizes.sums, sizes.state));

  int64_t hidden_at_ = reserve_rows(sizes.state, 1);
  int64_t shown_at_ = reserve_rows(sizes.cells, 1);  // What a projection multiplies.
  int64_t memory_at_ = reserve_rows(sizes.cells, kShortBytes);
  int64_t sums_at_ = reserve_rows(sums_stride_, kSumBytes);
  int64_t work_at_ = reserve(3 * cells_stride_ * kShortBytes);
  int64_t staged_at_ = 0;
};

}  // namespace

bool lower_integer_lstm(Lowering& lowering, const Node& node) {
  const GraphOperands in(lowering.graph, node.inputs);
  const RecurrentSizes sizes = recurrent_sizes(in, node.op.as<IntegerLstm>()->gates(), in->has(kProjection));
  if (sizes.state == 0 || !in->known(kWeights) || !in->known(kProjection) || !in->known(kProjectionBias)) return false;
  lowering.emit(std::make_unique<IntegerLstmStep>(lowering, node, sizes), node, "8-bit cells");
  return true;
}

}  // namespace halfpixel::cpu
