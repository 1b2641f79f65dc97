#include <array>

#include "backends/cpu/steps/evaluation.hpp"
#include "backends/cpu/steps/steps.hpp"
#include "core/error.hpp"

namespace halfpixel::cpu {
namespace {

class EvaluationStep final : public Step {
 public:
  EvaluationStep(Lowering& lowering, const Node& node, const Evaluation& evaluation)
      : op_(node.op), kernels_(*lowering.machine.kernels), run_(evaluation.run) {
    units = evaluation.units;
    cycles = evaluation.cycles;
    if (node.inputs.size() + node.outputs.size() > kMaxPorts) {
      throw unsupported("the cpu backend takes at most {} inputs and outputs here", kMaxPorts);
    }
    for (const ValueId id : node.inputs) {
      input_types_.push_back(id == kAbsent ? std::nullopt : std::optional(lowering.graph.type(id)));
      if (id != kAbsent) inputs.push_back(lowering.read(id, kDenseExact));
    }
    for (const ValueId id : node.outputs) {
      output_types_.push_back(lowering.graph.type(id));
      outputs.push_back(lowering.write(id, kDense));
    }
  }

  void run(const Task& task) const override {
    std::array<Tensor, kMaxPorts> tensors;
    std::array<Operand, kMaxPorts> operands;
    const View* input = task.inputs;
    for (size_t i = 0; i < input_types_.size(); ++i) {
      if (!input_types_[i]) continue;
      tensors[i] = Tensor::view(input_types_[i]->dtype, input_types_[i]->shape, input++->data);
      operands[i] = {&*input_types_[i], &tensors[i]};
    }
    const std::span results(tensors.data() + input_types_.size(), output_types_.size());
    for (size_t i = 0; i < results.size(); ++i) {
      results[i] = Tensor::view(output_types_[i].dtype, output_types_[i].shape, task.outputs[i].data);
    }
    try {
      run_(op_, kernels_, Operands({operands.data(), input_types_.size()}), results, task.units);
    } catch (const Error& error) {
      throw error.within(describe_node(profile.name, op_.name()));
    }
  }

 private:
  Op op_;
  const Kernels& kernels_;
  decltype(Evaluation::run) run_;
  std::vector<std::optional<TensorType>> input_types_;
  std::vector<TensorType> output_types_;
};

}  // namespace

void lower_to_evaluation(Lowering& lowering, const Node& node, const Evaluation& evaluation, std::string_view kernel) {
  lowering.emit(std::make_unique<EvaluationStep>(lowering, node, evaluation), node, kernel);
}

void lower_to_reference(Lowering& lowering, const Node& node) {
  const auto whole = [](const Op& op, const Kernels& /*kernels*/, const Operands& in, std::span<Tensor> out,
                        Interval /*units*/) { op.evaluate(in, out); };
  lower_to_evaluation(lowering, node, {whole}, "reference");
}

}  // namespace halfpixel::cpu
