#include "backends/cpu/steps/products/conv.hpp"

namespace halfpixel::cpu {
namespace {

// From [channel][tap] to [group][tap][channel], for groups of `lanes` channels.
Tensor pack_taps(const Tensor& weights, int64_t channels, int64_t taps, int64_t lanes) {
  Tensor packed(DType::kFloat32, {ceil_div(channels, lanes), taps, lanes});
  const float* from = weights.values<float>().data();
  for (int64_t channel = 0; channel < channels; ++channel) {
    float* to = packed.values<float>().data() + channel / lanes * taps * lanes + channel % lanes;
    for (int64_t tap = 0; tap < taps; ++tap) to[tap * lanes] = *from++;
  }
  return packed;
}

struct PackedTaps {
  Tensor weights;
  Tensor bias;
};

PackedTaps prepare(Lowering& lowering, const ProductLayer& layer, int64_t cells) {
  const int64_t lanes = cells * layer.format.channels_in_cell();
  const auto pack = [&](const Tensor& resident) {
    return layer.format.convert(pack_taps(resident, layer.shape.channels, layer.shape.taps(), lanes));
  };
  return {lowering.weights.derive(layer.weights, "taps" + key_part({lanes, cells}), pack), layer.bias_or_zeros()};
}

class DepthwiseConv final : public FusedStep {
 public:
  DepthwiseConv(Lowering& lowering, const Node& node, const ConvShape& shape)
      : FusedStep(product_format(lowering, node, shape)),
        shape_(shape),
        kernels_(format.kernels_for(lowering.machine, shape.channels)),
        packed_(lowering.once(node, [&] {
          return prepare(lowering, describe_float_layer(lowering, node, shape), kernels_.tap_channels);
        })) {
    inputs = {lowering.read(node.inputs[0], kStrided, format)};
    weight_bytes = static_cast<int64_t>(packed_->weights.byte_size());
    takes_pairs_ =
        kernels_.depthwise_pair != nullptr && shape.is_plain_3x3() && (shape.across.output > 4 || kernels_.lanes == 4);
    scratch_bytes = (shape.down.kernel + 1) * static_cast<int64_t>(sizeof(float*));
    cycles = static_cast<double>(shape.output_pixels() * ceil_div(format.cells(shape.channels), kernels_.lanes)) *
             (static_cast<double>(shape.taps()) / 2 + 3);
    open_output(lowering, node);
  }

  void run(const Task& task) const override {
    const auto pointers = reinterpret_cast<const float**>(task.scratch);
    ImageRow at(shape_.down, task.units.begin);
    for (int64_t y = task.units.begin, count = 0; y < task.units.end; y += count, at.advance(shape_.down, count)) {
      const int64_t in_image = at.in_image;
      Interval taps = taps_within(shape_.down, in_image, {0, shape_.down.input});
      const bool has_next = y + 1 < task.units.end && in_image + 1 < shape_.down.output;
      // A row has the same kernel whether or not it has a partner, so that its bits do not depend on where a task ends.
      const bool is_pairable = takes_pairs_ && taps.size() == 3;
      count = is_pairable && has_next && shape_.down.source(in_image, 3) < shape_.down.input ? 2 : 1;
      taps.end += count - 1;
      const DepthwiseArgs args{.input = window_rows(task.inputs[0], shape_.down, shape_.across, at, taps, pointers),
                               .weights = weights_ + taps.begin * shape_.across.kernel * kernels_.tap_channels,
                               .weights_step = shape_.taps() * kernels_.tap_channels,
                               .bias = bias_};
      if (is_pairable) {
        kernels_.depthwise_pair(args, output(task, {y, y + 1}), output(task, {y + count - 1, y + count}));
      } else {
        kernels_.depthwise(args, output(task, {y, y + 1}));
      }
      for (int64_t row = y; row < y + count; ++row) finish(task, {row, row + 1});
    }
  }

 private:
  Interval own_rows_needed(Interval rows) const override { return rows_under(shape_.down, rows); }

  ConvShape shape_;
  const Kernels& kernels_;
  std::shared_ptr<const PackedTaps> packed_;
  const float* weights_ = packed_->weights.values<float>().data();
  const float* bias_ = packed_->bias.values<float>().data();
  bool takes_pairs_;
};

}  // namespace

std::unique_ptr<Step> make_depthwise_conv(Lowering& lowering, const Node& node, const ConvShape& shape) {
  return std::make_unique<DepthwiseConv>(lowering, node, shape);
}

}  // namespace halfpixel::cpu
