#include "core/memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <new>

#include "core/error.hpp"

namespace halfpixel {

namespace {

constexpr size_t kHugePage = size_t{2} << 20U;

}  // namespace

std::shared_ptr<std::byte> allocate_aligned(size_t bytes) {
  // A large block is put on huge pages, where there are any. They fault less, miss the TLB less, and fill the cache's
  // sets evenly.
  const bool is_huge = bytes >= kHugePage / 2;
  const size_t alignment = is_huge ? kHugePage : kAlignment;
  const size_t huge_bytes = is_huge ? (bytes + kHugePage / 2) / kHugePage * kHugePage : 0;
  const size_t usable = std::max(bytes + kAlignment, huge_bytes);
  // Aligned by hand: glibc's aligned allocation is several times slower than its plain one, and fragments the heap.
  size_t space = usable + alignment;
  void* start = ::operator new(space, std::nothrow);
  if (start == nullptr) throw over_limit("out of memory for {} bytes", bytes).remedy("use a smaller input or batch");
  const std::shared_ptr<void> block(start, [](void* memory) { ::operator delete(memory); });
  std::align(alignment, usable, start, space);
#ifdef MADV_HUGEPAGE
  if (is_huge) madvise(start, huge_bytes, MADV_HUGEPAGE);
#endif
  return {block, static_cast<std::byte*>(start)};
}

}  // namespace halfpixel
