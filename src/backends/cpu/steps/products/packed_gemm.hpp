// All that the GEMM driver needs of a layer and that no input size changes.
#pragma once

#include <vector>

#include "backends/cpu/steps/products/conv.hpp"
#include "backends/cpu/steps/products/panels.hpp"
#include "backends/cpu/steps/products/requantizer.hpp"

namespace halfpixel::cpu {

// The driver reads the input under a window as lines: one for each row of the window or, from an input whose channels
// come first, one for each row and each few planes. A window with depth has those of each frame in turn. Within a line,
// the taps' channels are consecutive unless the window is dilated or the channels are in groups. The weights are packed
// in the same order.
struct GemmLines {
  GemmLines(const ConvShape& shape, const GemmKernel& kernel, bool is_planar, int64_t parts = 1);

  int64_t per_row;
  int64_t pixel_elements;  // From one pixel of a line to the next.
  int64_t runs_each;
  GemmDepth depth;  // Of all the parts of the weights, one after the other.
};

struct PackedGemm {
  PackedGemm(Lowering& lowering, const ProductLayer& layer, const GemmKernel& kernel);

  bool is_planar;
  GemmLines lines;
  GemmLayout layout;             // Of one group.
  std::vector<int32_t> offsets;  // Of the words of one line.
  Tensor weights;                // False if they are fed.
  Tensor bias;                   // For sums of floats. There may be none.
  Tensor importance;             // For a row in block floating point.

  BlockChannels block_channels() const { return {std::ssize(importance), importance.values<float>().data()}; }
};

// For a row in block floating point.
Tensor pack_block_floats(MatrixSource matrix, const GemmLayout& layout, const BlockChannels& channels,
                         const Kernels& kernels);

// Adds the step that runs it. `requantizer` is null for sums of floats.
void lower_gemm(Lowering& lowering, const Node& node, const ConvShape& shape, std::shared_ptr<const PackedGemm> packed,
                std::shared_ptr<const Requantizer> requantizer);

}  // namespace halfpixel::cpu
