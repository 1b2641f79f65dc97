// A unit is a block of one image's points. Their taps are found with a point in each lane, and then blended with a
// channel in each.
#include "backends/cpu/steps/indexing/indexing.hpp"
#include "kernels/indexing/index_kernels.hpp"
#include "ops/axes.hpp"

namespace halfpixel::cpu {
namespace {

constexpr int64_t kPoints = PointTaps::kPoints;
// The kernels hold positions as float32, which must be exact even once reflected.
constexpr int64_t kMaxLength = 1 << 21;

int64_t taps_on_axis(GridSample::Filter filter) {
  return filter == GridSample::Filter::kNearest ? 1 : filter == GridSample::Filter::kLinear ? 2 : 4;
}

class GridSampleStep final : public Step {
 public:
  GridSampleStep(const Machine& machine, const GridSample& op, const Shape& x, const Shape& result)
      : kernels_(*machine.kernels->indexing),
        blending_(*machine.kernels_for(x.back()).indexing),
        op_(op),
        lengths_(spatial(x)),
        channels_(x.back()),
        points_(spatial(result).element_count()),
        blocks_(ceil_div(points_, kPoints)),
        zeros_(round_up(channels_, ShufflePiece::kMaxLanes)) {
    for (size_t axis = 0; axis < lengths_.size(); ++axis) taps_ *= taps_on_axis(op.filter);
    units = x[0] * blocks_;
    scratch_bytes = (2 * taps_ * kPoints + zeros_) * kFloatBytes;
    cycles = static_cast<double>(x[0] * points_) *
             static_cast<double>(taps_ * (1 + ceil_div(channels_, machine.kernels->lanes)));
  }

  void run(const Task& task) const override {
    const View& x = task.inputs[0];
    const View& out = task.outputs[0];
    float* zeros = task.scratch_floats();
    std::fill_n(zeros, zeros_, 0.0F);
    const PointTaps taps = {taps_, reinterpret_cast<int32_t*>(zeros + zeros_), zeros + zeros_ + taps_ * kPoints};
    const int64_t pixels = lengths_.element_count();
    for (int64_t unit = task.units.begin; unit < task.units.end; ++unit) {
      const int64_t image = unit / blocks_;
      const int64_t first = unit % blocks_ * kPoints;
      const int64_t count = std::min(kPoints, points_ - first);
      const int64_t point = image * points_ + first;
      kernels_.find_taps({op_, task.inputs[1].floats() + point * std::ssize(lengths_), count, lengths_}, taps);
      blending_.blend_taps({x.floats() + image * pixels * x.stride, x.stride}, zeros, taps,
                           {out.floats() + point * out.stride, out.stride, count, channels_});
    }
  }

 private:
  const IndexKernels& kernels_;
  const IndexKernels& blending_;
  GridSample op_;
  Shape lengths_;
  int64_t channels_;
  int64_t points_;  // These two are of one image.
  int64_t blocks_;
  int64_t zeros_;
  int64_t taps_ = 1;
};

}  // namespace

bool lower_grid_sample(Lowering& lowering, const Node& node) {
  const Shape& x = lowering.graph.shape(node.inputs[0]);
  if (std::ranges::max(spatial(x)) > kMaxLength) return false;
  auto step = std::make_unique<GridSampleStep>(lowering.machine, *node.op.as<GridSample>(), x,
                                               lowering.graph.shape(node.outputs[0]));
  const bool fills_vectors = x.back() % lowering.machine.kernels_for(x.back()).lanes == 0;
  step->inputs = {lowering.read(node.inputs[0], fills_vectors ? kStridedExact : kStrided),
                  lowering.read(node.inputs[1], kDenseExact)};
  step->outputs = {lowering.write(node.outputs[0], kStrided)};
  lowering.emit(std::move(step), node, "sample");
  return true;
}

}  // namespace halfpixel::cpu
