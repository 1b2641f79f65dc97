#pragma once

#include <algorithm>
#include <cstring>
#include <memory>

#include "platform/pages.hpp"

namespace halfpixel::test {

// Bytes of 0xFF that end at a page that faults.
inline std::shared_ptr<std::byte> guarded_memory(size_t bytes) {
  constexpr size_t kPage = size_t{64} << 10U;  // The largest that any system has.
  const size_t usable = (bytes + kPage - 1) / kPage * kPage;
  std::shared_ptr<std::byte> pages = platform::map_pages(usable + kPage);
  std::byte* start = pages.get() + usable - bytes;
  const size_t before = std::min<size_t>(usable - bytes, 4096);  // So that a read from there gives a NaN too.
  std::memset(start - before, 0xFF, before + bytes);
  platform::forbid_pages({start + bytes, kPage});
  return {std::move(pages), start};
}

}  // namespace halfpixel::test
