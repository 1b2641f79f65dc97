#include "ops/nms.hpp"

#include <gtest/gtest.h>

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

}  // namespace
}  // namespace halfpixel
