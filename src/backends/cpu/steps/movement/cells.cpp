#include "backends/cpu/steps/movement/cells.hpp"

#include <bit>
#include <cstring>

namespace halfpixel::cpu {
namespace {

// Three ways to copy a cell.
template <int64_t kBytes>
struct OneElement {
  static constexpr int64_t kElementBytes = kBytes;
  static void copy(const std::byte* from, std::byte* to, int64_t /*bytes*/) { std::memcpy(to, from, kBytes); }
};

// From kBytes to twice that, as two moves that overlap.
template <int64_t kBytes>
struct BothEnds {
  static constexpr int64_t kElementBytes = 0;
  static void copy(const std::byte* from, std::byte* to, int64_t bytes) {
    std::memcpy(to, from, kBytes);
    std::memcpy(to + bytes - kBytes, from + bytes - kBytes, kBytes);
  }
};

struct AnyLength {
  static constexpr int64_t kElementBytes = 0;
  static void copy(const std::byte* from, std::byte* to, int64_t bytes) {
    std::memcpy(to, from, static_cast<size_t>(bytes));
  }
};

template <class Visitor>
[[gnu::always_inline]] inline void with_way(int64_t bytes, bool is_one_element, const Visitor& visit) {
  if (bytes == 1) return visit(OneElement<1>());
  if (bytes == 2 && is_one_element) return visit(OneElement<2>());
  if (bytes == 4 && is_one_element) return visit(OneElement<4>());
  if (bytes == 8 && is_one_element) return visit(OneElement<8>());
  if (bytes <= 4) return visit(BothEnds<2>());
  if (bytes <= 8) return visit(BothEnds<4>());
  if (bytes <= 16) return visit(BothEnds<8>());
  if (bytes <= 32) return visit(BothEnds<16>());
  if (bytes <= 64) return visit(BothEnds<32>());
  visit(AnyLength());
}

template <class Way, bool kPicks>
void move_cells(ByteRows rows, const Places places) {
  const int64_t element_bytes = Way::kElementBytes > 0 ? Way::kElementBytes : places.element_bytes;
  const int64_t cell_bytes = Way::kElementBytes > 0 ? Way::kElementBytes : places.cell_bytes;
  const int64_t count = std::ssize(places.elements);
  for (; rows.count > 0; --rows.count, rows.from += rows.from_step, rows.to += rows.to_step) {
    const auto move = [&](int64_t i) {
      const int64_t place = places.elements[i] * element_bytes;
      const int64_t cell = i * cell_bytes;
      Way::copy(rows.from + (kPicks ? place : cell), rows.to + (kPicks ? cell : place), cell_bytes);
    };
    int64_t i = 0;
    for (; Way::kElementBytes > 0 && i + 4 <= count; i += 4) {
      move(i);
      move(i + 1);
      move(i + 2);
      move(i + 3);
    }
    for (; i < count; ++i) move(i);
  }
}

template <bool kPicks>
void move_cells(const ByteRows& rows, const Places& places) {
  with_way(places.cell_bytes, places.cell_bytes == places.element_bytes,
           [&]<class Way>(Way) { move_cells<Way, kPicks>(rows, places); });
}

// Every element's size divides a word's, so a word of copies may be stored at any element.
template <class T>
uint64_t repeated(const std::byte* element) {
  T value;
  std::memcpy(&value, element, sizeof value);
  return value * (UINT64_MAX / static_cast<T>(UINT64_MAX));
}

uint64_t word_of_copies(const std::byte* element, int64_t bytes) {
  if (bytes == 4) return repeated<uint32_t>(element);
  if (bytes == 1) return repeated<uint8_t>(element);
  return bytes == 2 ? repeated<uint16_t>(element) : repeated<uint64_t>(element);
}

void fill_row(uint64_t word, std::byte* to, int64_t bytes) {
  constexpr int64_t kWorthACall = 256;
  using Pair [[gnu::vector_size(16)]] = uint64_t;
  const Pair pair = {word, word};
  const auto both_ends = [&](size_t size) {
    std::memcpy(to, &pair, size);
    std::memcpy(to + bytes - size, &pair, size);
  };
  if (bytes >= kWorthACall && word == std::rotl(word, 8)) {
    std::memset(to, static_cast<uint8_t>(word), static_cast<size_t>(bytes));
  } else if (bytes > 32) {
    for (std::byte* at = to; at < to + bytes - 32; at += 32) {
      std::memcpy(at, &pair, 16);
      std::memcpy(at + 16, &pair, 16);
    }
    std::memcpy(to + bytes - 32, &pair, 16);
    std::memcpy(to + bytes - 16, &pair, 16);
  } else if (bytes >= 16) {
    both_ends(16);
  } else if (bytes >= 8) {
    both_ends(8);
  } else if (bytes >= 4) {
    both_ends(4);
  } else if (bytes >= 2) {
    both_ends(2);
  } else {
    both_ends(1);
  }
}

}  // namespace

void copy_rows(const ByteRows& given, int64_t bytes) {
  if (given.from_step == bytes && given.to_step == bytes)
    return AnyLength::copy(given.from, given.to, bytes * given.count);
  with_way(bytes, true, [rows = given, bytes]<class Way>(Way) {
    const std::byte* from = rows.from;
    std::byte* to = rows.to;
    for (int64_t left = rows.count; left > 0; --left, from += rows.from_step, to += rows.to_step)
      Way::copy(from, to, bytes);
  });
}

void fill_rows(const ByteRows& given, int64_t element_bytes, int64_t bytes) {
  for (ByteRows rows = given; rows.count > 0; --rows.count, rows.from += rows.from_step, rows.to += rows.to_step)
    fill_row(word_of_copies(rows.from, element_bytes), rows.to, bytes);
}

void pick_cells(const ByteRows& rows, const Places& places) { move_cells<true>(rows, places); }
void put_cells(const ByteRows& rows, const Places& places) { move_cells<false>(rows, places); }

}  // namespace halfpixel::cpu
