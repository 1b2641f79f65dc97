#include "ops/nms.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <vector>

namespace halfpixel {
namespace {

std::vector<int32_t> survivors(std::vector<Candidate> candidates, const Suppression& rule) {
  std::vector<int32_t> indices;
  for (const Candidate& kept : suppress(candidates, rule)) indices.push_back(kept.index);
  return indices;
}

TEST(Nms, OverlapIsIntersectionOverUnion) {
  EXPECT_FLOAT_EQ(overlap({0, 0, 2, 2}, {1, 1, 4, 3}), 1.0F / 9);
  EXPECT_EQ(overlap({0, 0, 1, 1}, {2, 2, 3, 3}), 0);
  EXPECT_EQ(overlap({1, 1, 1, 1}, {1, 1, 1, 1}), 0);
  EXPECT_EQ(overlap({0, 0, 3, 3}, {2, 2, 1, 1}), 0);
}

TEST(Nms, ASuppressedBoxSuppressesNoOther) {
  // Each overlaps the next by exactly a half, and the one after by a fifth.
  const std::vector<Candidate> chain = {
      {{2, 0, 5, 1}, 0.7F, 0, 0}, {{1, 0, 4, 1}, 0.8F, 0, 1}, {{0, 0, 3, 1}, 0.9F, 0, 2}};
  EXPECT_EQ(survivors(chain, {.max_overlap = 0.4F}), (std::vector{2, 0}));
  EXPECT_EQ(survivors(chain, {.max_overlap = 0.5F}), (std::vector{2, 1, 0}));
  EXPECT_EQ(survivors(chain, {.max_overlap = 0.5F, .max_kept = 2}), (std::vector{2, 1}));
  EXPECT_TRUE(survivors({}, {}).empty());
}

TEST(Nms, TiesGoToTheLowerIndexAndLabelsStayApart) {
  const Box box = {0, 0, 1, 1};
  EXPECT_EQ(survivors({{box, 0.5F, 0, 7}, {box, 0.5F, 1, 5}, {box, 0.5F, 0, 3}}, {}), (std::vector{3, 5}));
}

// So many are sorted by radix, unless few are wanted.
TEST(Nms, ManyBoxesApartComeBestFirst) {
  std::vector<Candidate> apart;
  std::vector<int32_t> expected;
  for (int32_t i = 0; i < 200; ++i) {
    const auto x = static_cast<float>(2 * i);
    apart.push_back({{x, 0, x + 1, 1}, static_cast<float>(i * 37 % 23 - 11) / 7, 0, i});
    expected.push_back(i);
  }
  std::ranges::stable_sort(expected, std::greater(), [&](int32_t i) { return apart[i].score; });
  EXPECT_EQ(survivors(apart, {}), expected);
  expected.resize(5);
  EXPECT_EQ(survivors(apart, {.max_kept = 5}), expected);
}

}  // namespace
}  // namespace halfpixel
