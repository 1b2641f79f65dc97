#include "ops/indexed.hpp"

#include <algorithm>
#include <utility>

#include "core/cancellation.hpp"
#include "core/elements.hpp"
#include "core/error.hpp"
#include "ops/axes.hpp"
#include "ops/gather.hpp"
#include "ops/reshape.hpp"
#include "ops/strided_read.hpp"

namespace halfpixel {
namespace {

// The shape of what GatherElements reads.
Shape elements_shape(const Operands& in, int64_t axis) {
  in.expect_indices(1);
  const Shape& x = in.shape(0);
  const Shape& indices = in.shape(1);
  const size_t along = normalize_axis(axis, x.size());
  bool fits = indices.size() == x.size();
  for (size_t i = 0; fits && i < x.size(); ++i) fits = i == along || x[i] == kUnknown || indices[i] <= x[i];
  if (!fits) throw invalid("indices {} do not fit inside input {} on the axes other than {}", indices, x, along);
  return indices;
}

// The shape of what GatherND reads.
Shape slices_shape(const Operands& in, int64_t batch_axes) {
  in.expect_indices(1);
  const Shape& x = in.shape(0);
  const Shape& indices = in.shape(1);
  const auto batch = static_cast<size_t>(batch_axes);
  if (batch_axes < 0 || batch >= indices.size() || batch > x.size() ||
      !std::equal(x.begin(), x.begin() + batch, indices.begin(), compatible)) {
    throw invalid("input {} and indices {} do not share {} batch axes", x, indices, batch_axes);
  }
  if (indices.back() == kUnknown) {
    throw unsupported("the length of a row of indices depends on the data")
        .remedy("export the model with fixed shapes");
  }
  const size_t picked = batch + static_cast<size_t>(indices.back());
  if (picked > x.size()) throw invalid("indices {} name more axes than input {} has", indices, x);
  Shape shape = indices.slice(0, indices.size() - 1);
  shape.append(x.slice(picked, x.size()));
  return shape;
}

// Calls visit(place, position, count) for each run of `count` elements that the indices name: it starts at `place` in
// x, and at `position` in the gathered tensor or the updates.
template <class Visitor>
void for_each_element(const Operands& in, int64_t axis, const Visitor& visit) {
  const size_t along = normalize_axis(axis, in.rank(0));
  Shape strides = dense_strides(in.shape(0));
  const int64_t step = std::exchange(strides[along], 0);
  for_each_index(in.shape(1), [&](const Shape& index, int64_t position) {
    visit(dot(index, strides) + step * checked_index(in[1], position, in.shape(0)[along]), position, 1);
  });
}

template <class Visitor>
void for_each_slice(const Operands& in, size_t batch_axes, const Visitor& visit) {
  const Shape& x = in.shape(0);
  const int64_t k = in.shape(1).back();
  const int64_t rows = product(in.shape(1), 0, in.rank(1) - 1);
  const int64_t rows_per_batch = product(in.shape(1), batch_axes, in.rank(1) - 1);
  const int64_t count = product(x, batch_axes + k, x.size());
  Checkpoints checkpoints;
  for (int64_t row = 0; row < rows; ++row) {
    checkpoints.after(256);
    int64_t slice = row / rows_per_batch;
    for (int64_t i = 0; i < k; ++i) {
      const int64_t length = x[batch_axes + i];
      slice = slice * length + checked_index(in[1], row * k + i, length);
    }
    visit(slice * count, row * count, count);
  }
}

TensorType scatter_type(const Operands& in, const Shape& updated, ScatterUpdate update) {
  in.expect_same_dtype(0, 2);
  if (update != ScatterUpdate::kReplace && (in.dtype(0) == DType::kUint64 || in.dtype(0) == DType::kBool)) {
    throw unsupported("cannot combine updates of {}", in.dtype(0));
  }
  if (!std::ranges::equal(in.shape(2), updated, compatible)) {
    throw invalid("indices {} into {} need updates of shape {}, got {}", in.shape(1), in.shape(0), updated,
                  in.shape(2));
  }
  return in.type(0);
}

auto updater(ScatterUpdate update, const Tensor& updates, Tensor& out) {
  return [update, &updates, &out](int64_t place, int64_t position, int64_t count) {
    if (update == ScatterUpdate::kReplace) return copy_elements(updates, position, out, place, count);
    for (; count > 0; --count, ++place, ++position) {
      if (is_float(out.dtype())) {
        write_real(out, place, combine(update, read_real(out, place), read_real(updates, position)));
      } else {
        write_integer(out, place, combine(update, read_integer(out, place), read_integer(updates, position)));
      }
    }
  };
}

auto gatherer(const Tensor& x, Tensor& out) {
  return [&x, &out](int64_t place, int64_t position, int64_t count) { copy_elements(x, place, out, position, count); };
}

}  // namespace

TensorType GatherElements::infer(const Operands& in) const {
  in.expect_count(2);
  return {in.dtype(0), elements_shape(in, axis)};
}

void GatherElements::evaluate(const Operands& in, Tensor& out) const {
  for_each_element(in, axis, gatherer(in[0], out));
}

TensorType GatherND::infer(const Operands& in) const {
  in.expect_count(2);
  return {in.dtype(0), slices_shape(in, batch_axes)};
}

void GatherND::evaluate(const Operands& in, Tensor& out) const {
  for_each_slice(in, static_cast<size_t>(batch_axes), gatherer(in[0], out));
}

TensorType ScatterElements::infer(const Operands& in) const {
  in.expect_count(3);
  return scatter_type(in, elements_shape(in, axis), update);
}

void ScatterElements::evaluate(const Operands& in, Tensor& out) const {
  copy_tensor(in[0], out);
  for_each_element(in, axis, updater(update, in[2], out));
}

TensorType ScatterND::infer(const Operands& in) const {
  in.expect_count(3);
  return scatter_type(in, slices_shape(in, 0), update);
}

void ScatterND::evaluate(const Operands& in, Tensor& out) const {
  copy_tensor(in[0], out);
  for_each_slice(in, 0, updater(update, in[2], out));
}

}  // namespace halfpixel
