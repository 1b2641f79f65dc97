#include "backends/cpu/bands.hpp"

#include <algorithm>
#include <array>
#include <optional>

namespace halfpixel::cpu {
namespace {

using RowsByStep = std::array<Interval, kMaxGroupSteps>;

// A band has 1, 2, 4 and so on up to 64 rows. In a sound, whose rows are small pixels, it may have up to 1,024.
constexpr size_t kHeights = 11;
constexpr int64_t kMostRowsOfAnySize = 64;

class BandPlanner {
 public:
  BandPlanner(Program& program, int64_t cache_bytes)
      : program_(program), cache_bytes_(cache_bytes), usage_(program.buffers.size()) {
    for (size_t index = 0; index < program.steps.size(); ++index) note_usage(index);
  }

  // The cheapest division, by dynamic programming over where the last group starts.
  std::vector<Group> run() {
    struct Choice {
      double cycles = 0;
      Group group;
    };
    std::vector<Choice> best(program_.steps.size() + 1);
    for (size_t last = 0; last < program_.steps.size(); ++last) {
      const double spill = spill_cycles(output(last));
      best[last + 1] = {best[last].cycles + spill, {.first = last}};
      const Group longest = longest_group(last);
      if (longest.count == 1) continue;
      for (std::optional<BandCosts>& costs : costs_by_height_) costs.reset();
      for (size_t count = 2; count <= longest.count; ++count) {
        Group group = {.first = last + 1 - count, .count = count};
        if (spill_cycles(output(group.first)) == 0) continue;
        const std::optional<double> overhead = choose_band(group, longest);
        if (!overhead) break;
        const double cycles = best[group.first].cycles + *overhead + spill;
        if (cycles < best[last + 1].cycles) best[last + 1] = {cycles, group};
      }
    }
    std::vector<Group> groups;
    groups.reserve(program_.steps.size());
    for (size_t end = program_.steps.size(); end > 0; end = groups.back().first) {
      size_rings(groups.emplace_back(best[end].group));
    }
    std::ranges::reverse(groups);
    return groups;
  }

 private:
  struct Usage {
    size_t last_reader = 0;
    bool can_be_ring = true;
  };

  const Step& step(size_t index) const { return *program_.steps[index]; }
  Buffer& output(size_t index) const { return program_.buffers[step(index).outputs[0].buffer]; }

  void note_usage(size_t index) {
    const auto note_port = [&](const Port& port) -> Usage& {
      const Buffer& buffer = program_.buffers[port.buffer];
      Usage& usage = usage_[port.buffer];
      usage.can_be_ring &= step(index).units_are_rows && port.is_by_rows && port.stride == 0 &&
                           port.width == buffer.width && buffer.home == Buffer::Home::kArena;
      return usage;
    };
    for (const Port& port : step(index).inputs) note_port(port).last_reader = index;
    for (const Port& port : step(index).outputs) {
      note_port(port);
      program_.buffers[port.buffer].writer = static_cast<int64_t>(index);
    }
  }

  bool can_join(size_t first, size_t last) const {
    const Usage& usage = usage_[step(first).outputs[0].buffer];
    return step(last).units_are_rows && usage.can_be_ring && usage.last_reader <= last;
  }

  // 0 up to `from` times the cache's size, rising to 1 at `to` times.
  double past_cache(int64_t bytes, double from, double to) const {
    return std::clamp((static_cast<double>(bytes) / static_cast<double>(cache_bytes_) - from) / (to - from), 0.0, 1.0);
  }

  // A step's input and output should fit in the cache together, with room for what is live beside them. Past that, a
  // growing share of the tensor goes out to the next level and back, at about five bytes a cycle. One many times as
  // large goes on to memory, which costs as much again.
  double spill_cycles(const Buffer& buffer) const {
    const int64_t bytes = buffer.bytes();
    return static_cast<double>(bytes) / 5 * (past_cache(bytes, 0.25, 0.75) + past_cache(bytes, 2, 10));
  }

  // That which ends with this step. It is worth starting a group only where that keeps a tensor from spilling.
  Group longest_group(size_t last) const {
    Group longest = {.first = last};
    for (size_t count = 2; count <= std::min(kMaxGroupSteps, last + 1) && can_join(last + 1 - count, last); ++count) {
      if (spill_cycles(output(last + 1 - count)) > 0) longest = {.first = last + 1 - count, .count = count};
    }
    return longest;
  }

  struct BandCost {
    double cycles = 0;        // What working in such bands adds.
    int64_t held_bytes = 0;   // The rows and the weights of one.
    int64_t moved_bytes = 0;  // All that passes through the rings, and the weights once for each band.
  };

  // For the last step of a group, for its last two, and so on. What a step computes depends only on those after it.
  using BandCosts = std::array<BandCost, kMaxGroupSteps>;

  BandCosts band_costs(const Group& group, int64_t rows) const {
    const Step& last = step(group.last());
    const int64_t middle = (last.units - rows) / 2 / last.block_rows * last.block_rows;
    RowsByStep needed;
    trace_rows(program_, group, last.whole_blocks({middle, middle + rows}), needed);
    const double share = static_cast<double>(rows) / static_cast<double>(last.units);
    BandCosts costs;
    BandCost cost;
    for (size_t i = group.count; i-- > 0;) {
      const Step& member = step(group.first + i);
      const Buffer& made = output(group.first + i);
      cost.held_bytes += member.weight_bytes + needed[i].size() * made.row_bytes();
      cost.moved_bytes += member.weight_bytes * (last.units / rows) + (i + 1 < group.count ? made.bytes() : 0);
      // With two threads, one of them computes the rows that a band needs beyond its own a second time.
      const double extra = static_cast<double>(needed[i].size()) / static_cast<double>(member.units) - share;
      cost.cycles += std::max(extra, 0.0) / 2 * member.cycles +
                     (member.call_cycles + static_cast<double>(member.weight_bytes) / 32) / share;
      costs[group.count - 1 - i] = cost;
    }
    return costs;
  }

  // Picks the tallest band that stays in the cache, and returns what working in bands adds. Where rows are too long for
  // that, rings that spill to the next level are still far nearer than whole tensors.
  std::optional<double> choose_band(Group& group, const Group& longest) {
    const Step& last = step(group.last());
    std::optional<double> least;
    for (size_t height = kHeights; height-- > 0;) {
      const int64_t rows = int64_t{1} << height;
      if (rows < last.block_rows || rows * 2 > last.units) continue;
      const Buffer& made = output(group.last());
      if (rows > kMostRowsOfAnySize && (made.width > 1 || rows * made.row_bytes() > cache_bytes_ / 8)) continue;
      std::optional<BandCosts>& costs = costs_by_height_[height];
      if (!costs) costs = band_costs(longest, rows);
      const BandCost& cost = (*costs)[group.count - 1];
      if (cost.held_bytes > 4 * cache_bytes_) continue;
      const double spilled = past_cache(cost.held_bytes, 0.5, 2);
      const double cycles = cost.cycles + spilled * static_cast<double>(cost.moved_bytes) / 20;
      if (spilled > 0 && least && cycles >= *least) continue;
      group.band_rows = rows;
      least = cycles;
      if (spilled == 0) break;
    }
    return least;
  }

  // A thread's share may start at any row. In a long sound, one taller band stands for those of several such rows.
  void size_rings(const Group& group) const {
    const Step& last = step(group.last());
    const int64_t starts = std::clamp<int64_t>(last.units / 512, 1, std::max<int64_t>(group.band_rows / 4, 1));
    const int64_t rows = group.band_rows + starts - 1;
    for (int64_t row = 0; group.count > 1 && row < last.units; row += starts) {
      RowsByStep needed;
      trace_rows(program_, group, last.whole_blocks({row, std::min(row + rows, last.units)}), needed);
      for (size_t i = 0; i + 1 < group.count; ++i) {
        int64_t& ring_rows = output(group.first + i).ring_rows;
        ring_rows = std::max({ring_rows, needed[i].size(), int64_t{1}});
      }
    }
  }

  Program& program_;
  int64_t cache_bytes_;
  std::vector<Usage> usage_;
  std::array<std::optional<BandCosts>, kHeights> costs_by_height_;  // For groups that end with the present step.
};

}  // namespace

void trace_rows(const Program& program, const Group& group, Interval rows, std::span<Interval> needed) {
  std::fill_n(needed.begin(), group.count, Interval{});
  needed[group.count - 1] = rows;
  for (size_t i = group.count; i-- > 0;) {
    if (needed[i].size() <= 0) continue;
    const Step& step = *program.steps[group.first + i];
    needed[i] = step.whole_blocks(needed[i]);
    for (size_t input = 0; input < step.inputs.size(); ++input) {
      const int64_t producer = group.producer(program.buffers[step.inputs[input].buffer]);
      if (producer < 0) continue;
      Interval& known = needed[producer];
      const Interval more = step.rows_needed(input, needed[i]);
      known = known.size() <= 0 ? more : Interval{std::min(known.begin, more.begin), std::max(known.end, more.end)};
    }
  }
}

std::vector<Group> plan_bands(Program& program, int64_t cache_bytes) { return BandPlanner(program, cache_bytes).run(); }

}  // namespace halfpixel::cpu
