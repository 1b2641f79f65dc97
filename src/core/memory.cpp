#include "core/memory.hpp"

#include <new>

#include "core/error.hpp"

namespace halfpixel {

std::shared_ptr<std::byte> allocate_aligned(size_t bytes) {
  // Aligned by hand: glibc's aligned allocation is several times slower than its plain one, and fragments the heap.
  size_t space = bytes + 2 * kAlignment;
  void* start = ::operator new(space, std::nothrow);
  if (start == nullptr) throw over_limit("out of memory for {} bytes", bytes).remedy("use a smaller input or batch");
  const std::shared_ptr<void> block(start, [](void* memory) { ::operator delete(memory); });
  return {block, static_cast<std::byte*>(std::align(kAlignment, bytes + kAlignment, start, space))};
}

}  // namespace halfpixel
