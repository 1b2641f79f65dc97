// The pixel formats and strides that the command line never passes.
#include <gtest/gtest.h>

#include <vector>

#include "halfpixel/halfpixel.hpp"

namespace halfpixel {
namespace {

std::vector<float> planes(const ImageView& image) {
  const Tensor tensor = to_tensor(image, {"x", DType::kFloat32, {1, 3, 2, 2}, {}});
  return {tensor.values<float>().begin(), tensor.values<float>().end()};
}

TEST(ImageView, EveryFormatGivesTheSameColours) {
  using enum PixelFormat;
  const std::vector<float> expected = {1, 4, 7, 10, 2, 5, 8, 11, 3, 6, 9, 12};
  const struct {
    PixelFormat format;
    size_t stride;
    std::vector<uint8_t> bytes;
  } cases[] = {
      {kRgb, 0, {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}},
      {kBgr, 7, {3, 2, 1, 6, 5, 4, 99, 9, 8, 7, 12, 11, 10}},
      {kRgba, 0, {1, 2, 3, 0, 4, 5, 6, 99, 7, 8, 9, 99, 10, 11, 12, 99}},
      {kBgra, 8, {3, 2, 1, 0, 6, 5, 4, 99, 9, 8, 7, 99, 12, 11, 10, 99}},
  };
  for (const auto& [format, stride, bytes] : cases) EXPECT_EQ(planes({bytes.data(), 2, 2, stride, format}), expected);
  const uint8_t grey[] = {1, 2, 99, 3, 4};
  EXPECT_EQ(planes({grey, 2, 2, 3, kGrey}), (std::vector<float>{1, 2, 3, 4, 1, 2, 3, 4, 1, 2, 3, 4}));
}

TEST(ImageView, AnImpossibleViewIsRefused) {
  const uint8_t bytes[12] = {};
  EXPECT_THROW(planes({nullptr, 2, 2}), Error);
  EXPECT_THROW(planes({bytes, 0, 2}), Error);
  EXPECT_THROW(planes({bytes, 2, -2}), Error);
  EXPECT_THROW(planes({bytes, 2, 2, /*stride=*/2}), Error);
}

}  // namespace
}  // namespace halfpixel
