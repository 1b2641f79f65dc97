// Convolutions, and matrix products by constant weights.
//
// Nearly all go through the one GEMM driver. Depthwise layers have no depth to multiply over, and Winograd's method
// wraps its GEMMs in transforms, so those have steps of their own. Each is made in two halves. Whatever no input size
// changes (the choice of kernel, the packed weights, biases and scales) is made once for the node. The step itself is
// made for each size, and only chooses blocks and opens ports. Weights that the model computes are packed in each
// run instead (see fed_weights.hpp).
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "backends/cpu/steps/fused_step.hpp"
#include "backends/cpu/steps/products/conv_shape.hpp"
#include "ops/conv.hpp"

namespace halfpixel::cpu {

// For a convolution, or a matrix product by constant weights, of any type. Nothing if the kernels cannot take it.
std::optional<ConvShape> product_shape(const Graph& graph, const Node& node);
inline bool has_constant_weights(const Node& node) {
  return as_fused(node.op) != nullptr && as_fused(node.op)->has_constant_weights;
}
// As Lowering::once. The shape of weights that are fed may vary, so nothing is kept for those.
template <class Make>
auto once_unless_fed(Lowering& lowering, const Node& node, const Make& make) {
  return has_constant_weights(node) ? lowering.once(node, make) : std::make_shared<const decltype(make())>(make());
}
// For each product of a batch, which of a's matrices and which of b's make it.
std::vector<std::pair<int64_t, int64_t>> matrix_pairs(const Graph& graph, const Node& node);
// Whether each product is of one row, by a matrix that WideKernels::lone_row can read where it lies.
bool is_lone_row(const Lowering& lowering, ValueId a, ValueId b);
// The channels-first tensor of which x is the transpose, if there is one worth reading instead.
ValueId planar_source(const Graph& graph, const ConvShape& shape, ValueId x);

// Such a node as it is at every size.
struct ProductLayer {
  ConvShape shape;                    // The output's sizes that vary have nominal values. The input's are of no use.
  Tensor weights;                     // To be read only through the weight cache. False if they are fed.
  bool outputs_vary_fastest = false;  // The weights are [depth, outputs] rather than [outputs, depth].
  bool is_planar = false;             // See planar_source().
  Tensor bias = {};                   // Of floats, if there is one.
  FloatFormat format = {};            // Of its sums and its bias.
  bool reads_halves = false;          // Its input is made in float16.
  bool may_round = false;             // Its products may be of 16 bits.
  // For integers: a byte b of output n is packed as (b ^ flip()) - zero_points[n].
  std::vector<int32_t> zero_points = {};
  // With 2, each weight is the sum of two bytes, which both meet the same input. See first_part().
  int64_t parts = 1;

  uint8_t flip() const { return weights.dtype() == DType::kInt8 ? 128 : 0; }
  bool has_one_zero_point() const;
  Tensor bias_or_zeros() const { return bias ? bias : Tensor(DType::kFloat32, {format.cells(shape.outputs)}); }
  // For the weight cache: all that the meaning of the weights depends on.
  std::string cache_key() const;
};
constexpr int32_t first_part(int32_t weight) { return std::clamp<int32_t>(weight, INT8_MIN, INT8_MAX); }
// All but the zero points, the parts and the rounding.
ProductLayer describe_layer(const Graph& graph, const Node& node, const ConvShape& shape);
// The same for floats, with whether it may round, and in its format.
ProductLayer describe_float_layer(Lowering& lowering, const Node& node, const ConvShape& shape);

// Float16 if the node may use it, and its shape and weights suit.
FloatFormat product_format(Lowering& lowering, const Node& node, const ConvShape& shape);
// Whether it is one of a model's last products, and cheap enough to keep in float32.
bool is_small_head(const Lowering& lowering, const Node& node, const ProductLayer& layer);

class Requantizer;

const GemmKernel& choose_float_kernel(const Machine& machine, const ProductLayer& layer);
bool suits_winograd(const ConvShape& shape);
// False unless the method suits the node, and is better than the direct one.
bool lower_winograd(Lowering& lowering, const Node& node, const ConvShape& shape);
// False unless it is a first layer that may round, and is faster so.
bool lower_image_conv(Lowering& lowering, const Node& node, const ConvShape& shape);
std::unique_ptr<Step> make_depthwise_conv(Lowering& lowering, const Node& node, const ConvShape& shape);
std::unique_ptr<Step> make_integer_depthwise(Lowering& lowering, const Node& node, const ConvShape& shape,
                                             const ProductLayer& layer, const GemmKernel& kernel,
                                             std::shared_ptr<const Requantizer> requantizer);

}  // namespace halfpixel::cpu
