// LSTM, GRU and plain cells in float32, with weights of float32 or int8.
#include <optional>

#include "backends/cpu/steps/sequences/sequence_step.hpp"
#include "backends/cpu/steps/sequences/sequences.hpp"
#include "core/cancellation.hpp"
#include "kernels/products/wide.hpp"
#include "ops/quantize_by_range.hpp"

namespace halfpixel::cpu {
namespace {

using enum Recurrent::OperandIndex;
using Cell = Recurrent::Cell;

struct Matrices {
  StateMatrix first;
  // An LSTM's projection, or the third gate of a GRU that resets first.
  std::optional<StateMatrix> second;
  std::vector<int32_t> zeros;  // The bias of integer sums.
};

Matrices pack_matrices(Lowering& lowering, const Node& node, const RecurrentSizes& sizes) {
  const Recurrent& op = *node.op.as<Recurrent>();
  const int64_t split = op.cell == Cell::kGru && op.resets_first ? 2 * sizes.cells : sizes.sums;
  Matrices matrices{{lowering, node.inputs[kWeights], {0, split}},
                    std::nullopt,
                    std::vector<int32_t>(padded_row(std::max(sizes.sums, sizes.state)))};
  if (split < sizes.sums) matrices.second.emplace(lowering, node.inputs[kWeights], Interval{split, sizes.sums});
  if (node.input(kProjection) != kAbsent)
    matrices.second.emplace(lowering, node.inputs[kProjection], Interval{0, sizes.state});
  return matrices;
}

class RecurrentStep final : public SequenceStep {
 public:
  RecurrentStep(Lowering& lowering, const Node& node, const RecurrentSizes& given)
      : SequenceStep(lowering, given),
        op_(*node.op.as<Recurrent>()),
        floats_(*lowering.machine.kernels),
        bytes_(lowering.bytes),
        cells_(*lowering.machine.kernels_for(sizes.cells).recurrent),
        matrices_(lowering.once(node, [&] { return pack_matrices(lowering, node, sizes); })),
        projects_(node.input(kProjection) != kAbsent),
        has_wide_lengths_(node.input(kLengths) != kAbsent &&
                          lowering.graph.dtype(node.inputs[kLengths]) == DType::kInt64) {
    open(lowering, node, kX, kStrided);
    for (size_t i = kWeights; i < node.inputs.size(); ++i) {
      const bool is_matrix = i == kWeights || i == kProjection;
      if (is_matrix && lowering.graph.constant(node.inputs[i]) != nullptr) continue;
      open(lowering, node, i, is_matrix || i == kHidden || i == kMemory || i == kLengths ? kDenseExact : kDense);
    }
    for (const ValueId id : node.outputs) outputs.push_back(lowering.write(id, outputs.empty() ? kStrided : kDense));
    reserve_scratch(node.input(kWeightScales) != kAbsent || node.input(kProjectionScales) != kAbsent);
    set_cost(matrices_->first.cycles() / 4 + static_cast<double>(sizes.sums));
  }

 private:
  // A matrix, with its operands for this run.
  struct Product {
    const StateMatrix& matrix;
    const std::byte* packed;
    const float* scales;
    const float* bias;
  };

  void reserve_scratch(bool quantizes) {
    hidden_at_ = reserve_rows(sizes.state, kFloatBytes);
    memory_at_ = reserve_rows(sizes.cells, kFloatBytes);
    between_at_ = reserve_rows(sizes.cells, kFloatBytes);
    sums_at_ = reserve_rows(sums_stride_, kFloatBytes);
    const StateMatrix& first = matrices_->first;
    const StateMatrix& second = matrices_->second ? *matrices_->second : first;
    if (first.packed() == nullptr) first_at_ = reserve(first.bytes());
    if (matrices_->second && second.packed() == nullptr) second_at_ = reserve(second.bytes());
    if (!quantizes) return;
    steps_at_ = reserve_rows(std::max(sizes.state, sizes.cells), 1);
    staged_at_ = reserve(std::max(first.staged_bytes(block()), second.staged_bytes(block())));
    scalings_at_ = reserve(block() * static_cast<int64_t>(sizeof(DequantizeSumsArgs)));
  }

  Product prepare(const Task& task, const StateMatrix& matrix, bool is_projection, int64_t packed_at) const {
    const std::byte* packed = matrix.packed();
    if (packed == nullptr) {
      matrix.pack(operand<std::byte>(task, is_projection ? kProjection : kWeights), task.scratch + packed_at);
      packed = task.scratch + packed_at;
    }
    const auto columns = [&](size_t i) {
      const auto* all = operand<float>(task, i);
      return all != nullptr ? all + matrix.columns().begin : nullptr;
    };
    if (is_projection) return {matrix, packed, columns(kProjectionScales), columns(kProjectionBias)};
    return {matrix, packed, columns(kWeightScales), columns(kNormScales) != nullptr ? nullptr : columns(kBias)};
  }

  void multiply(const Task& task, const Product& product, const RowProducts<float, float>& work) const {
    if (product.scales != nullptr) return multiply_as_bytes(task, product, work);
    product.matrix.multiply(product.packed, product.bias, sizes.batch == 1, work);
  }

  // Says how the row's sums become floats again.
  DequantizeSumsArgs quantize(const Product& product, const float* row, uint8_t* to) const {
    const int64_t depth = product.matrix.depth();
    const Extremes found = floats_.wide->extremes(row, depth);
    const QuantizeByRange::Grid grid = QuantizeByRange{-1, op_.symmetric}.fit(found.least, found.most);
    const int32_t zero_point = static_cast<int32_t>(grid.zero_point) - INT8_MIN;
    Divisor divisor;
    divisor.value = grid.inverse;
    const Narrowing narrowing = {zero_point, static_cast<int32_t>(grid.lowest) - INT8_MIN};
    bytes_.quantize(row, divisor, Quantize::Tie::kAway, narrowing, to, padded_row(depth));
    int32_t term = 0;
    if (op_.weight_zero_point != 0) bytes_.sum_channels(to, 1, depth, -op_.weight_zero_point, &term);
    term = static_cast<int32_t>(term + depth * zero_point * op_.weight_zero_point);
    return {product.matrix.weight_sums(),
            product.matrix.zero_point_factor(zero_point),
            term,
            grid.scale,
            product.scales,
            product.bias};
  }

  void multiply_as_bytes(const Task& task, const Product& product, const RowProducts<float, float>& work) const {
    const int64_t stride = padded_row(product.matrix.depth());
    auto* steps = scratch<uint8_t>(task, steps_at_);
    auto* scalings = scratch<DequantizeSumsArgs>(task, scalings_at_);
    for (int64_t n = 0; n < work.count; ++n)
      scalings[n] = quantize(product, work.rows + n * stride, steps + n * stride);
    product.matrix.multiply(
        matrices_->zeros.data(),
        {steps, work.count, reinterpret_cast<int32_t*>(work.sums), work.sums_stride, work.is_backwards},
        task.scratch + staged_at_);
    for (int64_t n = 0; n < work.count; ++n)
      kernels.dequantize_sums(scalings[n], work.sums + n * work.sums_stride, product.matrix.columns().size());
  }

  int64_t length_of(const Task& task, int64_t sequence) const {
    if (operand<std::byte>(task, kLengths) == nullptr) return sizes.steps;
    return has_wide_lengths_ ? operand<int64_t>(task, kLengths)[sequence] : operand<int32_t>(task, kLengths)[sequence];
  }

  // One time step of some neighbouring sequences.
  void advance(const Task& task, const Product& first, const Product& second, CellArgs& args, bool is_backwards) const {
    const CellRow& rows = args.first;
    multiply(task, first, {rows.hidden, args.count, rows.sums, sums_stride_, is_backwards});
    if (matrices_->second) {
      args.first.result = scratch<float>(task, between_at_);
      (projects_ ? cells_.lstm : cells_.reset)(args);
      float* sums = projects_ ? rows.hidden : rows.sums + 2 * sizes.cells;
      multiply(task, second, {rows.result, args.count, sums, projects_ ? state_stride_ : sums_stride_, is_backwards});
    }
    if (!projects_) {
      args.first.result = rows.hidden;
      kernel_(args);
    } else if (op_.projection_limit != Recurrent::kNoLimit) {
      const Epilogue clamp = {Epilogue::Activation::kClamp, -op_.projection_limit, op_.projection_limit};
      floats_.copy({rows.hidden, state_stride_}, {rows.hidden, state_stride_, args.count, sizes.state, clamp});
    }
  }

  void load_state(const Task& task, Interval sequences, size_t from, float* to, int64_t count) const {
    const int64_t bytes = count * kFloatBytes;
    std::fill_n(to, sequences.size() * padded_row(count), 0.0F);
    for (int64_t n = sequences.begin; n < sequences.end; ++n, to += padded_row(count)) {
      if (length_of(task, n) > 0 || !op_.clears_empty)
        copy_rows(operand<float>(task, from) + n * count, 0, to, 0, 1, bytes);
    }
  }

  static void store_state(const float* from, int64_t count, const View& to, Interval rows) {
    copy_rows(from, padded_row(count) * kFloatBytes, to.floats() + rows.begin * to.stride, to.stride * kFloatBytes,
              rows.size(), count * kFloatBytes);
  }

  // Sequences of any length share each time step, since one that has ended, or has yet to start, sits it out.
  void run_block(const Task& task, Interval sequences) const override {
    const Product first = prepare(task, matrices_->first, false, first_at_);
    const Product second = matrices_->second ? prepare(task, *matrices_->second, projects_, second_at_) : first;
    auto* hidden = scratch<float>(task, hidden_at_);
    auto* memory = scratch<float>(task, memory_at_);
    load_state(task, sequences, kHidden, hidden, sizes.state);
    load_state(task, sequences, op_.cell == Cell::kLstm ? kMemory : kHidden, memory, sizes.cells);
    CellArgs args = {.op = &op_,
                     .cells = sizes.cells,
                     .first = {.sums = scratch<float>(task, sums_at_)},
                     .x_stride = task.inputs[0].stride,
                     .sums_stride = sums_stride_,
                     .cells_stride = cells_stride_,
                     .peepholes = operand<float>(task, kPeepholes),
                     .norm_scales = operand<float>(task, kNormScales),
                     .norm_shifts = operand<float>(task, kBias)};
    const View& y = task.outputs[0];
    Checkpoints checkpoints;
    for (int64_t turn = 0; turn < sizes.steps; ++turn) {
      const int64_t time = op_.reverse ? sizes.steps - 1 - turn : turn;
      for (int64_t n = sequences.begin, count = 0; n < sequences.end; n += std::max<int64_t>(count, 1)) {
        const int64_t row = time * sizes.batch + n;
        for (count = 0; n + count < sequences.end && time < length_of(task, n + count);) ++count;
        if (count == 0) {
          std::fill_n(y.floats() + row * y.stride, sizes.state, 0.0F);
          continue;
        }
        args.count = count;
        args.first.x = task.inputs[0].floats() + row * args.x_stride;
        args.first.hidden = hidden + (n - sequences.begin) * state_stride_;
        args.first.memory = memory + (n - sequences.begin) * cells_stride_;
        advance(task, first, second, args, turn % 2 == 1);
        store_state(args.first.hidden, sizes.state, y, {row, row + count});
      }
      checkpoints.after(sequences.size() * sizes.sums * sizes.state / kLineBytes);
    }
    store_state(hidden, sizes.state, task.outputs[1], sequences);
    store_state(memory, sizes.cells, task.outputs[2], sequences);
  }

  Recurrent op_;
  const Kernels& floats_;
  ByteKernels bytes_;
  const RecurrentKernels& cells_;
  RecurrentKernels::Cell kernel_ = op_.cell == Cell::kLstm  ? cells_.lstm
                                   : op_.cell == Cell::kGru ? cells_.gru
                                                            : cells_.plain;
  std::shared_ptr<const Matrices> matrices_;
  bool projects_;
  bool has_wide_lengths_;
  int64_t state_stride_ = padded_row(sizes.state);
  int64_t cells_stride_ = padded_row(sizes.cells);
  // The sums of a GRU's third gate may start anywhere, and are whole vectors.
  int64_t sums_stride_ = padded_row(sizes.sums + kLineBytes / kFloatBytes);

  int64_t hidden_at_ = 0;
  int64_t memory_at_ = 0;
  int64_t between_at_ = 0;  // What the second matrix multiplies.
  int64_t sums_at_ = 0;
  int64_t first_at_ = 0;
  int64_t second_at_ = 0;
  int64_t steps_at_ = 0;
  int64_t staged_at_ = 0;
  int64_t scalings_at_ = 0;
};

}  // namespace

bool lower_recurrent(Lowering& lowering, const Node& node) {
  const Recurrent& op = *node.op.as<Recurrent>();
  const GraphOperands in(lowering.graph, node.inputs);
  const RecurrentSizes sizes = recurrent_sizes(in, op.gates(), in->has(kProjection));
  const auto has_function = lowering.machine.kernels->recurrent->has_function;
  const auto can_pack = [&](size_t i) { return in->known(i) || in->dtype(i) == DType::kFloat32; };
  if (sizes.state == 0 || !can_pack(kWeights) || !can_pack(kProjection)) return false;
  if (!has_function(op.gate.kind) || !has_function(op.candidate.kind) || !has_function(op.output.kind)) return false;
  lowering.emit(std::make_unique<RecurrentStep>(lowering, node, sizes), node,
                in->has(kWeightScales) ? "cells with 8-bit weights" : "cells");
  return true;
}

}  // namespace halfpixel::cpu
