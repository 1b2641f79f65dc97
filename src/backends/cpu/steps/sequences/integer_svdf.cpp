// SVDF's filters in integers. A unit is one sequence of the batch.
#include <cstring>

#include "backends/cpu/steps/sequences/sequences.hpp"
#include "kernels/recurrent/recurrent.hpp"
#include "ops/integer_svdf.hpp"

namespace halfpixel::cpu {
namespace {

using enum IntegerSvdf::OperandIndex;

class IntegerSvdfStep final : public Step {
 public:
  IntegerSvdfStep(Lowering& lowering, const Node& node) : kernels_(*lowering.machine.kernels->recurrent) {
    const IntegerSvdf& op = *node.op.as<IntegerSvdf>();
    const Shape& weights = lowering.graph.shape(node.inputs[kWeights]);
    const int64_t scale_step = kScaleVectors * lowering.machine.kernels->lanes;
    scales_ = Tensor::uninitialized(DType::kInt32, {2, scale_step});
    int32_t* scales = scales_.values<int32_t>().data();
    kernels_.pack_multiplier(op.for_state, scales);
    kernels_.pack_multiplier(op.for_output, scales + scale_step);
    args_ = {.filters = lowering.graph.shape(node.inputs[kX])[1],
             .taps = weights[0],
             .units = weights[1],
             .scales = scales,
             .zero_point = op.output_zero_point - INT8_MIN};
    for (size_t i = 0; i < node.inputs.size(); ++i)
      inputs.push_back(lowering.read(node.inputs[i], i == kState ? kDenseExact : kDense));
    outputs = {lowering.write_unsigned(node.outputs[0]), lowering.write(node.outputs[1], kDense)};
    units = lowering.graph.shape(node.inputs[kX])[0];
    scratch_bytes = 2 * length() + args_.units + 2 * kLineBytes;
    cycles = static_cast<double>(units * length()) / 4;
  }

  // The kernel writes whole vectors, so it works in scratch memory.
  void run(const Task& task) const override {
    SvdfArgs args = args_;
    args.weights = task.inputs[kWeights].row_of<int16_t>(0);
    args.bias = inputs.size() > kBias ? task.inputs[kBias].row_of<int32_t>(0) : nullptr;
    auto* state = reinterpret_cast<int16_t*>(task.scratch);
    auto* y = reinterpret_cast<uint8_t*>(state + length()) + kLineBytes;
    for (int64_t n = task.units.begin; n < task.units.end; ++n) {
      const int16_t* before = task.inputs[kState].row_of<int16_t>(n);
      std::memcpy(state, before + args.filters, (length() - args.filters) * sizeof(int16_t));
      kernels_.svdf(args, task.inputs[kX].row_of<int32_t>(n), state, y);
      std::memcpy(task.outputs[0].byte_row(n), y, args.units);
      std::memcpy(task.outputs[1].row_of<int16_t>(n), state, length() * sizeof(int16_t));
    }
  }

 private:
  int64_t length() const { return args_.taps * args_.units; }

  const RecurrentKernels& kernels_;
  Tensor scales_;
  SvdfArgs args_;
};

}  // namespace

bool lower_integer_svdf(Lowering& lowering, const Node& node) {
  lowering.emit(std::make_unique<IntegerSvdfStep>(lowering, node), node, "16-bit filters");
  return true;
}

}  // namespace halfpixel::cpu
