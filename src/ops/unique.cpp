#include "ops/unique.hpp"

#include <algorithm>
#include <compare>

#include "core/cancellation.hpp"
#include "core/error.hpp"
#include "ops/axes.hpp"
#include "ops/sorting.hpp"

namespace halfpixel {
namespace {

// The n slices in order, with keys that are equal only for equal slices. Equals keep their order.
std::span<const SortItem> sort_slices(const Tensor& x, int32_t n, int64_t length) {
  thread_local std::vector<SortItem> room;  // Kept, so that only a thread's first run allocates.
  room.resize(2 * static_cast<size_t>(n));
  const auto bytes = static_cast<int64_t>(size_of(x.dtype()));
  const auto key = [&](int64_t slice, int64_t i) {
    return sort_key(x.dtype(), x.data() + (slice * length + i) * bytes);
  };
  Checkpoints checkpoints;
  for (int32_t slice = 0; slice < n; ++slice) {
    checkpoints.after(1);
    room[slice] = {length > 0 ? key(slice, 0) : 0, slice};
  }
  if (length <= 1) return sort_by_key(room);

  // The first elements' keys settle most comparisons.
  const auto compare = [&](const SortItem& a, const SortItem& b) {
    std::strong_ordering order = a.key <=> b.key;
    for (int64_t i = 1; std::is_eq(order) && i < length; ++i) order = key(a.position, i) <=> key(b.position, i);
    checkpoints.after(length);
    return order;
  };
  const std::span<SortItem> items = std::span(room).first(n);
  std::ranges::sort(items, [&](const SortItem& a, const SortItem& b) {
    const std::strong_ordering order = compare(a, b);
    return std::is_eq(order) ? a.position < b.position : std::is_lt(order);
  });
  const std::span<SortItem> numbered = std::span(room).last(n);
  uint64_t number = 0;
  for (int32_t i = 0; i < n; ++i) {
    if (i > 0 && std::is_neq(compare(items[i - 1], items[i]))) ++number;
    numbered[i] = {number, items[i].position};
  }
  return numbered;
}

}  // namespace

std::vector<TensorType> Unique::infer(const Operands& in) {
  in.expect_count(1);
  if (in.rank(0) == 0) throw invalid("cannot take a scalar");
  const TensorType list{DType::kInt64, {in.shape(0)[0]}};
  return {{DType::kInt64, {1}}, list, list, list};
}

void Unique::evaluate(const Operands& in, std::span<Tensor> out) const {
  const int64_t length = product(in.shape(0), 1, in.rank(0));
  const std::span<int64_t> firsts = out[1].values<int64_t>();
  const std::span<int64_t> groups = out[2].values<int64_t>();
  const std::span<int64_t> sizes = out[3].values<int64_t>();

  // For a while `groups` holds the first slice that equals each, and `sizes` the group of each such slice.
  const std::span<const SortItem> slices = sort_slices(in[0], static_cast<int32_t>(groups.size()), length);
  std::ranges::fill(firsts, 0);
  int64_t count = 0;
  for (size_t i = 0; i < slices.size(); ++i) {
    if (i == 0 || slices[i].key != slices[i - 1].key) firsts[count++] = slices[i].position;
    groups[slices[i].position] = firsts[count - 1];
  }
  for (int64_t slice = 0, group = 0; !sorted && group < count; ++slice) {
    if (groups[slice] == slice) firsts[group++] = slice;
  }

  for (int64_t group = 0; group < count; ++group) sizes[firsts[group]] = group;
  for (int64_t& group : groups) group = sizes[group];
  std::ranges::fill(sizes, 0);
  for (const int64_t group : groups) ++sizes[group];
  out[0].values<int64_t>()[0] = count;
}

}  // namespace halfpixel
