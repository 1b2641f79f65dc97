// Between the two formats of floats.
#include "backends/cpu/steps/steps.hpp"

namespace halfpixel::cpu {
namespace {

class ConvertStep final : public Step {
 public:
  ConvertStep(const Kernels& half_kernels, const Port& from, const Port& to, const Shape& shape)
      : kernel_(to.is_half ? half_kernels.narrow : half_kernels.widen), channels_(extents_of(shape).channels) {
    inputs = {from};
    outputs = {to};
    units = extents_of(shape).rows;
    units_are_rows = true;
    cycles = static_cast<double>(shape.element_count()) / 2;
  }

  void run(const Task& task) const override {
    const View& out = task.outputs[0];
    for_each_run(*this, task, [&](Interval rows) {
      kernel_(task.inputs[0].pixels(rows.begin), rows.size() * out.width, channels_, out.row(rows.begin), out.stride);
    });
  }

 private:
  Kernels::Conversion kernel_;
  int64_t channels_;
};

}  // namespace

std::unique_ptr<Step> make_conversion(const Machine& machine, const Port& from, const Port& to, const Shape& shape) {
  return std::make_unique<ConvertStep>(*machine.half_kernels, from, to, shape);
}

}  // namespace halfpixel::cpu
