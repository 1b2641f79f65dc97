#pragma once

#include <array>
#include <optional>

#include "ops/op.hpp"

namespace halfpixel {

// Cuts each box into height x width bins, and pools a grid of bilinear samples in each. Pixel i lies at coordinate i.
// A sample outside [-1, length] is zero, any other takes the nearest place in the image, and a bin with none is zero.
// (x [N, H, W, C], boxes [R, 4] as (x0, y0, x1, y1), the image of each [R]) -> [R, height, width, C]
struct RoiAlign {
  enum class Pooling {
    kAverage,
    kLargestTerm,  // Of the four weighted pixels of every sample, rather than of their sums.
  };

  int64_t height = 1;
  int64_t width = 1;
  float scale = 1;         // From the boxes' units to pixels.
  bool half_pixel = true;  // Corners then lose half a pixel. Otherwise a side is at least one pixel long.
  int64_t samples = 0;     // Along each side of a bin; 0 for its length in pixels, rounded up.
  Pooling pooling = Pooling::kAverage;

  static std::string_view name() { return "RoiAlign"; }
  TensorType infer(const Operands& in) const;
  void evaluate(const Operands& in, Tensor& out) const;

  struct Taps {
    std::array<int64_t, 2> pixels;
    std::array<float, 2> weights;
  };
  // One axis of one box.
  struct Side {
    int64_t length;  // Of the image.
    float start;
    float bin_length;
    int64_t samples;

    // Nothing for a sample outside the image.
    std::optional<Taps> taps(int64_t bin, int64_t sample) const;
  };
  struct Region {
    int64_t image;
    Side down;
    Side across;
  };
  // Box i, in images of shape x. Throws Error if there is no such image, or the box is too large.
  Region locate(const Shape& x, int64_t i, const float* boxes, int64_t image) const;
};

}  // namespace halfpixel
