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

}  // namespace

float overlap(const Box& a, const Box& b) {
  const Box both = {std::max(a.x0, b.x0), std::max(a.y0, b.y0), std::min(a.x1, b.x1), std::min(a.y1, b.y1)};
  return both.has_area() ? area(both) / (area(a) + area(b) - area(both)) : 0;
}

std::span<Candidate> suppress(std::span<Candidate> candidates, const Suppression& rule) {
  std::ranges::sort(candidates, {}, [](const Candidate& c) { return std::tuple(-c.score, c.index, c.label); });
  // Those before `kept` are settled, and none of them suppresses one of those from there to `end`.
  size_t kept = 0;
  for (size_t end = candidates.size(); kept < std::min(end, rule.max_kept); ++kept) {
    Candidate& best = candidates[kept];
    WeightedBoxes cluster;
    cluster.add(best);
    size_t next = kept + 1;
    for (const Candidate& other : candidates.subspan(next, end - next)) {
      if (other.label == best.label && overlap(best.box, other.box) > rule.max_overlap) {
        cluster.add(other);
      } else {
        candidates[next++] = other;
      }
    }
    end = next;
    if (rule.blend && cluster.weight > 0) best.box = cluster.mean();
  }
  return candidates.first(kept);
}

}  // namespace halfpixel
