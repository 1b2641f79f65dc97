// RoiAlign and RoiPool. A bin's pixels and weights are the product of a list of rows and a list of columns, so one
// kernel serves both. A unit is one row of one box's bins.
#include <limits>

#include "backends/cpu/steps/indexing/indexing.hpp"
#include "core/cancellation.hpp"
#include "kernels/indexing/index_kernels.hpp"
#include "ops/roi_align.hpp"
#include "ops/roi_pool.hpp"

namespace halfpixel::cpu {
namespace {

constexpr float kLowest = -std::numeric_limits<float>::infinity();
// Beyond this, float32 could round many samples onto one place, and the lists would have no bound.
constexpr int64_t kMaxLength = 1 << 16;

// A bin's rows or columns, in scratch memory.
struct TapList {
  AxisTap* taps;
  int64_t stride;  // Of the axis, in floats.
  size_t count = 0;

  std::span<const AxisTap> all() const { return {taps, count}; }
  void add(int64_t pixel, float weight) { taps[count++] = {pixel * stride, weight}; }
  // Neighbouring samples share pixels, so a sum needs each only once.
  void merge(int64_t pixel, float weight) {
    for (size_t i = count - std::min<size_t>(count, 2); i < count; ++i) {
      if (taps[i].offset != pixel * stride) continue;
      taps[i].weight += weight;
      return;
    }
    add(pixel, weight);
  }
};

// Returns whether every sample lies in the image.
bool list_samples(const RoiAlign::Side& side, int64_t bin, bool averages, TapList& list) {
  bool is_inside = side.samples > 0;
  list.count = 0;
  for (int64_t sample = 0; sample < side.samples; ++sample) {
    const std::optional<RoiAlign::Taps> taps = side.taps(bin, sample);
    is_inside &= taps.has_value();
    for (size_t i = 0; taps && i < 2; ++i) {
      const float weight = taps->weights[i];
      averages ? list.merge(taps->pixels[i], weight / static_cast<float>(side.samples))
               : list.add(taps->pixels[i], weight);
    }
  }
  return is_inside;
}

// Returns whether there are any.
bool list_pixels(Interval pixels, TapList& list) {
  list.count = 0;
  for (int64_t pixel = pixels.begin; pixel < pixels.end; ++pixel) list.add(pixel, 1);
  return list.count > 0;
}

class BoxPoolStep final : public CheckingStep {
 public:
  BoxPoolStep(const Lowering& lowering, const Node& node)
      : op_(node.op),
        x_(lowering.graph.shape(node.inputs[0])),
        result_(lowering.graph.shape(node.outputs[0])),
        kernels_(*lowering.machine.kernels_for(x_[3]).indexing),
        has_wide_numbers_(op_.is<RoiAlign>() && lowering.graph.dtype(node.inputs[2]) == DType::kInt64) {
    // Samples whose number is not given lie more than half a pixel apart, and each has two taps.
    const int64_t given = op_.is<RoiAlign>() ? op_.as<RoiAlign>()->samples : 0;
    most_taps_ = 2 * std::max(given, 3 * std::max(x_[1], x_[2]) + 8);
    scratch_bytes = 2 * most_taps_ * static_cast<int64_t>(sizeof(AxisTap));
    units = result_[0] * result_[1];
    cycles = static_cast<double>(units * result_[2]) * static_cast<double>(60 + x_[3]);
  }

 private:
  void run_checked(const Task& task) const override {
    const View& x = task.inputs[0];
    const View& out = task.outputs[0];
    const auto* align = op_.as<RoiAlign>();
    const bool averages = align != nullptr && align->pooling == RoiAlign::Pooling::kAverage;
    TapList rows = {reinterpret_cast<AxisTap*>(task.scratch), x_[2] * x.stride};
    TapList columns = {rows.taps + most_taps_, x.stride};
    Checkpoints checkpoints;
    for (int64_t unit = task.units.begin; unit < task.units.end; ++unit) {
      const int64_t box = unit / result_[1];
      const int64_t row = unit % result_[1];
      // A maximum includes zero where a part of the bin is outside the image, or for RoiPool the whole.
      const auto pool = [&](int64_t image, int64_t column, bool is_inside) {
        const BinArgs bin = {x.floats() + image * x_[1] * rows.stride, rows.all(), columns.all(), !averages,
                             is_inside && !averages ? kLowest : 0};
        kernels_.pool_bin(bin, x_[3], out.floats() + (unit * result_[2] + column) * out.stride);
        checkpoints.after(static_cast<int64_t>(rows.count * columns.count) * x_[3] + kMaxIdleWork);
      };
      if (align != nullptr) {
        const auto [image, down, across] = align->locate(x_, box, task.inputs[1].floats(), number(task.inputs[2], box));
        const bool has_rows = list_samples(down, row, averages, rows);
        for (int64_t i = 0; i < result_[2]; ++i) pool(image, i, list_samples(across, i, averages, columns) && has_rows);
      } else {
        const auto [image, down, across] = op_.as<RoiPool>()->locate(x_, box, task.inputs[1].floats());
        const bool has_rows = list_pixels(down.bin(row), rows);
        for (int64_t i = 0; i < result_[2]; ++i) pool(image, i, list_pixels(across.bin(i), columns) && has_rows);
      }
    }
  }

  int64_t number(const View& numbers, int64_t box) const {
    return has_wide_numbers_ ? reinterpret_cast<const int64_t*>(numbers.data)[box]
                             : reinterpret_cast<const int32_t*>(numbers.data)[box];
  }

  // Even a bin with no taps may have many samples to pass over.
  static constexpr int64_t kMaxIdleWork = 1 << 10;

  Op op_;
  Shape x_;
  Shape result_;
  const IndexKernels& kernels_;
  bool has_wide_numbers_;
  int64_t most_taps_ = 0;
};

}  // namespace

bool lower_box_pool(Lowering& lowering, const Node& node) {
  const Shape& x = lowering.graph.shape(node.inputs[0]);
  if (std::max(x[1], x[2]) > kMaxLength) return false;
  auto step = std::make_unique<BoxPoolStep>(lowering, node);
  const bool fills_vectors = x[3] % lowering.machine.kernels_for(x[3]).lanes == 0;
  step->inputs = {lowering.read(node.inputs[0], fills_vectors ? kStridedExact : kStrided)};
  for (const ValueId id : std::span(node.inputs).subspan(1)) step->inputs.push_back(lowering.read(id, kDenseExact));
  step->outputs = {lowering.write(node.outputs[0], kStrided)};
  lowering.emit(std::move(step), node, "sample");
  return true;
}

}  // namespace halfpixel::cpu
