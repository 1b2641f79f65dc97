#include "backends/cpu/steps/products/direct_tile.hpp"

#include <algorithm>

namespace halfpixel::cpu {

DirectTile::DirectTile(const Machine& machine, const ConvShape& shape, const WinogradWeights& weights)
    : weights_(weights),
      side_(weights.side),
      outputs_(shape.outputs),
      depth_(shape.depth()),
      kernels_(machine.kernels_for(pixels())),
      panels_(pixels(), kernels_.lanes, kernels_.panel_vectors, 1, machine.cache_bytes) {}

// As [pixel][tap][frame][channel].
void DirectTile::copy_windows(std::span<const WinogradPatches> frames, float* to) const {
  for (int64_t i = 0; i < pixels() * 9; ++i) {
    const int64_t pixel = i / 9;
    const int64_t tap = i % 9;
    for (const WinogradPatches& patches : frames) {
      const float* row = patches.rows[pixel / side_ + tap / 3];
      const int64_t column = patches.first_column + pixel % side_ + tap % 3;
      const bool is_inside = row != nullptr && column >= 0 && column < patches.width;
      to = is_inside ? std::copy_n(row + column * patches.stride, patches.channels, to)
                     : std::fill_n(to, patches.channels, 0.0F);
    }
  }
}

void DirectTile::run(std::span<const WinogradPatches> frames, const Output* rows, int64_t count, float* scratch) const {
  float* packed = scratch;
  float* by_output = packed + packed_floats();
  float* by_pixel = by_output + outputs_ * pixels();
  float* windows = by_pixel + pixels() * outputs_;
  copy_windows(frames, windows);
  for (int64_t panel = 0; panel < panels_.count(); ++panel) {
    const Interval own = panels_.outputs(panel);
    pack_panel(kernels_, {windows, depth_, 1}, own, depth_, packed);
    kernels_.matrix(
        {.input = weights_.plain.values<float>().data(), .pixel_step = depth_, .steps = depth_, .weights = packed},
        {by_output + own.begin, pixels(), outputs_, own.size()});
  }
  kernels_.transpose({by_output, pixels()}, outputs_, {by_pixel, outputs_, pixels(), outputs_});
  const Kernels::BinaryKernel add = kernels_.binary(Binary::Kind::kAdd);
  for (int64_t y = 0; y < count; ++y)
    add({{by_pixel + y * side_ * outputs_, outputs_}}, {{weights_.bias.values<float>().data(), 0}}, rows[y]);
}

}  // namespace halfpixel::cpu
