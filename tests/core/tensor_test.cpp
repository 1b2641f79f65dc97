#include "halfpixel/tensor.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "core/text.hpp"
#include "halfpixel/error.hpp"

namespace halfpixel {
namespace {

template <class T>
std::vector<T> elements(const Tensor& tensor) {
  return {tensor.values<T>().begin(), tensor.values<T>().end()};
}

TEST(Tensor, EveryFiniteHalfWidensByTheDefinitionAndNarrowsBack) {
  std::vector<Float16> halves;
  for (uint16_t bits = 0; bits < 0x7C00; ++bits) halves.push_back({bits});
  const Tensor wide = Tensor::from({0x7C00}, halves).cast(DType::kFloat32);
  const Tensor narrow = wide.cast(DType::kFloat16);
  for (int bits = 0; bits < 0x7C00; ++bits) {
    const int exponent = bits / 1024;
    ASSERT_EQ(wide.values<float>()[bits],
              std::ldexp(bits % 1024 + (exponent > 0 ? 1024 : 0), std::max(exponent, 1) - 25));
    ASSERT_EQ(narrow.values<Float16>()[bits].bits, bits);
  }
}

TEST(Tensor, NarrowsTiesToEvenAndOverflowsToInfinity) {
  const Tensor rounded =
      Tensor::from<float>({4}, {2049, 2051, 65519, -65520}).cast(DType::kFloat16).cast(DType::kFloat32);
  EXPECT_EQ(elements<float>(rounded), (std::vector<float>{2048, 2052, 65504, -std::numeric_limits<float>::infinity()}));
}

TEST(Tensor, FloatsTruncateAndSaturate) {
  const Tensor floats = Tensor::from<float>({5}, {-1.9F, 1.9F, 1e20F, -1e20F, std::nanf("")});
  EXPECT_EQ(elements<int32_t>(floats.cast(DType::kInt32)), (std::vector<int32_t>{-1, 1, INT32_MAX, INT32_MIN, 0}));
}

TEST(Tensor, RefusesWhatItCannotHold) {
  EXPECT_THROW(Tensor(DType::kFloat32, {-1, 3}), Error);
  EXPECT_THROW(Tensor(DType::kFloat32, {1 << 20, 1 << 20, 0}), Error);
  EXPECT_THROW(Tensor::from<float>({3}, {1, 2}), Error);
  EXPECT_THROW(Tensor(DType::kFloat32, {2}).values<int32_t>(), Error);
  EXPECT_THROW(Shape::filled(kMaxRank + 1, 1), Error);
}

TEST(Text, QuotedNamesHoldNoControlCodes) { EXPECT_EQ(quote("a\x1b[2J\"\n"), R"("a\x1b[2J\"\n")"); }

}  // namespace
}  // namespace halfpixel
