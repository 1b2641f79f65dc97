#include "ops/non_zero.hpp"

#include <algorithm>
#include <cstring>

#include "core/integers.hpp"
#include "ops/axes.hpp"

namespace halfpixel {
namespace {

// Lists the positions of the true elements in a part of a row, and returns their number. Every position is written,
// and kept only if it counts, so there is no branch to miss. A word of false ones is passed over whole.
int64_t list_true(const std::byte* row, Interval part, int64_t* positions) {
  constexpr int64_t kWord = sizeof(uint64_t);
  int64_t count = 0;
  const auto list = [&](int64_t i) {
    positions[count] = i;
    count += row[i] != std::byte{} ? 1 : 0;
  };
  int64_t first = part.begin;
  for (; first + kWord <= part.end; first += kWord) {
    uint64_t word = 0;
    std::memcpy(&word, row + first, kWord);
    if (word == 0) continue;
#pragma GCC unroll 8
    for (int64_t i = 0; i < kWord; ++i) list(first + i);
  }
  for (; first < part.end; ++first) list(first);
  return count;
}

}  // namespace

std::vector<TensorType> NonZero::infer(const Operands& in) {
  in.expect_count(1);
  in.expect_dtype(0, DType::kBool);
  return {{DType::kInt64, {1}}, {DType::kInt64, {static_cast<int64_t>(in.rank(0)), in.shape(0).element_count()}}};
}

void NonZero::evaluate(const Operands& in, std::span<Tensor> out) {
  constexpr int64_t kPiece = 1 << 20;
  const Shape& shape = in.shape(0);
  const auto size = static_cast<int64_t>(in[0].size());
  int64_t& count = out[0].values<int64_t>()[0] = 0;
  if (shape.empty() && in[0].data()[0] != std::byte{}) count = 1;
  if (shape.empty() || size == 0) return;

  const size_t last = shape.size() - 1;
  const int64_t width = shape[last];
  int64_t* indices = out[1].values<int64_t>().data();
  const auto list_row = [&](const Shape& index, int64_t row) {
    for (int64_t first = 0; first < width; first += kPiece) {
      if (first > 0) checkpoint();
      const Interval part = {first, std::min(first + kPiece, width)};
      const int64_t found = list_true(in[0].data() + row * width, part, indices + last * size + count);
      for (size_t axis = 0; axis < last; ++axis) std::fill_n(indices + axis * size + count, found, index[axis]);
      count += found;
    }
  };
  for_each_index(shape.slice(0, last), list_row, width);
  for (size_t axis = 0; axis <= last; ++axis) std::fill_n(indices + axis * size + count, size - count, 0);
}

}  // namespace halfpixel
