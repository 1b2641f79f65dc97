// Convolutions over two spatial axes, and matrix products, by constant weights.
//
// Nearly all go through the one GEMM driver. Depthwise layers have no depth to multiply over, and Winograd's method
// wraps its GEMMs in transforms, so those have steps of their own. Each is made in two halves. Whatever no input size
// changes (the choice of kernel, the packed weights, biases and scales) is made once for the node. The step itself is
// made for each size, and only chooses blocks and opens ports.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "backends/cpu/steps/fused_step.hpp"
#include "ops/conv.hpp"

namespace halfpixel::cpu {

// A MatMul by a constant is one too: a single tap, on an image whose rows are the matrix's.
struct ConvShape {
  int64_t images = 1;
  WindowAxis down;
  WindowAxis across;
  int64_t channels = 0;
  int64_t outputs = 0;
  int64_t groups = 1;

  int64_t taps() const { return down.kernel * across.kernel; }
  int64_t depth() const { return taps() * channels / groups; }
  int64_t group_outputs() const { return outputs / groups; }
  int64_t output_pixels() const { return images * down.output * across.output; }
  bool is_depthwise() const { return groups > 1 && groups == channels && groups == outputs; }
  // With neither stride nor dilation.
  bool is_plain_3x3() const {
    return down.kernel == 3 && across.kernel == 3 && down.stride * down.dilation == 1 &&
           across.stride * across.dilation == 1;
  }
  // Output pixel i reads input pixel i alone.
  bool is_pointwise() const {
    return taps() == 1 && down.stride == 1 && across.stride == 1 && down.input == down.output &&
           across.input == across.output;
  }
  // The input, with its padding, under a row of output, and under this many.
  int64_t padded_width() const { return (across.output - 1) * across.stride + across.span(); }
  int64_t padded_rows(int64_t rows) const { return (rows - 1) * down.stride + down.span(); }
  // Whether a tap of one of this many rows of output falls on that row of the padded input.
  bool reads_row(int64_t rows, int64_t padded_row) const {
    if (down.dilation == 1 && down.stride <= down.kernel) return true;
    for (int64_t k = 0, rest = padded_row; k < down.kernel && rest >= 0; ++k, rest -= down.dilation) {
      if (rest % down.stride == 0 && rest / down.stride < rows) return true;
    }
    return false;
  }
  // The columns of that width which the image fills.
  Interval image_columns() const {
    return {std::min(across.pad_begin, padded_width()), std::min(across.pad_begin + across.input, padded_width())};
  }
};

// Nothing if the kernels cannot take it.
std::optional<ConvShape> conv_shape(const Conv& conv, const Shape& x, const Shape& weights);
// Likewise, for a Fused node whose head is a convolution or a matrix product by constant weights, of any type.
std::optional<ConvShape> product_shape(const Graph& graph, const Node& node);
// For each product of a batch, which of a's matrices and which of b's make it.
std::vector<std::pair<int64_t, int64_t>> matrix_pairs(const Graph& graph, const Node& node);
// The channels-first tensor of which x is the transpose, if there is one worth reading instead.
ValueId planar_source(const Graph& graph, const ConvShape& shape, ValueId x);

// Such a node as it is at every size.
struct ProductLayer {
  ConvShape shape;                    // The output's sizes that vary have nominal values. The input's are of no use.
  Tensor weights;                     // To be read only through the weight cache.
  bool outputs_vary_fastest = false;  // The weights are [depth, outputs] rather than [outputs, depth].
  bool is_planar = false;             // See planar_source().
  Tensor bias = {};                   // Of floats, if there is one.
  FloatFormat format = {};            // Of its sums and its bias.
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
// For a shape that suits. Null if the direct method is better.
std::unique_ptr<Step> make_winograd_conv(Lowering& lowering, const Node& node, const ConvShape& shape);
std::unique_ptr<Step> make_depthwise_conv(Lowering& lowering, const Node& node, const ConvShape& shape);
std::unique_ptr<Step> make_integer_depthwise(Lowering& lowering, const Node& node, const ConvShape& shape,
                                             const ProductLayer& layer, const GemmKernel& kernel,
                                             std::shared_ptr<const Requantizer> requantizer);

// A row of a window's output. Rows are counted through the whole batch, and this follows them without dividing.
struct ImageRow {
  ImageRow(const WindowAxis& down, int64_t row) : in_image(row) {
    if (row < down.output) return;
    in_image = row % down.output;
    top = row / down.output * down.input;
  }

  // No further than the top of the next image.
  void advance(const WindowAxis& down, int64_t rows) {
    in_image += rows;
    if (in_image < down.output) return;
    in_image = 0;
    top += down.input;
  }

  int64_t in_image;
  int64_t top = 0;  // The image's first row of input.
};

// The rows under it, into `pointers`, which has room for the kernel or the image, whichever is shorter.
inline WindowRows window_rows(const View& input, const WindowAxis& down, const WindowAxis& across, ImageRow row,
                              Interval taps, const float** pointers) {
  for (int64_t k = taps.begin; k < taps.end; ++k)
    pointers[k - taps.begin] = input.row(row.top + down.source(row.in_image, k));
  return {pointers, taps.size(), input.stride, across};
}

}  // namespace halfpixel::cpu
