#include "ops/pool.hpp"

#include "backends/cpu/steps/products/conv.hpp"
#include "backends/cpu/steps/steps.hpp"

namespace halfpixel::cpu {
namespace {

class PoolStep final : public FusedStep {
 public:
  PoolStep(Lowering& lowering, const Node& node, const WindowAxes& axes)
      : FusedStep(lowering.format_for(node)),
        op_(*node.op.as<Pool>()),
        down_(axes[1]),
        across_(axes[2]),
        kernels_(format.kernels_for(lowering.machine, lowering.graph.shape(node.inputs[0]).back())) {
    for (int64_t x = 0; op_.kind == Pool::Kind::kAverage && x < across_.output; ++x)
      column_scales_.push_back(scale(across_, x));
    inputs = {lowering.read(node.inputs[0], kStrided, format)};
    scratch_bytes = std::min(down_.kernel, down_.input) * static_cast<int64_t>(sizeof(float*));
    const Extents out = extents_of(lowering.graph.shape(node.outputs[0]));
    cycles = static_cast<double>(out.pixels() * ceil_div(format.cells(out.channels), kernels_.lanes)) *
             static_cast<double>(down_.kernel * across_.kernel + 2);
  }

  void run(const Task& task) const override {
    produce(task, task.units, 1, [&](Interval row, const Output& out) {
      const ImageRow at(down_, row.begin);
      const int64_t y = at.in_image;
      const WindowRows rows = window_rows(task.inputs[0], down_, across_, at, taps_within(down_, y, {0, down_.input}),
                                          reinterpret_cast<const float**>(task.scratch));
      if (op_.kind == Pool::Kind::kMax) return kernels_.max_pool(rows, out);
      kernels_.average_pool(rows, scale(down_, y), column_scales_.data(), out);
    });
  }

 private:
  Interval own_rows_needed(Interval rows) const override { return rows_under(down_, rows); }

  double scale(const WindowAxis& axis, int64_t x) const {
    return 1 / static_cast<double>(std::max<int64_t>(op_.counted_taps(axis, x), 1));
  }

  Pool op_;
  WindowAxis down_;
  WindowAxis across_;
  const Kernels& kernels_;
  std::vector<double> column_scales_;
};

bool covers_image(const WindowAxis& axis) {
  return axis.output == 1 && axis.kernel == axis.input && axis.dilation == 1 && axis.pad_begin == 0;
}

}  // namespace

bool lower_pool(Lowering& lowering, const Node& node) {
  const Pool& pool = *node.op.as<Pool>();
  const Shape& x = lowering.graph.shape(node.inputs[0]);
  if (x.size() != 4) return false;
  const WindowAxes axes = slide_all(pool.window, x, pool.kernel);
  // A maximum is no such reduction, which would pass on a NaN.
  if (pool.kind == Pool::Kind::kAverage && std::ranges::all_of(axes, covers_image))
    return lower_reduction(lowering, node, Reduce::Kind::kMean, {1, 2});
  // The kernel visits every tap between those that neighbouring outputs need, which might then be billions.
  if (std::min(axes.back().kernel, axes.back().stride) > axes.back().input) return false;
  auto step = std::make_unique<PoolStep>(lowering, node, axes);
  step->open_output(lowering, node);
  lowering.emit(std::move(step), node, "pool");
  return true;
}

}  // namespace halfpixel::cpu
