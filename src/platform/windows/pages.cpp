#include "platform/pages.hpp"

#include "platform/system.hpp"
#include "platform/windows/win32.hpp"

namespace halfpixel::platform {

std::shared_ptr<std::byte> map_pages(size_t bytes) {
  void* start = VirtualAlloc(nullptr, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
  if (start == nullptr) return nullptr;
  return {static_cast<std::byte*>(start), [](std::byte* pages) { VirtualFree(pages, 0, MEM_RELEASE); }};
}

// They stay committed, since a kernel may read a little past the end of their neighbour.
size_t discard_pages(std::span<std::byte> part) {
  constexpr size_t kPage = 4096;
  const std::span<std::byte> pages = whole_pages(part, kPage);
  if (pages.empty() || VirtualAlloc(pages.data(), pages.size(), MEM_RESET, PAGE_READWRITE) == nullptr) return 0;
  VirtualUnlock(pages.data(), pages.size());  // They are not locked, so this takes them out of the working set.
  return pages.size();
}

void forbid_pages(std::span<std::byte> part) {
  DWORD before = 0;
  VirtualProtect(part.data(), part.size(), PAGE_NOACCESS, &before);
}

// Large pages need a privilege that users lack, and the heap gives back large blocks by itself.
void use_huge_pages(std::span<std::byte> /*part*/, bool /*is_wanted*/) {}
void populate_pages(std::span<std::byte> /*part*/) {}
void trim_heap() {}

}  // namespace halfpixel::platform
