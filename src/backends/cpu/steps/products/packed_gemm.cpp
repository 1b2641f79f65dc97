#include "backends/cpu/steps/products/packed_gemm.hpp"

#include <cstring>

#include "ops/axes.hpp"

namespace halfpixel::cpu {
namespace {

// From [output][row][column][channel] to [output][row][line][column][plane of the line]. Where the last line has too
// few planes, the weights stand for zero.
Tensor in_planar_order(const Tensor& weights, const ProductLayer& layer, const GemmLines& lines) {
  const Shape& shape = weights.shape();
  const auto size = static_cast<int64_t>(size_of(weights.dtype()));
  Tensor ordered =
      Tensor::uninitialized(weights.dtype(), {shape[0], shape[1], lines.per_row, shape[2], lines.pixel_elements});
  for_each_index(ordered.shape(), [&](const Shape& at, int64_t position) {
    const int64_t channel = at[2] * lines.pixel_elements + at[4];
    const int64_t source = ((at[0] * shape[1] + at[1]) * shape[2] + at[3]) * shape[3] + channel;
    std::byte* to = ordered.data() + position * size;
    if (channel < shape[3]) {
      std::memcpy(to, weights.data() + source * size, size);
    } else {
      std::memset(to, layer.zero_points.empty() ? 0 : layer.zero_points[at[0]] ^ layer.flip(), size);
    }
  });
  return ordered;
}

// As [output][part][depth]: signed bytes, which need no more centring.
Tensor in_two_parts(const Tensor& weights, const ProductLayer& layer) {
  const int64_t outputs = layer.shape.outputs;
  const int64_t depth = weights.shape().element_count() / outputs;
  Tensor parts = Tensor::uninitialized(DType::kInt8, {outputs, 2, depth});
  const auto* from = reinterpret_cast<const uint8_t*>(weights.data());
  int8_t* to = parts.values<int8_t>().data();
  for (int64_t n = 0; n < outputs; ++n, to += 2 * depth) {
    for (int64_t k = 0; k < depth; ++k) {
      const uint8_t stored = from[layer.outputs_vary_fastest ? k * outputs + n : n * depth + k];
      const int32_t centred = (stored ^ layer.flip()) - layer.zero_points[n];
      to[k] = static_cast<int8_t>(first_part(centred));
      to[depth + k] = static_cast<int8_t>(centred - first_part(centred));
    }
  }
  return parts;
}

Tensor pack(const Tensor& resident, const ProductLayer& layer, const GemmLines& lines, const GemmLayout& layout) {
  const Tensor source = layer.is_planar ? in_planar_order(resident, layer, lines) : resident;
  if (layer.parts == 2) {
    const ProductLayer split{.shape = layer.shape,
                             .weights = in_two_parts(source, layer),
                             .zero_points = std::vector<int32_t>(layer.shape.outputs, -INT8_MIN)};
    return pack(split.weights, split, lines, layout);
  }
  const auto size = static_cast<int64_t>(size_of(source.dtype()));
  const ConvShape& shape = layer.shape;
  Tensor packed = Tensor::uninitialized(DType::kUint8, {shape.groups, layout.bytes()});
  for (int64_t group = 0; group < shape.groups; ++group) {
    const int64_t first = group * shape.group_outputs();
    layout.pack({.weights = source.data() + first * lines.depth.size() * size,
                 .output_step = layer.outputs_vary_fastest ? 1 : lines.depth.size(),
                 .depth_step = layer.outputs_vary_fastest ? shape.outputs : 1,
                 .depth = lines.depth,
                 .zero_points = layer.zero_points.empty() ? nullptr : &layer.zero_points[first],
                 .flip = layer.flip()},
                size, packed.data() + group * layout.bytes());
  }
  return packed;
}

}  // namespace

GemmLines::GemmLines(const ConvShape& shape, const GemmKernel& kernel, bool is_planar, int64_t parts)
    : per_row(is_planar ? ceil_div(shape.channels, kernel.planes) : 1),
      pixel_elements(is_planar ? kernel.planes : shape.channels),
      runs_each(shape.across.dilation == 1 && shape.groups == 1 ? 1 : shape.across.kernel),
      depth{parts * shape.down.kernel * per_row * runs_each,
            shape.across.kernel / runs_each * pixel_elements / shape.groups} {}

PackedGemm::PackedGemm(Lowering& lowering, const ProductLayer& layer, const GemmKernel& kernel)
    : lines(layer.shape, kernel, layer.is_planar, layer.parts),
      layout(kernel, layer.shape.group_outputs(), lines.depth, lowering.machine.cache_bytes,
             layer.shape.is_pointwise() && layer.shape.groups == 1 ? GemmLayout::Slicing::kIfLarge
                                                                   : GemmLayout::Slicing::kNever),
      offsets(layout.word_offsets(lines.runs_each, layer.shape.across.dilation * lines.pixel_elements)),
      weights(lowering.weights.derive(layer.weights, layout.cache_key() + layer.cache_key(),
                                      [&](const Tensor& resident) { return pack(resident, layer, lines, layout); })),
      bias(layer.bias) {}

}  // namespace halfpixel::cpu
