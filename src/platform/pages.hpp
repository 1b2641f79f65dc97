// Memory straight from the system, which unlike the heap's can be given back a page at a time.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

namespace halfpixel::platform {

inline constexpr size_t kHugePage = size_t{2} << 20U;

// Zeros that take no memory until they are written. Null if there is no room.
std::shared_ptr<std::byte> map_pages(size_t bytes);
// Gives back the pages that lie wholly inside `part`, which stay readable but lose their content. Returns their size.
size_t discard_pages(std::span<std::byte> part);
// Makes any access to these whole pages a fault.
void forbid_pages(std::span<std::byte> part);
// A hint for pages not yet touched, which also decides whether the system may later fill the gaps among them.
// `part` starts on a page.
void use_huge_pages(std::span<std::byte> part, bool is_wanted);
// Has the system supply these pages now, which is quicker than a fault for each. `part` starts on a page.
void populate_pages(std::span<std::byte> part);
// Has the heap give back what has been freed.
void trim_heap();

}  // namespace halfpixel::platform
