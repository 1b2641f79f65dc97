#include "micro/planner.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "graph/graph.hpp"
#include "micro/placement.hpp"

namespace halfpixel::micro {
namespace {

// The most layers that take turns, and the most turns, which firmware stores as a table.
constexpr int64_t kMaxSegmentLayers = 24;
constexpr int64_t kMaxSegmentTurns = 8192;
constexpr int64_t kMaxBytes = int64_t{1} << 30;
constexpr int64_t kImpossible = INT64_MAX;

struct Candidate {
  Interval layers;
  int64_t peak_bytes;
  int64_t turns;
};

int64_t fixed_bytes(const Program& program) { return program.state_bytes + program.slack_bytes; }

// In the order of their first layers.
std::vector<Candidate> list_candidates(const Program& program, const Lifetimes& lifetimes) {
  std::vector<Candidate> candidates;
  const int64_t count = std::ssize(program.layers);
  for (int64_t begin = 0; begin < count; ++begin) {
    int64_t rows = 0;
    for (int64_t end = begin + 1; end <= std::min(count, begin + kMaxSegmentLayers); ++end) {
      rows += program.layers[end - 1].rows;
      // A layer that writes the state runs alone, so that those before have done with it.
      const bool writes_state = program.layers[begin].state_offset || program.layers[end - 1].state_offset;
      if (end > begin + 1 && (rows > kMaxSegmentTurns || writes_state)) break;
      const Segment segment = make_segment(program, lifetimes, {begin, end});
      candidates.push_back({{begin, end}, fixed_bytes(program) + segment.peak_bytes, std::ssize(segment.turns)});
    }
  }
  return candidates;
}

// The candidates that cover all layers at the least cost. extend(cost so far, candidate) may be kImpossible.
template <class Extend>
std::vector<Candidate> cheapest_cover(const std::vector<Candidate>& candidates, int64_t layers, const Extend& extend) {
  std::vector<int64_t> costs(layers + 1, kImpossible);
  std::vector<const Candidate*> last(layers + 1);
  costs[0] = 0;
  for (const Candidate& candidate : candidates) {
    if (costs[candidate.layers.begin] == kImpossible) continue;
    const int64_t cost = extend(costs[candidate.layers.begin], candidate);
    if (cost >= costs[candidate.layers.end]) continue;
    costs[candidate.layers.end] = cost;
    last[candidate.layers.end] = &candidate;
  }
  std::vector<Candidate> cover;
  for (int64_t end = layers; end > 0; end = last[end]->layers.begin) cover.push_back(*last[end]);
  std::ranges::reverse(cover);
  return cover;
}

// With the fewest turns, for a limit that some cover meets.
std::vector<Candidate> cover_within(const std::vector<Candidate>& candidates, int64_t layers, int64_t limit) {
  return cheapest_cover(candidates, layers, [limit](int64_t turns, const Candidate& next) {
    return next.peak_bytes > limit ? kImpossible : turns + next.turns;
  });
}

int64_t peak_of(const Program& program, const std::vector<Candidate>& cover) {
  int64_t peak = fixed_bytes(program);
  for (const BufferId buffer : program.inputs) peak += program.buffer_bytes[buffer];
  for (const Candidate& candidate : cover) peak = std::max(peak, candidate.peak_bytes);
  return peak;
}

int64_t least_peak(const Program& program, const std::vector<Candidate>& candidates) {
  const auto higher = [](int64_t peak, const Candidate& next) { return std::max(peak, next.peak_bytes); };
  return peak_of(program, cheapest_cover(candidates, std::ssize(program.layers), higher));
}

// Names the layer with the largest result in the fullest segment.
Error does_not_fit(const Program& program, const std::vector<Candidate>& cover, int64_t ram) {
  const int64_t least = peak_of(program, cover);
  Error error = over_limit("needs an arena of at least {} bytes, and may have {}", least, ram)
                    .remedy(least > kMaxBytes ? "use a smaller input or a narrower model"
                                              : text("allow --ram {}, or use a smaller input", least));
  if (cover.empty()) return error;
  const Interval fullest = std::ranges::max(cover, {}, &Candidate::peak_bytes).layers;
  const Layer& widest = *std::ranges::max_element(std::span(program.layers).subspan(fullest.begin, fullest.size()), {},
                                                  &Layer::output_bytes);
  return error.within("at its peak, " + describe_node(widest.name, widest.op));
}

}  // namespace

int64_t least_arena_bytes(const Program& program) {
  return least_peak(program, list_candidates(program, Lifetimes(program)));
}

MemoryPlan plan_memory(const Program& program, std::optional<size_t> ram) {
  const Lifetimes lifetimes(program);
  const int64_t layers = std::ssize(program.layers);
  const std::vector<Candidate> candidates = list_candidates(program, lifetimes);
  const int64_t least = least_peak(program, candidates);
  const auto limit = static_cast<int64_t>(std::min<size_t>(ram.value_or(kMaxBytes), kMaxBytes));
  if (limit < least) throw does_not_fit(program, cover_within(candidates, layers, least), limit);

  const std::vector<Candidate> cover = cover_within(candidates, layers, limit);
  MemoryPlan plan;
  plan.arena_bytes = peak_of(program, cover);
  plan.least_arena_bytes = least;
  for (const Candidate& candidate : cover) {
    plan.segments.emplace_back().segment = make_segment(program, lifetimes, candidate.layers);
  }
  place_buffers(program, plan);
  return plan;
}

}  // namespace halfpixel::micro
