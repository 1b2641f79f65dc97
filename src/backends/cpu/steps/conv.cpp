#include "backends/cpu/steps/conv.hpp"

#include "backends/cpu/steps/steps.hpp"
#include "core/limits.hpp"
#include "ops/conv.hpp"

namespace halfpixel::cpu {

bool lower_conv(Lowering& lowering, const Node& node) {
  const Graph& graph = lowering.graph;
  const Conv& conv = *node.op.as<Conv>();
  const Shape& x = graph.shape(node.inputs[0]);
  const Tensor* weights = graph.constant(node.inputs[1]);
  const Tensor* bias = graph.constant(node.input(2));
  if (x.size() != 4 || weights == nullptr || (bias == nullptr && node.input(2) != kAbsent)) return false;
  const WindowAxes axes = slide_all(conv.window, x, spatial(weights->shape()));
  const ConvShape shape{x[0], axes[1], axes[2], x[3], weights->shape()[0], conv.groups};
  // Offsets into the padded rows under one output row are 32-bit.
  const auto padded_width = static_cast<double>(shape.across.source(shape.across.output - 1, shape.across.kernel));
  if (static_cast<double>(shape.down.span() * shape.channels) *
          (padded_width + static_cast<double>(shape.across.pad_begin)) >
      kMaxElements / 16.0)
    return false;

  const ConvOperands operands{node.inputs[0], *weights,
                              bias != nullptr ? *bias : Tensor(DType::kFloat32, {shape.outputs})};
  const bool is_depthwise = shape.groups == shape.channels && shape.groups == shape.outputs && shape.groups > 1;
  const bool is_winograd = winograd_pays(lowering.machine, shape);
  const auto make = is_depthwise ? make_depthwise_conv : is_winograd ? make_winograd_conv : make_dense_conv;
  std::unique_ptr<FusedStep> step = make(lowering, shape, operands);
  step->fuse(lowering, node);
  lowering.emit(std::move(step), node, is_depthwise ? "depthwise" : is_winograd ? "winograd" : "matrix");
  return true;
}

}  // namespace halfpixel::cpu
