#include "backends/cpu/steps/byte_step.hpp"
#include "backends/cpu/steps/resize_rows.hpp"
#include "backends/cpu/steps/steps.hpp"
#include "ops/axes.hpp"

namespace halfpixel::cpu {
namespace {

class ByteResize final : public Step {
 public:
  using Kernel = decltype(ByteKernels::resize_fixed10);

  // The kernel is null for the nearest filter.
  ByteResize(Kernel kernel, ResizeTable down, ResizeTable across, int64_t channels, int32_t offset)
      : kernel_(kernel), down_(std::move(down)), across_(std::move(across)), channels_(channels), offset_(offset) {
    scratch_bytes = kernel != nullptr ? 2 * (4 * across_.input * channels + kStagingSlack) : 0;
  }

  Interval rows_needed(size_t /*input*/, Interval rows) const override { return source_rows(down_, rows); }

  void run(const Task& task) const override {
    const View& input = task.inputs[0];
    for (int64_t y = task.units.begin; y < task.units.end; ++y) {
      const int64_t above = source_row(down_, y, 0);
      uint8_t* to = task.outputs[0].byte_row(y);
      if (kernel_ != nullptr) {
        kernel_({input.byte_row(above), input.byte_row(source_row(down_, y, 1)), &down_.weights[y % down_.output * 2],
                 across_.input, across_.output, channels_, across_.indices.data(), across_.weights.data(), offset_,
                 task.scratch},
                to);
      } else if (y > task.units.begin && above == source_row(down_, y - 1, 0)) {
        std::copy_n(task.outputs[0].byte_row(y - 1), across_.output * channels_, to);
      } else {
        const uint8_t* from = input.byte_row(above);
        for (const int32_t column : across_.indices) to = std::copy_n(from + column * channels_, channels_, to);
      }
    }
  }

 private:
  Kernel kernel_;
  ResizeTable down_;
  ResizeTable across_;
  int64_t channels_;
  int32_t offset_;
};

}  // namespace

bool lower_byte_resize(Lowering& lowering, const Node& node) {
  const Resize& op = *node.op.as<Resize>();
  const Shape& shape = lowering.graph.shape(node.inputs[0]);
  const DType dtype = lowering.graph.dtype(node.inputs[0]);
  const std::vector<ResizeTable> tables = resize_tables(op, GraphOperands(lowering.graph, node.inputs));
  if (op.transform == Resize::Transform::kRegion) return false;
  if (tables.empty()) {
    lowering.bind(node.outputs[0], lowering.read_unsigned(node.inputs[0], kDenseExact));
    return true;
  }
  const size_t axis = tables.back().axis;
  if (tables.front().axis + tables.size() != axis + 1 || tables.size() > 2) return false;
  ByteResize::Kernel kernel = nullptr;
  if (op.arithmetic == Resize::Arithmetic::kFixed10) {
    kernel = lowering.bytes.resize_fixed10;
  } else if (op.arithmetic == Resize::Arithmetic::kRoundedFloat) {
    if (dtype != DType::kUint8 || !std::ranges::is_sorted(normalize_axes(op.axes, shape.size()))) return false;
    kernel = lowering.bytes.resize_rounded_float;
  } else if (op.filter != Resize::Filter::kNearest) {
    return false;
  }

  const ResizeTable& across = tables.back();
  const ResizeTable down = tables.size() == 2 ? tables.front() : unchanged_axis(1, across.taps);
  const int64_t channels = product(shape, axis + 1, shape.size());
  auto step = std::make_unique<ByteResize>(kernel, down, across, channels, byte_offset(dtype));
  step->inputs = {lowering.read_unsigned(node.inputs[0]).as_rows(across.input, channels)};
  step->outputs = {lowering.write_unsigned(node.outputs[0]).as_rows(across.output, channels)};
  step->units = product(shape, 0, axis) / down.input * down.output;
  step->units_are_rows = true;
  step->cycles = static_cast<double>(step->units * across.output) * (5 + static_cast<double>(channels) / 3);
  lowering.emit(std::move(step), node, "byte resample");
  return true;
}

}  // namespace halfpixel::cpu
