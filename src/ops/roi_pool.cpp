#include "ops/roi_pool.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/cancellation.hpp"
#include "core/error.hpp"
#include "core/integers.hpp"
#include "ops/axes.hpp"

namespace halfpixel {
namespace {

void pool_bin(const float* image, int64_t image_width, Interval rows, Interval columns, std::span<float> out) {
  const bool is_empty = rows.end <= rows.begin || columns.end <= columns.begin;
  std::ranges::fill(out, is_empty ? 0 : -std::numeric_limits<float>::infinity());
  Checkpoints checkpoints;
  for (int64_t y = rows.begin; y < rows.end; ++y) {
    checkpoints.after(columns.size() * std::ssize(out));
    for (int64_t x = columns.begin; x < columns.end; ++x) {
      const float* pixel = image + (y * image_width + x) * std::ssize(out);
      for (size_t c = 0; c < out.size(); ++c) out[c] = std::max(out[c], pixel[c]);
    }
  }
}

}  // namespace

RoiPool::Side::Side(float from, float to, int64_t bins, int64_t length)
    : start_(std::round(from)),
      bin_length_(std::max(std::round(to) - start_ + 1, 1.0F) / static_cast<float>(bins)),
      length_(length) {}

Interval RoiPool::Side::bin(int64_t i) const {
  return {clip(std::floor(static_cast<float>(i) * bin_length_)),
          clip(std::ceil(static_cast<float>(i + 1) * bin_length_))};
}

int64_t RoiPool::Side::clip(float offset) const {
  const double at = start_ + offset;
  return at > 0 ? static_cast<int64_t>(std::min(at, static_cast<double>(length_))) : 0;
}

RoiPool::Region RoiPool::locate(const Shape& x, int64_t i, const float* boxes) const {
  const float* box = boxes + i * 5;
  const bool is_in_an_image = box[0] >= 0 && box[0] < static_cast<double>(x[0]);
  if (!is_in_an_image) throw invalid("box {} is in image {}, but there are {}", i, box[0], x[0]);
  return {static_cast<int64_t>(box[0]), Side(box[2] * scale, box[4] * scale, height, x[1]),
          Side(box[1] * scale, box[3] * scale, width, x[2])};
}

TensorType RoiPool::infer(const Operands& in) const {
  in.expect_count(2);
  in.require_float32(0);
  in.require_float32(1);
  if (height < 1 || width < 1) throw invalid("cannot cut a box into {} by {} bins", height, width);
  if (in.rank(0) != 4 || in.rank(1) != 2 || !compatible(in.shape(1)[1], 5)) {
    throw invalid("needs images of rank 4 and boxes [R, 5], got {} and {}", in.shape(0), in.shape(1));
  }
  return {DType::kFloat32, {in.shape(1)[0], height, width, in.shape(0)[3]}};
}

void RoiPool::evaluate(const Operands& in, Tensor& out) const {
  const Shape& shape = in.shape(0);
  const auto channels = static_cast<size_t>(shape[3]);
  float* bin = out.values<float>().data();
  for (int64_t i = 0; i < out.shape()[0]; ++i) {
    checkpoint();
    const auto [number, down, across] = locate(shape, i, in[1].values<float>().data());
    const float* image = in[0].values<float>().data() + number * product(shape, 1, 4);
    for (int64_t row = 0; row < height; ++row) {
      for (int64_t column = 0; column < width; ++column, bin += channels) {
        pool_bin(image, shape[2], down.bin(row), across.bin(column), {bin, channels});
      }
    }
  }
}

}  // namespace halfpixel
