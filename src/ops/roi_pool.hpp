#pragma once

#include "core/integers.hpp"
#include "ops/op.hpp"

namespace halfpixel {

// Rounds each box to whole pixels, both corners included, and cuts it into height x width bins, which reach outwards
// to whole pixels too. Each gives its largest value, or zero if it lies outside the image.
// (x [N, H, W, C], boxes [R, 5] as (image, x0, y0, x1, y1)) -> [R, height, width, C]
struct RoiPool {
  int64_t height = 1;
  int64_t width = 1;
  float scale = 1;  // From the boxes' units to pixels.

  static std::string_view name() { return "RoiPool"; }
  TensorType infer(const Operands& in) const;
  void evaluate(const Operands& in, Tensor& out) const;

  // One axis of one box. It stays in floats until it is clipped, so that any box will do, even one of NaNs.
  class Side {
   public:
    Side(float from, float to, int64_t bins, int64_t length);
    Interval bin(int64_t i) const;

   private:
    int64_t clip(float offset) const;

    float start_;
    float bin_length_;
    int64_t length_;
  };
  struct Region {
    int64_t image;
    Side down;
    Side across;
  };
  // Box i, in images of shape x. Throws Error if there is no such image.
  Region locate(const Shape& x, int64_t i, const float* boxes) const;
};

}  // namespace halfpixel
