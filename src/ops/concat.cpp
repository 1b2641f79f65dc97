#include "ops/concat.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "ops/axes.hpp"
#include "ops/strided_read.hpp"

namespace halfpixel {

TensorType Concat::infer(const Operands& in) const {
  in.expect_count(std::max<size_t>(in.size(), 1));
  Shape shape = in.shape(0);
  const size_t along = normalize_axis(axis, shape.size());
  for (size_t i = 1; i < in.size(); ++i) {
    in.expect_same_dtype(0, i);
    const Shape& next = in.shape(i);
    if (next.size() != shape.size())
      throw invalid("cannot join shapes {} and {}, of different ranks", in.shape(0), next);
    for (size_t other = 0; other < shape.size(); ++other) {
      if (other == along) continue;
      if (!compatible(shape[other], next[other])) {
        throw invalid("cannot join shapes {} and {} along axis {}", in.shape(0), next, along);
      }
      if (shape[other] == kUnknown) shape[other] = next[other];
    }
    shape[along] = shape[along] == kUnknown || next[along] == kUnknown ? kUnknown : shape[along] + next[along];
  }
  return {in.dtype(0), shape};
}

void Concat::evaluate(const Operands& in, Tensor& out) const {
  const size_t along = normalize_axis(axis, in.rank(0));
  const AroundAxis whole = around_axis(out.shape(), along);
  int64_t position = 0;
  for (int64_t outer = 0; outer < whole.outer; ++outer) {
    for (size_t i = 0; i < in.size(); ++i) {
      const int64_t count = in.shape(i)[along] * whole.inner;
      copy_elements(in[i], outer * count, out, position, count);
      position += count;
    }
  }
}

}  // namespace halfpixel
