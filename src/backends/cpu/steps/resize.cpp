// A resize is done two neighbouring axes at a time, as the height and width of [images, height, width, channels].
#include "ops/resize.hpp"

#include "backends/cpu/steps/fused_step.hpp"
#include "backends/cpu/steps/resize_rows.hpp"
#include "backends/cpu/steps/steps.hpp"
#include "ops/axes.hpp"

namespace halfpixel::cpu {
namespace {

// With fewer channels, a vector spans several pixels, and is gathered.
constexpr int64_t kMinChannelsForVectors = 4;

// The table for every float of a row rather than every pixel, in the order that resample_flat takes.
ResizeTable for_each_float(const ResizeTable& table, int64_t channels, int64_t lanes) {
  const int64_t step = round_up(table.output * channels, lanes);
  ResizeTable flat = table;
  flat.indices.assign(table.taps * step, 0);
  flat.weights.assign(table.taps * step, 0);
  for_each_index({table.taps, table.output, channels}, [&](const Shape& at, int64_t /*position*/) {
    const int64_t to = at[0] * step + at[1] * channels + at[2];
    flat.indices[to] = static_cast<int32_t>(table.indices[at[1] * table.taps + at[0]] * channels + at[2]);
    flat.weights[to] = table.weights[at[1] * table.taps + at[0]];
  });
  return flat;
}

// For each output row, the input rows are blended into one, which is then resampled across.
class ResizeStep final : public FusedStep {
 public:
  ResizeStep(const Machine& machine, ResizeTable down, const ResizeTable& across, int64_t images, int64_t channels)
      : kernels_(channels < kMinChannelsForVectors ? *machine.kernels : machine.kernels_for(channels)),
        down_(std::move(down)),
        across_(channels < kMinChannelsForVectors ? for_each_float(across, channels, kernels_.lanes) : across),
        channels_(channels),
        blended_stride_(channels < kMinChannelsForVectors ? channels : round_up(channels, kernels_.lanes)),
        blended_bytes_(round_up(across.input * blended_stride_, 16) * static_cast<int64_t>(sizeof(float))) {
    units = images * down_.output;
    units_are_rows = true;
    scratch_bytes = blended_bytes_ + down_.taps * static_cast<int64_t>(sizeof(float*));
    const int64_t vectors = channels < kMinChannelsForVectors ? channels : ceil_div(channels, kernels_.lanes);
    cycles = static_cast<double>(units * vectors) *
             static_cast<double>(across.input * down_.taps + across.output * (across.taps + 1));
  }

  void run(const Task& task) const override {
    produce(task, task.units, 1, [&](Interval row, Output out) {
      const ResampleArgs args{blend(task, row.begin), across_.taps, across_.indices.data(), across_.weights.data()};
      if (channels_ >= kMinChannelsForVectors) return kernels_.resample(args, out);
      out.channels *= std::exchange(out.pixels, 1);
      kernels_.resample_flat(args, out);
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
  const Resize& op = *node.op.as<Resize>();
  const std::vector<ResizeTable> tables = resize_tables(op, GraphOperands(lowering.graph, node.inputs));
  if (std::ranges::any_of(tables, &ResizeTable::has_fill)) return false;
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
    const int64_t channels = product(shape, axis + 1, shape.size());
    auto step =
        std::make_unique<ResizeStep>(lowering.machine, down, across, product(shape, 0, axis) / down.input, channels);

    const bool is_image = shape.size() >= 4 && axis + 2 == shape.size() && channels >= kMinChannelsForVectors;
    const Access access = is_image ? kStrided : kDense;
    step->inputs = {
        (port ? lowering.use(*port, access) : lowering.read(node.inputs[0], access)).as_rows(across.input, channels)};
    // A region may be turned over, and then its rows are not read in order.
    step->inputs[0].is_by_rows = op.transform != Resize::Transform::kRegion;
    shape[axis] = across.output;
    if (has_down) shape[axis - 1] = down.output;
    if (left == 0 && is_image) {
      step->fuse(lowering, node);
    } else {
      port = left == 0 ? lowering.write(node.outputs[0], access) : lowering.temporary({DType::kFloat32, shape}, access);
      step->outputs = {port->as_rows(across.output, channels)};
    }
    lowering.emit(std::move(step), node, "resample");
  }
  return true;
}

}  // namespace halfpixel::cpu
