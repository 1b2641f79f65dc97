#include "ops/decode_boxes.hpp"

#include <cmath>

#include "core/error.hpp"

namespace halfpixel {

TensorType DecodeBoxes::infer(const Operands& in) const {
  in.expect_count(2);
  in.require_float32(0);
  in.require_float32(1);
  for (const float divisor : divisors) {
    if (!std::isfinite(divisor) || divisor == 0) throw invalid("cannot divide offsets by a scale of {}", divisor);
  }
  const Shape& offsets = in.shape(0);
  const Shape& anchors = in.shape(1);
  const auto differ = [](int64_t a, int64_t b) { return a != kUnknown && b != kUnknown && a != b; };
  if (offsets.size() != 3 || anchors.size() != 2 || (offsets[2] != kUnknown && offsets[2] < 4) ||
      differ(anchors[1], 4) || differ(offsets[1], anchors[0])) {
    throw invalid("needs offsets [B, N, 4 or more] and anchors [N, 4], got {} and {}", offsets, anchors);
  }
  return {DType::kFloat32, {offsets[0], offsets[1] == kUnknown ? anchors[0] : offsets[1], 4}};
}

void DecodeBoxes::evaluate(const Operands& in, Tensor& out) const {
  const Shape& shape = in.shape(0);
  const float* offsets = in[0].values<float>().data();
  float* corners = out.values<float>().data();
  for (int64_t image = 0; image < shape[0]; ++image) {
    const float* anchor = in[1].values<float>().data();
    for (int64_t box = 0; box < shape[1]; ++box, offsets += shape[2], anchor += 4, corners += 4) {
      for (const int axis : {0, 1}) {
        const double size = anchor[axis + 2];
        const auto centre = static_cast<float>(double{offsets[axis]} / divisors[axis] * size + anchor[axis]);
        const auto half = static_cast<float>(0.5 * std::exp(double{offsets[axis + 2]} / divisors[axis + 2]) * size);
        corners[axis] = centre - half;
        corners[axis + 2] = centre + half;
      }
    }
  }
}

}  // namespace halfpixel
