#include "formats/common/sequences.hpp"

#include "ops/axes.hpp"
#include "ops/gather.hpp"
#include "ops/indexed.hpp"
#include "ops/unique.hpp"

namespace halfpixel {

Var reverse_sequences(Var x, Var lengths, int64_t batch_axis, int64_t time_axis) {
  const int64_t batch = normalize_axes({batch_axis, time_axis}, x.rank())[0];
  expect_rank(*x.builder, lengths.id, "the lengths", 1, 1);
  const Var length = lengths.as(DType::kInt64).with_trailing_axes(x.rank() - 1 - batch);
  const Var step = positions(x, time_axis);
  return x.apply(GatherElements{time_axis}, {where(step < length, length - 1 - step, step).expanded({x.sizes()})});
}

Groups group_equal_slices(Var x, int64_t axis, bool sorted) {
  const std::vector<Var> found = x.moved(axis, 0).results(Unique{sorted});
  const Var firsts = found[1].sliced(0, x.ints({0}), found[0]);
  return {x.apply(Gather{axis}, {firsts}), firsts, found[2], found[3].sliced(0, x.ints({0}), found[0])};
}

Var fourier(Var x, int64_t axis, Fourier op) { return x.moved(axis, -2).apply(op).moved(-2, axis); }

}  // namespace halfpixel
