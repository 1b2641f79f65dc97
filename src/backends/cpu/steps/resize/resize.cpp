// A resize is done two neighbouring axes at a time, as the height and width of [images, height, width, channels].
#include "ops/resize.hpp"

#include "backends/cpu/steps/fused_step.hpp"
#include "backends/cpu/steps/resize/flat_resize.hpp"
#include "backends/cpu/steps/steps.hpp"
#include "kernels/resize_rows.hpp"
#include "ops/axes.hpp"

namespace halfpixel::cpu {
namespace {

// With fewer channels, a vector spans several pixels.
constexpr int64_t kMinChannelsForVectors = 4;

// For each output row, the input rows are blended into one, which is then resampled across.
class ResizeStep final : public FusedStep {
 public:
  ResizeStep(const Kernels& kernels, ResizeAxes axes, FloatFormat of_floats)
      : FusedStep(of_floats),
        kernels_(kernels),
        down_(std::move(axes.down)),
        across_(std::move(axes.across)),
        channels_(axes.channels),
        blended_stride_(round_up(channels_, kernels_.lanes)),
        blended_bytes_(round_up(across_.input * blended_stride_, 16) * static_cast<int64_t>(sizeof(float))) {
    units = axes.images * down_.output;
    units_are_rows = true;
    scratch_bytes = blended_bytes_ + down_.taps * static_cast<int64_t>(sizeof(float*));
    cycles = static_cast<double>(units * ceil_div(channels_, kernels_.lanes)) *
             static_cast<double>(across_.input * down_.taps + across_.output * (across_.taps + 1));
  }

  void run(const Task& task) const override {
    produce(task, task.units, 1, [&](Interval row, const Output& out) {
      kernels_.resample({blend(task, row.begin), across_.taps, across_.indices.data(), across_.weights.data()}, out);
    });
  }

 private:
  Interval own_rows_needed(Interval rows) const override { return source_rows(down_, rows); }

  Pixels blend(const Task& task, int64_t y) const {
    const View& input = task.inputs[0];
    if (down_.taps == 1) return input.pixels(source_row(down_, y, 0));
    const auto rows = reinterpret_cast<const float**>(task.scratch + blended_bytes_);
    for (int64_t tap = 0; tap < down_.taps; ++tap) rows[tap] = input.row(source_row(down_, y, tap));
    kernels_.blend_rows(rows, input.stride, &down_.weights[y % down_.output * down_.taps], down_.taps,
                        {task.scratch_floats(), blended_stride_, across_.input, channels_});
    return {task.scratch_floats(), blended_stride_};
  }

  const Kernels& kernels_;
  ResizeTable down_;
  ResizeTable across_;
  int64_t channels_;
  int64_t blended_stride_;
  int64_t blended_bytes_;
};

}  // namespace

bool lower_resize(Lowering& lowering, const Node& node) {
  const Resize& op = *head_of(node.op).as<Resize>();
  const bool has_epilogue = as_fused(node.op) != nullptr;
  const std::vector<ResizeTable> tables = resize_tables(op, GraphOperands(lowering.graph, node.inputs));
  if (std::ranges::any_of(tables, &ResizeTable::has_fill)) return false;
  if (tables.empty() && has_epilogue) {
    lower_epilogue(lowering, node, lowering.read(node.inputs[0], kStrided));
    return true;
  }
  if (tables.empty()) {
    lowering.bind(node.outputs[0], lowering.read(node.inputs[0], kStridedExact));
    return true;
  }
  Shape shape = lowering.graph.shape(node.inputs[0]);
  std::optional<Port> port;
  for (size_t left = tables.size(); left > 0;) {
    const ResizeTable& across = tables[--left];
    const size_t axis = across.axis;
    const bool has_down = left > 0 && tables[left - 1].axis + 1 == axis;
    const ResizeTable down = has_down ? tables[--left] : unchanged_axis(1, 1);
    const int64_t inner = product(shape, axis + 1, shape.size());
    const bool has_pixels = shape.size() >= 4 && axis + 2 == shape.size();
    const bool is_one_pass = has_pixels && inner >= kMinChannelsForVectors && !port && left == 0;
    const FloatFormat format = is_one_pass ? lowering.format_for(node) : FloatFormat();
    const int64_t channels = format.cells(inner);
    const ResizeAxes axes = {down, across, product(shape, 0, axis) / down.input, channels};
    const Kernels& kernels = format.kernels_for(lowering.machine, channels);
    // Vectors that reach past a pixel would need the caller's tensor to be copied first.
    const bool fills_vectors = channels % kernels.lanes == 0;
    const bool is_flat = channels < kMinChannelsForVectors ||
                         (channels < kernels.lanes && !port && lowering.is_callers_whole(node.inputs[0]));
    std::unique_ptr<Step> step = is_flat ? make_float_resize(*lowering.machine.kernels, axes)
                                         : std::make_unique<ResizeStep>(kernels, axes, format);

    const bool is_image = has_pixels && !is_flat;
    const Access access = {.is_strided = is_image, .is_exact = is_flat || fills_vectors};
    step->inputs = {(port ? lowering.use(*port, access) : lowering.read(node.inputs[0], access, format))
                        .as_rows(across.input, channels)};
    step->inputs[0].is_by_rows = is_in_order(down);
    shape[axis] = across.output;
    if (has_down) shape[axis - 1] = down.output;
    if (left == 0 && is_image) {
      static_cast<ResizeStep&>(*step).open_output(lowering, node);
      lowering.emit(std::move(step), node, "resample");
      break;
    }
    const bool is_result = left == 0 && !has_epilogue;
    port = is_result ? lowering.write(node.outputs[0], access) : lowering.temporary({DType::kFloat32, shape}, access);
    step->outputs = {port->as_rows(across.output, channels)};
    lowering.emit(std::move(step), node, "resample");
    if (left == 0 && has_epilogue) lower_epilogue(lowering, node, *port);
  }
  return true;
}

}  // namespace halfpixel::cpu
