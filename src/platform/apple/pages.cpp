#include "platform/pages.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include "platform/system.hpp"

namespace halfpixel::platform {

// Here MADV_DONTNEED is only a hint, whereas fresh pages in their place free the old ones at once.
size_t discard_pages(std::span<std::byte> part) {
  const std::span<std::byte> pages = whole_pages(part, sysconf(_SC_PAGESIZE));
  if (pages.empty()) return 0;
  const void* fresh =
      mmap(pages.data(), pages.size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
  return fresh != MAP_FAILED ? pages.size() : 0;
}

// The system takes none of these hints.
void use_huge_pages(std::span<std::byte> /*part*/, bool /*is_wanted*/) {}
void populate_pages(std::span<std::byte> /*part*/) {}
void trim_heap() {}

}  // namespace halfpixel::platform
