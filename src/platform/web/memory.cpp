// WebAssembly's memory is one array that only grows. It has no pages to advise on or to give back.
#include <emscripten/heap.h>

#include <cstdlib>

#include "platform/pages.hpp"
#include "platform/resources.hpp"

namespace halfpixel::platform {

std::shared_ptr<std::byte> map_pages(size_t bytes) {
  void* start = std::calloc(bytes, 1);
  if (start == nullptr) return nullptr;
  return {static_cast<std::byte*>(start), [](std::byte* pages) { std::free(pages); }};
}

size_t discard_pages(std::span<std::byte> /*part*/) { return 0; }
void forbid_pages(std::span<std::byte> /*part*/) {}
void use_huge_pages(std::span<std::byte> /*part*/, bool /*is_wanted*/) {}
void populate_pages(std::span<std::byte> /*part*/) {}
void trim_heap() {}

// A browser that has no more to give refuses to grow the array, and the allocation fails.
MemoryBudget memory_budget() {
  const auto most = static_cast<int64_t>(emscripten_get_heap_max());
  return {.capacity = most, .available = most};
}

}  // namespace halfpixel::platform
