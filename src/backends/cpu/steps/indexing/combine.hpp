#pragma once

#include "backends/cpu/steps/movement/cells.hpp"
#include "ops/indexed.hpp"

namespace halfpixel::cpu {

// As put_cells, but each element is combined with the one that it lands on.
using CellUpdate = void (*)(const ByteRows& rows, const Places& places);
// Null for a type that has no such loop.
CellUpdate cell_update(ScatterUpdate update, DType dtype);

}  // namespace halfpixel::cpu
