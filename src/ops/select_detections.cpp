#include "ops/select_detections.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <tuple>

#include "core/error.hpp"
#include "ops/nms.hpp"

namespace halfpixel {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

// One image's part of the operands.
struct Proposals {
  int32_t count;
  const float* corners;
  const float* scores;  // From the first class on.
  int64_t columns;

  Box box(int64_t i) const { return {corners[4 * i], corners[4 * i + 1], corners[4 * i + 2], corners[4 * i + 3]}; }
  const float* scores_of(int64_t i) const { return scores + i * columns; }
};

// And of the results.
struct Table {
  float* corners;
  float* classes;
  float* scores;

  void write(int64_t row, const Candidate& found) const {
    std::ranges::copy(std::array{found.box.x0, found.box.y0, found.box.x1, found.box.y1}, corners + 4 * row);
    classes[row] = static_cast<float>(found.label);
    scores[row] = found.score;
  }
};

// Passes over NaNs. This reads every score of the model, and compilers leave a plain loop of it scalar.
float greatest(const float* values, int32_t count) {
  using Four [[gnu::vector_size(16)]] = float;
  Four lanes = {-kInfinity, -kInfinity, -kInfinity, -kInfinity};
  int32_t i = 0;
  for (; count - i >= 4; i += 4) {
    Four next;
    std::memcpy(&next, values + i, sizeof(next));
    lanes = next > lanes ? next : lanes;
  }
  float best = std::max({lanes[0], lanes[1], lanes[2], lanes[3]});
  for (; i < count; ++i) best = std::max(best, values[i]);
  return best;
}

bool ranks_before(const Candidate& a, const Candidate& b) {
  return std::tuple(-a.score, a.label, a.index) < std::tuple(-b.score, b.label, b.index);
}

// Each of these returns the number of detections. `work` starts empty.
size_t select_together(const SelectDetections& op, const Proposals& in, std::vector<Candidate>& work,
                       const Table& out) {
  work.reserve(static_cast<size_t>(in.count) + op.classes);
  for (int32_t i = 0; i < in.count; ++i) {
    const float best = greatest(in.scores_of(i), op.classes);
    if (best >= op.min_score) work.push_back({in.box(i), best, 0, i});
  }
  const size_t kept = suppress(work, {op.max_overlap, static_cast<size_t>(op.max_detections)}).size();
  for (size_t detection = 0; detection < kept; ++detection) {
    work.resize(kept);
    const Candidate found = work[detection];
    const float* scores = in.scores_of(found.index);
    for (int32_t label = 0; label < op.classes; ++label) {
      if (!std::isnan(scores[label])) work.push_back({found.box, scores[label], label, found.index});
    }
    const std::span<Candidate> labels = std::span(work).subspan(kept);
    const int64_t rows = std::min<int64_t>(op.rows_per_detection, std::ssize(labels));
    std::ranges::partial_sort(labels, labels.begin() + rows, ranks_before);
    const int64_t first = static_cast<int64_t>(detection) * op.rows_per_detection;
    for (int64_t row = 0; row < rows; ++row) out.write(first + row, labels[row]);
  }
  return kept;
}

size_t select_separately(const SelectDetections& op, const Proposals& in, std::vector<Candidate>& work,
                         const Table& out) {
  const auto most = static_cast<size_t>(op.max_detections);
  const Suppression rule = {op.max_overlap, std::min<size_t>(most, op.max_per_class)};
  work.reserve(in.count + std::min(most, static_cast<size_t>(in.count) * op.classes));
  // `work` holds the best so far. Once there are enough, a box below them all matters no more: it could suppress only
  // boxes that are lower still.
  float floor = op.min_score;
  for (int32_t label = 0; label < op.classes; ++label) {
    const size_t settled = work.size();
    for (int32_t i = 0; i < in.count; ++i) {
      if (const float score = in.scores_of(i)[label]; score >= floor) work.push_back({in.box(i), score, label, i});
    }
    work.resize(settled + suppress(std::span(work).subspan(settled), rule).size());
    if (work.size() <= most) continue;
    std::ranges::nth_element(work, work.begin() + op.max_detections - 1, ranks_before);
    work.resize(most);
    floor = work.back().score;
  }
  std::ranges::sort(work, ranks_before);
  for (int64_t row = 0; row < std::ssize(work); ++row) out.write(row, work[row]);
  return work.size();
}

}  // namespace

std::vector<TensorType> SelectDetections::infer(const Operands& in) const {
  in.expect_count(2);
  in.require_float32(0);
  in.require_float32(1);
  if (classes < 1) throw invalid("needs at least one class, got {}", classes);
  if (max_detections < 0) throw invalid("cannot keep {} detections", max_detections);
  if (max_per_class < 1) throw invalid("cannot keep {} detections of each class", max_per_class);
  if (rows_per_detection < 1) throw invalid("cannot list {} classes for each detection", rows_per_detection);
  const Shape& boxes = in.shape(0);
  const Shape& scores = in.shape(1);
  const auto differ = [](int64_t a, int64_t b) { return a != kUnknown && b != kUnknown && a != b; };
  if (boxes.size() != 3 || scores.size() != 3 || differ(boxes[0], scores[0]) || differ(boxes[1], scores[1]) ||
      differ(boxes[2], 4) || (differ(scores[2], classes) && differ(scores[2], int64_t{classes} + 1))) {
    throw invalid("needs boxes [B, N, 4] and scores [B, N, {} or {}], got {} and {}", classes, int64_t{classes} + 1,
                  boxes, scores);
  }
  const int64_t batch = boxes[0] == kUnknown ? scores[0] : boxes[0];
  const int64_t rows = int64_t{max_detections} * rows_per_detection;
  const TensorType column = {DType::kFloat32, {batch, rows}};
  return {{DType::kFloat32, {batch, rows, 4}}, column, column, {DType::kFloat32, {batch}}};
}

void SelectDetections::evaluate(const Operands& in, std::span<Tensor> out) const {
  thread_local std::vector<Candidate> work;  // Kept, so that only a thread's first run allocates.
  for (Tensor& result : out) std::ranges::fill(result.values<float>(), 0.0F);
  const int64_t count = in.shape(1)[1];
  const int64_t columns = in.shape(1)[2];
  const int64_t rows = out[1].shape()[1];
  if (count == 0 || rows == 0) return;
  for (int64_t image = 0; image < in.shape(1)[0]; ++image) {
    const Proposals proposals = {static_cast<int32_t>(count), &in[0].values<float>()[image * count * 4],
                                 &in[1].values<float>()[image * count * columns + columns - classes], columns};
    const Table table = {&out[0].values<float>()[image * rows * 4], &out[1].values<float>()[image * rows],
                         &out[2].values<float>()[image * rows]};
    work.clear();
    const auto select = competition == Classes::kTogether ? select_together : select_separately;
    out[3].values<float>()[image] = static_cast<float>(select(*this, proposals, work, table));
  }
}

}  // namespace halfpixel
