// Operators on quantised rows whose definitions are already tight loops over tables. This step adds threads, and makes
// the tables only once.
#include "ops/quantized_rows.hpp"

#include "backends/cpu/steps/steps.hpp"
#include "ops/lookup.hpp"

namespace halfpixel::cpu {
namespace {

class RowsStep final : public Step {
 public:
  RowsStep(Lowering& lowering, const Node& node)
      : op_(node.op), from_(lowering.graph.dtype(node.inputs[0])), to_(lowering.graph.dtype(node.outputs[0])) {
    const Shape& shape = lowering.graph.shape(node.outputs[0]);
    length_ = op_.is<Lookup>() ? 1 : shape.back();
    for (const ValueId id : node.inputs) inputs.push_back(lowering.read(id, kDenseExact));
    outputs = {lowering.write(node.outputs[0], kDense)};
    units = shape.element_count() / length_;
    cycles = static_cast<double>(shape.element_count()) * (op_.is<Lookup>() ? 1 : 4);
    if (op_.is<Lookup>()) table_ = lowering.graph.type(node.inputs[1]);
    if (const auto* softmax = op_.as<QuantizedSoftmax>(); softmax != nullptr && is_byte(from_))
      exponentials_ = lowering.once(node, [&] { return softmax->exponentials(); });
  }

  void run(const Task& task) const override {
    const TensorType type = {from_, {task.units.size(), length_}};
    const auto rows = [&](DType dtype, const View& view) {
      return Tensor::view(dtype, type.shape, view.data + task.units.begin * length_ * size_of(dtype));
    };
    const Tensor x = rows(from_, task.inputs[0]);
    Tensor y = rows(to_, task.outputs[0]);
    if (exponentials_) return softmax_of_bytes(*exponentials_, x, y);
    const Tensor table = inputs.size() > 1 ? Tensor::view(table_.dtype, table_.shape, task.inputs[1].data) : Tensor();
    const Operand operands[] = {{&type, &x}, {&table_, &table}};
    op_.evaluate(Operands({operands, inputs.size()}), {&y, 1});
  }

 private:
  Op op_;
  DType from_;
  DType to_;
  int64_t length_;
  TensorType table_;
  std::shared_ptr<const Exponentials> exponentials_;
};

}  // namespace

bool lower_quantized_rows(Lowering& lowering, const Node& node) {
  lowering.emit(std::make_unique<RowsStep>(lowering, node), node, "table");
  return true;
}

}  // namespace halfpixel::cpu
