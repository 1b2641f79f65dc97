#include "ops/nms.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <tuple>
#include <utility>
#include <vector>

#include "core/cancellation.hpp"
#include "ops/sorting.hpp"

namespace halfpixel {
namespace {

// Every box is measured against all the better ones, which is most of a detector's work after its network. So the
// measure is written once, for a number or for four at a time.
using Floats [[gnu::vector_size(16)]] = float;
using Integers [[gnu::vector_size(16)]] = int32_t;
constexpr size_t kLanes = 4;

float extra_length(Edges edges) { return edges == Edges::kPixels ? 1 : 0; }

Measured<float> measured(const Box& box, Edges edges) {
  const float extra = extra_length(edges);
  const bool is_inside_out = box.x1 < box.x0 || box.y1 < box.y0;
  return {box.x0, box.y0, box.x1, box.y1, is_inside_out ? 0 : (box.x1 - box.x0 + extra) * (box.y1 - box.y0 + extra)};
}

Measured<Floats> in_every_lane(const Measured<float>& box) {
  const auto all = [](float x) { return Floats{x, x, x, x}; };
  return {all(box.x0), all(box.y0), all(box.x1), all(box.y1), all(box.area)};
}

// Each passes over a NaN in `b`.
template <class T>
T least(T a, T b) {
  return b < a ? b : a;
}
template <class T>
T greatest(T a, T b) {
  return b > a ? b : a;
}

template <class T>
inline T overlap_of(const Measured<T>& a, const Measured<T>& b, Edges edges) {
  const T width = least(a.x1, b.x1) - greatest(a.x0, b.x0);
  const T height = least(a.y1, b.y1) - greatest(a.y0, b.y0);
  const T both = (width + extra_length(edges)) * (height + extra_length(edges));
  const T share = both / (a.area + b.area - both);
  if (edges == Edges::kOpen) return ((width > 0) & (height > 0)) ? share : T{};
  return ((b.x0 > a.x1) | (b.x1 < a.x0) | (b.y0 > a.y1) | (b.y1 < a.y0)) ? T{} : share;
}

template <class T>
auto is_too_much(T share, const Suppression& rule) {
  return rule.edges == Edges::kOpen ? share > rule.max_overlap : !(share <= rule.max_overlap);
}

template <class Vector, class T>
Vector four_of(const std::array<T, BoxGroup::kSize>& values, size_t first) {
  Vector four;
  std::memcpy(&four, &values[first], sizeof four);
  return four;
}

inline Measured<Floats> four_of(const BoxGroup& group, size_t i) {
  const auto& [x0, y0, x1, y1, area] = group.boxes;
  return {four_of<Floats>(x0, i), four_of<Floats>(y0, i), four_of<Floats>(x1, i), four_of<Floats>(y1, i),
          four_of<Floats>(area, i)};
}

// The boxes that came before.
class Betters {
 public:
  // Each thread keeps one, so that a run allocates only if it has more boxes than any before.
  static Betters& cleared() {
    constexpr size_t kUsualGroups = 64;
    thread_local Betters own;
    own.groups_.reserve(kUsualGroups);
    own.groups_.clear();
    own.count_ = 0;
    return own;
  }

  size_t count() const { return count_; }
  const BoxGroup& group_of(size_t box) const { return groups_[box / BoxGroup::kSize]; }

  void add(const Measured<float>& box, int32_t label, float most_overlap = 0) {
    const size_t lane = count_++ % BoxGroup::kSize;
    if (lane == 0) groups_.emplace_back().labels.fill(-1);
    BoxGroup& group = groups_.back();
    group.boxes.x0[lane] = box.x0;
    group.boxes.y0[lane] = box.y0;
    group.boxes.x1[lane] = box.x1;
    group.boxes.y1[lane] = box.y1;
    group.boxes.area[lane] = box.area;
    group.labels[lane] = label;
    group.most_overlap[lane] = most_overlap;
  }

  bool suppress(const Measured<float>& box, int32_t label, const Suppression& rule) const {
    if (rule.search != nullptr) return rule.search(groups_, box, label, rule);
    const Measured<Floats> copies = in_every_lane(box);
    for (size_t first = 0; first < count_; first += kLanes) {
      const BoxGroup& group = group_of(first);
      const size_t i = first % BoxGroup::kSize;
      const Integers hits = is_too_much(overlap_of(four_of(group, i), copies, rule.edges), rule) &
                            (four_of<Integers>(group.labels, i) == label);
      const auto [low, high] = std::bit_cast<std::array<uint64_t, 2>>(hits);
      if ((low | high) != 0) return true;
    }
    return false;
  }

 private:
  std::vector<BoxGroup> groups_;
  size_t count_ = 0;
};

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
  return other.label == better.label && is_too_much(overlap(better.box, other.box, rule.edges), rule);
}

// Where most candidates will be looked at, a radix sort is several times quicker than a heap. It keeps the order of
// equal scores, so they must come in the order that breaks ties. Returns whether it sorted them.
bool sort_if_quicker(std::span<Candidate> candidates, const Suppression& rule) {
  constexpr size_t kFewest = 48;
  constexpr size_t kMost = 8192;
  constexpr size_t kSeenForEachKept = 8;
  thread_local std::vector<SortItem> room;
  room.reserve(2 * kMost);
  const size_t count = candidates.size();
  const auto tie_breaker = [](const Candidate& one) { return std::pair(one.index, one.label); };
  if (count < kFewest || count > kMost || std::min(rule.max_kept, rule.max_considered) < count / kSeenForEachKept ||
      !std::ranges::is_sorted(candidates, {}, tie_breaker)) {
    return false;
  }
  room.resize(2 * count);
  for (size_t i = 0; i < count; ++i) {
    const auto* score = reinterpret_cast<const std::byte*>(&candidates[i].score);
    room[i] = {~sort_key(DType::kFloat32, score), static_cast<int32_t>(i)};
  }
  // Each cycle of the permutation is followed once, and its places are marked as filled.
  const std::span<SortItem> order = sort_by_key(room);
  for (int32_t start = 0; start < std::ssize(order); ++start) {
    const Candidate first = candidates[start];
    int32_t place = start;
    while (order[place].position != start) {
      candidates[place] = candidates[order[place].position];
      place = std::exchange(order[place].position, place);
    }
    candidates[place] = first;
    order[place].position = place;
  }
  return true;
}

// If few of thousands are wanted, they come off a heap. It lies backwards, and so gives up its places from the front.
size_t keep_best(std::span<Candidate> candidates, Suppression rule) {
  const auto ranks_after = [](const Candidate& a, const Candidate& b) { return ranks_before(b, a); };
  const bool is_sorted = sort_if_quicker(candidates, rule);
  if (!is_sorted) std::make_heap(candidates.rbegin(), candidates.rend(), ranks_after);
  Betters& betters = Betters::cleared();
  size_t kept = 0;
  const auto unseen = candidates.rend() - static_cast<ptrdiff_t>(std::min(candidates.size(), rule.max_considered));
  Checkpoints checkpoints;
  for (auto end = candidates.rend(); end != unseen && kept < rule.max_kept;) {
    checkpoints.after(static_cast<int64_t>(kept));
    if (!is_sorted) std::pop_heap(candidates.rbegin(), end, ranks_after);
    const Candidate next = *--end;
    const Measured<float> box = measured(next.box, rule.edges);
    if (betters.suppress(box, next.label, rule)) continue;
    betters.add(box, next.label);
    candidates[kept++] = next;
    if (rule.max_overlap > 0.5F) rule.max_overlap *= rule.tightening;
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

float overlap(const Box& a, const Box& b, Edges edges) {
  return overlap_of(measured(a, edges), measured(b, edges), edges);
}

std::span<Candidate> suppress(std::span<Candidate> candidates, const Suppression& rule) {
  return candidates.first(rule.blend ? blend_best(candidates, rule) : keep_best(candidates, rule));
}

std::span<Candidate> decay(std::span<Candidate> candidates, const Suppression& rule, const Decay& how) {
  const std::span<Candidate> best = candidates.first(std::min(candidates.size(), rule.max_considered));
  std::ranges::partial_sort(candidates, best.end(), ranks_before);
  Betters& betters = Betters::cleared();
  for (Candidate& next : best) {
    const Measured<float> box = measured(next.box, rule.edges);
    const Measured<Floats> copies = in_every_lane(box);
    Floats most = {};
    Floats lowest = Floats{} + (how.gaussian ? 0.0F : 1.0F);  // Of the exponents, or of the factors.
    for (size_t first = 0; first < betters.count(); first += kLanes) {
      const BoxGroup& group = betters.group_of(first);
      const size_t i = first % BoxGroup::kSize;
      const Integers is_rival = four_of<Integers>(group.labels, i) == next.label;
      const Floats u = is_rival ? overlap_of(four_of(group, i), copies, rule.edges) : Floats{};
      const auto m = four_of<Floats>(group.most_overlap, i);
      most = greatest(most, u);
      lowest = least(lowest, how.gaussian ? (m * m - u * u) * how.sharpness : (1 - u) / (1 - m));
    }
    betters.add(box, next.label, std::max({most[0], most[1], most[2], most[3]}));
    const float term = std::min({lowest[0], lowest[1], lowest[2], lowest[3]});
    next.score *= how.gaussian ? std::exp(term) : term;
  }
  const auto dropped = std::ranges::remove_if(best, [&](const Candidate& one) { return !(one.score > how.min_score); });
  return best.first(best.size() - dropped.size());
}

}  // namespace halfpixel
