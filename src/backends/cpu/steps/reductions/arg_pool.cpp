// Where the greatest element of each window lies.
#include "backends/cpu/steps/products/conv_shape.hpp"
#include "backends/cpu/steps/products/wide_steps.hpp"
#include "ops/pool.hpp"

namespace halfpixel::cpu {
namespace {

// The compiler vectorises it.
void take_greater(const float* __restrict pixel, int64_t channels, int32_t tap, float* __restrict most,
                  int32_t* __restrict taps) {
  for (int64_t c = 0; c < channels; ++c) {
    const int32_t is_greater = pixel[c] > most[c] ? -1 : 0;
    taps[c] = (tap & is_greater) | (taps[c] & ~is_greater);
    most[c] = pixel[c] > most[c] ? pixel[c] : most[c];
  }
}

// A unit is one pixel of the output.
class ArgPoolStep final : public Step {
 public:
  ArgPoolStep(Lowering& lowering, const Node& node, const ConvShape& shape)
      : axes_{shape.deep, shape.down, shape.across}, channels_(shape.channels) {
    inputs = {lowering.read(node.inputs[0], kStridedExact)};
    outputs = {lowering.write(node.outputs[0], kDense), lowering.write(node.outputs[1], kDense)};
    units = shape.output_pixels();
    const int64_t most_taps = shape.most_rows_inside() * std::min(shape.across.kernel, shape.across.input);
    scratch_bytes = (most_taps + 1) * static_cast<int64_t>(sizeof(Place)) + 2 * channels_ * kFloatBytes;
    cycles = static_cast<double>(units * channels_) * static_cast<double>(most_taps + 2);
  }

  void run(const Task& task) const override {
    const auto& [deep, down, across] = axes_;
    float* most = task.scratch_floats();
    auto* best = reinterpret_cast<int32_t*>(most + channels_);
    auto* places = reinterpret_cast<Place*>(best + channels_);
    const View& x = task.inputs[0];
    for (int64_t unit = task.units.begin; unit < task.units.end; ++unit) {
      const int64_t row = unit / across.output;
      const int64_t frame = row / down.output;
      const float* image = x.floats() + frame / deep.output * deep.input * down.input * across.input * x.stride;
      std::fill_n(best, channels_, 0);
      places[0] = {-1, -1};
      int32_t count = 0;
      for_each_tap(axes_, frame % deep.output, row % down.output, unit % across.output, [&](int64_t tap, int64_t cell) {
        if (count == 0) std::copy_n(image + cell * x.stride, channels_, most);
        places[count] = {cell, tap};
        take_greater(image + cell * x.stride, channels_, count++, most, best);
      });
      int64_t* cells = task.outputs[0].row_of<int64_t>(0) + unit * channels_;
      int64_t* taps = task.outputs[1].row_of<int64_t>(0) + unit * channels_;
      for (int64_t c = 0; c < channels_; ++c) {
        cells[c] = places[best[c]].cell;
        taps[c] = places[best[c]].tap;
      }
    }
  }

 private:
  struct Place {
    int64_t cell;
    int64_t tap;
  };

  WindowAxes axes_;
  int64_t channels_;
};

}  // namespace

[[gnu::cold]] bool lower_arg_pool(Lowering& lowering, const Node& node) {
  if (lowering.graph.dtype(node.inputs[0]) != DType::kFloat32) return false;
  const Pool& pool = node.op.as<ArgMaxPool>()->pool;
  const ConvShape shape = window_shape(pool.window, lowering.graph.shape(node.inputs[0]), pool.kernel);
  lowering.emit(std::make_unique<ArgPoolStep>(lowering, node, shape), node, "pool search");
  return true;
}

}  // namespace halfpixel::cpu
