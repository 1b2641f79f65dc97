#include "ops/sorting.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

#include "core/cancellation.hpp"
#include "core/elements.hpp"

namespace halfpixel {
namespace {

constexpr uint64_t kMiddleKey = uint64_t{1} << 63U;

template <class T>
T element_at(const std::byte* element) {
  T value;
  std::memcpy(&value, element, sizeof value);
  return value;
}

// A magnitude compares as its bits do.
uint64_t real_key(double value) {
  const auto magnitude = std::bit_cast<uint64_t>(std::abs(value));
  if (std::isnan(value)) return UINT64_MAX;
  return value < 0 ? kMiddleKey - magnitude : kMiddleKey + magnitude;
}

void insertion_sort(std::span<SortItem> items) {
  for (size_t next = 1; next < items.size(); ++next) {
    const SortItem item = items[next];
    size_t place = next;
    for (; place > 0 && items[place - 1].key > item.key; --place) items[place] = items[place - 1];
    items[place] = item;
  }
}

}  // namespace

uint64_t sort_key(DType dtype, const std::byte* element) {
  if (dtype == DType::kFloat32) return real_key(element_at<float>(element));
  if (dtype == DType::kInt32) return kMiddleKey + static_cast<uint64_t>(element_at<int32_t>(element));
  if (dtype == DType::kInt64) return kMiddleKey + element_at<uint64_t>(element);
  if (dtype == DType::kUint64) return element_at<uint64_t>(element);
  // A double holds every value of the other types.
  double value = 0;
  convert_elements(dtype, element, DType::kFloat64, reinterpret_cast<std::byte*>(&value), 1);
  return real_key(value);
}

// A radix sort, from the lowest digit up. It counts from the least key, and skips the bits in which none differs.
std::span<SortItem> sort_by_key(std::span<SortItem> room) {
  constexpr size_t kMostInserted = 24;
  constexpr unsigned kDigitBits = 8;
  std::span<SortItem> items = room.first(room.size() / 2);
  std::span<SortItem> spare = room.last(room.size() / 2);
  if (items.size() <= kMostInserted) {
    insertion_sort(items);
    return items;
  }
  uint64_t least = UINT64_MAX;
  for (const SortItem& item : items) least = std::min(least, item.key);
  uint64_t varying = 0;
  for (const SortItem& item : items) varying |= item.key - least;
  Checkpoints checkpoints;
  while (varying != 0) {
    const int shift = std::countr_zero(varying);
    const auto digit = [&](const SortItem& item) { return static_cast<uint8_t>((item.key - least) >> shift); };
    std::array<uint32_t, 1U << kDigitBits> starts{};
    for (const SortItem& item : items) ++starts[digit(item)];
    for (uint32_t total = 0; uint32_t& start : starts) total += std::exchange(start, total);
    for (const SortItem& item : items) spare[starts[digit(item)]++] = item;
    std::swap(items, spare);
    varying &= ~(uint64_t{UINT8_MAX} << shift);
    checkpoints.after(std::ssize(items));
  }
  return items;
}

}  // namespace halfpixel
