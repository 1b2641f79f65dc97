#include "backend/arena.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "core/error.hpp"
#include "core/integers.hpp"
#include "core/limits.hpp"
#include "core/memory.hpp"
#include "core/small_vector.hpp"

namespace halfpixel {
namespace {

constexpr int64_t kMostContemporaries = 128;

// The lowest offset at which `bytes` fit among these ranges.
int64_t first_gap(std::vector<Interval>& taken, int64_t bytes) {
  std::ranges::sort(taken, {}, &Interval::begin);
  int64_t offset = 0;
  for (const Interval& range : taken) {
    if (range.begin - offset >= bytes) break;
    offset = std::max(offset, range.end);
  }
  return offset;
}

int64_t padded_size(const Lifetime& block) { return round_up(block.bytes, kAlignment); }

int64_t last_step(std::span<const Lifetime> blocks) {
  return blocks.empty() ? 0 : std::ranges::max(blocks, {}, &Lifetime::last).last;
}

int64_t most_at_once(std::span<const Lifetime> blocks, std::span<const size_t> used) {
  std::vector<int64_t> changes(last_step(blocks) + 2);
  for (const size_t i : used) {
    ++changes[blocks[i].first];
    --changes[blocks[i].last + 1];
  }
  std::partial_sum(changes.begin(), changes.end(), changes.begin());
  return std::ranges::max(changes);
}

// Largest first, each at the lowest free offset. Small blocks then reuse the start of the arena, which is in cache.
ArenaPlan place_by_size(std::span<const Lifetime> blocks, std::vector<size_t> order) {
  std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return blocks[i].bytes; });

  // The blocks placed so far, filed under each stretch of steps that they touch, so that finding a block's
  // contemporaries does not take longer as the graph grows.
  constexpr int64_t kStretch = 8;
  struct Placed {
    int64_t first;
    int64_t last;
    Interval bytes;
  };
  std::vector<SmallVector<Placed, 2 * kStretch>> placed(last_step(blocks) / kStretch + 1);

  ArenaPlan plan{std::vector<int64_t>(blocks.size())};
  std::vector<Interval> taken;
  taken.reserve(kMostContemporaries);
  for (const size_t i : order) {
    const Lifetime& block = blocks[i];
    const int64_t first = block.first / kStretch;
    const int64_t last = block.last / kStretch;
    taken.clear();
    for (int64_t stretch = first; stretch <= last; ++stretch) {
      // One that began in an earlier stretch has been seen there.
      const int64_t earliest = stretch == first ? 0 : stretch * kStretch;
      for (const Placed& other : placed[stretch]) {
        if (other.first >= earliest && other.first <= block.last && other.last >= block.first)
          taken.push_back(other.bytes);
      }
    }
    const int64_t offset = plan.offsets[i] = first_gap(taken, padded_size(block));
    for (int64_t stretch = first; stretch <= last; ++stretch)
      placed[stretch].push_back({block.first, block.last, {offset, offset + padded_size(block)}});
    plan.bytes = std::max(plan.bytes, plan.offsets[i] + padded_size(block));
    check_arena_bytes(plan.bytes);
  }
  return plan;
}

// In order of time, each in the smallest slot that is free and large enough.
ArenaPlan place_by_time(std::span<const Lifetime> blocks, std::vector<size_t> order) {
  std::ranges::stable_sort(order, {}, [&](size_t i) { return blocks[i].first; });
  ArenaPlan plan{std::vector<int64_t>(blocks.size())};
  std::multimap<int64_t, Interval> taken_until;
  std::multimap<int64_t, Interval> free_by_size;
  for (const size_t i : order) {
    while (!taken_until.empty() && taken_until.begin()->first < blocks[i].first) {
      const Interval slot = taken_until.extract(taken_until.begin()).mapped();
      free_by_size.emplace(slot.end - slot.begin, slot);
    }
    const auto found = free_by_size.lower_bound(blocks[i].bytes);
    const Interval slot = found != free_by_size.end() ? free_by_size.extract(found).mapped()
                                                      : Interval{plan.bytes, plan.bytes + padded_size(blocks[i])};
    taken_until.emplace(blocks[i].last, slot);
    plan.offsets[i] = slot.begin;
    plan.bytes = std::max(plan.bytes, slot.end);
    check_arena_bytes(plan.bytes);
  }
  return plan;
}

}  // namespace

void check_arena_bytes(int64_t bytes) {
  if (bytes > limit(Limit::kWorkingBytes)) {
    throw over_limit("the model needs more than {} of working memory", in_binary_units(limit(Limit::kWorkingBytes)))
        .remedy("use a smaller input or batch, " + or_raise(Limit::kWorkingBytes));
  }
}

size_t addressable(int64_t bytes) {
  if (std::in_range<ptrdiff_t>(bytes)) return static_cast<size_t>(bytes);
  throw over_limit("the model needs {} MiB of working memory, more than a 32-bit program can address", bytes >> 20)
      .remedy("use fewer threads, or a smaller input or batch");
}

// Placing by size packs better, but compares each block with all its contemporaries.
ArenaPlan plan_arena(std::span<const Lifetime> blocks) {
  std::vector<size_t> used;
  used.reserve(blocks.size());
  for (size_t i = 0; i < blocks.size(); ++i) {
    if (blocks[i].bytes > 0) used.push_back(i);
  }
  return most_at_once(blocks, used) > kMostContemporaries ? place_by_time(blocks, std::move(used))
                                                          : place_by_size(blocks, std::move(used));
}

}  // namespace halfpixel
