#include "core/memory.hpp"

#include <algorithm>
#include <new>

#include "core/error.hpp"
#include "core/globals.hpp"
#include "core/limits.hpp"
#include "core/pages.hpp"
#include "platform/pages.hpp"
#include "platform/resources.hpp"

namespace halfpixel {
namespace {

using platform::kHugePage;

// Asking the system takes about 0.1 ms, so it is asked only when the total has grown by this much.
constexpr int64_t kBytesBetweenQuestions = int64_t{16} << 20U;

// Linux grants memory that it does not have, and kills the process that then touches it. So we ask first. A block
// counts for nothing in the system's figures until it is touched, and so the total is held against them too.
void check_system_has(int64_t bytes, int64_t total) {
  const platform::MemoryBudget budget = platform::memory_budget();
  const int64_t spare = budget.available - kBytesBetweenQuestions;
  if (bytes > spare || total > spare + budget.resident) {
    throw over_limit("out of memory: it needs {} MiB more, and the process may take {} MiB", bytes >> 20,
                     std::max<int64_t>(std::min(spare, spare + budget.resident - (total - bytes)), 0) >> 20)
        .remedy("use a smaller input, batch or model, or free some memory");
  }
  globals().cleared_bytes = total + kBytesBetweenQuestions;
}

void check_room(int64_t bytes) {
  Globals& all = globals();
  const int64_t total = all.allocated_bytes + bytes;
  if (total > limit(Limit::kMemoryBytes)) {
    throw over_limit("out of memory: another {} bytes would pass the limit of {}", bytes,
                     in_binary_units(limit(Limit::kMemoryBytes)))
        .remedy("use a smaller input, batch or model, " + or_raise(Limit::kMemoryBytes));
  }
  if (all.is_memory_limit_chosen || total < kBytesBetweenQuestions) return;
  if (total > all.cleared_bytes || bytes > 4 * kBytesBetweenQuestions) check_system_has(bytes, total);
}

Error out_of_memory(size_t bytes) {
  return over_limit("out of memory for {} bytes", bytes).remedy("use a smaller input or batch");
}

}  // namespace

std::shared_ptr<std::byte> allocate_aligned(size_t bytes) {
  const auto counted = static_cast<int64_t>(bytes);
  check_room(counted);
  if (bytes > PTRDIFF_MAX) throw out_of_memory(bytes);
  // A large block is put on huge pages, where there are any. They fault less, miss the TLB less, and fill the cache's
  // sets evenly.
  const bool is_huge = bytes >= kHugePage / 2;
  const size_t alignment = is_huge ? kHugePage : kAlignment;
  const size_t huge_bytes = is_huge ? (bytes + kHugePage / 2) / kHugePage * kHugePage : 0;
  const size_t usable = std::max(bytes + kAlignment, huge_bytes);
  // Aligned by hand: glibc's aligned allocation is several times slower than its plain one, and fragments the heap.
  size_t space = usable + alignment;
  void* start = ::operator new(space, std::nothrow);
  if (start == nullptr) throw out_of_memory(bytes);
  globals().allocated_bytes += counted;
  const std::shared_ptr<void> block(start, [counted](void* memory) {
    ::operator delete(memory);
    globals().allocated_bytes -= counted;
  });
  std::align(alignment, usable, start, space);
  if (is_huge) platform::use_huge_pages({static_cast<std::byte*>(start), huge_bytes}, true);
  return {block, static_cast<std::byte*>(start)};
}

Pages::Pages(size_t size) {
  if (size > PTRDIFF_MAX) throw out_of_memory(size);
  size_t space = size + kAlignment + kHugePage;
  mapping_ = platform::map_pages(space);
  if (!mapping_) throw out_of_memory(size);
  void* start = mapping_.get();
  bytes_ = {static_cast<std::byte*>(std::align(kHugePage, size, start, space)), size};
}

Pages::~Pages() { globals().allocated_bytes -= committed_; }

void Pages::commit(size_t count) {
  const auto counted = static_cast<int64_t>(count);
  check_room(counted);
  committed_ += counted;
  globals().allocated_bytes += counted;
}

void Pages::discard(std::span<std::byte> part) {
  const auto counted = static_cast<int64_t>(platform::discard_pages(part));
  committed_ -= counted;
  globals().allocated_bytes -= counted;
}

}  // namespace halfpixel
