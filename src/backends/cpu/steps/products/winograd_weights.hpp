// Whether a 3x3 convolution uses Winograd's method, on which tiles, and its weights for them.
//
// Tiles of 4x4 take a quarter of the multiplications and four times the weights. Tiles of 2x2 take 4/9 and 16/9, which
// suits deep layers on small maps. One form serves every input size, so it is chosen for the layer's nominal size, and
// the memory for the forms of all layers comes out of one budget.
#pragma once

#include <optional>
#include <vector>

#include "backends/cpu/steps/products/conv.hpp"
#include "backends/cpu/steps/products/panels.hpp"

namespace halfpixel::cpu {

inline constexpr int64_t kMaxWinogradBatch = 72;  // In tiles.
inline constexpr int64_t kMaxWinogradFrames = 7;

// A window with depth is a 3x3 one on the channels of all the frames under it, side by side.
inline int64_t stacked_channels(const ConvShape& shape) { return shape.deep.kernel * shape.channels; }

// One way to cut a layer of one size into tiles, and what it costs.
struct WinogradTiling {
  WinogradTiling(const Machine& machine, const ConvShape& shape, int64_t tile_side, const GemmLayout& term);

  int64_t side;
  int64_t terms;
  int64_t down;
  int64_t across;
  bool weights_stay;
  int64_t batch;
  double cycles;
};

struct WinogradWeights {
  int64_t side;
  GemmLayout layout;  // Of one term's matrix.
  std::vector<int32_t> offsets;
  Tensor terms;
  Tensor importance;  // See WinogradScreen.
  Tensor plain;       // As [output][tap][stacked channel], for DirectTile.
  Tensor bias;
  FloatFormat format = {};  // For float16 there is no `importance` and no `plain`.

  bool has_blocks() const { return layout.kernel().scale_inputs != nullptr; }
};

// Nothing if the direct method is better.
std::optional<WinogradWeights> prepare_winograd(Lowering& lowering, const Node& node, const ConvShape& shape);

}  // namespace halfpixel::cpu
