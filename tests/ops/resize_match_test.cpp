#include "ops/resize_match.hpp"

#include <gtest/gtest.h>

namespace halfpixel::test {
namespace {

TEST(ResizeSettings, TheLastOfEachKindHasWords) {
  const Resize op = {.axes = {1},
                     .transform = Resize::Transform::kRegion,
                     .step = Resize::Step::kFactorBesideSizes,
                     .tie = Resize::Tie::kNearHalfDown,
                     .arithmetic = Resize::Arithmetic::kRoundedFloat};
  EXPECT_EQ(describe_settings(op),
            (std::vector<std::string>{"filter nearest", "transform region", "step from the scale, despite the sizes",
                                      "arithmetic rounded", "rounding floor(x + 0.499)"}));
}

}  // namespace
}  // namespace halfpixel::test
