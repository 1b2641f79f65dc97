#include "core/small_vector.hpp"

#include <gtest/gtest.h>

#include <numeric>

namespace halfpixel {
namespace {

using Small = SmallVector<int, 3>;

std::vector<int> counting(size_t count, int first) {
  std::vector<int> numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

// Each pair of lengths, on either side of what fits inline.
TEST(SmallVector, DoesWhatAVectorDoes) {
  for (size_t first = 0; first < 8; ++first) {
    for (size_t second = 0; second < 8; ++second) {
      std::vector<int> expected = counting(first, 0);
      const std::vector<int> other = counting(second, 100);
      Small source = expected;
      Small copied = other;
      copied = source;
      Small moved = other;
      moved = std::move(source);
      source = other;
      EXPECT_EQ(std::vector<int>(source), other);
      EXPECT_EQ(std::vector<int>(copied), expected);

      Small small = std::move(moved);
      small.insert(small.begin() + first / 2, other.begin(), other.end());
      expected.insert(expected.begin() + static_cast<ptrdiff_t>(first / 2), other.begin(), other.end());
      small.resize(first + 2, -1);
      expected.resize(first + 2, -1);
      small.push_back(small[0]);
      expected.push_back(expected[0]);
      EXPECT_EQ(std::vector<int>(small), expected);
    }
  }
}

}  // namespace
}  // namespace halfpixel
