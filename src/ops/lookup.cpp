#include "ops/lookup.hpp"

#include "core/elements.hpp"
#include "core/error.hpp"
#include "ops/quantization.hpp"
#include "ops/strided_read.hpp"

namespace halfpixel {

TensorType Lookup::infer(const Operands& in) {
  in.expect_count(2);
  if (!is_integer(in.dtype(0)) || size_of(in.dtype(0)) > 2) {
    throw invalid("takes 8-bit or 16-bit integers, got {}", in.dtype(0));
  }
  const Bounds range = bounds_of(in.dtype(0));
  const int64_t entries = range.high - range.low + 1;
  if (in.shape(1) != Shape{entries}) throw invalid("needs a table of {} entries, got shape {}", entries, in.shape(1));
  return {in.dtype(1), in.shape(0)};
}

void Lookup::evaluate(const Operands& in, Tensor& out) {
  const int32_t lowest = bounds_of(in.dtype(0)).low;
  const int64_t count = out.shape().element_count();
  for (int64_t i = 0; i < count; ++i) copy_elements(in[1], read_integer(in[0], i) - lowest, out, i);
}

}  // namespace halfpixel
