#include "ops/reduce_squares.hpp"

#include <algorithm>
#include <array>

#include "ops/axes.hpp"

namespace halfpixel {

TensorType ReduceSquares::infer(const Operands& in) const {
  in.expect_count(2, 1);
  in.require_float32(0);
  const std::array operands = {Operand{&in.type(0)}, Operand{&in.type(1), in.known(1) ? &in[1] : nullptr}};
  return reduce.infer(Operands(operands));
}

void ReduceSquares::evaluate(const Operands& in, Tensor& out) const {
  const Shape axes = normalize_axes(in.ints(1), in.rank(0));
  const Shape& shape = in.shape(0);
  const auto [first, last] = std::ranges::minmax(axes);
  const AroundAxis x = {product(shape, 0, first), product(shape, first, last + 1),
                        product(shape, last + 1, shape.size())};
  const std::span<const float> values = in[0].values<float>();
  const auto sum_line = [&](const Shape& index, int64_t position) {
    const float centre = in.has(kCentres) ? in[kCentres].values<float>()[position] : 0;
    double sum = 0;
    for (int64_t i = 0; i < x.length; ++i) {
      const float deviation = values[(index[0] * x.length + i) * x.inner + index[1]] - centre;
      sum += deviation * deviation;
    }
    if (reduce.kind == Reduce::Kind::kMean) sum /= static_cast<double>(x.length);
    out.values<float>()[position] = static_cast<float>(sum);
  };
  for_each_index({x.outer, x.inner}, sum_line, x.length);
}

}  // namespace halfpixel
