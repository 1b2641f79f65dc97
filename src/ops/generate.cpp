#include "ops/generate.hpp"

#include <algorithm>
#include <cmath>

#include "core/elements.hpp"
#include "core/error.hpp"
#include "core/limits.hpp"

namespace halfpixel {

TensorType ShapeOf::infer(const Operands& in) {
  in.expect_count(1);
  return {DType::kInt64, {static_cast<int64_t>(in.rank(0))}};
}

void ShapeOf::evaluate(const Operands& in, Tensor& out) {
  std::ranges::copy(in.shape(0), out.values<int64_t>().begin());
}

TensorType Range::infer(const Operands& in) {
  in.expect_count(3);
  for (size_t i = 0; i < 3; ++i) {
    in.expect_same_dtype(0, i);
    in.expect_one_element(i);
  }
  if (!in.known(0) || !in.known(1) || !in.known(2)) return {in.dtype(0), {kUnknown}};
  const double steps = (read_real(in[1], 0) - read_real(in[0], 0)) / read_real(in[2], 0);
  if (!std::isfinite(steps)) throw invalid("needs finite bounds and a step that is not 0");
  const double count = std::ceil(in.dtype(0) == DType::kFloat32 ? static_cast<float>(steps) : steps);
  if (count > kMaxElements) throw over_limit("makes {} elements, and the limit is {}", count, kMaxElements);
  return {in.dtype(0), {static_cast<int64_t>(std::max(count, 0.0))}};
}

void Range::evaluate(const Operands& in, Tensor& out) {
  for (int64_t i = 0; i < static_cast<int64_t>(out.size()); ++i) {
    if (is_float(out.dtype())) {
      write_real(out, i, read_real(in[0], 0) + static_cast<double>(i) * read_real(in[2], 0));
    } else {
      const auto offset = static_cast<uint64_t>(i) * static_cast<uint64_t>(read_integer(in[2], 0));
      write_integer(out, i, static_cast<int64_t>(static_cast<uint64_t>(read_integer(in[0], 0)) + offset));
    }
  }
}

}  // namespace halfpixel
