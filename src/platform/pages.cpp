#include "platform/pages.hpp"

#include <sys/mman.h>
#include <unistd.h>

#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace halfpixel::platform {

std::shared_ptr<std::byte> map_pages(size_t bytes) {
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return nullptr;
  return {static_cast<std::byte*>(start), [bytes](std::byte* pages) { munmap(pages, bytes); }};
}

size_t discard_pages(std::span<std::byte> part) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  void* first = part.data();
  size_t size = part.size();
  if (std::align(page, page, first, size) == nullptr) return 0;
  size -= size % page;
#if defined(MADV_HUGEPAGE) && defined(MADV_FREE)
  // A huge page that loses only a part would stay allocated until memory ran short. This has Linux split it now.
  madvise(first, page, MADV_FREE);
  madvise(static_cast<std::byte*>(first) + size - page, page, MADV_FREE);
#endif
  return madvise(first, size, MADV_DONTNEED) == 0 ? size : 0;
}

void use_huge_pages([[maybe_unused]] std::span<std::byte> part, [[maybe_unused]] bool is_wanted) {
#ifdef MADV_HUGEPAGE
  madvise(part.data(), part.size(), is_wanted ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
#endif
}

void populate_pages([[maybe_unused]] std::span<std::byte> part) {
#ifdef MADV_POPULATE_WRITE
  madvise(part.data(), part.size(), MADV_POPULATE_WRITE);
#endif
}

void trim_heap() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

}  // namespace halfpixel::platform
