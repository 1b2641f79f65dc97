// A dynamic-range layer of TensorFlow Lite is imported as QuantizeByRange and a float product of whole numbers, which
// every backend can run. Here those numbers become bytes again, and the weights are the file's own int8.
#pragma once

#include <vector>

#include "backend/weight_cache.hpp"
#include "graph/graph.hpp"
#include "ops/quantize_by_range.hpp"

namespace halfpixel::cpu {

// (x) -> (int8 steps with their zero point added, scales, int8 zero points). The last two are shaped alike.
struct BytesByRange {
  QuantizeByRange range;

  static std::string_view name() { return QuantizeByRange::name(); }
  std::vector<TensorType> infer(const Operands& in) const;
  void evaluate(const Operands& in, std::span<Tensor> out) const;
};

Graph multiply_ranges_as_bytes(Graph graph, WeightCache& weights);

}  // namespace halfpixel::cpu
