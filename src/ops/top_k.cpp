#include "ops/top_k.hpp"

#include <algorithm>
#include <ranges>

#include "core/cancellation.hpp"
#include "core/elements.hpp"
#include "core/error.hpp"
#include "ops/sorting.hpp"
#include "ops/strided_read.hpp"

namespace halfpixel {

std::vector<TensorType> TopK::infer(const Operands& in) {
  in.expect_count(2);
  in.expect_indices(1);
  in.expect_one_element(1);
  if (in.rank(0) == 0) throw invalid("needs an input with at least one axis");
  Shape shape = in.shape(0);
  const int64_t length = shape.back();
  shape.back() = kUnknown;
  if (in.known(1)) {
    const int64_t k = read_integer(in[1], 0);
    if (k < 0 || (length != kUnknown && k > length)) throw invalid("cannot take {} of {} elements", k, length);
    shape.back() = k;
  }
  return {{in.dtype(0), shape}, {DType::kInt64, shape}};
}

void TopK::evaluate(const Operands& in, std::span<Tensor> out) const {
  const Tensor& x = in[0];
  const auto length = static_cast<int32_t>(x.shape().back());
  const int64_t k = out[0].shape().back();
  const int64_t rows = static_cast<int64_t>(x.size()) / length;
  Checkpoints checkpoints;
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t first = row * length;
    checkpoints.after(length);
    const std::span<int64_t> best = out[1].values<int64_t>().subspan(row * k, k);
    const auto key = [&](int64_t i) { return sort_key(x.dtype(), x.data() + (first + i) * size_of(x.dtype())); };
    std::ranges::partial_sort_copy(std::views::iota(0, length), best, [&](int64_t i, int64_t j) {
      checkpoints.after(1);
      const uint64_t a = key(i);
      const uint64_t b = key(j);
      return a == b ? i < j : (a > b) == largest;
    });
    for (int64_t i = 0; i < k; ++i) copy_elements(x, first + best[i], out[0], row * k + i);
  }
}

}  // namespace halfpixel
