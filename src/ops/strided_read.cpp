#include "ops/strided_read.hpp"

#include <algorithm>
#include <cstring>

#include "ops/axes.hpp"

namespace halfpixel {
namespace {

template <size_t kBytes>
void copy_row(const std::byte* from, int64_t stride, std::byte* to, int64_t count) {
  constexpr auto kStep = static_cast<int64_t>(kBytes);
  constexpr int64_t kPiece = 1 << 20;
  for (int64_t first = 0; first < count; first += kPiece) {
    if (first > 0) checkpoint();
    const int64_t end = std::min(first + kPiece, count);
    if (stride == 1) {
      std::memcpy(to + first * kStep, from + first * kStep, static_cast<size_t>(end - first) * kBytes);
      continue;
    }
    for (int64_t i = first; i < end; ++i) std::memcpy(to + i * kStep, from + i * stride * kStep, kBytes);
  }
}

}  // namespace

StridedRead coalesce(const StridedRead& read) {
  StridedRead merged{{}, {}, read.offset};
  for (size_t axis = 0; axis < read.extents.size(); ++axis) {
    const int64_t extent = read.extents[axis];
    const int64_t stride = read.strides[axis];
    if (extent == 1) continue;
    if (!merged.extents.empty() && merged.strides.back() == extent * stride) {
      merged.extents.back() *= extent;
      merged.strides.back() = stride;
    } else {
      merged.extents.push_back(extent);
      merged.strides.push_back(stride);
    }
  }
  return merged.extents.empty() ? StridedRead{{1}, {1}, read.offset} : merged;
}

// Each axis of the second is a digit of a position in the first's result. It is cut where it spans several of that
// result's axes.
std::optional<StridedRead> compose(const StridedRead& first, const StridedRead& second) {
  StridedRead both{{}, {}, first.offset};
  const Shape dense = dense_strides(first.extents);
  for (size_t digit = 0; digit < second.extents.size(); ++digit) {
    const int64_t low = second.strides[digit];
    const int64_t high = low * second.extents[digit];
    for (size_t axis = 0; axis < dense.size(); ++axis) {
      const int64_t from = std::max(low, dense[axis]);
      const int64_t to = std::min(high, dense[axis] * first.extents[axis]);
      if (from >= to) continue;
      if (from % dense[axis] != 0 || from % low != 0 || to % from != 0 || both.extents.size() == kMaxRank) return {};
      both.extents.push_back(to / from);
      both.strides.push_back(from / dense[axis] * first.strides[axis]);
    }
  }
  return coalesce(both);
}

void copy_strided(const StridedRead& read, const Tensor& from, Tensor& to) {
  const StridedRead merged = coalesce(read);
  const auto bytes = static_cast<int64_t>(size_of(from.dtype()));
  const int64_t count = merged.extents.back();
  const int64_t stride = merged.strides.back();
  const auto copy = bytes == 1 ? copy_row<1> : bytes == 2 ? copy_row<2> : bytes == 4 ? copy_row<4> : copy_row<8>;
  for_each_index(
      merged.extents.slice(0, merged.extents.size() - 1),
      [&](const Shape& index, int64_t row) {
        copy(from.data() + (merged.offset + dot(index, merged.strides)) * bytes, stride,
             to.data() + row * count * bytes, count);
      },
      count);
}

void copy_elements(const Tensor& from, int64_t first, Tensor& to, int64_t position, int64_t count) {
  const auto bytes = static_cast<int64_t>(size_of(from.dtype()));
  std::memcpy(to.data() + position * bytes, from.data() + first * bytes, static_cast<size_t>(count * bytes));
}

}  // namespace halfpixel
