// A nest of loops over elements, cut into tiles. A tile is one call of a kernel, and a step's unit.
//
// A kernel makes some rows of one line each. The line is a piece of the last axis, or of the last few, and the rows
// are a piece of one other. The remaining axes have pieces of one, and so only count tiles.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "halfpixel/shape.hpp"

namespace halfpixel::cpu {

struct TileAxis {
  int64_t extent = 1;
  // Strides, in elements.
  int64_t scattered = 0;  // Of the tensor that is read or written out of order.
  int64_t dense = 0;      // Of the one that the loops go through in order.
  int64_t index = 0;      // Of the indices, if there are any.
  int64_t piece = 1;
};
using TileAxes = std::vector<TileAxis>;

// A tile of this size repays a call, and leaves enough for threads to share.
inline constexpr int64_t kTileBytes = 16 << 10;

int64_t count_tiles(std::span<const TileAxis> axes);

// Makes a line of at most `most` cells from the last axes, but none before `first`: whole ones while they fit, which it
// removes, and then a piece of the next. Returns where each of its cells starts in the scattered tensor.
std::vector<int32_t> take_line(TileAxes& axes, size_t first, int64_t most);

// Goes through the tiles in order, from any one of them.
class TileCursor {
 public:
  TileCursor(std::span<const TileAxis> axes, int64_t tile);

  void next();
  // The tile's length on an axis: a piece, or what is left.
  int64_t size(size_t axis) const { return std::min(axes_[axis].piece, axes_[axis].extent - at_[axis]); }

  // Where it starts.
  int64_t scattered = 0;
  int64_t dense = 0;
  int64_t index = 0;

 private:
  void move(size_t axis, int64_t distance);

  std::span<const TileAxis> axes_;
  std::array<int64_t, kMaxRank + 4> at_{};
};

}  // namespace halfpixel::cpu
