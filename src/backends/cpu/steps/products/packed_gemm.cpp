#include "backends/cpu/steps/products/packed_gemm.hpp"

#include <array>
#include <cstring>

#include "backends/cpu/steps/products/importance.hpp"
#include "ops/axes.hpp"

namespace halfpixel::cpu {
namespace {

// From [output][row][column][channel] to [output][row][line][column][plane of the line]. Where the last line has too
// few planes, the weights stand for zero.
Tensor in_planar_order(const Tensor& weights, const ProductLayer& layer, const GemmLines& lines) {
  const Shape shape = {layer.shape.outputs, layer.shape.window_rows(), layer.shape.across.kernel, layer.shape.channels};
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

PackArgs matrix_of(const Tensor& source, const ProductLayer& layer, const GemmLines& lines, int64_t group) {
  const int64_t first = group * layer.shape.group_outputs();
  return {.weights = source.data() + first * lines.depth.size() * size_of(source.dtype()),
          .output_step = layer.outputs_vary_fastest ? 1 : lines.depth.size(),
          .depth_step = layer.outputs_vary_fastest ? layer.shape.outputs : 1,
          .depth = lines.depth,
          .zero_points = layer.zero_points.empty() ? nullptr : &layer.zero_points[first],
          .flip = layer.flip()};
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
  Tensor packed = Tensor::uninitialized(DType::kUint8, {layer.shape.groups, layout.bytes()});
  for (int64_t group = 0; group < layer.shape.groups; ++group)
    layout.pack(matrix_of(source, layer, lines, group), size, packed.data() + group * layout.bytes());
  return packed;
}

Tensor pack_blocks(const Tensor& resident, const ProductLayer& layer, const PackedGemm& gemm, const Kernels& kernels) {
  const PackArgs source = matrix_of(resident, layer, {layer.shape, *kernels.gemm[0], false}, 0);
  const MatrixSource matrix = {resident.values<float>().data(), source.output_step, source.depth_step};
  return pack_block_floats(matrix, gemm.layout, gemm.block_channels(), kernels);
}

// The rows that could hold a layer's float32 weights in 16 bits. Small weights stay in the cache, where widening them
// would only cost time.
std::vector<const GemmKernel*> narrowing_rows(const ProductLayer& layer, const GemmLayout& layout,
                                              const Kernels& kernels) {
  constexpr int64_t kLeastBytes = 256 << 10;
  std::vector<const GemmKernel*> rows;
  if (&layout.kernel() != kernels.gemm[0] || layer.is_planar || layout.bytes() < kLeastBytes) return rows;
  for (const GemmKernel* const* row = kernels.gemm; *row != nullptr; ++row) {
    if ((*row)->narrow != nullptr) rows.push_back(*row);
  }
  return rows;
}

// Packs a panel at a time as float32, and narrows that. Nothing if a weight would change. A last byte is left spare.
Tensor pack_narrow(const Tensor& resident, const ProductLayer& layer, const PackedGemm& gemm, const GemmKernel& row) {
  // Ordinary float32 weights fail here, before anything is allocated.
  std::array<std::byte, 2 * kLineBytes> sample;
  if (!row.narrow(resident.values<float>().data(), std::ssize(sample) / row.word_bytes, sample.data())) return {};
  const GemmLayout& layout = gemm.layout;
  Tensor wide = Tensor::uninitialized(DType::kUint8, {layout.offset(1)});
  Tensor packed = Tensor::uninitialized(DType::kUint8, {layer.shape.groups * layout.on(row).bytes() + 1});
  std::byte* to = packed.data();
  for (int64_t group = 0; group < layer.shape.groups; ++group) {
    for (Interval slice = layout.slice_at(0); slice.size() > 0; slice = layout.slice_at(slice.end)) {
      for (int64_t panel = 0; panel < layout.count(); ++panel) {
        layout.pack(matrix_of(resident, layer, gemm.lines, group), kFloatBytes, slice, panel, wide.data());
        const int64_t count = (layout.offset(slice, panel + 1) - layout.offset(slice, panel)) / kFloatBytes;
        if (!row.narrow(reinterpret_cast<const float*>(wide.data()), count, to)) return {};
        to += count * row.word_bytes;
      }
    }
  }
  return packed;
}

}  // namespace

Tensor pack_block_floats(MatrixSource matrix, const GemmLayout& layout, const BlockChannels& channels,
                         const Kernels& kernels) {
  Tensor packed = Tensor::uninitialized(DType::kUint8, {layout.bytes()});
  Tensor wide = Tensor::uninitialized(DType::kFloat32, {channels.count, layout.first_output(1)});
  float* floats = wide.values<float>().data();
  for (int64_t panel = 0; panel < layout.count(); ++panel) {
    const Interval own = layout.outputs(panel);
    pack_panel(kernels, matrix, own, channels.count, floats);
    layout.kernel().scale_weights(floats, own.size(), channels, packed.data() + layout.offset(panel));
  }
  return packed;
}

GemmLines::GemmLines(const ConvShape& shape, const GemmKernel& kernel, bool is_planar, int64_t parts)
    : per_row(is_planar ? ceil_div(shape.channels, kernel.planes) : 1),
      pixel_elements(is_planar ? kernel.planes : shape.channels),
      runs_each(shape.across.dilation == 1 && shape.groups == 1 ? 1 : shape.across.kernel),
      depth{parts * shape.window_rows() * per_row * runs_each,
            shape.across.kernel / runs_each * pixel_elements / shape.groups} {
  if (kernel.scale_inputs == nullptr) return;
  pixel_elements = block_stride(shape.channels);
  depth = {1, block_depth(shape.channels)};
}

PackedGemm::PackedGemm(Lowering& lowering, const ProductLayer& layer, const GemmKernel& kernel)
    : is_planar(layer.is_planar),
      lines(layer.shape, kernel, layer.is_planar, layer.parts),
      layout(kernel, layer.shape.group_outputs(), lines.depth, lowering.machine.cache_bytes,
             layer.shape.is_pointwise() && layer.shape.groups == 1 ? GemmLayout::Slicing::kIfLarge
                                                                   : GemmLayout::Slicing::kNever),
      offsets(layout.word_offsets(lines.runs_each, layer.shape.across.dilation * lines.pixel_elements)),
      bias(layer.bias) {
  if (!layer.weights) return;
  const Kernels& kernels = lowering.machine.table_of(kernel);
  if (kernel.scale_weights != nullptr) importance = channel_importance(lowering.weights, layer);
  const std::vector<const GemmKernel*> rows = narrowing_rows(layer, layout, kernels);
  weights = lowering.weights.derive(layer.weights, layout.cache_key() + layer.cache_key(), [&](const Tensor& resident) {
    if (importance) return pack_blocks(resident, layer, *this, kernels);
    for (size_t i = 0; i < rows.size(); ++i) {
      Tensor narrow = pack_narrow(resident, layer, *this, *rows[i]);
      if (!narrow) continue;
      narrow.values<uint8_t>().back() = static_cast<uint8_t>(i);
      return narrow;
    }
    return pack(resident, layer, lines, layout);
  });
  // The weights may come from a cache folder, so they themselves say which row narrowed them.
  if (std::ssize(weights) < layer.shape.groups * layout.bytes())
    layout = layout.on(*rows.at(weights.values<uint8_t>().back()));
}

}  // namespace halfpixel::cpu
