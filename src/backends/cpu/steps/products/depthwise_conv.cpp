#include "backends/cpu/steps/products/fed_weights.hpp"
#include "core/memory.hpp"

namespace halfpixel::cpu {
namespace {

// From [channel][tap] to [group][tap][channel], for groups of `lanes` channels.
void pack_taps(const float* from, const ConvShape& shape, int64_t lanes, float* packed) {
  const int64_t taps = shape.taps();
  for (int64_t channel = 0; channel < shape.channels; ++channel) {
    float* to = packed + channel / lanes * taps * lanes + channel % lanes;
    for (int64_t tap = 0; tap < taps; ++tap) to[tap * lanes] = *from++;
  }
}

[[gnu::cold]] Port pack_fed_taps(Lowering& lowering, const Node& node, const ConvShape& shape, int64_t lanes) {
  const int64_t floats = round_up(shape.channels, lanes) * shape.taps();
  auto step = std::make_unique<PackingStep>(lowering, node);
  step->pack = [=](const Task& task) {
    std::fill_n(task.outputs[0].floats(), floats, 0.0F);
    pack_taps(task.inputs[0].floats(), shape, lanes, task.outputs[0].floats());
  };
  return emit_packing(lowering, node, std::move(step), floats * kFloatBytes);
}

struct PackedTaps {
  Tensor weights;  // False if they are fed.
  Tensor bias;
};

[[gnu::cold]] PackedTaps prepare(Lowering& lowering, const ProductLayer& layer, int64_t cells) {
  const ConvShape& shape = layer.shape;
  const int64_t lanes = cells * layer.format.channels_in_cell();
  const auto pack = [&](const Tensor& resident) {
    Tensor packed(DType::kFloat32, {ceil_div(shape.channels, lanes), shape.taps(), lanes});
    pack_taps(resident.values<float>().data(), shape, lanes, packed.values<float>().data());
    return layer.format.convert(packed);
  };
  if (!layer.weights) return {{}, layer.bias_or_zeros()};
  return {lowering.weights.derive(layer.weights, "taps" + key_part({lanes, cells}), pack), layer.bias_or_zeros()};
}

class DepthwiseConv final : public FusedStep {
 public:
  DepthwiseConv(Lowering& lowering, const Node& node, const ConvShape& shape)
      : FusedStep(product_format(lowering, node, shape)),
        shape_(shape),
        kernels_(format.kernels_for(lowering.machine, shape.channels)),
        packed_(once_unless_fed(lowering, node, [&] {
          return prepare(lowering, describe_float_layer(lowering, node, shape), kernels_.tap_channels);
        })) {
    // A row of zeros stands for padding between the rows of two frames, so their pixels must be as far apart as its.
    inputs = {lowering.read(node.inputs[0], needs_blank() ? kDense : kStrided, format)};
    inputs[0].is_by_rows = shape.strips_read_by_rows();
    if (weights_ == nullptr) inputs.push_back(pack_fed_taps(lowering, node, shape, kernels_.tap_channels));
    weight_bytes = round_up(format.cells(shape.channels), kernels_.tap_channels) * shape.taps() * kFloatBytes;
    takes_pairs_ = kernels_.depthwise_pair != nullptr && shape.is_plain_3x3() && !shape.mixes_frames() &&
                   (shape.across.output > 4 || kernels_.lanes == 4);
    blank_at_ = round_up((shape.window_rows() + 1) * static_cast<int64_t>(sizeof(float*)), kAlignment);
    scratch_bytes = blank_at_ + (needs_blank() ? shape.across.input * shape.channels * kFloatBytes : 0);
    cycles = static_cast<double>(shape.output_pixels() * ceil_div(format.cells(shape.channels), kernels_.lanes)) *
             (static_cast<double>(shape.taps()) / 2 + 3);
    open_output(lowering, node, shape.is_line);
  }

  void run(const Task& task) const override {
    const auto pointers = reinterpret_cast<const float**>(task.scratch);
    const auto* blank = reinterpret_cast<const float*>(task.scratch + blank_at_);
    const float* weights = weights_ != nullptr ? weights_ : task.inputs[1].floats();
    std::fill(task.scratch + blank_at_, task.scratch + scratch_bytes, std::byte{0});
    for (int64_t y = task.units.begin; y < task.units.end;) {
      const Strip at =
          shape_.strip({y, y + (shape_.is_line ? std::min(task.units.end - y, rows_together(task, y)) : 1)});
      Interval taps = needs_blank() ? Interval{0, shape_.down.kernel} : shape_.row_taps(at);
      const int64_t first_row = shape_.frame_taps(at).begin * shape_.down.kernel + taps.begin;
      // A row has the same kernel whether or not it has a partner, so that its bits do not depend on where a task ends.
      const bool is_pairable = takes_pairs_ && taps.size() == 3;
      const int64_t partners = is_pairable && y + 1 < task.units.end && has_partner(at.row) ? 1 : 0;
      taps.end += partners;
      const int64_t count = list_rows(task.inputs[0], shape_, at, taps, pointers, blank);
      const DepthwiseArgs args{.input = {pointers, count, task.inputs[0].stride, at.across},
                               .weights = weights + first_row * shape_.across.kernel * kernels_.tap_channels,
                               .weights_step = shape_.taps() * kernels_.tap_channels,
                               .bias = bias_};
      const Interval last = {at.rows.begin + partners, at.rows.end + partners};
      if (is_pairable) {
        kernels_.depthwise_pair(args, output(task, at.rows), output(task, last));
      } else {
        kernels_.depthwise(args, output(task, at.rows));
      }
      finish(task, at.rows);
      if (partners > 0) finish(task, last);
      y = last.end;
    }
  }

 private:
  Interval own_rows_needed(Interval rows) const override { return shape_.rows_needed(rows); }

  bool needs_blank() const { return shape_.deep.kernel > 1; }
  bool has_partner(int64_t row) const {
    return row + 1 < shape_.down.output && shape_.down.source(row, 3) < shape_.down.input;
  }

  ConvShape shape_;
  const Kernels& kernels_;
  std::shared_ptr<const PackedTaps> packed_;
  const float* weights_ = packed_->weights ? packed_->weights.values<float>().data() : nullptr;
  const float* bias_ = packed_->bias.values<float>().data();
  bool takes_pairs_;
  int64_t blank_at_;  // In the scratch memory.
};

}  // namespace

std::unique_ptr<Step> make_depthwise_conv(Lowering& lowering, const Node& node, const ConvShape& shape) {
  return std::make_unique<DepthwiseConv>(lowering, node, shape);
}

}  // namespace halfpixel::cpu
