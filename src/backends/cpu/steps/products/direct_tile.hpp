#pragma once

#include "backends/cpu/steps/products/winograd_weights.hpp"

namespace halfpixel::cpu {

// Computes one tile of a 3x3 convolution by plain sums, where Winograd's method would be wrong.
//
// It is the matrix kernel with the roles exchanged: the tile's windows are packed into the lanes, and the weights are
// broadcast from where they lie. So it needs no second packed copy of them.
class DirectTile {
 public:
  DirectTile(const Machine& machine, const ConvShape& shape, const WinogradWeights& weights);

  int64_t scratch_floats() const { return pixels() * (depth_ + 2 * outputs_) + packed_floats(); }

  // Computes the first patch, which is given for each frame under the window. `rows` are the outputs for the first
  // `count` rows of its tile.
  void run(std::span<const WinogradPatches> frames, const Output* rows, int64_t count, float* scratch) const;

 private:
  int64_t pixels() const { return side_ * side_; }
  int64_t packed_floats() const { return panels_.padded_outputs() * depth_; }
  void copy_windows(std::span<const WinogradPatches> frames, float* to) const;

  const WinogradWeights& weights_;
  int64_t side_;
  int64_t outputs_;
  int64_t depth_;
  const Kernels& kernels_;
  PanelSplit panels_;  // Of the pixels.
};

}  // namespace halfpixel::cpu
