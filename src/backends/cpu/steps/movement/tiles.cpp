#include "backends/cpu/steps/movement/tiles.hpp"

#include "core/integers.hpp"

namespace halfpixel::cpu {

int64_t count_tiles(std::span<const TileAxis> axes) {
  int64_t tiles = 1;
  for (const TileAxis& axis : axes) tiles *= ceil_div(axis.extent, axis.piece);
  return tiles;
}

std::vector<int32_t> take_line(TileAxes& axes, size_t first, int64_t most) {
  constexpr int64_t kLanes = 16;
  std::vector<int32_t> places = {0};
  while (true) {
    TileAxis& axis = axes.back();
    const int64_t inner = std::ssize(places);
    const int64_t fitting = std::max<int64_t>(most / inner, 1);
    // Pieces of whole vectors leave no lanes over.
    axis.piece = std::min(axis.extent, fitting > kLanes ? fitting / kLanes * kLanes : fitting);
    places.resize(inner * axis.piece);
    for (int64_t i = inner; i < std::ssize(places); ++i)
      places[i] = static_cast<int32_t>(places[i - inner] + axis.scattered);
    if (axis.piece < axis.extent || axes.size() == first + 1 || 2 * std::ssize(places) > most) return places;
    axes.pop_back();
  }
}

TileCursor::TileCursor(std::span<const TileAxis> axes, int64_t tile) : axes_(axes) {
  for (size_t axis = axes.size(); tile > 0 && axis-- > 0;) {
    const int64_t pieces = ceil_div(axes[axis].extent, axes[axis].piece);
    move(axis, tile % pieces * axes[axis].piece);
    tile /= pieces;
  }
}

void TileCursor::next() {
  for (size_t axis = axes_.size(); axis-- > 0;) {
    if (at_[axis] + axes_[axis].piece < axes_[axis].extent) return move(axis, axes_[axis].piece);
    if (at_[axis] > 0) move(axis, -at_[axis]);
  }
}

inline void TileCursor::move(size_t axis, int64_t distance) {
  at_[axis] += distance;
  scattered += distance * axes_[axis].scattered;
  dense += distance * axes_[axis].dense;
  index += distance * axes_[axis].index;
}

}  // namespace halfpixel::cpu
