#include "platform/pages.hpp"

#include <sys/mman.h>

namespace halfpixel::platform {

std::shared_ptr<std::byte> map_pages(size_t bytes) {
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return nullptr;
  return {static_cast<std::byte*>(start), [bytes](std::byte* pages) { munmap(pages, bytes); }};
}

void forbid_pages(std::span<std::byte> part) { mprotect(part.data(), part.size(), PROT_NONE); }

}  // namespace halfpixel::platform
