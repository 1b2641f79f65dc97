// Cheaper spellings of nodes that only move elements.
#pragma once

#include "graph/graph.hpp"

namespace halfpixel::cpu {

// - Importers widen 16-bit floats on the way in and narrow them on the way out. Those that are only moved in between,
//   as a KV cache is, stay narrow.
// - A transposed convolution that only adds each channel to its own tap becomes an OverlapAdd.
Graph simplify_moves(Graph graph);

}  // namespace halfpixel::cpu
