#include "backends/cpu/steps/indexing/combine.hpp"

namespace halfpixel::cpu {
namespace {

// Blocks of a fixed length become vector code. Rows of integers are too rare to be worth it.
template <class T, ScatterUpdate kUpdate>
inline void combine_cell(const T* __restrict given, T* __restrict old, int64_t length) {
  constexpr int64_t kBlock = 32 / sizeof(T);
  int64_t i = 0;
  for (; std::is_floating_point_v<T> && i + kBlock <= length; i += kBlock) {
#pragma GCC unroll 8
    for (int64_t j = 0; j < kBlock; ++j) old[i + j] = combine(kUpdate, old[i + j], given[i + j]);
  }
  for (; i < length; ++i) old[i] = combine(kUpdate, old[i], given[i]);
}

template <class T, ScatterUpdate kUpdate>
void combine_cells(const ByteRows& rows, const Places& places) {
  const int64_t length = places.cell_bytes / static_cast<int64_t>(sizeof(T));
  for (int64_t row = 0; row < rows.count; ++row) {
    const auto* given = reinterpret_cast<const T*>(rows.from + row * rows.from_step);
    auto* to = reinterpret_cast<T*>(rows.to + row * rows.to_step);
    if (length == 1) {
      for (const int32_t place : places.elements) to[place] = combine(kUpdate, to[place], *given++);
      continue;
    }
    for (const int32_t place : places.elements) {
      combine_cell<T, kUpdate>(given, to + place, length);
      given += length;
    }
  }
}

template <class T>
CellUpdate update_of(ScatterUpdate update) {
  using enum ScatterUpdate;
  switch (update) {
    case kReplace: return put_cells;
    case kAdd: return combine_cells<T, kAdd>;
    case kMul: return combine_cells<T, kMul>;
    case kMin: return combine_cells<T, kMin>;
    case kMax: return combine_cells<T, kMax>;
  }
  __builtin_unreachable();
}

}  // namespace

CellUpdate cell_update(ScatterUpdate update, DType dtype) {
  if (dtype == DType::kFloat32) return update_of<float>(update);
  if (dtype == DType::kInt32) return update_of<int32_t>(update);
  if (dtype == DType::kInt64) return update_of<int64_t>(update);
  return update == ScatterUpdate::kReplace ? put_cells : nullptr;
}

}  // namespace halfpixel::cpu
