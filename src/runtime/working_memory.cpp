#include "runtime/working_memory.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "core/cancellation.hpp"
#include "core/memory.hpp"
#include "core/pages.hpp"
#include "platform/pages.hpp"

namespace halfpixel {
namespace {

void populate(std::span<std::byte> bytes) {
  constexpr size_t kPiece = 8 * platform::kHugePage;
  for (size_t start = 0; start < bytes.size(); start += kPiece) {
    checkpoint();
    platform::populate_pages(bytes.subspan(start, std::min(kPiece, bytes.size() - start)));
  }
}

}  // namespace

// A first arena may be the only one, so it goes straight onto huge pages. A larger one is made in the middle of a
// stream, where finding and clearing them would be a stall: in a virtual machine, up to 2 ms for each megabyte. So it
// starts on small pages, and the system merges those in the background.
void WorkingMemory::grow(size_t bytes) {
  const bool is_first = !block_;
  block_ = nullptr;  // So that the old and the new are never both in memory.
  is_on_small_pages_ = false;
  if (is_first || bytes < platform::kHugePage / 2) {
    block_ = allocate_aligned(bytes);
  } else {
    const auto pages = std::make_shared<Pages>(bytes);
    pages->commit(bytes);
    populate(pages->bytes());
    block_ = {pages, pages->bytes().data()};
    is_on_small_pages_ = true;
  }
  bytes_ = bytes;
}

void WorkingMemory::settle() {
  if (std::exchange(is_on_small_pages_, false)) platform::use_huge_pages({block_.get(), bytes_}, true);
}

}  // namespace halfpixel
