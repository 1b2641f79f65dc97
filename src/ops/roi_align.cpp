#include "ops/roi_align.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <optional>

#include "core/cancellation.hpp"
#include "core/elements.hpp"
#include "core/error.hpp"
#include "ops/axes.hpp"

namespace halfpixel {
namespace {

// Along a side of a bin. Where they are a pixel apart, those outside the image cost little.
constexpr int64_t kMaxGivenSamples = 256;
constexpr int64_t kMaxSamples = 1 << 16;

using Side = RoiAlign::Side;
using Taps = RoiAlign::Taps;

Side side(const RoiAlign& op, float from, float to, int64_t length, int64_t bins) {
  const float shift = op.half_pixel ? 0.5F : 0;
  const float start = from * op.scale - shift;
  const float extent = to * op.scale - shift - start;
  const float bin_length = (op.half_pixel ? extent : std::max(extent, 1.0F)) / static_cast<float>(bins);
  if (op.samples > 0) return {length, start, bin_length, op.samples};
  if (bin_length > kMaxSamples) {
    throw over_limit("a box runs from {} to {}, and the limit is {} pixels for each bin", from, to, kMaxSamples)
        .remedy("clip the boxes to the image");
  }
  return {length, start, bin_length, bin_length > 0 ? static_cast<int64_t>(std::ceil(bin_length)) : 0};
}

void pool_bin(RoiAlign::Pooling pooling, const float* image, const Side& down, int64_t row, const Side& across,
              int64_t column, std::span<float> out) {
  const bool averages = pooling == RoiAlign::Pooling::kAverage;
  const int64_t channels = std::ssize(out);
  std::ranges::fill(out, averages ? 0 : -std::numeric_limits<float>::infinity());
  int64_t inside = 0;
  Checkpoints checkpoints;
  for (int64_t i = 0; i < down.samples; ++i) {
    checkpoints.after(across.samples * channels);
    const std::optional<Taps> y = down.taps(row, i);
    for (int64_t j = 0; y && j < across.samples; ++j) {
      const std::optional<Taps> x = across.taps(column, j);
      if (!x) continue;
      ++inside;
      std::array<const float*, 4> p{};
      std::array<float, 4> w{};
      for (size_t k = 0; k < 4; ++k) {
        p[k] = image + (y->pixels[k / 2] * across.length + x->pixels[k % 2]) * channels;
        w[k] = y->weights[k / 2] * x->weights[k % 2];
      }
      for (int64_t c = 0; averages && c < channels; ++c) {
        out[c] += w[0] * p[0][c] + w[1] * p[1][c] + w[2] * p[2][c] + w[3] * p[3][c];
      }
      for (int64_t c = 0; !averages && c < channels; ++c) {
        out[c] = std::max({out[c], w[0] * p[0][c], w[1] * p[1][c], w[2] * p[2][c], w[3] * p[3][c]});
      }
    }
  }
  const int64_t all = std::max<int64_t>(down.samples * across.samples, 1);
  if (averages) {
    for (float& sum : out) sum /= static_cast<float>(all);
  } else if (inside < all) {
    for (float& largest : out) largest = std::max(largest, 0.0F);
  }
}

}  // namespace

std::optional<Taps> RoiAlign::Side::taps(int64_t bin, int64_t sample) const {
  const float at = start + static_cast<float>(bin) * bin_length +
                   (static_cast<float>(sample) + 0.5F) * bin_length / static_cast<float>(samples);
  if (length == 0 || !(at >= -1 && at <= static_cast<float>(length))) return std::nullopt;
  const int64_t low = std::min(static_cast<int64_t>(std::max(at, 0.0F)), length - 1);
  const float past = low == length - 1 ? 0 : std::max(at, 0.0F) - static_cast<float>(low);
  return Taps{{low, std::min(low + 1, length - 1)}, {1 - past, past}};
}

RoiAlign::Region RoiAlign::locate(const Shape& x, int64_t i, const float* boxes, int64_t image) const {
  if (image < 0 || image >= x[0]) throw invalid("box {} is in image {}, but there are {}", i, image, x[0]);
  const float* box = boxes + i * 4;
  const Side across = side(*this, box[0], box[2], x[2], width);
  return {image, side(*this, box[1], box[3], x[1], height), across};
}

TensorType RoiAlign::infer(const Operands& in) const {
  in.expect_count(3);
  in.require_float32(0);
  in.require_float32(1);
  in.expect_indices(2);
  if (height < 1 || width < 1) throw invalid("cannot cut a box into {} by {} bins", height, width);
  if (samples < 0) throw invalid("cannot take {} samples", samples);
  if (samples > kMaxGivenSamples) {
    throw over_limit("takes {} samples along a bin, and the limit is {}", samples, kMaxGivenSamples);
  }
  const Shape& boxes = in.shape(1);
  if (in.rank(0) != 4 || boxes.size() != 2 || in.rank(2) != 1 || !compatible(boxes[1], 4) ||
      !compatible(boxes[0], in.shape(2)[0])) {
    throw invalid("needs images of rank 4, boxes [R, 4] and image numbers [R], got {}, {} and {}", in.shape(0), boxes,
                  in.shape(2));
  }
  return {DType::kFloat32, {boxes[0], height, width, in.shape(0)[3]}};
}

void RoiAlign::evaluate(const Operands& in, Tensor& out) const {
  const Shape& shape = in.shape(0);
  const auto channels = static_cast<size_t>(shape[3]);
  float* bin = out.values<float>().data();
  for (int64_t i = 0; i < out.shape()[0]; ++i) {
    checkpoint();
    const auto [number, down, across] = locate(shape, i, in[1].values<float>().data(), read_integer(in[2], i));
    const float* image = in[0].values<float>().data() + number * product(shape, 1, 4);
    for (int64_t row = 0; row < height; ++row) {
      for (int64_t column = 0; column < width; ++column, bin += channels) {
        pool_bin(pooling, image, down, row, across, column, {bin, channels});
      }
    }
  }
}

}  // namespace halfpixel
