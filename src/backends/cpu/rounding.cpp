#include "backends/cpu/rounding.hpp"

namespace halfpixel::cpu {

Rounding::Rounding(const PrecisionOptions& options, const Graph& graph)
    : is_relaxed_(options.precision == Precision::kRelaxed),
      kept_(options.keep_float32.begin(), options.keep_float32.end()),
      lineage_(options.lineage) {
  if (options.lineage) kept_ = options.lineage->heirs(options.keep_float32, graph);
}

}  // namespace halfpixel::cpu
