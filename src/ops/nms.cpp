#include "ops/nms.hpp"

#include <algorithm>
#include <tuple>

namespace halfpixel {
namespace {

float area(const Box& box) { return (box.x1 - box.x0) * (box.y1 - box.y0); }

struct WeightedBoxes {
  Box sum;
  float weight = 0;

  void add(const Candidate& candidate) {
    const Box& box = candidate.box;
    const float w = candidate.score;
    sum = {sum.x0 + w * box.x0, sum.y0 + w * box.y0, sum.x1 + w * box.x1, sum.y1 + w * box.y1};
    weight += w;
  }
  Box mean() const { return {sum.x0 / weight, sum.y0 / weight, sum.x1 / weight, sum.y1 / weight}; }
};

bool ranks_before(const Candidate& a, const Candidate& b) {
  return a.score != b.score ? a.score > b.score : std::tie(a.index, a.label) < std::tie(b.index, b.label);
}

bool suppresses(const Candidate& better, const Candidate& other, const Suppression& rule) {
  return other.label == better.label && overlap(better.box, other.box) > rule.max_overlap;
}

// Few of thousands are wanted, so they come off a heap. It lies backwards, and so gives up its places from the front.
size_t keep_best(std::span<Candidate> candidates, const Suppression& rule) {
  const auto ranks_after = [](const Candidate& a, const Candidate& b) { return ranks_before(b, a); };
  std::make_heap(candidates.rbegin(), candidates.rend(), ranks_after);
  size_t kept = 0;
  for (auto end = candidates.rend(); end != candidates.rbegin() && kept < rule.max_kept;) {
    std::pop_heap(candidates.rbegin(), end, ranks_after);
    const Candidate next = *--end;
    const auto suppresses_next = [&](const Candidate& better) { return suppresses(better, next, rule); };
    if (std::ranges::none_of(candidates.first(kept), suppresses_next)) candidates[kept++] = next;
  }
  return kept;
}

size_t blend_best(std::span<Candidate> candidates, const Suppression& rule) {
  std::ranges::sort(candidates, ranks_before);
  // Those before `kept` are settled, and none of them suppresses one of those from there to `end`.
  size_t kept = 0;
  for (size_t end = candidates.size(); kept < std::min(end, rule.max_kept); ++kept) {
    Candidate& best = candidates[kept];
    WeightedBoxes cluster;
    cluster.add(best);
    size_t next = kept + 1;
    for (const Candidate& other : candidates.subspan(next, end - next)) {
      if (suppresses(best, other, rule)) {
        cluster.add(other);
      } else {
        candidates[next++] = other;
      }
    }
    end = next;
    if (cluster.weight > 0) best.box = cluster.mean();
  }
  return kept;
}

}  // namespace

float overlap(const Box& a, const Box& b) {
  const Box both = {std::max(a.x0, b.x0), std::max(a.y0, b.y0), std::min(a.x1, b.x1), std::min(a.y1, b.y1)};
  return both.has_area() ? area(both) / (area(a) + area(b) - area(both)) : 0;
}

std::span<Candidate> suppress(std::span<Candidate> candidates, const Suppression& rule) {
  return candidates.first(rule.blend ? blend_best(candidates, rule) : keep_best(candidates, rule));
}

}  // namespace halfpixel
