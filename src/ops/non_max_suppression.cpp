#include "ops/non_max_suppression.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <tuple>

#include "core/cancellation.hpp"
#include "core/elements.hpp"
#include "core/error.hpp"
#include "ops/axes.hpp"

namespace halfpixel {
namespace {

using Form = NonMaxSuppression::Form;
using Order = NonMaxSuppression::Order;

// Of a known operand.
int64_t max_per_class(const NonMaxSuppression& op, const Operands& in) {
  const int64_t given = in.has(2) ? std::max<int64_t>(read_integer(in[2], 0), 0) : INT64_MAX;
  return std::min({given, op.max_considered, op.max_per_image});
}

Box corners(Form form, const float* row) {
  switch (form) {
    case Form::kCorners: break;
    case Form::kAnyCorners:
      return {std::min(row[0], row[2]), std::min(row[1], row[3]), std::max(row[0], row[2]), std::max(row[1], row[3])};
    case Form::kCentres: return {row[0] - row[2] / 2, row[1] - row[3] / 2, row[0] + row[2] / 2, row[1] + row[3] / 2};
  }
  return {row[0], row[1], row[2], row[3]};
}

// Calls visit(i) for each score above `floor`; a floor of NaN lets all numbers by. Few pass, so whole blocks are tried
// first, in a loop that compilers turn into vector code.
template <class Visitor>
void for_each_above(std::span<const float> scores, float floor, const Visitor& visit) {
  constexpr size_t kBlock = 32;
  for (size_t first = 0; first < scores.size(); first += kBlock) {
    const size_t length = std::min(kBlock, scores.size() - first);
    uint32_t below = 0;
    if (length == kBlock) {
#pragma GCC unroll 1
      for (size_t i = 0; i < kBlock; ++i) below += scores[first + i] <= floor ? 1 : 0;
    }
    if (below == kBlock) continue;
    uint32_t above = 0;  // A bit each, which spares a branch that could not be predicted.
    for (size_t i = 0; i < length; ++i) above |= (scores[first + i] <= floor ? 0U : 1U) << i;
    for (; above != 0; above &= above - 1) {
      const size_t i = first + std::countr_zero(above);
      if (!std::isnan(scores[i])) visit(static_cast<int32_t>(i));
    }
  }
}

bool precedes(Order order, const Candidate& a, const Candidate& b) {
  const auto key = [order](const Candidate& one) {
    return std::tuple(order == Order::kByScore ? 0 : one.label, order == Order::kByClassThenBox ? 0 : -one.score,
                      one.label, one.index);
  };
  return key(a) < key(b);
}

// Leaves one image's detections in `found`, in no order.
void select(const NonMaxSuppression& op, const Operands& in, int64_t image, OverlapSearch search,
            std::vector<Candidate>& found) {
  const int64_t classes = in.shape(1)[1];
  const int64_t count = in.shape(1)[2];
  const int64_t boxes_each = in.rank(0) == 4 ? classes : 1;
  const Suppression rule = {.max_overlap = in.has(3) ? in[3].values<float>()[0] : 0,
                            .max_kept = static_cast<size_t>(max_per_class(op, in)),
                            .edges = op.edges,
                            .max_considered = static_cast<size_t>(op.max_considered),
                            .tightening = op.tightening,
                            .search = search};
  found.clear();
  // Once there are enough, a box that is no better than them all matters no more: it could suppress only boxes that
  // are lower still.
  float floor = in.has(4) ? in[4].values<float>()[0] : std::numeric_limits<float>::quiet_NaN();
  for (int32_t label = 0; label < classes; ++label) {
    checkpoint();
    if (label == op.background) continue;
    const size_t settled = found.size();
    const float* boxes = &in[0].values<float>()[(image * count * boxes_each + label % boxes_each) * 4];
    const std::span<const float> scores = in[1].values<float>().subspan((image * classes + label) * count, count);
    for_each_above(scores, floor, [&](int32_t i) {
      found.push_back({corners(op.form, boxes + i * boxes_each * 4), scores[i], label, i});
    });
    const std::span<Candidate> fresh = std::span(found).subspan(settled);
    found.resize(settled + (op.decay ? decay(fresh, rule, *op.decay) : suppress(fresh, rule)).size());
    if (std::ssize(found) <= op.max_per_image) continue;
    std::ranges::nth_element(found, found.begin() + op.max_per_image - 1,
                             [](const Candidate& a, const Candidate& b) { return precedes(Order::kByScore, a, b); });
    found.resize(op.max_per_image);
    // Decay raises a negative score.
    if (!op.decay || found.back().score > 0) floor = std::fmax(floor, found.back().score);
  }
}

}  // namespace

std::vector<TensorType> NonMaxSuppression::infer(const Operands& in) const {
  in.expect_count(2, 3);
  for (const size_t i : {0, 1, 3, 4}) in.require_float32(i);
  for (const size_t i : {2, 3, 4}) in.expect_one_element(i);
  in.expect_indices(2);
  if (max_considered < 0 || max_per_image < 0) throw invalid("cannot keep a negative number of boxes");
  if (decay && in.has(2)) throw invalid("cannot limit each class where scores decay");
  const Shape& boxes = in.shape(0);
  const Shape& scores = in.shape(1);
  if (scores.size() != 3 || (boxes.size() != 3 && (boxes.size() != 4 || !compatible(boxes[2], scores[1]))) ||
      !compatible(boxes[0], scores[0]) || !compatible(boxes[1], scores[2]) || !compatible(boxes.back(), 4)) {
    throw invalid("needs boxes [B, N, 4] and scores [B, classes, N], got {} and {}", boxes, scores);
  }
  int64_t rows = kUnknown;
  if (scores.is_static() && in.known(2)) {
    rows = scores[0] * std::min(scores[1] * std::min(scores[2], max_per_class(*this, in)), max_per_image);
  }
  std::vector<TensorType> types = {{DType::kInt64, {scores[0]}}, {DType::kInt64, {rows, 3}}};
  if (lists_boxes) types.push_back({DType::kFloat32, {rows, 6}});
  return types;
}

void NonMaxSuppression::evaluate(const Operands& in, std::span<Tensor> out, OverlapSearch search) const {
  for (Tensor& table : out) std::ranges::fill_n(table.data(), static_cast<ptrdiff_t>(table.byte_size()), std::byte{});
  if (out[1].size() == 0) return;
  const Shape& scores = in.shape(1);
  thread_local std::vector<Candidate> found;  // Kept, so that only a thread's first run allocates.
  found.reserve(out[1].shape()[0] / scores[0] + scores[2]);
  int64_t* position = out[1].values<int64_t>().data();
  float* detection = lists_boxes ? out[2].values<float>().data() : nullptr;
  for (int64_t image = 0; image < scores[0]; ++image) {
    select(*this, in, image, search, found);
    const auto in_order = [&](const Candidate& a, const Candidate& b) { return precedes(order, a, b); };
    if (!std::ranges::is_sorted(found, in_order)) std::ranges::sort(found, in_order);
    out[0].values<int64_t>()[image] = std::ssize(found);
    for (const auto& [box, score, label, index] : found) {
      position = std::ranges::copy(std::array<int64_t, 3>{image, label, index}, position).out;
      if (!lists_boxes) continue;
      const std::array row = {static_cast<float>(label), score, box.x0, box.y0, box.x1, box.y1};
      detection = std::ranges::copy(row, detection).out;
    }
  }
}

}  // namespace halfpixel
