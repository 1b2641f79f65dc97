#include "ops/normalize.hpp"
#include "backends/cpu/steps/steps.hpp"

namespace halfpixel::cpu {
namespace {

class NormalizeStep final : public Step {
 public:
  NormalizeStep(Lowering& lowering, const Node& node)
      : op_(*node.op.as<Normalize>()), kernel_(lowering.machine.kernels->normalize) {
    const Extents extents = extents_of(lowering.graph.shape(node.outputs[0]));
    const auto parameter = [&](size_t i, float otherwise) {
      if (const Tensor* given = lowering.graph.constant(node.input(i))) return *given;
      Tensor filled = Tensor::uninitialized(DType::kFloat32, {extents.channels});
      std::ranges::fill(filled.values<float>(), otherwise);
      return filled;
    };
    scales_ = parameter(1, 1);
    shifts_ = parameter(2, 0);
    inputs = {lowering.read(node.inputs[0], kStridedExact)};
    outputs = {lowering.write(node.outputs[0], kStrided)};
    units = extents.rows;
    units_are_rows = true;
    cycles = static_cast<double>(extents.pixels() * (180 + extents.channels)) / 3;
  }

  void run(const Task& task) const override {
    const View& out = task.outputs[0];
    for_each_run(*this, task, [&](Interval rows) {
      kernel_({task.inputs[0].pixels(rows.begin), op_.centres, op_.epsilon, scales_.values<float>().data(),
               shifts_.values<float>().data()},
              {out.row(rows.begin), out.stride, rows.size() * out.width, outputs[0].channels});
    });
  }

 private:
  Normalize op_;
  decltype(Kernels::normalize) kernel_;
  Tensor scales_;
  Tensor shifts_;
};

}  // namespace

bool lower_normalize(Lowering& lowering, const Node& node) {
  if (const GraphOperands in(lowering.graph, node.inputs); !in->known(1) || !in->known(2)) return false;
  lowering.emit(std::make_unique<NormalizeStep>(lowering, node), node, "normalize");
  return true;
}

}  // namespace halfpixel::cpu
