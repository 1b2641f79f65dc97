#include "backends/cpu/steps/byte_step.hpp"
#include "backends/cpu/steps/resize_rows.hpp"
#include "backends/cpu/steps/steps.hpp"
#include "ops/axes.hpp"

namespace halfpixel::cpu {
namespace {

struct ResizeAxes {
  ResizeTable down;
  ResizeTable across;
  int64_t channels;
  int32_t offset;  // A value is its byte less this.
};

class ByteResize : public Step {
 public:
  explicit ByteResize(ResizeAxes given) : axes(std::move(given)) {}

  Interval rows_needed(size_t /*input*/, Interval rows) const final { return source_rows(axes.down, rows); }
  void run(const Task& task) const final {
    for (int64_t y = task.units.begin; y < task.units.end; ++y) make_row(task, y, task.outputs[0].byte_row(y));
  }

 protected:
  virtual void make_row(const Task& task, int64_t y, uint8_t* to) const = 0;

  const uint8_t* input_row(const Task& task, int64_t y, int64_t tap) const {
    return task.inputs[0].byte_row(source_row(axes.down, y, tap));
  }
  const float* row_weights(int64_t y) const { return &axes.down.weights[y % axes.down.output * axes.down.taps]; }

  ResizeAxes axes;
};

class NearestResize final : public ByteResize {
 public:
  using ByteResize::ByteResize;

 private:
  void make_row(const Task& task, int64_t y, uint8_t* to) const override {
    const uint8_t* from = input_row(task, y, 0);
    if (y > task.units.begin && source_row(axes.down, y, 0) == source_row(axes.down, y - 1, 0)) {
      std::copy_n(task.outputs[0].byte_row(y - 1), axes.across.output * axes.channels, to);
      return;
    }
    for (const int32_t column : axes.across.indices) to = std::copy_n(from + column * axes.channels, axes.channels, to);
  }
};

class BilinearResize final : public ByteResize {
 public:
  using Kernel = decltype(ByteKernels::resize_fixed10);

  BilinearResize(ResizeAxes given, Kernel kernel) : ByteResize(std::move(given)), kernel_(kernel) {
    scratch_bytes = 2 * (4 * axes.across.input * axes.channels + kStagingSlack);
  }

 private:
  void make_row(const Task& task, int64_t y, uint8_t* to) const override {
    const ResizeTable& across = axes.across;
    kernel_({input_row(task, y, 0), input_row(task, y, 1), row_weights(y), across.input, across.output, axes.channels,
             across.indices.data(), across.weights.data(), axes.offset, task.scratch},
            to);
  }

  Kernel kernel_;
};

// Any filter, summed in double in the reference's order so that the same values are truncated.
class TruncatingResize final : public ByteResize {
 public:
  explicit TruncatingResize(ResizeAxes given) : ByteResize(std::move(given)) {
    scratch_bytes = 2 * axes.channels * static_cast<int64_t>(sizeof(double));
  }

 private:
  void make_row(const Task& task, int64_t y, uint8_t* to) const override {
    const ResizeTable& across = axes.across;
    const int64_t channels = axes.channels;
    const int32_t offset = axes.offset;
    auto* sums = reinterpret_cast<double*>(task.scratch);
    double* row_sums = sums + channels;
    for (int64_t x = 0; x < across.output; ++x, to += channels) {
      std::fill_n(sums, 2 * channels, 0.0);
      for (int64_t tap = 0; tap < axes.down.taps; ++tap) {
        const uint8_t* row = input_row(task, y, tap);
        for (int64_t entry = x * across.taps; entry < (x + 1) * across.taps; ++entry) {
          const uint8_t* from = row + across.indices[entry] * channels;
          const double weight = across.weights[entry];
          for (int64_t c = 0; c < channels; ++c) row_sums[c] += weight * (from[c] - offset);
        }
        const double weight = row_weights(y)[tap];
        for (int64_t c = 0; c < channels; ++c) sums[c] += weight * std::exchange(row_sums[c], 0);
      }
      for (int64_t c = 0; c < channels; ++c) {
        to[c] = static_cast<uint8_t>(
            static_cast<int32_t>(std::clamp<double>(sums[c] * kTruncationNudge, -offset, 255 - offset)) + offset);
      }
    }
  }
};

std::unique_ptr<Step> make_step(const Resize& op, const ByteKernels& kernels, ResizeAxes axes) {
  if (op.filter == Resize::Filter::kNearest) return std::make_unique<NearestResize>(std::move(axes));
  if (op.arithmetic == Resize::Arithmetic::kFixed10)
    return std::make_unique<BilinearResize>(std::move(axes), kernels.resize_fixed10);
  if (op.arithmetic == Resize::Arithmetic::kRoundedFloat)
    return std::make_unique<BilinearResize>(std::move(axes), kernels.resize_rounded_float);
  return std::make_unique<TruncatingResize>(std::move(axes));
}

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
  const bool is_in_order = std::ranges::is_sorted(normalize_axes(op.axes, shape.size()));
  if (op.arithmetic == Resize::Arithmetic::kRoundedFloat && (dtype != DType::kUint8 || !is_in_order)) return false;

  const ResizeTable& across = tables.back();
  const ResizeTable down = tables.size() == 2 ? tables.front() : unchanged_axis(1, across.taps);
  const int64_t channels = product(shape, axis + 1, shape.size());
  std::unique_ptr<Step> step = make_step(op, lowering.bytes, {down, across, channels, byte_offset(dtype)});
  step->inputs = {lowering.read_unsigned(node.inputs[0]).as_rows(across.input, channels)};
  step->outputs = {lowering.write_unsigned(node.outputs[0]).as_rows(across.output, channels)};
  step->units = product(shape, 0, axis) / down.input * down.output;
  step->units_are_rows = true;
  step->cycles = static_cast<double>(step->units * across.output) * (5 + static_cast<double>(channels) / 3);
  lowering.emit(std::move(step), node, "byte resample");
  return true;
}

}  // namespace halfpixel::cpu
