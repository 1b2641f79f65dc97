// Loops that copy cells: elements, or runs of them that move together. They choose their moves once, by the cell's
// size, so that a short one costs a load and a store rather than a call. All are exact.
#pragma once

#include <cstdint>
#include <span>

#include "kernels/indexing/index_kernels.hpp"

namespace halfpixel::cpu {

// A rough rate of copying, for a step's cost.
inline constexpr double kBytesPerCycle = 16;

// Cells of `cell_bytes`, which start at these elements of a row.
struct Places {
  std::span<const int32_t> elements;
  int64_t element_bytes = 0;
  int64_t cell_bytes = 0;
};

// Each row is one cell.
void copy_rows(const ByteRows& rows, int64_t bytes);
// Each row of output is `bytes` of copies of the one element that its row of input has.
void fill_rows(const ByteRows& rows, int64_t element_bytes, int64_t bytes);
// From the places to consecutive cells, and from consecutive cells to the places, in order.
void pick_cells(const ByteRows& rows, const Places& places);
void put_cells(const ByteRows& rows, const Places& places);

}  // namespace halfpixel::cpu
