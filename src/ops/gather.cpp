#include "ops/gather.hpp"

#include "core/elements.hpp"
#include "core/error.hpp"
#include "ops/axes.hpp"
#include "ops/strided_read.hpp"

namespace halfpixel {

void reject_index(int64_t index, int64_t length) {
  throw invalid("index {} is out of range for an axis of {}", index, length);
}

int64_t checked_index(const Tensor& indices, int64_t position, int64_t length) {
  return checked_index(read_integer(indices, position), length);
}

TensorType Gather::infer(const Operands& in) const {
  in.expect_count(2);
  in.expect_indices(1);
  const Shape& x = in.shape(0);
  const size_t along = normalize_axis(axis, x.size());
  Shape shape = x.slice(0, along);
  shape.append(in.shape(1));
  shape.append(x.slice(along + 1, x.size()));
  return {in.dtype(0), shape};
}

void Gather::evaluate(const Operands& in, Tensor& out) const {
  const AroundAxis x = around_axis(in.shape(0), normalize_axis(axis, in.rank(0)));
  for_each_index({x.outer, in.shape(1).element_count()}, [&](const Shape& index, int64_t position) {
    const int64_t slice = index[0] * x.length + checked_index(in[1], index[1], x.length);
    copy_elements(in[0], slice * x.inner, out, position * x.inner, x.inner);
  });
}

}  // namespace halfpixel
