#pragma once

#include "halfpixel/shape.hpp"

namespace halfpixel {

// Layouts, as sink_transposes means them, in which a reshape moves no data.
struct ReshapeLayouts {
  Shape input;
  Shape output;
};

// Those closest to the input's present layout, so that a channel shuffle or a depth-to-space that a file spells as
// reshape, transpose, reshape stays channels-last. The shapes are static, and have the same nonzero size.
ReshapeLayouts reshape_layouts(const Shape& from, const Shape& layout, const Shape& to);

}  // namespace halfpixel
