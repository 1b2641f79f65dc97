// Whether a convolution along a line uses Winograd's method, and its weights for that.
//
// F(4, r) makes a tile of 4 outputs of r taps from r + 3 products. A kernel of up to 5 taps is one such. A longer one
// is cut into parts of 4, which is the step from tile to tile. So each part reads terms that a later tile has anyway,
// and each term's GEMM sums over the parts. With a dilation d, a tile's outputs are d apart, and d tiles share a block
// of 4d.
#pragma once

#include <optional>
#include <vector>

#include "backends/cpu/steps/products/packed_gemm.hpp"

namespace halfpixel::cpu {

inline constexpr int64_t kLineTile = 4;

struct LineForm {
  explicit LineForm(int64_t kernel) : taps(kernel <= 5 ? kernel : kLineTile), parts(ceil_div(kernel, taps)) {}

  int64_t terms() const { return taps + kLineTile - 1; }

  int64_t taps;  // Of each part.
  int64_t parts;
};

struct LineWeights {
  // Its point is 1, so every output has it once, and the bias can be added to it.
  static constexpr int64_t kBiasTerm = 1;

  LineForm form;
  GemmLayout layout;  // Of one term's matrix.
  std::vector<int32_t> offsets;
  int64_t batch;               // How many tiles to compute at once.
  std::vector<float> forward;  // [term][input]
  std::vector<float> back;     // [output][term]
  Tensor terms;
  Tensor importance;                         // See WinogradScreen.
  std::shared_ptr<const PackedGemm> direct;  // For the tiles that the method would get wrong.

  double cycles(const ConvShape& shape) const;
};

// Nothing if the direct method is better.
std::optional<LineWeights> prepare_line_weights(Lowering& lowering, const Node& node, const ConvShape& shape);

bool suits_line_winograd(const ConvShape& shape);
// False unless the method suits the node, and is better than the direct one.
bool lower_line_winograd(Lowering& lowering, const Node& node, const ConvShape& shape);

}  // namespace halfpixel::cpu
