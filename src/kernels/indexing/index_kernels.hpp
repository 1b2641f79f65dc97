// Kernels that move, index, scan, rank and sample. Those that only move elements know their size, and not their type.
// All are exact in their input, unless they say otherwise.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "kernels/kernels.hpp"
#include "ops/grid_sample.hpp"
#include "ops/nms.hpp"

namespace halfpixel::cpu {

// Row r is read at from + r * from_step, and written at to + r * to_step. Steps count bytes.
struct ByteRows {
  const std::byte* from = nullptr;
  int64_t from_step = 0;
  std::byte* to = nullptr;
  int64_t to_step = 0;
  int64_t count = 0;
};

// The length of the vectors in which elements of 1 or 2 bytes are moved: x86 shuffles bytes only within so many.
inline constexpr int64_t kBlockBytes = 16;

// Each vector of a row of output takes its lanes from `windows` vectors of the input. The last vector ends with the
// row, and so may overlap the one before.
struct Permutation {
  int64_t row_bytes = 0;
  int64_t windows = 0;
  const int64_t* offsets = nullptr;    // [vector][window], in bytes.
  const std::byte* choices = nullptr;  // [vector][window][lane]: the lane of the window to take, or -1.
};

// places[i] = bases[i] + indices[i] * stride, where a negative index counts back from `length`.
struct PlaceArgs {
  const std::byte* indices = nullptr;
  bool is_wide = false;  // They are int64 rather than int32.
  int64_t count = 0;
  int32_t length = 0;
  int32_t stride = 0;
  const int32_t* bases = nullptr;
};

// Running sums of `width` neighbouring lines. Steps count elements, and a negative one runs backwards.
struct ScanArgs {
  const std::byte* input = nullptr;
  std::byte* out = nullptr;
  int64_t length = 0;
  int64_t step = 0;
  int64_t width = 0;
  std::byte* totals = nullptr;  // The sums so far, which it updates: double for floats, and otherwise of the same type.
};

// Some keys, and the position in their row of each.
struct KeyList {
  int32_t* keys = nullptr;
  int32_t* positions = nullptr;
};

// The pixels that a block of points read, and their weights, as [tap][kPoints]. A place of -1 reads nothing.
struct PointTaps {
  static constexpr int64_t kPoints = 64;

  int64_t taps = 0;
  int32_t* places = nullptr;
  float* weights = nullptr;
};

struct GridArgs {
  GridSample op;
  const float* points = nullptr;
  int64_t count = 0;                 // At most PointTaps::kPoints.
  std::span<const int64_t> lengths;  // Of the image's spatial axes.
};

// A row or a column of an image, by the floats that come before it.
struct AxisTap {
  int64_t offset = 0;
  float weight = 1;
};

// Combines the terms row.weight * column.weight * image[row.offset + column.offset], for every row and column.
struct BinArgs {
  const float* image = nullptr;
  std::span<const AxisTap> rows;
  std::span<const AxisTap> columns;
  bool takes_largest = false;  // Passing over NaNs. Otherwise they are added.
  float start = 0;             // One more term.
};

struct IndexKernels {
  // Lanes are bytes in blocks for the first, and 32 bits in whole vectors for the second. A row is at least a vector.
  void (*permute_bytes)(const ByteRows& rows, const Permutation& how);
  void (*permute_words)(const ByteRows& rows, const Permutation& how);
  // Element c of row r is read at from + c * column_step + r * element_bytes. Elements have 1, 2 or 8 bytes, and
  // both the rows and the columns must come to at least a block.
  void (*transpose)(const ByteRows& rows, int64_t columns, int64_t column_step, int64_t element_bytes);

  // Returns how many it found. It stops at the last whole vector, or at the first with an index out of range.
  int64_t (*find_places)(const PlaceArgs& args, int32_t* places);

  void (*sum_floats)(const ScanArgs& args);
  void (*sum_int32)(const ScanArgs& args);
  void (*sum_int64)(const ScanArgs& args);

  // Lists of keys are read and written in whole vectors.
  // Integers that compare as the floats do, with NaN the greatest, each then XORed with `flip`. It may work in place.
  void (*float_keys)(const float* values, int64_t count, int32_t flip, int32_t* keys);
  // maxima[g] is the greatest of keys[g + i * groups]. Both counts are whole vectors.
  void (*group_maxima)(const int32_t* keys, int64_t count, int64_t groups, int32_t* maxima);
  // Lists the keys from `floor` up, and returns their number. Once it has `enough`, it may pass over those equal to it.
  int64_t (*keep_keys)(const int32_t* keys, int64_t count, int32_t floor, int64_t enough, KeyList kept);
  // How many keys are greater than each, or equal and earlier. It takes quadratic time, and has no branch to miss.
  void (*rank_keys)(const int32_t* keys, int64_t count, int32_t* ranks);

  OverlapSearch overlaps_any;

  void (*find_taps)(const GridArgs& args, const PointTaps& taps);
  // The last two read whole vectors of channels. `zeros` is a pixel of them.
  void (*blend_taps)(Pixels image, const float* zeros, const PointTaps& taps, const Output& out);
  void (*pool_bin)(const BinArgs& args, int64_t channels, float* out);
};

}  // namespace halfpixel::cpu
